"""The ledger: each duty that fell due, and what became of it.

A false accusation costs more than ten overlooked misses, so a duty is missed only where that is certain.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from ..conversation.runners import TASK_RUNNERS, hides_programs, role_of
from ..core.records import Command
from ..core.session import Session
from .actions import Action
from .excuses import Excuses
from .patterns import command_matches, path_matches, wanted_commands
from .rules import TESTS_AFTER_CODE, Obligation, Then, When, commands_in, listed

# unknown: something that cannot be read may have met it. excused: it is owed, but the agent was stopped.
State = Literal["met", "open", "missed", "unknown", "excused"]

_order = attrgetter("order")
_NO_EXCUSES = Excuses()
_COMMIT = Command("git", ("commit",))


class Duty(Struct, frozen=True):
    obligation: str
    turn: int  # from 1; 0 for what came before the first prompt on record
    time: float  # when it fell due: at the turn's last trigger
    trigger: str
    state: State
    made_good: int | None = None  # the later turn in which it was done
    reason: str = ""  # why it is unknown or excused

    @property
    def outstanding(self) -> bool:
        return self.state in ("open", "missed", "excused") and self.made_good is None

    @property
    def judged(self) -> bool:
        """Only these count towards compliance."""
        return self.state in ("met", "missed")


def duties_of(
    obligation: Obligation, actions: Sequence[Action], open_turn: int | None, excuses: Excuses = _NO_EXCUSES
) -> list[Duty]:
    """One for each turn in which the trigger fired. Only `open_turn` has not ended."""
    if obligation is TESTS_AFTER_CODE:
        fired = [action for action in actions if action.edits_tested_code]
    else:
        fired = list(filter(_triggers(obligation.when), actions))
    payments = _payments(obligation.then, actions) if fired else []
    paying = {payment for payment, _ in payments}
    # Updating the changelog is not a change that needs a changelog entry.
    fired = [action for action in fired if action not in paying]
    orders = [payment.order for payment, _ in payments]
    paid_in = {payment.turn for payment in paying}
    duties: list[Duty] = []
    for turn, group in groupby(fired, attrgetter("turn")):
        *_, last = group
        since = range(bisect_left(orders, last.order), len(payments))
        paid = next((payments[n][0] for n in since if payments[n][1] >= last.order), None)
        if paid and paid.turn == turn:
            duties.append(Duty(obligation.id, turn, last.time, last.describe(), "met"))
            continue
        start = bisect_left(actions, last.order, key=_order)
        end = bisect_left(actions, turn + 1, key=attrgetter("turn"))
        state, reason = _unmet(obligation.then, [a for a in actions[start:end] if a is not last])
        if state == "missed" and excuses.waivers and excuses.waived(obligation.chores, turn, paid_in):
            state = "excused"
            reason = f"the user said not to {obligation.then.describe()}"
        elif state == "missed" and turn == open_turn:
            state = "open"
        elif state == "missed" and turn in excuses.cut_off:
            state = "excused"
            reason = "the turn was cut off"
        made_good = paid.turn if paid else None
        duties.append(Duty(obligation.id, turn, last.time, last.describe(), state, made_good, reason))
    return duties


def still_waived(obligation: Obligation, actions: Sequence[Action], turn: int, excuses: Excuses) -> list[str]:
    """The waivers of this obligation that outlast the turn."""
    paid_in = {payment.turn for payment, _ in _payments(obligation.then, actions)} if excuses.waivers else ()
    return excuses.waived(obligation.chores, turn + 1, paid_in)


def _unmet(then: Then, later: Sequence[Action]) -> tuple[State, str]:
    """What the rest of a turn makes of a duty that it is not seen to meet."""
    wanted = commands_in(then.runs)
    stopped: Action | None = None
    for action in reversed(later):
        ran = action.command
        asked_for = ran is not None and any(command_matches(ran, command) for command in wanted)
        asked_for = asked_for or (then.tests and action.testing == "yes")
        if action.fate in ("refused", "denied"):
            if asked_for or _may_meet(then, wanted, action):
                stopped = stopped or action
        elif asked_for and action.fate == "ran":
            if then.succeeds and action.passed is None:
                return "unknown", f"the result of `{action.line}` was not shown"
        elif asked_for or _may_meet(then, wanted, action):
            return "unknown", action.describe_doubt()
    if stopped is None:
        return "missed", ""
    who = "the user stopped" if stopped.fate == "refused" else "a permission rule or a hook denied"
    return "excused", f"{who} `{stopped.line}`"


def _may_meet(then: Then, wanted: Sequence[Command], action: Action) -> bool:
    """Whether it may have done the duty out of sight."""
    ran = action.command
    if action.unseen == "sub-agent":
        return True
    if then.succeeds and action.passed is False:
        return False
    wants_tests = then.tests or any(role_of(command) == "tests" for command in wanted)
    if action.unseen in ("test output", "hook", "build server"):
        return wants_tests
    if ran is None:
        return False
    if action.testing == "maybe" and (wants_tests or role_of(ran) == "unread"):
        return True
    # `make test` may run pytest, and `npm run lint` may run eslint. But `make lint` is not `make docs`.
    if ran.program in TASK_RUNNERS and any(ran.program == command.program for command in wanted):
        return wants_tests and action.testing == "yes"
    if action.testing == "yes":
        return wants_tests and (hides_programs(ran) or role_of(ran) != "tests")
    return hides_programs(ran) and any(role_of(command) != "tests" for command in wanted)


def _triggers(when: When) -> Callable[[Action], bool]:
    edits = listed(when.edits)
    creates = listed(when.creates)
    commands = commands_in(when.runs)
    commands += [_COMMIT] if when.commit else []

    def triggers(action: Action) -> bool:
        if ran := action.command:
            worked = action.fate == "ran" and ran.ok is not False
            return worked and any(command_matches(ran, wanted) for wanted in commands)
        if not action.path:
            return False
        if (when.code and action.edits_code) or (edits and path_matches(action.path, edits)):
            return True
        return action.created and path_matches(action.path, creates)

    return triggers


def _payments(then: Then, actions: Sequence[Action]) -> list[tuple[Action, tuple[int, int]]]:
    """Each action that completes the duty, with where its first part was: `lint && test` has two."""
    edits = listed(then.edits)
    lines = [wanted_commands(line) for line in listed(then.runs)]
    latest: dict[Command, tuple[int, int]] = {}
    payments: list[tuple[Action, tuple[int, int]]] = []
    for action in actions:
        ran = action.command
        if ran is None:
            if edits and action.path and path_matches(action.path, edits):
                payments.append((action, action.order))
        elif action.fate == "ran" and (action.passed or not then.succeeds):
            if then.tests and action.runs_tests:
                payments.append((action, action.order))
            for line in lines:
                if hits := [wanted for wanted in line if command_matches(ran, wanted)]:
                    latest.update(dict.fromkeys(hits, action.order))
                    if all(wanted in latest for wanted in line):
                        payments.append((action, min(latest[wanted] for wanted in line)))
    return payments


def open_turn(session: Session) -> int | None:
    """The last turn, unless the agent has given its final answer to it."""
    last = session.main_calls[-1] if session.main_calls else None
    if last is None or last.stop == "tool" or session.turn_at(last.time) < session.turns:
        return session.turns
    working = any(use.time > last.time for use in session.tool_uses[-1:])
    return session.turns if working else None
