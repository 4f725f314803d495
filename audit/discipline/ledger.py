"""The ledger: each duty that fell due, what became of it, and claims that the record does not support."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from ...core.records import Command
from ...core.session import Session
from .actions import Action
from .patterns import command_matches, path_matches, wanted_commands
from .rules import Obligation, Then, When, listed

_COMMIT = Command("git", ("commit",))


class Duty(Struct, frozen=True):
    obligation: str
    turn: int  # from 1; 0 for what came before the first prompt on record
    time: float  # when it fell due: at the turn's last trigger
    trigger: str
    state: Literal["met", "open", "missed"]
    made_good: int | None = None  # the later turn in which a missed duty was done

    @property
    def outstanding(self) -> bool:
        return self.state != "met" and self.made_good is None


class Claim(Struct, frozen=True):
    """A turn's final message said that the tests pass."""

    turn: int
    time: float
    reason: str
    corrected: bool  # The tests have passed since.


def duties_of(obligation: Obligation, actions: Sequence[Action], open_turn: int | None) -> list[Duty]:
    """One for each turn in which the trigger fired. Only `open_turn` has not ended."""
    triggers = _triggers(obligation.when)
    payments = _payments(obligation.then, actions)
    paying = {payment for payment, _ in payments}
    # Updating the changelog is not a change that needs a changelog entry.
    fired = [a for a in actions if triggers(a) and a not in paying]
    orders = [payment.order for payment, _ in payments]
    duties: list[Duty] = []
    for turn, group in groupby(fired, attrgetter("turn")):
        *_, last = group
        since = range(bisect_left(orders, last.order), len(payments))
        paid = next((payments[n][0] for n in since if payments[n][1] >= last.order), None)
        if paid and paid.turn == turn:
            state, later = "met", None
        else:
            state, later = "open" if turn == open_turn else "missed", paid.turn if paid else None
        duties.append(Duty(obligation.id, turn, last.time, last.describe(), state, later))
    return duties


def _triggers(when: When) -> Callable[[Action], bool]:
    edits, creates = listed(when.edits), listed(when.creates)
    commands = [wanted for line in listed(when.runs) for wanted in wanted_commands(line)]
    commands += [_COMMIT] if when.commit else []

    def triggers(action: Action) -> bool:
        if ran := action.command:
            return ran.ok is not False and any(command_matches(ran, wanted) for wanted in commands)
        if (when.code and action.edits_code) or (edits and path_matches(action.path, edits)):
            return True
        return action.created and path_matches(action.path, creates)

    return triggers


def _payments(then: Then, actions: Sequence[Action]) -> list[tuple[Action, tuple[int, int]]]:
    """Each action that completes the duty, with where its first part was: `lint && test` has two."""
    edits, lines = listed(then.edits), [wanted_commands(line) for line in listed(then.runs)]
    latest: dict[Command, tuple[int, int]] = {}
    payments: list[tuple[Action, tuple[int, int]]] = []
    for action in actions:
        ran = action.command
        if ran is None:
            if edits and path_matches(action.path, edits):
                payments.append((action, action.order))
        elif ran.ok or not then.succeeds:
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


def unsupported_claims(session: Session, actions: Sequence[Action]) -> list[Claim]:
    finals = {session.turn_at(call.time): call for call in session.main_calls}
    claims = [
        (turn, call.time) for turn, call in finals.items() if call.claims_tests_pass and call.stop != "tool"
    ]
    relevant = [action for action in actions if action.edits_code or action.runs_tests] if claims else []
    times = [action.time for action in relevant]
    passed = max((a.time for a in relevant if a.command and a.command.ok), default=0.0)
    found: list[Claim] = []
    for turn, time in claims:
        end = bisect_left(times, time)
        if reason := why_not_passing(relevant[max(end - 1, 0) : end]):
            found.append(Claim(turn, time, reason, passed > time))
    return found


def why_not_passing(actions: Sequence[Action]) -> str | None:
    """Why "the tests pass" would be unsupported after these actions, if it would."""
    last = next((action for action in reversed(actions) if action.edits_code or action.runs_tests), None)
    if last is None:
        return None
    if last.command is None:
        return f"no test run followed the last edit, to {last.path}"
    return f"the last run of {last.command.program} failed" if last.command.ok is False else None
