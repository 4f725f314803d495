"""What an agent is to hear about its current turn, before it replies."""

from collections.abc import Sequence

from msgspec import Struct

from ..core.session import Session
from .actions import Action
from .breaches import breaches_in
from .excuses import excuses_in
from .has_tests import tested_since
from .ledger import duties_of, still_waived
from .plans import reviews_of
from .project import Project


class Corrections(Struct):
    owed: list[str]  # every duty that is outstanding, from any turn
    due: list[str]  # what it can still do in this turn
    faults: list[str]  # what it has done, and can only own up to
    warnings: list[str]  # what its plan would have it do
    waived: list[str]  # the chores that it need not do in the next turn either


def corrections_for(
    session: Session, project: Project, actions: Sequence[Action], waived_before: Sequence[str] = ()
) -> Corrections:
    turn = session.turns
    excuses = excuses_in(session, waived_before)
    found = Corrections([], [], [], [], [])
    for obligation in project.obligations(tests_seen=tested_since(session, actions) is not None):
        found.waived += still_waived(obligation, actions, turn, excuses)
        # An agent is not pressed to do what it was stopped from doing, or may have done.
        duties = duties_of(obligation, actions, turn, excuses)
        duties = [duty for duty in duties if duty.outstanding and duty.state != "excused"]
        if not duties:
            continue
        said = f' The rule: "{obligation.text}"' if obligation.text else ""
        line = f"{obligation.id}: {obligation.then.describe()} (you {duties[-1].trigger}).{said}"
        found.owed.append(line)
        if duties[-1].state == "open":
            found.due.append(line)
    broken = [breach for breach in breaches_in(session, project) if breach.turn == max(turn, 1)]
    for breach in broken:
        found.faults.append(f"You {breach.act}, which the rule '{breach.id}' forbids. Tell the user.")
    for plan in reviews_of(session, project, actions)[-1:]:
        if plan.turn != max(turn, 1):
            continue
        for what in plan.not_done:
            found.due.append(f"You ticked off the step to {what}, but did not. Do it, or say so.")
        for id, act in ((each.id, each.act) for each in plan.forbidden):
            if all(breach.id != id for breach in broken):
                found.warnings.append(f"Your plan is to {act}, which the rule '{id}' forbids. Leave it out.")
    return found
