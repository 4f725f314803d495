"""The passive signals on real sessions: states, false alarms, and how often a planted fall is found.

python -m bench.passive_signals FOLDER... [--repeats N]
"""

import argparse
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from bench.altered_sessions import in_shuffled_blocks, in_shuffled_turns, rotated, with_fall
from driftscope.core.comparison import Measure
from driftscope.core.sensitivity import sensitivity
from driftscope.core.session import Session
from driftscope.core.settings import Thresholds
from driftscope.core.signals import FEWEST_EDITS, passive_findings, reads_before_each_edit
from driftscope.core.thinking import SELDOM, thinking_of
from driftscope.core.trend import Trend
from driftscope.monitor.sources.files import read_all
from driftscope.monitor.summaries.summary import summarise
from driftscope.monitor.views.wording import state_label, thinks_seldom

JUDGED_CALLS = 40
PLANTED_CALLS = 60
MEASURES: tuple[Measure, ...] = ("length", "share")
SIGNALS = ("falling", "pile_up", "looping")
Shuffle = Callable[[Session, random.Random], Session]


class Rate(NamedTuple):
    name: str
    hits: int
    trials: int
    sessions: int

    def __str__(self) -> str:
        share = f"{self.hits / self.trials:.1%}" if self.trials else "-"
        return f"{self.name:<66}{share:>7}  {self.hits} of {self.trials} trials, {self.sessions} sessions"


def scorecard(sessions: Iterable[Session], repeats: int = 1) -> list[Rate]:
    """The headline figures. Each prints as one line."""
    judged = _with_calls(sessions, JUDGED_CALLS)
    return [
        *states(judged),
        *false_alarms(judged, "blocks", in_shuffled_blocks, repeats),
        *(halvings(_with_calls(judged, PLANTED_CALLS), measure, repeats) for measure in MEASURES),
        *(stated_falls(judged, measure, repeats) for measure in MEASURES),
    ]


def details(sessions: Iterable[Session], repeats: int) -> Iterator[Rate]:
    judged = _with_calls(sessions, JUDGED_CALLS)
    at_end = [_suspected(session) for session in judged]
    ever = [_ever_suspected(session) for session in judged]
    for signal in SIGNALS:
        yield _rate(f"Untouched: {signal} at the end", [signal in kinds for kinds in at_end], judged)
        yield _rate(f"Untouched: {signal} after any call", [signal in kinds for kinds in ever], judged)
    yield from false_alarms(judged, "whole turns", in_shuffled_turns, repeats)
    yield from false_alarms(judged, "rotation", rotated, repeats)
    long = _with_calls(judged, PLANTED_CALLS)
    thoughtful = [s for s in long if (thinking_of(s.main_calls).share or 0) >= SELDOM]
    for measure in MEASURES:
        yield halvings(thoughtful, measure, repeats, note=", where a third or more think")
        yield halvings(long, measure, repeats, start=0.75, note=", in the last quarter only")
    yield reading_less(judged)
    yield hardly_any_thoughts(judged)


def states(sessions: list[Session]) -> list[Rate]:
    counts = Counter(state_label(summarise(session, Thresholds())) for session in sessions)
    total = len(sessions)
    return [Rate(f"State: {label}", count, total, total) for label, count in counts.most_common()]


def false_alarms(sessions: list[Session], name: str, shuffle: Shuffle, repeats: int) -> list[Rate]:
    """Only `falling` is about order, so only it has nothing left to find in a shuffled session."""
    chance = random.Random(name)
    shuffled = [shuffle(session, chance) for session in sessions for _ in range(repeats)]
    at_end = ["falling" in _suspected(session) for session in shuffled]
    ever = ["falling" in _ever_suspected(session) for session in shuffled]
    return [
        _rate(f"Shuffled by {name}: falling at the end", at_end, sessions),
        _rate(f"Shuffled by {name}: falling after any call", ever, sessions),
    ]


def halvings(
    sessions: list[Session], measure: Measure, repeats: int, start: float = 0.5, note: str = ""
) -> Rate:
    """Planted after shuffling, so that a session's own fall does not help."""
    chance = random.Random(measure)
    found = [
        _shows(with_fall(in_shuffled_blocks(session, chance), measure, 0.5, chance, start), measure)
        for session in sessions
        for _ in range(repeats)
    ]
    return _rate(f"Halved {measure} is found{note}", found, sessions)


def stated_falls(sessions: list[Session], measure: Measure, repeats: int) -> Rate:
    """Plants in each session, as it is, the fall that it says it could have seen."""
    chance = random.Random(measure)
    found: list[bool] = []
    stating: list[Session] = []
    for session in sessions:
        trend = Trend(session)
        fall: float | None = getattr(sensitivity(trend), measure)
        if fall is not None and not trend.falls:
            stating.append(session)
            found += [_shows(with_fall(session, measure, fall, chance), measure) for _ in range(repeats)]
    return _rate(f"The fall in {measure} that quiet states is found", found, stating)


def reading_less(sessions: list[Session]) -> Rate:
    """What happens in most sessions is no sign of trouble in one."""
    editing = [session for session in sessions if len(reads_before_each_edit(session)) >= FEWEST_EDITS]
    fewer: list[bool] = []
    for session in editing:
        reads = reads_before_each_edit(session)
        half = len(reads) // 2
        fewer.append(sum(reads[-half:]) < sum(reads[:half]))
    return _rate("Untouched: fewer reads an edit in the later half", fewer, editing)


def hardly_any_thoughts(sessions: list[Session]) -> Rate:
    """Were thinking to stop midway, under five thoughts would be left, and those fall early by chance."""
    seldom = [session for session in sessions if thinks_seldom(summarise(session, Thresholds()))]
    thoughts = [sum(sample.tokens > 0 for sample in Trend(session).samples) for session in seldom]
    return _rate("Seldom thinks: under ten thoughts after its opening", [n < 10 for n in thoughts], seldom)


def _with_calls(sessions: Iterable[Session], fewest: int) -> list[Session]:
    return [session for session in sessions if len(session.main_calls) >= fewest]


def _suspected(session: Session) -> set[str]:
    return {finding.kind for finding in passive_findings(session) if finding.severity == "suspect"}


def _ever_suspected(session: Session) -> set[str]:
    return {kind for call in session.main_calls for kind in _suspected(session.until(call.time))}


def _shows(session: Session, measure: Measure) -> bool:
    return any(fall.measure == measure for fall in Trend(session).falls)


def _rate(name: str, outcomes: list[bool], sessions: list[Session]) -> Rate:
    return Rate(name, outcomes.count(True), len(outcomes), len(sessions))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", metavar="FOLDER", nargs="+", type=Path, help="real sessions")
    parser.add_argument("--repeats", type=int, default=5, help="shuffles and plantings of each session")
    args = parser.parse_args()
    sessions = list(read_all(args.folders)[0].values())
    print(f"Sessions of {JUDGED_CALLS} calls or more; for halvings, of {PLANTED_CALLS} or more")
    for rate in scorecard(sessions, args.repeats):
        print(rate, flush=True)
    for rate in details(sessions, args.repeats):
        print(rate, flush=True)


if __name__ == "__main__":
    main()
