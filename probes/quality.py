"""What is reported beside length: accuracy, self-checks and depth."""

from collections.abc import Callable, Sequence
from math import comb
from typing import NamedTuple

from ..core.records import Depth
from ..core.settings import Thresholds
from .probe import Sample, accuracies, lengths
from .stats.means import MeanChange, mean_change
from .stats.scan import SHORTEST_STRETCH
from .stats.shift import critical_value
from .stats.verdict import skips_more


class Quality(NamedTuple):
    accuracy: MeanChange | None
    self_checks: MeanChange | None
    depth: MeanChange | None
    accuracy_fell: bool
    self_checks_fell: bool


def quality(
    clean: Sequence[Sample], context: Sequence[Sample], limits: Thresholds, looks: int = 1
) -> Quality:
    accuracy = mean_change(accuracies(clean), accuracies(context))
    checks = _proxy(clean, context, lambda depth: depth.self_checks)
    # The two findings share the false-alarm rate.
    z = critical_value(limits.false_alarm / 2, looks)

    def fell(change: MeanChange | None, by: Callable[[MeanChange], float]) -> bool:
        if change is None or change.samples < SHORTEST_STRETCH:
            return False
        return change.z <= -z and change.before - change.after >= by(change) - 1e-9

    return Quality(
        accuracy,
        checks,
        _proxy(clean, context, lambda depth: depth.total),
        fell(accuracy, lambda _: limits.accuracy_margin),
        fell(checks, lambda change: change.before * limits.drift),
    )


def skipping_note(clean: Sequence[Sample], context: Sequence[Sample]) -> str:
    if not skips_more(lengths(clean), lengths(context)):
        return ""
    here, fresh = (sum(not sample.tokens for sample in arm) for arm in (context, clean))
    return f"{here} of {len(context)} replies held no thinking at all, against {fresh} of {len(clean)} fresh"


def count_ungraded(samples: Sequence[Sample]) -> int:
    return sum(sample.correct is None for sample in samples)


def ungraded_note(clean: Sequence[Sample], context: Sequence[Sample]) -> str:
    here, fresh = map(count_ungraded, (context, clean))
    if not here and not fresh:
        return ""
    return (
        f"Ungraded, and so no part of accuracy: {here} of {len(context)} here, {fresh} of {len(clean)} fresh."
    )


def skipping_is_confirmed(clean: Sequence[Sample], context: Sequence[Sample], limits: Thresholds) -> bool:
    """By Fisher's exact test. It is looked at after every reply, so it gets half the false-alarm rate."""
    skipped = sum(not sample.tokens for sample in context)
    in_all = skipped + sum(not sample.tokens for sample in clean)
    ways = sum(comb(len(context), n) * comb(len(clean), in_all - n) for n in range(skipped, in_all + 1))
    return ways / comb(len(context) + len(clean), in_all) <= limits.false_alarm / 2


def pair(change: MeanChange | None) -> tuple[float, float] | None:
    return None if change is None else (round(change.before, 3), round(change.after, 3))


def _proxy(
    clean: Sequence[Sample], context: Sequence[Sample], count: Callable[[Depth], int]
) -> MeanChange | None:
    """A reply with no thinking has a depth of zero, if the model's thinking can be read at all."""
    before = [(s.probe, float(count(s.depth))) for s in clean if s.depth is not None]
    after = [
        (s.probe, float(count(s.depth or Depth()))) for s in context if s.depth is not None or not s.tokens
    ]
    return mean_change(before, after)
