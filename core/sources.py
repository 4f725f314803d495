"""The sources that fill a context, and how their sizes are made to add up to a reported total."""

from collections.abc import Sequence
from enum import StrEnum


class Source(StrEnum):
    """Stored counts are in this order, so new members go last."""

    USER = "user_messages"
    AGENT = "agent_messages"
    TOOL = "tool_outputs"
    DOCUMENT = "retrieved_documents"
    SUBAGENT = "subagent_summaries"
    NOTES = "notes"
    REMINDER = "system_reminders"
    THINKING = "persisted_thinking"
    FIXED = "fixed_prompt"
    UNATTRIBUTED = "unattributed"


SOURCES = tuple(Source)
GROWING = SOURCES[:8]
SLOT = {source: slot for slot, source in enumerate(SOURCES)}


def apportion(estimates: Sequence[int], total: int) -> tuple[int, ...]:
    """Estimated tokens per source, in `SOURCES` order, fitted to add up to exactly `total`.

    What the estimates leave over is unattributed. If they overshoot, all shrink by one factor.
    """
    known = sum(estimates)
    if known <= total:
        return (*estimates[:-1], estimates[-1] + total - known)
    shares = [estimate * total // known for estimate in estimates]
    shares[shares.index(max(shares)) if any(shares) else -1] += total - sum(shares)
    return tuple(shares)
