"""The `[probes]` table of config.toml."""

from typing import Annotated

from msgspec import Meta, field

from ..core.settings import ConfigTable, Positive, Table
from .cost import Caps

FEWEST_PROBES = 5
HARDEST = 5
Dollars = Annotated[float, Meta(gt=0)]
Rate = Annotated[float, Meta(ge=0, le=10**6)]


class OwnPrice(Table, frozen=True):
    """Dollars for a million tokens."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None


class ProbeSettings(ConfigTable, frozen=True):
    table_name = "probes"

    domain: str | None = None  # of every session, in place of inferring it
    set: str | None = None  # as --probes
    count: Annotated[int, Meta(ge=FEWEST_PROBES, le=64)] = 8
    difficulty: Annotated[int, Meta(ge=1, le=HARDEST)] = 2  # where a baseline starts
    seed: Annotated[int, Meta(ge=0, lt=10**9)] | None = None
    screen_samples: Positive = 2
    clean_samples: Annotated[int, Meta(ge=2, le=50)] = 7
    max_samples: Positive = 64  # in context, in one run
    floor: bool = True
    max_calls: Positive = 300
    max_dollars: Dollars = 10.0
    max_total_tokens: Positive | None = None  # by default, 100,000 for each call that the cap allows
    prices: dict[str, OwnPrice] = field(default_factory=dict[str, OwnPrice])  # by model
    concurrency: Annotated[int, Meta(ge=1, le=64)] = 4
    retries: Annotated[int, Meta(ge=0, le=20)] = 4
    backoff: Annotated[float, Meta(ge=0)] = 1.0  # seconds before the first retry
    timeout: Annotated[float, Meta(gt=0)] | None = None
    max_tokens: Positive | None = None
    cache_check_tokens: Positive = 20_000  # from this size, a context must be read from the prompt cache

    @property
    def caps(self) -> Caps:
        return Caps(self.max_calls, self.max_dollars)

    def most_tokens(self, caps: Caps) -> int:
        """In and out, in one run. It holds also where there is no price."""
        return self.max_total_tokens or caps.calls * 100_000
