"""The dashboard's signals over recently active sessions, by agent and model, with a bounded set of labels."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from statistics import median
from typing import NamedTuple

from ...audit.incidents.log import incidents
from ...core.findings import current_probe
from ...core.own_spending import Spending, runs, total
from ...core.records import Call, Measurement, Prompt, ToolUse
from ...core.session import Session
from ...core.store import Store
from ...core.text import one_line
from ...otel.export.metrics import Labels, Metric
from ..summaries.rows import Row, RowFeed
from .traffic import Traffic, TrafficMetrics, traffic_of

ACTIVE_SECONDS = 3600
MOST_GROUPS = 50
MOST_FINDING_KINDS = 20
_MOST_SESSIONS = 20_000
_DAY = 86400
_OTHER: Labels = (("agent", "other"), ("model", "other"))
# Each is given over the sessions of a group where it is known.
SIGNALS: dict[str, tuple[Callable[[list[float]], float], str]] = {
    "probe.length_ratio": (median, "Reasoning length on hard probes over the clean baseline, median"),
    "probe.length_tokens": (median, "Reasoning tokens on hard probes in context, median"),
    "probe.depth": (median, "Depth proxies a probe in context, median"),
    "probe.self_checks": (median, "Self-checks a probe in context, median"),
    "probe.accuracy_ratio": (median, "Share of probes answered correctly in context, median"),
    "probe.samples": (sum, "In-context samples behind the probe figures"),
    "call.thinking_share": (median, "Share of a session's calls that think, median"),
    "call.thinking_samples": (sum, "Calls with a reasoning count behind that share"),
    "call.thought_tokens": (median, "Reasoning tokens in a call that thinks, median"),
    "call.depth": (median, "Depth proxies a call where the full reasoning was seen, median"),
    "context.tokens": (max, "Context size, largest"),
    "compaction.age_seconds": (median, "Time since the last compaction, median"),
    "compactions": (sum, "Compactions in active sessions"),
    "handoffs": (sum, "Handoffs from active sessions"),
    "turns": (sum, "Turns in active sessions"),
    "duties.met": (sum, "Duties met in the turn in which they fell due"),
    "duties.settled": (sum, "Duties met or missed"),
    "mitigated_turns": (sum, "Turns that triggered tier 2 or 3"),
}

Readings = dict[str, float | None]


class _Loaded(NamedTuple):
    """The readings that take the whole session, and what they rest on."""

    seq: int  # the last change that they cover
    probe: Measurement | None
    readings: Readings


class Dashboard:
    def __init__(self, store: Store) -> None:
        self._store, self._feed = store, RowFeed(store, _MOST_SESSIONS)
        self._active: dict[str, tuple[Row, Readings]] = {}
        self._loaded: dict[str, _Loaded] = {}  # by active session
        self._traffic: dict[str, list[Traffic]] = {}  # by active session
        self._traffic_metrics = TrafficMetrics()
        self._groups: set[Labels] = set()
        self._kinds: set[str] = set()
        self._lock = threading.Lock()

    def metrics(self) -> list[Metric]:
        with self._lock:
            now = time.time()
            self._refresh(now)
            traffic = self._traffic_metrics.metrics(each for own in self._traffic.values() for each in own)
            values: defaultdict[str, defaultdict[Labels, list[float]]] = defaultdict(
                lambda: defaultdict(list)
            )
            states: Counter[Labels] = Counter()
            findings: Counter[Labels] = Counter()
            for row, readings in self._active.values():
                group = self._group(row)
                age = None if row.last_compaction is None else max(now - row.last_compaction, 0)
                for name, value in (readings | {"compaction.age_seconds": age}).items():
                    if value is not None:
                        values[name][group].append(value)
                states[*group, ("state", row.state)] += 1
                findings.update(self._finding_labels(row, now))
        unresolved: Counter[Labels] = Counter(
            (("kind", i.kind), ("state", i.state))
            for i in incidents([self._store])
            if i.state != "resolved" and not i.simulated
        )
        return [
            Metric("driftscope.sessions", "Sessions active in the last hour", dict(states)),
            Metric("driftscope.findings", "Findings that ask for attention", dict(findings)),
            Metric("driftscope.incidents", "Unresolved incidents", dict(unresolved)),
            *traffic,
            *self._own_spending(now),
            *(
                Metric(f"driftscope.{name}", text, {group: join(v) for group, v in values[name].items()})
                for name, (join, text) in SIGNALS.items()
            ),
        ]

    def _own_spending(self, now: float) -> list[Metric]:
        by_action: defaultdict[Labels, list[Spending]] = defaultdict(list)
        for run in runs(self._store, since=now - _DAY):
            by_action[(("action", run.action),)].append(run)
        totals = {labels: total(own) for labels, own in by_action.items()}
        calls: dict[Labels, float] = {labels: each.calls for labels, each in totals.items()}
        dollars = {labels: each.dollars for labels, each in totals.items() if each.dollars is not None}
        return [
            Metric("driftscope.spent.calls", "driftscope's own model calls in the last day", calls),
            Metric("driftscope.spent.dollars", "What those with a price cost", dollars),
        ]

    def _refresh(self, now: float) -> None:
        for row in self._feed.changed():
            self._active.pop(row.id, None)
            if _last_active(row) > now - ACTIVE_SECONDS and not row.simulated and (row.calls or row.findings):
                self._active[row.id] = row, self._readings(row)
                self._traffic[row.id] = traffic_of(self._store, row.id)
        kept = [item for item in self._active.items() if _last_active(item[1][0]) > now - ACTIVE_SECONDS]
        self._active = dict(kept[-_MOST_SESSIONS:])
        self._traffic = {id: self._traffic[id] for id in self._active}
        self._loaded = {id: loaded for id, loaded in self._loaded.items() if id in self._active}

    def _readings(self, row: Row) -> Readings:
        readings: Readings = {
            "call.thinking_share": row.thinking_share,
            "call.thinking_samples": row.thinking_samples,
            "call.thought_tokens": row.thought_tokens,
            "call.depth": row.depth if row.visibility == "full" else None,
            "context.tokens": row.context_tokens,
            "compactions": row.compactions,
            "turns": row.turns,
            "duties.met": row.duties[0] if row.duties else None,
            "duties.settled": row.duties[1] if row.duties else None,
            "handoffs": 0,
            "mitigated_turns": 0,
        }
        is_treated = row.findings or row.compactions or row.successor
        return readings | self._load(row) if is_treated else readings

    def _load(self, row: Row) -> Readings:
        """A long session is dear to load, so that is not done again while it only goes on working."""
        seq = self._store.last_seq()
        known = self._loaded.get(row.id)
        if known and known.probe == row.probe and self._has_only_worked(row.id, known.seq):
            readings = known.readings
        else:
            readings = _treatment_readings(self._store.session(row.id) or Session(row.id, ()))
        self._loaded[row.id] = _Loaded(seq, row.probe, readings)
        return readings

    def _has_only_worked(self, session: str, after_seq: int) -> bool:
        changes = self._store.changes_in(session, after_seq)
        return all(isinstance(change.event, Call | ToolUse | Prompt) for change in changes)

    def _group(self, row: Row) -> Labels:
        """The first pairs seen keep their labels for the life of the process; the rest share one."""
        group = (
            ("agent", one_line(row.agent or "unknown", 64)),
            ("model", one_line(row.model or "unknown", 64)),
        )
        if len(self._groups) < MOST_GROUPS:
            self._groups.add(group)
        return group if group in self._groups else _OTHER

    def _finding_labels(self, row: Row, now: float) -> Iterable[Labels]:
        for finding in row.alerts(now):
            kind = one_line(finding.kind, 64)
            if len(self._kinds) < MOST_FINDING_KINDS:
                self._kinds.add(kind)
            yield ("kind", kind if kind in self._kinds else "other"), ("severity", finding.severity)


def _treatment_readings(session: Session) -> Readings:
    heavy = [m for m in session.mitigations if m.tier in (2, 3)]
    readings: Readings = {
        "handoffs": sum(m.tier == 3 and m.outcome == "applied" for m in heavy),
        "mitigated_turns": len({session.turn_at(m.time) for m in heavy}),
    }
    if (probe := current_probe(session)) and not probe.simulated:
        readings |= {
            "probe.length_ratio": probe.length.ratio,
            "probe.length_tokens": probe.median_tokens,
            "probe.depth": probe.depth[1] if probe.depth else None,
            "probe.self_checks": probe.self_checks[1] if probe.self_checks else None,
            "probe.accuracy_ratio": probe.accuracy[1] if probe.accuracy else None,
            "probe.samples": probe.length.samples,
        }
    return readings


def _last_active(row: Row) -> float:
    return max((row.updated, *(finding.time for finding in row.findings)))
