"""The makers' list prices, from the table that is bundled with genai-prices.

The library takes 200 microseconds to price a call, and a history has a million. So it is asked for a
model's rates once, and they are multiplied here.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice


class Usage(Struct, frozen=True, gc=False):
    """Input includes the cache, and `cache_write` includes what was written to last an hour."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    hour_cache_write: int = 0


class Rates(Struct, frozen=True):
    """Dollars for a million tokens, in a call whose input is over `above`."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    hour_cache_write: float


def price(model: str | None, usage: Usage) -> float | None:
    """In dollars, at today's prices, as ccusage has it. None if the model has none."""
    return price_at(listed_rates(model), usage) if model else None


def price_at(tiers: Sequence[Rates], usage: Usage) -> float | None:
    for rates in tiers:
        if usage.input > rates.above:
            read = min(usage.cache_read, usage.input)
            written = min(usage.cache_write, usage.input - read)
            for_an_hour = min(usage.hour_cache_write, written)
            millionths = (
                (usage.input - read - written) * rates.input
                + usage.output * rates.output
                + read * rates.cache_read
                + (written - for_an_hour) * rates.cache_write
                + for_an_hour * rates.hour_cache_write
            )
            return millionths / 1e6
    return None


@lru_cache(maxsize=1024)
def listed_rates(model: str) -> tuple[Rates, ...]:
    """Those for the largest inputs first."""
    from genai_prices.types import TieredPrices

    prices = _listed(model)
    if prices is None:
        return ()
    tiered = [each for each in vars(prices).values() if isinstance(each, TieredPrices)]
    starts = {-1, *(tier.start for each in tiered for tier in each.tiers)}
    return tuple(_rates(prices, start) for start in sorted(starts, reverse=True))


def list_time() -> datetime:
    """Today at one fixed hour, since a few makers charge less off-peak."""
    return datetime.now(UTC).replace(hour=8)


def _listed(model: str) -> "ModelPrice | None":
    import genai_prices

    # Without a gateway's prefix, or a window's size as in "claude-opus-4-6[1m]".
    name = model.rpartition("/")[2].partition("[")[0]
    one_token = genai_prices.Usage(input_tokens=1)
    try:
        return genai_prices.calc_price(one_token, name, genai_request_timestamp=list_time()).model_price
    except (LookupError, ValueError):
        return None


def _rates(prices: "ModelPrice", above: int) -> Rates:
    from genai_prices.types import TieredPrices

    def rate(key: str, otherwise: float) -> float:
        listed = getattr(prices, key)
        if isinstance(listed, TieredPrices):
            reached = [tier.price for tier in listed.tiers if tier.start <= above]
            return float(reached[-1] if reached else listed.base)
        return otherwise if listed is None else float(listed)

    fresh = rate("input_mtok", 0)
    written = rate("cache_write_mtok", fresh)
    return Rates(
        above=above,
        input=fresh,
        output=rate("output_mtok", 0),
        cache_read=rate("cache_read_mtok", fresh),
        cache_write=written,
        hour_cache_write=rate("cache_write_1h_mtok", written),
    )
