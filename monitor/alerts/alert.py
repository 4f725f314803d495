"""An alert, as a webhook receives it and as a person reads it."""

import re
import shlex
from typing import Literal

from msgspec import Struct

from ...audit.incidents.record import Incident, Kind
from ...core.findings import next_step_with_commands
from ...core.records import Finding, Severity
from ...core.text import digest, one_line
from ...otel.export.spans import trace_id
from ..summaries.rows import Row

_MOST_EVIDENCE = 12
# A cohort's change is an association, so it stays below what wakes someone for drift that probes confirm.
_INCIDENT_SEVERITIES: dict[Kind, Severity] = {
    "drift": "critical",
    "rollback": "critical",
    "harness_review": "warning",
    "regular_review": "suspect",
    "cohort": "warning",
    "cohort_rise": "suspect",
}


class Alert(Struct, frozen=True, kw_only=True):
    id: str  # of the episode: its recovery, and a repeat after a crash, have the same
    status: Literal["firing", "resolved"] = "firing"
    time: float
    kind: str
    severity: Severity
    title: str
    project: str | None = None
    agent: str | None = None
    build: str | None = None
    session: str | None = None
    trace_id: str | None = None
    incident: str | None = None
    host: str | None = None  # that of the collector
    store: str | None = None  # its folder on that host
    evidence: tuple[str, ...] = ()
    samples: int = 0
    next_step: str = ""
    resolution: str = ""
    app_host: str | None = None
    pod: str | None = None
    environment: str | None = None
    trace_url: str | None = None

    @property
    def heading(self) -> str:
        word = "resolved" if self.status == "resolved" else self.severity
        return f"[{word}] {f'{self.project}: ' if self.project else ''}{self.title}"

    def lines(self) -> list[str]:
        said = [self.resolution] if self.status == "resolved" else self.evidence
        facts = {
            "Incident": self.incident,
            "Build": self.build,
            "Environment": self.environment,
            "Host": self.app_host or self.host,
            "Pod": self.pod,
            "Trace": None if self.trace_url else self.trace_id,
            "Next": self.next_step,
            "Collector": self.host if self.app_host not in (None, self.host) else None,
            "Open": self._command(),
        }
        return [*said, *(f"{name}: {value}" for name, value in facts.items() if value)]

    def _command(self) -> str | None:
        """Someone will paste this into a shell, so an odd session id gives way to the trace id."""
        name = self.session if re.fullmatch(r"[\w.:/+=-]+", self.session or "", re.ASCII) else self.trace_id
        store = [f"--store={self.store}"] if self.store else []
        return shlex.join(["driftscope", "--read-only", *store, f"--session={name}"]) if name else None


def of_finding(row: Row, finding: Finding) -> Alert:
    return Alert(
        id=digest(row.id, finding.kind, repr(finding.time)),
        time=finding.time,
        kind=finding.kind,
        # Deep drift pages only as an incident, once there has been time to treat it.
        severity="warning"
        if finding.kind == "drift" and finding.severity == "critical"
        else finding.severity,
        title=one_line(finding.statement, 300),
        project=_name(row.project or row.agent),
        agent=_name(row.agent),
        build=_name(row.build),
        app_host=_name(row.host),
        pod=_name(row.pod),
        environment=_name(row.environment),
        session=row.id,
        trace_id=row.trace_id or trace_id(row.id),
        evidence=_evidence(finding.evidence),
        samples=finding.samples,
        next_step=one_line(next_step_with_commands(finding), 300),
    )


def of_incident(incident: Incident) -> Alert:
    return Alert(
        id=incident.id,
        time=incident.opened,
        kind="incident" if incident.kind == "drift" else incident.kind,
        severity=_INCIDENT_SEVERITIES[incident.kind],
        title=one_line(incident.title, 300),
        project=_name(incident.project),
        agent=_name(incident.agent),
        build=_name(incident.build),
        app_host=_name(incident.host),
        pod=_name(incident.pod),
        environment=_name(incident.environment),
        session=incident.session,
        trace_id=incident.trace_id or (trace_id(incident.session) if incident.session else None),
        incident=incident.id,
        evidence=_evidence(incident.evidence),
        samples=incident.samples,
        next_step=one_line(incident.next_step, 300),
    )


def _name(text: str | None) -> str | None:
    return one_line(text, 100) if text else None


def _evidence(lines: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(one_line(line, 300) for line in lines[:_MOST_EVIDENCE])
