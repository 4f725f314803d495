"""Whether a variant's replays differ from the control's by more than the model's own noise."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

from .receipts import VariantVerdict

FALSE_ALARM = 0.05
# "Held" rules out a change in agreement of this size.
MARGIN = 0.40
_Z = 1.645
_COMMON = 0.15


class Answer(NamedTuple):
    meaning: int  # its class of conclusion
    number: float | None


class Decision(NamedTuple):
    outcome: VariantVerdict
    sensitivity: float | None = None
    p_value: float | None = None


def decide(
    control: Sequence[Answer], varied: Sequence[Answer], alpha: float, close: Callable[[float, float], bool]
) -> Decision:
    """What is counted depends only on the two arms pooled, which keeps Fisher's test exact."""
    if not control or not varied:
        return Decision("undecided")
    pooled = [*control, *varied]
    ranked = sorted(Counter(s.meaning for s in pooled).items(), key=lambda item: (-item[1], item[0]))
    commonest, count = ranked[0]
    values = [sample.number for sample in pooled if sample.number is not None]
    # Estimates that scatter have no one conclusion to hold, but can still shift as a whole.
    scattered = len(values) == len(pooled) and count < len(pooled) / 3
    middle = median(values) if scattered else 0
    hits = [
        sum((s.number or 0) > middle if scattered else s.meaning == commonest for s in arm)
        for arm in (control, varied)
    ]
    # With three common conclusions, one can give way to another while the commonest stays as it was.
    common = [meaning for meaning, times in ranked if times >= _COMMON * len(pooled)]
    rivals = common[not scattered :] if len(common) > 2 else []
    tallies = [hits, *([sum(s.meaning == m for s in arm) for arm in (control, varied)] for m in rivals)]
    least, telling = min((fisher(a, len(control), b, len(varied)), [a, b]) for a, b in tallies)
    p_value = min(least * len(tallies), 1)
    change = abs(telling[0] / len(control) - telling[1] / len(varied))
    outcome: VariantVerdict = "undecided"
    if p_value <= alpha:
        by_size = scattered and telling == hits
        alike = by_size and close(median(values[: len(control)]), median(values[len(control) :]))
        outcome = "undecided" if alike else "moved"
    elif not scattered and _held(hits[0], len(control), hits[1], len(varied)):
        outcome = "held"
    return Decision(outcome, round(change, 3), p_value)


def fisher(a: int, n: int, b: int, m: int) -> float:
    """The two-sided p-value of a of n against b of m."""
    ways = [math.comb(n, k) * math.comb(m, a + b - k) for k in range(min(n, a + b) + 1)]
    return sum(way for way in ways if way <= ways[a]) / sum(ways)


def wilson(hits: int, size: int) -> tuple[float, float]:
    """One-sided 95% bounds on a share."""
    centre = (hits + _Z**2 / 2) / (size + _Z**2)
    half = _Z * math.sqrt(hits * (size - hits) / size + _Z**2 / 4) / (size + _Z**2)
    return centre - half, centre + half


def is_most(hits: int, size: int) -> bool:
    """Whether the share is shown to be over half."""
    return size > 0 and wilson(hits, size)[0] > 0.5


def _held(a: int, n: int, b: int, m: int) -> bool:
    """The control has a conclusion of its own, and Newcombe's bound on the fall is within the margin."""
    (low, high), (varied_low, _) = wilson(a, n), wilson(b, m)
    fall = a / n - b / m + math.hypot(high - a / n, b / m - varied_low)
    return low > 0.5 and b / m > 0.5 and fall < MARGIN
