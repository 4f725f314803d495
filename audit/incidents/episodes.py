"""The stretches of a session in which a confirmed drop stood at the handoff threshold or beyond."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...core.findings import context_replacements, describe, probe_evidence
from ...core.fixes import fixes
from ...core.records import Measurement, Mitigation, ProbeResult
from ...core.session import Session
from ...core.text import digest, plural
from .record import Incident, IncidentSettings


@dataclass(frozen=True)
class DriftEpisode:
    incident: Incident  # as it would be opened; `opened` is when the grace runs out
    ended: float | None
    ending: str
    undone: frozenset[float]  # when actions were taken that proved to be no fix


def episodes(session: Session, handoff: float, policy: IncidentSettings) -> Iterator[DriftEpisode]:
    deep: list[ProbeResult] = []
    held = fixes(session)
    undone = frozenset(m.time for m in session.mitigations) - {m.time for m in held}
    replaced = context_replacements(session)
    for event in sorted([*session.probe_results, *held], key=lambda event: event.time):
        if deep and (episode := _outdated_in_time(session, deep, policy, replaced, event.time)):
            yield episode
            deep = []
        if isinstance(event, ProbeResult) and _is_deep(event, handoff):
            deep.append(event)
        elif deep and isinstance(event, ProbeResult) and event.domain != deep[-1].domain:
            continue  # It says nothing of the domain that drifted.
        elif deep and (ending := _ending(event, handoff)):
            yield DriftEpisode(_incident(session, deep, policy, event.time), event.time, ending, undone)
            deep = []
    if deep and (episode := _outdated_in_time(session, deep, policy, replaced, float("inf"))):
        yield episode
    elif deep:
        yield DriftEpisode(_incident(session, deep, policy, float("inf")), None, "", undone)


def _outdated_in_time(
    session: Session, deep: list[ProbeResult], policy: IncidentSettings, replaced: list[float], until: float
) -> DriftEpisode | None:
    """A compaction within the grace sets the drift aside. A later one has to be shown to have helped."""
    end = min((time for time in replaced if deep[-1].time < time < until), default=None)
    if end is None:
        return None
    incident = _incident(session, deep, policy, end)
    if end >= incident.opened:
        return None
    return DriftEpisode(incident, end, "The context was replaced", frozenset())


def _grown(result: ProbeResult) -> Measurement:
    """A handoff cannot win back what any short context costs, so that part does not count."""
    return result.growth or result.length


def _is_deep(result: ProbeResult, handoff: float) -> bool:
    grown = _grown(result)
    confirmed = result.length.verdict == grown.verdict == "drift"
    return confirmed and grown.ratio is not None and round(1 - grown.ratio, 9) >= handoff


def _has_recovered(measured: Measurement | None, handoff: float) -> bool:
    """Shown to be short of the threshold. A run that merely fails to confirm the drop is no recovery."""
    if measured is None:
        return False
    return measured.verdict == "steady" or (
        measured.interval is not None and measured.interval[0] > 1 - handoff
    )


def _ending(event: ProbeResult | Mitigation, handoff: float) -> str:
    if isinstance(event, ProbeResult):
        return f"Recovered: {describe(_grown(event))}" if _has_recovered(_grown(event), handoff) else ""
    if event.tier == 3:
        return f"Handed off to {event.successor}" if event.successor else "Handed off"
    if event.after and _has_recovered(event.after, handoff):
        return f"Recovered after {event.action}: {describe(event.after)}"
    return ""


def _incident(session: Session, deep: list[ProbeResult], policy: IncidentSettings, end: float) -> Incident:
    first, last, info = deep[0], deep[-1], session.info
    turn = session.turn_at(first.time)
    by_turns = [first.time, *session.turn_starts[turn:]][policy.grace_turns : policy.grace_turns + 1]
    tried = [m for m in session.mitigations if first.time <= m.time < end]
    compactions = sum(last.time < compaction.time < end for compaction in session.compactions)
    # The same number as the finding's, so that one drift does not read as two.
    title = f"Drift with no handoff: reasoning {describe(last.length)}"
    evidence = [
        f"First confirmed{f' in turn {turn}' if turn else ''}: {describe(first.length)}",
        *probe_evidence(last),
        *(f"Tier {m.tier}, {m.action}: {m.outcome.replace('_', ' ')}" for m in tried),
        *([f"{plural(compactions, 'compaction')} since, and no probe after it"] if compactions else []),
        *(["The verdict arrived over OTLP; it was measured elsewhere"] if last.origin == "otlp" else []),
    ]
    return Incident(
        id=f"inc-{digest(session.id, first.id, length=8)}",
        kind="drift",
        opened=min([first.time + policy.grace_minutes * 60, *by_turns]),
        since=first.time,
        title=f"{title} (simulated)" if last.simulated else title,
        project=project_of(session),
        agent=info.agent,
        build=info.build or info.version,
        session=session.id,
        host=info.host,
        pod=info.pod,
        environment=info.environment,
        trace_id=next(
            (c.trace_id for c in reversed(session.calls) if c.trace_id and c.time <= last.time), None
        ),
        evidence=tuple(evidence),
        samples=last.length.samples,
        next_step="Hand the session off (`driftscope handoff`) where it runs, and check its latest work.",
        simulated=last.simulated,
    )


def project_of(session: Session) -> str | None:
    """The folder's name, or for an app its service name."""
    cwd = session.info.cwd
    return (cwd.rstrip("/").rpartition("/")[2] or cwd) if cwd else session.info.agent
