"""From a session to its row."""

from pathlib import PurePath

from ..audit.discipline.state import Discipline, discipline
from ..core.findings import current_probe, session_findings
from ..core.records import SIMULATED_PREFIX, Finding, Visibility
from ..core.session import Session
from ..core.trend import FEWEST_CALLS, counted_calls
from .rows import SEVERITY_RANK, Row, State
from .sparkline import passive_spark, probe_spark

_RECENT_CALLS = 20


def summarise(session: Session, ledger: Discipline | None = None, judged: Row | None = None) -> Row:
    """`judged` is a recent row of the session, whose findings and duties are taken over."""
    if judged:
        findings, duties = list(judged.findings), judged.duties
    else:
        ledger = ledger or discipline(session)
        findings = list({f.kind: f for f in (*session_findings(session), *ledger.findings)}.values())
        findings.sort(key=lambda f: (-SEVERITY_RANK[f.severity], f.kind != "drift", -f.time, f.kind))
        duties = ledger.counts
    info, probe = session.info, current_probe(session)
    probed = probe_spark(session)
    depth, visibility = recent_depth(session)
    return Row(
        id=session.id,
        agent=info.agent,
        origin=info.origin,
        project=PurePath(info.cwd).name or info.cwd if info.cwd else None,
        cwd=info.cwd,
        path=info.path,
        build=info.build,
        model=session.model,
        effort=session.effort,
        started=session.started,
        updated=session.updated,
        turns=session.turns,
        calls=len(session.calls),
        input_tokens=session.input_tokens,
        output_tokens=session.output_tokens,
        reasoning_tokens=session.reasoning_tokens,
        reasoning_basis=session.reasoning_basis,
        context_tokens=session.context_tokens,
        context_window=info.context_window,
        compactions=len(session.compactions),
        last_compaction=session.compactions[-1].time if session.compactions else None,
        state=_state(session, findings),
        spark=probed or passive_spark(session),
        spark_from_probes=bool(probed),
        depth=depth,
        visibility=visibility,
        probe=probe.length if probe else None,
        duties=duties,
        findings=tuple(findings),
        snoozed=tuple({snooze.kind: snooze.until for snooze in session.snoozes}.items()),
        continues=info.continues,
        successor=next((m.successor for m in reversed(session.mitigations) if m.successor), None),
        trace_id=session.calls[-1].trace_id if session.calls else None,
        simulated=session.id.startswith(SIMULATED_PREFIX),
    )


def recent_depth(session: Session) -> tuple[float | None, Visibility]:
    """Mean proxies a call. Summaries are used only where no full text was seen, and never mixed with it."""
    recent = session.main_calls[-_RECENT_CALLS:]
    for visibility in ("full", "summary"):
        if totals := [call.depth.total for call in recent if call.depth and call.visibility == visibility]:
            return round(sum(totals) / len(totals), 1), visibility
    return None, "hidden"


def _state(session: Session, findings: list[Finding]) -> State:
    probe = current_probe(session)
    if probe and probe.length.verdict == "drift":
        return "drift"
    if any(finding.severity == "suspect" for finding in findings):
        return "suspect"
    if probe and probe.length.verdict == "steady":
        return "steady"
    counted = len(counted_calls(session))
    if session.main_calls and not counted:
        return "unreported"
    return "quiet" if counted >= FEWEST_CALLS else "too_few"
