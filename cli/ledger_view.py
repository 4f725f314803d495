"""The ledger of duties, as text and as JSON."""

import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ..core.session import Session
from ..core.text import one_line, plural, short_duration
from ..discipline.findings import describe_fall, describe_plan, turns
from ..discipline.rules import Never, Obligation
from ..discipline.state import Discipline
from ..discipline.worktree import UnloggedChanges
from .output import print_table, say

_LISTED = 20


def as_json(session: Session, state: Discipline) -> dict[str, Any]:
    return {
        "session": session.id,
        "rules_file": state.rules_file,
        "obligations": [_obligation_json(state, obligation) for obligation in state.obligations],
        "compliance": state.compliance,
        "falls": state.falls,
        "claims": state.claims,
        "breaches": state.breaches,
        "plans": state.plans,
        "outstanding": state.outstanding,
    }


def _obligation_json(state: Discipline, obligation: Obligation) -> dict[str, Any]:
    duties = [msgspec.structs.replace(duty, turn=max(duty.turn, 1)) for duty in state.of(obligation)]
    return {
        "id": obligation.id,
        "rule": obligation.describe(),
        "due": len(duties),
        "met": sum(duty.state == "met" for duty in duties),
        "missed_turns": [duty.turn for duty in duties if duty.state == "missed"],
        "open_turns": [duty.turn for duty in duties if duty.state == "open"],
        "unknown_turns": [duty.turn for duty in duties if duty.state == "unknown"],
        "excused_turns": [duty.turn for duty in duties if duty.state == "excused"],
        "made_good_turns": [duty.turn for duty in duties if duty.state == "missed" and duty.made_good],
        "duties": duties,
    }


def unlogged_json(
    unlogged: Sequence[UnloggedChanges], edited: Collection[str] | None = None
) -> list[dict[str, Any]]:
    return [
        msgspec.structs.asdict(change)
        | {"record": record.record, "latest_entry": record.latest_entry}
        | {"in_session": None if edited is None else change.path in edited}
        for record in unlogged
        for change in record.changes
    ]


def print_rules(file: Path | str | None, obligations: Sequence[Obligation | Never]) -> None:
    if not obligations:
        say(f"No obligations in {file}." if file else "No rules file and no tests. `--init` proposes rules.")
        return
    say(f"Rules from {file}" if file else "No rules file, so the default holds")
    for obligation in obligations:
        say(one_line(f"{obligation.id}: {obligation.describe()}", 400))


def print_ledger(session: Session, state: Discipline) -> None:
    print_rules(state.rules_file, [*state.obligations, *state.prohibitions])
    if state.obligations:
        say()
        print_table(
            ("Duty", "Due", "Met", "Open", "Unknown", "Excused", "Missed", "Made good later"),
            [_row(_obligation_json(state, obligation)) for obligation in state.obligations],
            right=(1, 2, 3, 4, 5),
        )
    _print_compliance(session, state)
    _print_unmet(state)
    if state.plans:
        say("\n" + "\n".join(one_line(describe_plan(plan), 400) for plan in state.plans[-_LISTED:]))
    problems = [
        *(f"Breach of '{b.id}' in turn {b.turn}: {b.act}" for b in state.breaches[-_LISTED:]),
        *(f"Fallen: {describe_fall(fall)} (p = {fall.p:.1g})" for fall in state.falls),
        *(f"Turn {max(c.turn, 1)} says that the tests pass, but {c.reason}" for c in state.claims[-_LISTED:]),
        *(f"Outstanding: {line}" for line in state.outstanding),
    ]
    if problems:
        say("\n" + "\n".join(one_line(line, 400) for line in problems))


def _row(totals: dict[str, Any]) -> list[object]:
    counts = [len(totals[f"{state}_turns"]) for state in ("open", "unknown", "excused")]
    missed = [_turns(totals["missed_turns"]), _turns(totals["made_good_turns"])]
    return [totals["id"], totals["due"], totals["met"], *counts, *missed]


def _print_unmet(state: Discipline) -> None:
    """The evidence for each duty that ended unmet, the latest last."""
    unmet = [duty for duty in state.duties if duty.state not in ("met", "open")]
    if unmet:
        say()
    if len(unmet) > _LISTED:
        say(f"The last {_LISTED} of {len(unmet):,} that were not met; --json lists all")
    for duty in unmet[-_LISTED:]:
        why = f"; {duty.reason}" if duty.reason else ""
        say(one_line(f"Turn {max(duty.turn, 1)}, {duty.obligation} {duty.state}: {duty.trigger}{why}", 400))


def _turns(numbers: list[int]) -> str:
    return turns(numbers) if numbers else "-"


def _print_compliance(session: Session, state: Discipline) -> None:
    compliance = state.compliance
    if not compliance.overall.of:
        return
    early, middle, late = compliance.by_position
    length = plural(session.turns, "turn")
    say(f"\nMet {compliance.overall} in {length}: early {early}, middle {middle}, late {late}")
    for around in compliance.compactions:
        say(f"Compaction in turn {around.turn}: {around.before} before, {around.after} after")
    if compliance.in_rapid_cycles.of:
        inside, outside = compliance.in_rapid_cycles, compliance.outside_rapid_cycles
        say(f"In rapid fix-and-test cycles {inside}, outside {outside}")


def print_unlogged(unlogged: Sequence[UnloggedChanges], edited: Collection[str] | None = None) -> None:
    for record in unlogged:
        age = (
            f"{short_duration(time.time() - record.latest_entry)} ago" if record.latest_entry else "none yet"
        )
        count = plural(len(record.changes), "file")
        say(f"\n{count} changed since the latest entry in {one_line(record.record)} ({age})")
        for change in record.changes[:_LISTED]:
            unseen = "" if edited is None or change.path in edited else "  (not edited in this transcript)"
            say(f"  {change.status:<9} {one_line(change.path)}{unseen}")
        if len(record.changes) > _LISTED:
            say(f"  and {len(record.changes) - _LISTED:,} more; --json lists them")
