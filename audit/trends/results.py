"""What trends find. `trends --json` prints these as they stand."""

from typing import Literal

from msgspec import Struct, field

from ...core.records import Interval, Verdict
from ...probes.pooled_result import PooledResult

FEWEST_A_SIDE = 8  # sessions, for a change over time
Direction = Literal["falls", "rises", "flat", "unknown"]
# thinking: tokens a call, zeros included. share: of calls that think. length: of a typical thought.
Measure = Literal["thinking", "share", "length"]
CohortKey = Literal["build", "model", "version", "effort", "project"]


class Estimate(Struct, frozen=True):
    """A ratio with its 95% interval. Both are None where the sessions cannot give one."""

    ratio: float | None = None
    interval: Interval | None = None
    sessions: int = 0  # that bear on it
    p: float = 1.0  # two-sided, before any allowance for the number of tests

    @property
    def direction(self) -> Literal["falls", "rises"] | None:
        """None unless the interval leaves out 1."""
        if self.interval and self.interval[1] < 1:
            return "falls"
        if self.interval and self.interval[0] > 1:
            return "rises"
        return None


class Effect(Struct, frozen=True, kw_only=True):
    """How thinking differs between two conditions."""

    verdict: Direction = "unknown"
    measure: Measure = "thinking"  # the one that the verdict is stated in
    thinking: Estimate = Estimate()
    share: Estimate = Estimate()
    length: Estimate = Estimate()

    @property
    def stated(self) -> Estimate:
        return getattr(self, self.measure)

    @property
    def moves(self) -> bool:
        return self.verdict in ("falls", "rises")


class Outcome(Struct, frozen=True):
    name: str
    verdict: Direction
    estimate: Estimate  # for four times the context
    compaction_verdict: Direction
    compaction: Estimate  # after against before
    evaluation: bool = False  # Its name is that of an evaluation's score.


class Point(Struct, frozen=True):
    x: float  # a context size, or the start of a period
    value: float
    interval: Interval | None
    sessions: int


class Curve(Effect, frozen=True, kw_only=True):
    """One model against context size. Each ratio is for four times the context."""

    model: str
    sessions: int
    calls: int
    counted_calls: int  # those whose thinking is known
    estimated: bool
    simulated: bool
    with_opening: Effect  # each session's first ten calls kept in
    efforts: dict[str, Effect]  # if there was more than one
    compaction: Effect  # after against before
    outcomes: tuple[Outcome, ...]
    more_sessions: int | None  # that it would take to know; None if it is known, or if none would do
    rests_on: tuple[str, ...]
    points: dict[Measure, tuple[Point, ...]]
    usual_range: tuple[int, int]  # of the context sizes behind it
    compacted_tokens: int | None  # the usual context just after a compaction
    probes: tuple[PooledResult, ...] = ()  # pooled over sessions, one for each effort


class Cause(Struct, frozen=True):
    """Something that differs between two cohorts. That is a coincidence, and no proof."""

    kind: str  # a CohortKey, prompt, context or counting
    before: str | None
    after: str | None


class Difference(Effect, frozen=True, kw_only=True):
    """Two cohorts of sessions. Each ratio is the later against the earlier."""

    ratio: float | None
    interval: Interval | None
    sessions: tuple[int, int]
    changed: tuple[str, ...] = field(name="with")  # the kinds of `causes`
    causes: tuple[Cause, ...]
    # False if other projects, or another way of counting, could account for it.
    confirmed: bool
    rests_on: tuple[str, ...]
    estimated: bool
    simulated: bool

    def cause(self, kind: str) -> Cause | None:
        return next((cause for cause in self.causes if cause.kind == kind), None)


class Change(Difference, frozen=True, kw_only=True):
    agent: str | None
    model: str
    time: float  # of the first session after it
    since: float  # of the first session that it is compared with
    latest: float  # of the last session that it is compared by
    over: bool = False  # Later sessions are back near the earlier level.
    recovery: bool = False  # It only undoes the change before it.


class Comparison(Struct, frozen=True, kw_only=True):
    key: CohortKey
    old: str
    new: str
    verdict: Verdict
    ratio: float | None
    interval: Interval | None
    more_sessions: int | None
    difference: Difference


class Timeline(Struct, frozen=True, kw_only=True):
    """One agent's use of one model, period by period."""

    agent: str | None
    model: str
    sessions: int
    period: float  # seconds
    points: dict[Measure, tuple[Point, ...]]
    events: tuple[tuple[float, Cause], ...]


class Trends(Struct, frozen=True, kw_only=True):
    sessions: int = 0
    calls: int = 0
    simulated: bool = False  # Some of the sessions are.
    curves: tuple[Curve, ...] = ()  # the most used model first
    changes: tuple[Change, ...] = ()  # in time order
    timelines: tuple[Timeline, ...] = ()

    def changes_in(self, timeline: Timeline) -> list[Change]:
        return [each for each in self.changes if (each.agent, each.model) == (timeline.agent, timeline.model)]

    def lasting_change(self, model: str) -> Change | None:
        """The model's latest that is confirmed and still holds."""
        own = (c for c in reversed(self.changes) if c.model == model and c.confirmed)
        return next((change for change in own if not (change.over or change.recovery)), None)

    @property
    def has_a_confirmed_fall(self) -> bool:
        return any(c.verdict == "falls" and c.confirmed and not c.recovery for c in self.changes)
