"""Whether a model's reasoning is missing from the history that it is sent. The counts alone show it."""

from itertools import pairwise

from .records import Call
from .session import Session
from .sources import SLOT, Source
from .text import plural

_SMALLEST_THOUGHT = 50  # tokens; a shorter one is lost in the error of the estimates


def dropped_reasoning(session: Session) -> str:
    """A sentence that says who drops it, or nothing. Hosted models keep or drop their own as they see fit."""
    if session.info.origin != "shim":
        return ""
    pairs = [
        (call, after)
        for call, after in pairwise(session.main_calls)
        if call.visibility == "full" and (call.reasoning_tokens or 0) >= _SMALLEST_THOUGHT and after.sources
    ]
    unsent = sum(_thinking_in(after) <= _thinking_in(call) for call, after in pairs)
    unread = sum(_grew_by_less_than_its_thought(call, after) for call, after in pairs)
    thoughts = plural(len(pairs), "thought")
    if 2 * unsent > len(pairs):
        return f"The app drops the model's reasoning: its next request lacked {unsent} of {thoughts}."
    if 2 * unread > len(pairs):
        return (
            "The app sends the model's reasoning back, but a gateway or the chat template drops it: "
            f"after {unread} of {thoughts}, the input grew by less than the thought."
        )
    return ""


def _thinking_in(call: Call) -> int:
    return call.sources[SLOT[Source.THINKING]] if call.sources else 0


def _grew_by_less_than_its_thought(call: Call, after: Call) -> bool:
    if call.input_tokens is None or after.input_tokens is None:
        return False
    return 0 <= after.input_tokens - call.input_tokens < (call.reasoning_tokens or 0)
