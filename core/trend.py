"""Whether a session's own reasoning has fallen, comparing each call only with calls of its kind."""

from collections import defaultdict
from math import exp, log
from statistics import median
from typing import NamedTuple

from .changepoint import Fall, steepest_fall
from .records import Call
from .session import Session

FEWEST_CALLS = 30
_SMALLEST_FALL = log(0.70)
_CALLS_A_GROUP = 4
_GROUPS_A_SIDE = 6


class Trend(NamedTuple):
    ratio: float
    earlier: list[Call]
    later: list[Call]
    by_context: bool  # split by context size across compactions, rather than by time


class _Group(NamedTuple):
    """A few calls of one turn. They share a task, so together they are one observation."""

    level: float
    calls: list[Call]


def counted_calls(session: Session) -> list[Call]:
    """Main calls whose reasoning is known and was not cut short."""
    return [
        call
        for call in session.main_calls
        if call.reasoning_tokens is not None and call.stop not in ("error", "abandoned", "length")
    ]


def falling_trend(session: Session) -> Trend | None:
    calls = counted_calls(session)
    if len(calls) < FEWEST_CALLS:
        return None
    groups = _groups(session, calls)
    # The test is repeated after every call, so early looks are held to a higher bar.
    bar = 1 + 100 / min(len(calls), 200)
    if not session.compactions:
        return _trend(groups, _fall(groups, bar), by_context=False)
    bar += 0.1
    if (fall := _fall(groups, bar)) and not _recovered(groups, fall, session.compactions[-1].time):
        return _trend(groups, fall, by_context=False)
    by_size = sorted(groups, key=_context)
    fall = _fall(by_size, bar + 0.1)
    if fall and (session.context_tokens or 0) >= _context(by_size[fall.split]):
        return _trend(by_size, fall, by_context=True)
    return None


def _groups(session: Session, calls: list[Call]) -> list[_Group]:
    levels = _levels(calls)
    runs: list[list[Call]] = []
    last_turn = -1
    for call in calls:
        turn = session.turn_at(call.time)
        if turn != last_turn or len(runs[-1]) == _CALLS_A_GROUP:
            runs.append([])
        runs[-1].append(call)
        last_turn = turn
    return [_Group(sum([levels[call.id] for call in run]) / len(run), run) for run in runs]


def _levels(calls: list[Call]) -> dict[str, float]:
    """Each call's log length, less the mean of its kind. So a new model or effort is no fall."""
    kinds: defaultdict[tuple[object, ...], list[Call]] = defaultdict(list)
    for call in calls:
        kinds[call.kind, call.model, call.effort, call.basis].append(call)
    levels: dict[str, float] = {}
    for alike in kinds.values():
        lengths = [call.reasoning_tokens or 0 for call in alike]
        # Without a floor, the calls that do not think at all would outweigh the rest.
        floor = max(median([length for length in lengths if length] or [0]) / 12, 1)
        logs = [log(length if length > floor else floor) for length in lengths]
        mean = sum(logs) / len(logs)
        levels.update((call.id, value - mean) for call, value in zip(alike, logs, strict=True))
    return levels


def _fall(groups: list[_Group], bar: float) -> Fall | None:
    fall = steepest_fall([group.level for group in groups], _GROUPS_A_SIDE)
    return fall if fall and fall.strength >= bar and fall.size <= _SMALLEST_FALL else None


def _recovered(groups: list[_Group], fall: Fall, compacted: float) -> bool:
    """Whether a compaction came after the fall, and reasoning since has not been shown to be still low."""
    if compacted <= groups[fall.split].calls[0].time:
        return False
    since = [group.level for group in groups if group.calls[0].time > compacted]
    before = sum(group.level for group in groups[: fall.split]) / fall.split
    return len(since) < _GROUPS_A_SIDE or sum(since) / len(since) > before + _SMALLEST_FALL


def _trend(groups: list[_Group], fall: Fall | None, by_context: bool) -> Trend | None:
    if fall is None:
        return None
    earlier = [call for group in groups[: fall.split] for call in group.calls]
    later = [call for group in groups[fall.split :] for call in group.calls]
    return Trend(exp(fall.size), earlier, later, by_context)


def _context(group: _Group) -> int:
    return group.calls[0].input_tokens or 0
