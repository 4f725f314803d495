"""Counts that several forms give in the same way."""

from functools import lru_cache

from ..data import count, obj
from ..model_names import hides_thinking, is_claude, is_gemini


@lru_cache(maxsize=64)
def is_translated(model: str) -> bool:
    """For OpenAI's formats. A gateway may give a model any name, so only OpenAI's own are ruled out."""
    return is_claude(model) or is_gemini(model) or not hides_thinking(model)


def total_of(*counts: int | None) -> int | None:
    """Unknown if the first is."""
    return None if counts[0] is None else sum(filter(None, counts))


def hour_write(by_lifetime: object) -> int | None:
    return count(obj(by_lifetime).get("ephemeral_1h_input_tokens")) if by_lifetime else None
