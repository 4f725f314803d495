"""What pooled probes showed. It stands apart so that the first screen need not load their statistics."""

from msgspec import Struct

from ..core.records import Measurement


class PooledResult(Struct, frozen=True, kw_only=True):
    effort: str | None
    length: Measurement  # against a fresh session
    sessions: int
    context_tokens: int  # the median
    # The controls against their baselines. If they fell, it is the model that changed.
    controls: Measurement
