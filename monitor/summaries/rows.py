"""Session summaries as the collector stores them, so that a viewer paints without folding anything."""

from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct

from ...core.database import StoreError
from ...core.document_kinds import Kind, Until
from ...core.records import Finding, Measurement, Origin, Presence, Severity, Visibility
from ...core.spend import ByDay, Spend
from ...core.store import Store

# drift and steady come from probes alone. quiet: no passive signal, in calls that could have shown a fall
# or that have seldom thought all along.
State = Literal["drift", "suspect", "steady", "quiet", "too_few", "unreported"]
Marker = Literal["", "compaction", "change", "mitigation"]
SEVERITY_RANK: dict[Severity, int] = {"info": 0, "suspect": 1, "warning": 2, "critical": 3}


class SparkPoint(Struct, frozen=True, array_like=True, gc=False):
    ratio: float | None  # reasoning against the session's baseline; None if unknown
    marker: Marker = ""  # what happened just before it
    alert: Severity = "info"  # of the gravest finding about its calls


class Row(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    agent: str | None = None
    origin: Origin | None = None
    project: str | None = None
    title: str | None = None  # Neither is stored in the row: see labels.py.
    branch: str | None = None
    cwd: str | None = None
    path: str | None = None
    build: str | None = None
    model: str | None = None
    effort: str | None = None
    started: float = 0
    updated: float = 0
    turn_started: float | None = None  # the last one
    turns: int = 0
    calls: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    output_partial: bool = False  # Some calls logged a placeholder, so `output_tokens` is too low.
    reasoning_tokens: int | None = None
    reasoning_basis: str = "unknown"
    thinking_share: float | None = None  # of the main calls whose reasoning is known
    thinking_samples: int = 0  # how many those are
    thought_tokens: float | None = None  # the median over those that think
    calls_since_thought: int = 0
    context_tokens: int | None = None
    context_estimated: bool = False  # No call has reported it since the last compaction.
    context_window: int | None = None
    compactions: int = 0
    last_compaction: float | None = None
    state: State = "too_few"
    # The smallest fall that the passive test could have seen; None if none, or if it saw one.
    detectable_share_fall: float | None = None
    detectable_length_fall: float | None = None
    spark: tuple[SparkPoint, ...] = ()
    spark_from_probes: bool = False  # Only a row that release 1 stored has this.
    depth: float | None = None  # proxies a call, over recent calls whose reasoning text was seen
    visibility: Visibility = "hidden"
    probe: Measurement | None = None
    duties: tuple[int, int] | None = None  # met, and settled either way
    findings: tuple[Finding, ...] = ()  # most severe first
    snoozed: tuple[tuple[str, float], ...] = ()  # kind, until
    continues: str | None = None
    successor: str | None = None
    trace_id: str | None = None  # of the last call
    simulated: bool = False
    old_reading: bool = False  # Some counts are an older release's, as their transcript is gone.
    spend_by_day: ByDay = msgspec.field(default_factory=dict[str, Spend])
    host: str | None = None
    pod: str | None = None
    environment: str | None = None

    @property
    def spend(self) -> Spend:
        return sum(self.spend_by_day.values(), Spend())

    @property
    def empty(self) -> bool:
        """A file with no conversation in it yet, or a fork whose every call belongs to its parent."""
        return not (self.calls or self.turns or self.findings)

    @property
    def can_show_a_fall(self) -> bool:
        return self.detectable_share_fall is not None or self.detectable_length_fall is not None

    def alerts(self, now: float) -> list[Finding]:
        """The findings that ask for attention and are not snoozed."""
        hidden = {kind for kind, until in self.snoozed if until > now}
        return [f for f in self.findings if f.severity != "info" and f.kind not in hidden]


def unanalysed(id: str, updated: float, reason: str) -> Row:
    """Stands in for a row that cannot be had, so that the session is still listed."""
    finding = Finding(
        session=id,
        id=f"{id}/not_analysed",
        time=updated,
        kind="not_analysed",
        severity="warning",
        statement=f"This session is not analysed: {reason}",
        next_step="If this lasts, see `driftscope doctor`.",
    )
    return Row(id=id, started=updated, updated=updated, findings=(finding,))


_decode = msgspec.json.Decoder(Row).decode


class RowFeed:
    """Yields each session's row when it changes; the first call gives all, or the `limit` most recent."""

    def __init__(self, store: Store, limit: int = -1) -> None:
        self._store = store
        self._limit = limit
        self._revision = 0

    def changed(self) -> list[Row]:
        latest = self._store.rows.revision()
        if latest == self._revision:
            return []
        written = self._store.rows.written_after(self._revision, self._limit)
        self._revision = latest
        return [self._row(id, updated, body) for id, updated, body in written]

    def _row(self, id: str, updated: float, body: bytes) -> Row:
        try:
            return _decode(body)
        except (msgspec.DecodeError, UnicodeError) as error:
            with suppress(StoreError):  # A viewer may not write; the collector reads it too.
                self._store.rows.outdate(id)
            return unanalysed(id, updated, f"its stored row is damaged, and will be made again ({error})")


class CollectorStatus(Struct, frozen=True, kw_only=True):
    """What the collector last said of itself. It says it again every few seconds."""

    time: float
    pid: int
    running: dict[str, Presence]
    problems: dict[str, str]
    reading: str = ""  # progress through history, while there is a backlog


COLLECTOR_STATUS = Kind("collector", CollectorStatus, Until("the collector stops"), only_key="status")


def collector_status(store: Store) -> CollectorStatus | None:
    return store.documents.get(COLLECTOR_STATUS)
