"""The gate's rule. It passes or fails only on evidence; the absence of a difference is not equivalence."""

import math
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

from ...core.records import Interval
from ...core.settings import Thresholds
from ...probes.probe import Sample, accuracies, lengths
from ...probes.quality import pair, skipping_is_confirmed
from ...probes.stats.means import mean_change, share_interval
from ...probes.stats.shift import CONFIDENCE, Shift, critical_value, shift

Result = Literal["pass", "fail", "inconclusive"]
# Samples grow by a third between looks, so a dozen looks are as open to chance as 16 equal ones.
Z = critical_value((1 - CONFIDENCE) / 2, 16)
_QUICK_Z = critical_value(0.05, 5)
FEWEST_SAMPLES = 16
# Many looks at several checkpoints each have a chance of taking a run of skips for a fault.
_SKIPPING = Thresholds(false_alarm=0.002)
_USUAL_SAMPLES = 160
_MOST_NEEDED = 100_000


class Side(Struct):
    samples: list[Sample] = []
    asked: int = 0  # with the replies that could not be used


class Cell(Struct):
    """What has been measured at one checkpoint."""

    turn: int
    context_tokens: int = 0
    reference: Side = field(default_factory=Side)
    candidate: Side = field(default_factory=Side)


class Margins(Struct, frozen=True):
    length: float
    accuracy: float
    # Only a drop fails, and a pass rules out just a large one. That takes far fewer replies.
    quick: bool = False


class Accuracy(Struct, frozen=True, kw_only=True):
    result: Result = "inconclusive"
    reference: float | None = None
    candidate: float | None = None
    interval: Interval | None = None  # of the candidate's less the reference's
    calls_needed: int = 0


class Checkpoint(Struct, frozen=True, kw_only=True):
    turn: int
    context_tokens: int
    result: Result
    reason: str
    ratio: float | None  # the candidate's reasoning length as a share of the reference's
    interval: Interval | None
    samples: int
    reference_samples: int
    # Each build's length here, as a share of its own at the first checkpoint: (reference, candidate).
    drift: tuple[float | None, float | None]
    accuracy: Accuracy
    calls_needed: int


class Judgement(Struct, frozen=True, kw_only=True):
    result: Result
    checkpoints: list[Checkpoint]
    accuracy: Accuracy  # over all checkpoints
    calls_needed: int | None  # if the estimates are right


def judge(cells: Sequence[Cell], margins: Margins) -> Judgement:
    checkpoints = [_checkpoint(cell, cells[0], margins) for cell in cells]
    accuracy = _accuracy(cells, margins)
    results = {accuracy.result, *(checkpoint.result for checkpoint in checkpoints)}
    result: Result = "fail" if "fail" in results else "pass" if results == {"pass"} else "inconclusive"
    needed = max(sum(checkpoint.calls_needed for checkpoint in checkpoints), accuracy.calls_needed)
    return Judgement(
        result=result,
        checkpoints=checkpoints,
        accuracy=accuracy,
        calls_needed=needed * (result == "inconclusive"),
    )


def is_untestable(cells: Sequence[Cell], margins: Margins) -> bool:
    """Whether the reference is graded right so seldom that no more samples could show a loss."""
    samples = [sample for cell in cells for sample in cell.reference.samples]
    right = sum(bool(sample.correct) for sample in samples)
    return len(samples) >= FEWEST_SAMPLES and right <= margins.accuracy * len(samples)


def _checkpoint(cell: Cell, first: Cell, margins: Margins) -> Checkpoint:
    z = _QUICK_Z if margins.quick else Z
    found = shift(lengths(cell.reference.samples), lengths(cell.candidate.samples), z)
    interval, accuracy = found and found.interval, _accuracy([cell], margins)
    samples = min(len(cell.reference.samples), len(cell.candidate.samples))
    result, reason = _rule(cell, found if samples >= FEWEST_SAMPLES // 2 else None, accuracy, margins)
    needed = 2 * max(_USUAL_SAMPLES - samples, FEWEST_SAMPLES)
    if found and interval:
        edges = [math.log(1 - margins.length), math.inf if margins.quick else math.log(1 + margins.length)]
        room = min(abs(math.log(found.ratio) - edge) for edge in edges)
        needed = max(
            _calls_to_narrow(2 * samples, math.log(interval[1] / interval[0]) / 2, room), FEWEST_SAMPLES
        )
    drift = (
        shift(lengths(a.samples), lengths(b.samples))
        for a, b in ((first.reference, cell.reference), (first.candidate, cell.candidate))
    )
    reference_drift, candidate_drift = (each and round(each.ratio, 3) for each in drift)
    return Checkpoint(
        turn=cell.turn,
        context_tokens=cell.context_tokens,
        result=result,
        reason=reason,
        ratio=found and round(found.ratio, 4),
        interval=interval and (round(interval[0], 4), round(interval[1], 4)),
        samples=len(cell.candidate.samples),
        reference_samples=len(cell.reference.samples),
        drift=(reference_drift, candidate_drift),
        accuracy=accuracy,
        calls_needed=needed * (result == "inconclusive"),
    )


def _rule(cell: Cell, found: Shift | None, accuracy: Accuracy, margins: Margins) -> tuple[Result, str]:
    if found is None or found.interval is None:
        return "inconclusive", "too few samples"
    interval = found.interval
    low = 1 - margins.length
    high = math.inf if margins.quick else 1 + margins.length
    if margins.quick and found.ratio <= low and interval[1] < 1 - margins.length / 3:
        return "fail", f"{1 - found.ratio:.0%} shorter"
    if _skips(cell):
        return "fail", "it skips thinking"
    if interval[1] < low or interval[0] > high:
        return "fail", f"more than {margins.length:.0%} {'shorter' if interval[1] < low else 'longer'}"
    if accuracy.result == "fail":
        return "fail", "less accurate"
    if interval[0] < low or interval[1] > high:
        return "inconclusive", "the interval crosses the margin"
    if (accuracy.reference or 0) - (accuracy.candidate or 0) > margins.accuracy:
        return "inconclusive", "accuracy looks lower, unconfirmed"
    # What is left after cut-off or refused replies says little of the build that gave them.
    usable = [len(side.samples) / max(side.asked, 1) for side in (cell.reference, cell.candidate)]
    if abs(usable[0] - usable[1]) > margins.accuracy:
        return "inconclusive", "usable replies: {:.0%} of the reference's, {:.0%} of the candidate's".format(
            *usable
        )
    # Nor does an answer that could not be graded count as a right one.
    graded = [len(accuracies(s.samples)) / max(len(s.samples), 1) for s in (cell.reference, cell.candidate)]
    if graded[0] - graded[1] > margins.accuracy:
        return "inconclusive", "graded: {:.0%} of the reference's, {:.0%} of the candidate's".format(*graded)
    return "pass", f"no drop of {margins.length:.0%}" if margins.quick else f"within {margins.length:.0%}"


def _skips(cell: Cell) -> bool:
    """A median does not show the replies with no thinking."""
    return skipping_is_confirmed(cell.reference.samples, cell.candidate.samples, _SKIPPING)


def _accuracy(cells: Sequence[Cell], margins: Margins) -> Accuracy:
    """Only a loss counts: a build is not failed for being right more often."""
    before = [(f"{c.turn}/{probe}", right) for c in cells for probe, right in accuracies(c.reference.samples)]
    after = [(f"{c.turn}/{probe}", right) for c in cells for probe, right in accuracies(c.candidate.samples)]
    means, interval = pair(mean_change(before, after)), share_interval(before, after, Z)
    if means is None or interval is None:
        return Accuracy()
    result: Result = "inconclusive"
    is_enough = min(len(before), len(after)) >= FEWEST_SAMPLES
    # A build that is hardly ever right has nothing to lose, so matching it shows nothing.
    if is_enough and interval[0] >= -margins.accuracy and means[0] > margins.accuracy:
        result = "pass"
    elif is_enough and interval[1] < -margins.accuracy:
        result = "fail"
    room = abs(means[1] - means[0] + margins.accuracy)
    needed = _calls_to_narrow(len(before) + len(after), (interval[1] - interval[0]) / 2, room)
    return Accuracy(
        result=result,
        reference=means[0],
        candidate=means[1],
        interval=(round(interval[0], 3), round(interval[1], 3)),
        calls_needed=max(needed, FEWEST_SAMPLES) * (result == "inconclusive"),
    )


def _calls_to_narrow(calls: int, reach: float, room: float) -> int:
    """An interval's reach falls with the square root of the calls."""
    return min(max(math.ceil(calls * ((reach / max(room, 1e-6)) ** 2 - 1)), 0), _MOST_NEEDED)
