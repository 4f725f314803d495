"""A session's reasoning as a short series against its own baseline, with what happened along the way."""

from bisect import bisect_left
from collections import defaultdict
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from ..core.records import Call
from ..core.session import Session
from .rows import Marker, SparkPoint

POINTS = 32
_BASELINE_CALLS = 20


class Mark(NamedTuple):
    time: float
    marker: Marker
    text: str


def marks(session: Session) -> list[Mark]:
    found = [Mark(compaction.time, "compaction", "compaction") for compaction in session.compactions]
    found += [
        Mark(m.time, "mitigation", f"tier {m.tier}, {m.action}")
        for m in session.mitigations
        if m.outcome == "applied"
    ]
    named = [call for call in session.main_calls if call.model]
    for before, after in pairwise(named):
        if before.model != after.model:
            found.append(Mark(after.time, "change", f"model {before.model} to {after.model}"))
        elif before.effort != after.effort and before.effort and after.effort:
            found.append(Mark(after.time, "change", f"effort {before.effort} to {after.effort}"))
    return sorted(found)


def relative_lengths(calls: list[Call]) -> list[float | None]:
    """Each call's reasoning as a share of the median of the first calls of its kind."""
    early: defaultdict[str, list[int]] = defaultdict(list)
    for call in calls:
        if call.reasoning_tokens and len(early[call.kind]) < _BASELINE_CALLS:
            early[call.kind].append(call.reasoning_tokens)
    baseline = {kind: median(lengths) for kind, lengths in early.items() if lengths}
    return [
        None if call.reasoning_tokens is None else call.reasoning_tokens / baseline.get(call.kind, 1)
        for call in calls
    ]


def passive_spark(session: Session) -> tuple[SparkPoint, ...]:
    calls = session.main_calls
    return _bucket(relative_lengths(calls), [call.time for call in calls], marks(session))


def probe_spark(session: Session) -> tuple[SparkPoint, ...]:
    """The probes' samples against the clean baseline."""
    samples = [
        (ratio, result.time)
        for result in session.probe_results
        for ratio in result.ratios or ([] if result.length.ratio is None else [result.length.ratio])
    ]
    since = [mark for mark in marks(session) if samples and mark.time > samples[0][1]]
    return _bucket([ratio for ratio, _ in samples], [time for _, time in samples], since)


def _bucket(ratios: list[float | None], times: list[float], found: list[Mark]) -> tuple[SparkPoint, ...]:
    count = min(len(ratios), POINTS)
    starts = [len(ratios) * n // count for n in range(count)]
    markers: dict[int, Marker] = {}
    for mark in sorted(found, key=lambda mark: mark.marker != "change"):
        markers[bisect_left(starts, bisect_left(times, mark.time))] = mark.marker
    points: list[SparkPoint] = []
    for n, (start, end) in enumerate(pairwise([*starts, len(ratios)])):
        known = [ratio for ratio in ratios[start:end] if ratio is not None]
        points.append(SparkPoint(round(median(known), 2) if known else None, markers.get(n, "")))
    if count in markers:
        points.append(SparkPoint(None, markers[count]))
    return tuple(points)
