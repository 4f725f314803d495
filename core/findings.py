"""What is claimed of a session now: passive signals, the latest probe verdict and stored findings."""

from bisect import bisect_left, bisect_right
from operator import attrgetter

from .fixes import LAPSED, fixes, last_lapse, shrinks, standing_lapse
from .records import Call, Finding, Measurement, ProbeResult, Severity
from .recovery import is_treated, with_calls_since
from .session import Session
from .settings import Thresholds
from .signals import SILENT_TURNS, passive_findings
from .text import plural, short_count
from .trend import Trend

# Against a floor with next to no reasoning, the ratio is huge and says no more than that.
_NO_GROWTH = 2
SHORT_CONTEXT_REMEDY = "Any short context costs as much, so compacting is unlikely to help; try each remedy."


def current_probe(session: Session) -> ProbeResult | None:
    """The probe result that stands, unless the context it measured has since been replaced."""
    if not session.probe_results:
        return None
    result = _standing_probe(session)
    return None if context_replaced_at(session) > result.time else result


def _standing_probe(session: Session) -> ProbeResult:
    """The latest, except that probes of one domain do not clear a drift in another."""
    latest = session.probe_results[-1]
    by_domain = {result.domain: result for result in session.probe_results}
    if len(by_domain) == 1:
        return latest
    changed = max([context_replaced_at(session), *(fix.time for fix in fixes(session))])
    drifts = (each for each in by_domain.values() if each.length.verdict == "drift" and each.time > changed)
    return max(drifts, key=attrgetter("time"), default=latest)


def context_replaced_at(session: Session) -> float:
    """When a compaction or a handoff that still holds last replaced the context."""
    return max(context_replacements(session), default=float("-inf"))


def context_replacements(session: Session) -> list[float]:
    lapsed = last_lapse(session)
    times = [m.time for m in fixes(session) if m.tier in (2, 3)]
    return times + [
        each.time
        for each in session.compactions
        if each.trigger != "driftscope" or (shrinks(each.before, each.after) and each.time > lapsed)
    ]


def session_findings(session: Session, thresholds: Thresholds, trend: Trend | None = None) -> list[Finding]:
    findings = {finding.kind: finding for finding in passive_findings(session, trend)}
    if session.probe_results:
        result = _standing_probe(session)
        current = current_probe(session) is not None
        findings["drift"] = _probe_finding(session, result, current, thresholds)
        if current and result.length.verdict == "steady" and _is_recent(session, result.time):
            findings.pop("falling", None)  # The probes have answered what it only suspected.
    findings.update((finding.kind, finding) for finding in session.findings if finding.kind != LAPSED)
    if skipped := findings.get("skipped_thinking"):
        stopped = findings.get("stopped_thinking")
        if is_treated(skipped):
            findings[skipped.kind] = with_calls_since(skipped, session)
        has_relapsed = is_treated(skipped) and session.turns - session.turn_at(skipped.time) >= SILENT_TURNS
        if stopped and _is_recent(session, skipped.time) and not has_relapsed:
            del findings[stopped.kind]  # It has been tested since.
    if lapse := standing_lapse(session):
        findings[LAPSED] = lapse
    return list(findings.values())


def call_behind(finding: Finding, session: Session) -> Call | None:
    """The step to look at: the call that it names, the last of the turn it names, or the last before it."""
    data = dict(finding.data)
    number = data.get("call")
    if isinstance(number, int) and 0 < number <= len(session.calls):
        return session.calls[number - 1]
    calls = session.main_calls
    turn = data.get("missed_turn") or data.get("turn")
    if isinstance(turn, int) and 0 < turn < session.turns:
        end = bisect_left(calls, session.turn_starts[turn], key=attrgetter("time"))
    else:
        end = bisect_right(calls, finding.time, key=attrgetter("time"))
    return calls[max(end - 1, 0)] if calls else None


def next_step_with_commands(finding: Finding) -> str:
    """The next step for a reader who has a shell and no screen."""
    return with_commands(finding.next_step, finding.actions)


def with_commands(next_step: str, actions: tuple[str, ...]) -> str:
    if not actions:
        return next_step
    commands = ", ".join(f"`driftscope {action}`" for action in actions)
    return f"{next_step.rstrip('.')} ({commands})."


def describe(measurement: Measurement) -> str:
    """For example "down 24%, unconfirmed, 10 probes"."""
    probes = plural(measurement.samples, "probe")
    if measurement.ratio is None:
        return f"not measured, {probes}"
    change = f"{'down' if measurement.ratio < 1 else 'up'} {abs(1 - measurement.ratio):.0%}"
    word = {"drift": "confirmed", "steady": "steady", "inconclusive": "unconfirmed"}[measurement.verdict]
    return f"{change}, {word}, {probes}"


def less_or_more(measurement: Measurement) -> str:
    """For example "24% less"."""
    ratio = measurement.ratio
    if ratio is None:
        return "less"
    return f"{abs(1 - ratio):.0%} {'less' if ratio < 1 else 'more'}"


def change_with_range(measurement: Measurement) -> str:
    """For example "-24% (likely -39% to -6%)"."""
    if measurement.ratio is None:
        return "not measured"
    change = f"{measurement.ratio - 1:+.0%}"
    if measurement.interval is None:
        return change
    low, high = measurement.interval
    return f"{change} (likely {low - 1:+.0%} to {high - 1:+.0%})"


def with_interval(measurement: Measurement) -> str:
    """For example "0.76 (0.61 to 0.94)"."""
    ratio = "?" if measurement.ratio is None else f"{measurement.ratio:.2f}"
    if measurement.interval is None:
        return ratio
    low, high = measurement.interval
    return f"{ratio} ({low:.2f} to {high:.2f})"


def _is_recent(session: Session, time: float) -> bool:
    return session.turns - session.turn_at(time) <= 10


def _probe_finding(session: Session, result: ProbeResult, current: bool, thresholds: Thresholds) -> Finding:
    length = result.length
    severity: Severity = "info"
    next_step = ""
    actions: tuple[str, ...] = ()
    if not current:
        statement = f"Before the context was replaced, the model thought {less_or_more(length)}"
        if length.verdict != "drift":
            statement = "Before the context was replaced, probes confirmed no drift"
        next_step = "Work on, or probe again to measure the new context."
        actions = ("probe",)
    elif length.verdict == "steady":
        statement = "Probes show that the model thinks about as much here as in a fresh session"
        if length.interval and result.margin and length.interval[0] <= 1 - thresholds.drift:
            statement = f"Quick probes rule out that the model thinks {result.margin:.0%} less here"
    elif length.verdict == "inconclusive":
        statement = "The probes so far cannot tell whether the model thinks less here"
        if length.ratio is not None and length.ratio < 1:
            statement = (
                f"Probes suggest that the model thinks {less_or_more(length)} here, but it is unconfirmed"
            )
        next_step = "Probe again for more samples."
        actions = ("probe",)
    else:
        severity = _drift_severity(result.growth or length, thresholds)
        statement = f"Drift: the model thinks {less_or_more(length)} here than in a fresh session"
        if result.growth and result.growth.verdict == "steady":
            next_step = SHORT_CONTEXT_REMEDY
            actions = ("mitigate",)
        else:
            next_step = "Compact it or hand off; a diagnosis can name the cause first."
            actions = ("compact", "handoff", "diagnose")
    if result.simulated:
        statement += " (simulated)"
    return Finding(
        session=session.id,
        id=f"{result.id}/drift",
        time=result.time,
        kind="drift",
        severity=severity,
        statement=statement,
        evidence=tuple(probe_evidence(result)),
        samples=length.samples,
        next_step=next_step,
        actions=actions,
    )


def _drift_severity(drop: Measurement, thresholds: Thresholds) -> Severity:
    if drop.verdict == "drift" and drop.ratio is not None and 1 - drop.ratio >= thresholds.handoff:
        return "critical"
    return "warning"


def probe_evidence(result: ProbeResult) -> list[str]:
    lines: list[str] = []
    for label, part in (
        ("This session against a fresh one", result.length),
        ("A short conversation against a fresh one", result.floor),
        ("The growth alone (this session against a short one)", result.growth),
    ):
        if part and part is result.growth and (part.ratio or 0) > _NO_GROWTH:
            lines.append(f"{label}: no loss, since the short one loses more")
        elif part and part.ratio is not None:
            lines.append(f"{label}: {change_with_range(part)}, {plural(part.samples, 'probe')}")
    lines.append(
        f"Probes on {result.domain or 'an unknown subject'}, at {short_count(result.context_tokens)} tokens "
        f"of context, against {plural(result.clean_samples, 'fresh answer')}"
    )
    for name, pair, form in (
        ("Right answers", result.accuracy, ".0%"),
        ("Self-checks in a thought", result.self_checks, ".1f"),
        ("Ideas, checks and second tries in a thought", result.depth, ".1f"),
    ):
        if pair:
            lines.append(f"{name}: {pair[0]:{form}} fresh, {pair[1]:{form}} here")
    if result.effective_context:
        lines.append(f"This model thinks in full up to ~{short_count(result.effective_context)} tokens")
    return [*lines, *result.notes]
