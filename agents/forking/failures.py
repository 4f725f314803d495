"""What a CLI's error means to whoever asked: to try again, or to stop."""

import re

from ...core.errors import Unavailable
from ...core.redaction import excerpt
from ...core.subject import QuotaExhausted, Retryable

_QUOTA = re.compile(
    r"insufficient.?quota|credit balance|usage.?limit|spend.?limit|hit your .{0,20}limit"
    r"|daily quota|exceeded your current quota|billing.?error",
    re.IGNORECASE,
)
_PASSING = re.compile(
    r"\b(?:408|429|5\d\d)\b|rate.?limit|overloaded|timed? ?out|try again later"
    r"|connection|disconnected|internalServerError",
    re.IGNORECASE,
)
# Google words a limit for each minute as it does a spent quota, but adds how long to wait.
_DELAY = re.compile(r"(?:retry in|retry after|retryDelay)\W+(\d+(?:\.\d+)?)(m?s)\b", re.IGNORECASE)
_LASTING_LIMIT = re.compile(r"per.?day|daily|limit: 0(?![\d.])", re.IGNORECASE)
_LONGEST_DELAY = 300


def failure(program: str, message: str) -> Unavailable:
    said = f"{program}: {excerpt(message, 400)}"
    delay = _short_delay(message)
    if delay is not None:
        return Retryable(said, retry_after=delay)
    if _QUOTA.search(message):
        return QuotaExhausted(said)
    if _PASSING.search(message):
        return Retryable(said)
    return Unavailable(said)


def _short_delay(message: str) -> float | None:
    """In seconds. Google names one also for limits that no such wait will lift."""
    found = _DELAY.search(message)
    if found is None or _LASTING_LIMIT.search(message):
        return None
    seconds = float(found[1]) / (1000 if found[2] == "ms" else 1)
    return seconds if seconds <= _LONGEST_DELAY else None
