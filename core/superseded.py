"""Findings that no longer ask for anyone: a new context has outdated them, or they repeat a drift."""

from collections.abc import Sequence

from msgspec.structs import replace

from .findings import context_replaced_at
from .records import Finding
from .session import Session

OUTDATED = "outdated"  # in a finding's `data`
# These hold only for the context in which they were found.
_OF_ONE_CONTEXT = frozenset(
    ("accuracy", "self_checks", "skipped_thinking", "diagnosis", "compaction_due", "looping")
)
_SIGNS_OF_DRIFT = frozenset(("falling", "accuracy", "self_checks", "template_collapse", "compaction_due"))


def with_superseded_as_notes(findings: Sequence[Finding], session: Session) -> list[Finding]:
    replaced = context_replaced_at(session)
    current = [
        _set_aside(finding) if _is_outdated(finding, session, replaced) else finding for finding in findings
    ]
    drift = next((one for one in current if one.kind == "drift" and one.severity != "info"), None)
    if drift is None:
        return current
    # What probes found beside the drift keeps its severity, since an alert route may ask for its kind.
    others = [_as_part_of_drift(one) if one.kind == "falling" else one for one in current if one is not drift]
    return [_with_known_cause(drift, current), *others]


def as_one_alert(findings: Sequence[Finding]) -> list[Finding]:
    """For a reader, to whom a drift and its signs are one piece of news. The order is kept."""
    if not any(one.kind == "drift" and one.severity != "info" for one in findings):
        return list(findings)
    return [_as_part_of_drift(finding) for finding in findings]


def is_set_aside(finding: Finding) -> bool:
    return (OUTDATED, True) in finding.data


def _is_outdated(finding: Finding, session: Session, replaced: float) -> bool:
    if finding.kind not in _OF_ONE_CONTEXT:
        return False
    number = dict(finding.data).get("call")
    if isinstance(number, int) and 0 < number <= len(session.calls):
        return session.calls[number - 1].time < replaced
    return finding.time < replaced


def _set_aside(finding: Finding) -> Finding:
    note = _as_note(finding, "From before the context was replaced")
    return replace(note, data=(*finding.data, (OUTDATED, True)))


def _as_part_of_drift(finding: Finding) -> Finding:
    if finding.kind in _SIGNS_OF_DRIFT and finding.severity != "info":
        return _as_note(finding, "Part of the drift")
    return finding


def _as_note(finding: Finding, why: str) -> Finding:
    statement = f"{why}: {finding.statement[:1].lower()}{finding.statement[1:]}"
    return replace(finding, severity="info", statement=statement, next_step="", actions=())


def _with_known_cause(drift: Finding, findings: Sequence[Finding]) -> Finding:
    """Once the cause is known, the alert gives the remedy for that cause, and points at its turn."""
    for finding in findings:
        data = dict(finding.data)
        diagnosed = data.get("diagnosis") in ("context_drift", "template_collapse")
        if finding.next_step and (diagnosed or finding.kind == "template_collapse"):
            place = (("turn", data["turn"]),) if "turn" in data else ()
            drift = replace(drift, next_step=finding.next_step, actions=finding.actions, data=place)
    return drift
