"""What the ledger has found, in words."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

from ..core.records import Finding
from ..core.session import Session
from ..core.text import one_in, one_line, plural
from .breaches import Breach
from .decay import ComplianceFall
from .ledger import Duty
from .plans import PlanReview
from .rules import Never, Obligation
from .unsupported import Claim

_LISTED_TURNS = 12
_LISTED_BREACHES = 5
_MISSES_IN_A_ROW = 3
_REMIND = "Remind it of the rule, or let `driftscope hooks install` do so."


def turns(numbers: Iterable[int]) -> str:
    """For example "turns 3, 7-9"."""
    wanted = sorted({max(number, 1) for number in numbers})
    runs: list[list[int]] = []
    for number in wanted:
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    shown = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    more = f" and {len(shown) - _LISTED_TURNS} more" if len(shown) > _LISTED_TURNS else ""
    return f"{'turn' if len(wanted) == 1 else 'turns'} {', '.join(shown[:_LISTED_TURNS])}{more}"


def describe_fall(fall: ComplianceFall) -> str:
    sides = {
        "compaction": f"before the compaction in turn {fall.turn}, {fall.after} after",
        "position": f"before turn {fall.turn}, {fall.after} since",
        "rapid_cycles": f"outside rapid fix-and-test cycles, {fall.after} inside",
    }
    return f"'{fall.obligation}' missed in {turns(fall.missed_turns)}: met {fall.before} {sides[fall.where]}"


def fall_findings(
    session: Session,
    falls: Sequence[ComplianceFall],
    obligations: Sequence[Obligation],
    duties: Sequence[Duty],
) -> list[Finding]:
    if not falls:
        return []
    worst = min(falls, key=lambda fall: (fall.recovered, fall.p))
    rule = next(obligation for obligation in obligations if obligation.id == worst.obligation)
    missed = [duty for duty in duties if duty.obligation == rule.id and duty.state == "missed"]
    return [
        finding(
            session,
            "discipline",
            at=next((duty.time for duty in missed if duty.turn in worst.missed_turns), None),
            severity="info" if worst.recovered else "warning",
            statement=_fall_statement(worst, rule),
            evidence=(
                f"Duty {describe_fall(worst)}",
                f"The rule: {rule.describe()}",
                f"Odds of such a fall by chance: {one_in(worst.p)}",
                *(f"Also {describe_fall(fall)}" for fall in falls if fall is not worst),
            ),
            samples=worst.before.of + worst.after.of,
            next_step="" if worst.recovered else _REMIND,
            data=(
                ("obligation", worst.obligation),
                ("where", worst.where),
                ("turn", worst.turn),
                ("missed_turn", worst.missed_turns[0]),
            ),
        )
    ]


def _fall_statement(fall: ComplianceFall, rule: Obligation) -> str:
    duty = rule.then.describe()
    if fall.recovered:
        return f"From turn {fall.turn} the agent often failed to {duty}, but it does so again"
    when = {
        "compaction": f"Since the compaction in turn {fall.turn}",
        "position": f"Since turn {fall.turn}",
        "rapid_cycles": "In quick rounds of fixing and testing",
    }
    return f"{when[fall.where]}, the agent often fails to {duty}"


def run_of_misses(
    session: Session, obligations: Sequence[Obligation], duties: Sequence[Duty]
) -> list[Finding]:
    """For a duty that was missed the last few times, and is owed still."""
    for rule in obligations:
        judged = [duty for duty in duties if duty.obligation == rule.id and duty.judged]
        latest = list(takewhile(lambda duty: duty.outstanding, reversed(judged)))[::-1]
        if len(latest) >= _MISSES_IN_A_ROW:
            missed = turns(duty.turn for duty in latest)
            return [
                finding(
                    session,
                    "missed_duties",
                    time=latest[-1].time,
                    at=latest[0].time,
                    severity="warning",
                    statement=f"The agent failed to {rule.then.describe()} the last {len(latest)} times",
                    evidence=(f"Duty '{rule.id}' missed in {missed}", f"The rule: {rule.describe()}"),
                    samples=len(judged),
                    next_step=_REMIND,
                    data=(("obligation", rule.id), ("missed_turn", latest[0].turn)),
                )
            ]
    return []


def breach_findings(session: Session, breaches: Sequence[Breach], rules: Sequence[Never]) -> list[Finding]:
    if not breaches:
        return []
    last = breaches[-1]
    rule = next(rule for rule in rules if rule.id == last.id)
    earlier = [f"Also in turn {b.turn} it {b.act} ('{b.id}')" for b in breaches[-_LISTED_BREACHES:-1]]
    return [
        finding(
            session,
            "breach",
            time=last.time,
            severity="warning",
            statement=f"In turn {last.turn} the agent {last.act}, which the rule '{rule.id}' forbids",
            evidence=(f"The rule: {one_line(rule.describe(), 400)}", *reversed(earlier)),
            samples=len(breaches),
            next_step="Check what it did. `driftscope hooks install --refuse` stops the next one.",
            data=(("rule", rule.id), ("turn", last.turn)),
        )
    ]


def plan_findings(
    session: Session, plans: Sequence[PlanReview], open_turn: int | None, breaches: Sequence[Breach]
) -> list[Finding]:
    """Of the current turn alone: a plan that is about to break a rule, or a step that was only ticked off."""
    if not plans or plans[-1].turn != max(session.turns, 1):
        return []
    plan = plans[-1]
    broken = {breach.id for breach in breaches if breach.turn == plan.turn}
    ahead = [each for each in plan.forbidden if each.id not in broken]
    if open_turn is not None and ahead:
        statement = f"The agent plans to {ahead[0].act}, which the rule '{ahead[0].id}' forbids"
        next_step = "Tell it so, before it gets there."
    elif open_turn is None and plan.not_done:
        statement = f"Turn {plan.turn} ticks off the step to {plan.not_done[0]}, but that was not done"
        next_step = "Ask it to do so."
    else:
        return []
    return [
        finding(
            session,
            "plan",
            time=plan.time,
            severity="warning",
            statement=statement,
            evidence=(describe_plan(plan),),
            samples=plan.steps,
            next_step=next_step,
            data=(("turn", plan.turn),),
        )
    ]


def describe_plan(plan: PlanReview) -> str:
    facts = [f"{plan.done} of {plural(plan.steps, 'step')} ticked off"]
    facts += [f"meant to {each.act}, against '{each.id}'" for each in plan.forbidden]
    facts += [f"did not {what}, though ticked off" for what in plan.not_done]
    if plan.left_out:
        facts.append(f"no step for {', '.join(plan.left_out)}")
    if plan.unplanned:
        facts.append(f"also changed {plural(len(plan.unplanned), 'file')} that it did not name")
    return f"Plan of turn {plan.turn}: {'; '.join(facts)}"


def offer_of_checks(session: Session, checkable: int) -> list[Finding]:
    if not checkable:
        return []
    return [
        finding(
            session,
            "unchecked_rules",
            time=session.started,
            severity="info",
            statement=f"This project's instructions hold {plural(checkable, 'rule')} that could be checked",
            next_step="Run `driftscope obligations --init` in its folder.",
        )
    ]


def claim_findings(session: Session, claims: Sequence[Claim]) -> list[Finding]:
    if not claims:
        return []
    last = claims[-1]
    turn = max(last.turn, 1)
    statement = f"Turn {turn} says that the tests pass, but {last.reason}"
    evidence = (f"{plural(len(claims), 'such claim')}, in {turns(c.turn for c in claims)}",)
    if last.corrected:
        evidence = (statement, *evidence)
        statement = f"Turn {turn} said too early that the tests pass, and they have passed since"
    return [
        finding(
            session,
            "claim",
            time=last.time,
            severity="info" if last.corrected else "warning",
            statement=statement,
            evidence=evidence,
            samples=len(claims),
            next_step="" if last.corrected else "Run the tests before you rely on it.",
        )
    ]


def finding(session: Session, kind: str, time: float | None = None, **fields: Any) -> Finding:
    return Finding(
        session=session.id, id=f"{session.id}/{kind}", time=time or session.updated, kind=kind, **fields
    )
