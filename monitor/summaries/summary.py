"""From a session to its row."""

from msgspec.structs import replace

from ...core.findings import current_probe, session_findings
from ...core.fixes import successor_of
from ...core.records import SIMULATED_PREFIX, Finding, Visibility
from ...core.sensitivity import Sensitivity, sensitivity
from ...core.session import Session
from ...core.settings import Thresholds
from ...core.signals import RECENT_FOR_LOOPS
from ...core.spend import spend_by_day
from ...core.superseded import is_set_aside, with_superseded_as_notes
from ...core.thinking import SELDOM, calls_since_a_thought, thinking_of
from ...core.trend import Trend
from ...discipline.state import Discipline, discipline
from .rows import SEVERITY_RANK, Row, State
from .sparkline import spark_of

_RECENT_CALLS = 20
MEASURED_CALLS = max(_RECENT_CALLS, RECENT_FOR_LOOPS)  # A row rests on the text of no earlier call.


def summarise(session: Session, thresholds: Thresholds, ledger: Discipline | None = None) -> Row:
    row = _with_counts(Row(id=session.id), session)
    row = _with_measures(row, session)
    return _with_judgement(row, session, thresholds, ledger or discipline(session))


def _with_counts(row: Row, session: Session) -> Row:
    info = session.info
    depth, visibility = _recent_depth(session)
    return replace(
        row,
        agent=info.agent,
        origin=info.origin,
        project=session.project,
        cwd=info.cwd,
        path=info.path,
        build=info.build,
        host=info.host,
        pod=info.pod,
        environment=info.environment,
        model=session.model,
        effort=session.effort,
        started=session.started,
        updated=session.updated,
        turn_started=session.turn_starts[-1] if session.turns else None,
        turns=session.turns,
        calls=len(session.calls),
        input_tokens=session.input_tokens,
        output_tokens=session.output_tokens,
        reasoning_tokens=session.reasoning_tokens,
        reasoning_basis=session.reasoning_basis,
        context_tokens=session.context_tokens,
        context_estimated=session.just_compacted,
        context_window=info.context_window,
        compactions=len(session.compactions),
        last_compaction=session.compactions[-1].time if session.compactions else None,
        depth=depth,
        visibility=visibility,
        snoozed=tuple({snooze.kind: snooze.until for snooze in session.snoozes}.items()),
        continues=info.continues,
        successor=successor_of(session),
        trace_id=session.calls[-1].trace_id if session.calls else None,
        simulated=session.id.startswith(SIMULATED_PREFIX),
        old_reading=session.old_reading,
        spend_by_day=spend_by_day(session.calls),
    )


def _with_measures(row: Row, session: Session) -> Row:
    thinking = thinking_of(session.main_calls)
    return replace(
        row,
        output_partial=any(call.output_partial for call in session.calls),
        thinking_share=thinking.share,
        thinking_samples=thinking.calls,
        thought_tokens=thinking.thought_tokens,
        calls_since_thought=calls_since_a_thought(session.main_calls),
    )


def _with_judgement(row: Row, session: Session, thresholds: Thresholds, ledger: Discipline) -> Row:
    trend = Trend(session)
    findings = [*session_findings(session, thresholds, trend), *ledger.findings]
    latest = list({finding.kind: finding for finding in findings}.values())
    probe = current_probe(session)
    detectable = Sensitivity() if trend.falls else sensitivity(trend)
    row = replace(
        row,
        findings=tuple(sorted(with_superseded_as_notes(latest, session), key=_most_pressing_first)),
        duties=ledger.counts,
        probe=probe.length if probe else None,
        detectable_share_fall=detectable.share,
        detectable_length_fall=detectable.length,
    )
    return replace(row, state=_state(row, session, trend), spark=spark_of(session, row.findings))


def _most_pressing_first(finding: Finding) -> tuple[int, bool, bool, float, str]:
    rank = -SEVERITY_RANK[finding.severity]
    return rank, is_set_aside(finding), finding.kind != "drift", -finding.time, finding.kind


def _state(row: Row, session: Session, trend: Trend) -> State:
    if row.probe and row.probe.verdict == "drift":
        return "drift"
    if any(finding.severity == "suspect" for finding in row.findings):
        return "suspect"
    if row.probe and row.probe.verdict == "steady":
        return "steady"
    if row.thinking_share is None:
        return "unreported" if session.main_calls else "too_few"
    if row.can_show_a_fall or (trend.series and row.thinking_share < SELDOM):
        return "quiet"
    return "too_few"


def _recent_depth(session: Session) -> tuple[float | None, Visibility]:
    """Mean proxies a call. Summaries are used only where no full text was seen, and never mixed with it."""
    recent = session.main_calls[-_RECENT_CALLS:]
    for visibility in ("full", "summary"):
        if totals := [call.depth.total for call in recent if call.depth and call.visibility == visibility]:
            return round(sum(totals) / len(totals), 1), visibility
    return None, "hidden"
