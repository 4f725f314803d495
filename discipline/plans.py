"""The agent's own plans, held against the project's rules and against what it then did."""

import posixpath
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from operator import attrgetter

from msgspec import Struct

from ..core.records import PlanStep, ToolUse
from ..core.session import Session
from .actions import Action
from .breaches import forbidden_in
from .ledger import Duty
from .project import Project
from .rules import Obligation


class Forbidden(Struct, frozen=True):
    id: str  # the rule's
    act: str  # such as "run `git push origin main`"


class PlanReview(Struct, frozen=True, kw_only=True):
    """The steps that the agent listed or ticked off in one turn."""

    turn: int  # from 1
    time: float
    steps: int
    done: int
    forbidden: tuple[Forbidden, ...]  # what it meant to do, though a rule forbids that
    left_out: tuple[str, ...]  # the obligations that fell due, and that no step named
    not_done: tuple[str, ...]  # what it ticked off, though the record shows that it did not do it
    unplanned: tuple[str, ...]  # the files that it changed besides, where the plan named any


class _Step(Struct):
    named: PlanStep  # as it was first listed
    since: int  # the turn in which that was
    status: str


def reviews_of(
    session: Session, project: Project, actions: Sequence[Action], duties: Sequence[Duty] = ()
) -> list[PlanReview]:
    by_turn: dict[int, list[ToolUse]] = {}
    for use in session.tool_uses:
        if use.plan and not use.thread:
            by_turn.setdefault(session.turn_at(use.time), []).append(use)
    obligations = project.obligations(tests_seen=True) if by_turn else ()
    known: dict[str, _Step] = {}
    reviews: list[PlanReview] = []
    for turn, uses in by_turn.items():
        steps, ticked = _follow(known, uses, turn)
        named = [step.named for step in steps]
        due = {duty.obligation for duty in duties if duty.turn == turn}
        not_done = (what for step in ticked for what in _not_done(step, _during(actions, step.since, turn)))
        review = PlanReview(
            turn=max(turn, 1),
            time=uses[0].time,
            steps=len(steps),
            done=sum(step.status == "done" for step in steps),
            forbidden=tuple(dict.fromkeys(_forbidden(named, project))),
            left_out=tuple(each.id for each in obligations if each.id in due and not _covers(named, each)),
            not_done=tuple(dict.fromkeys(not_done)),
            unplanned=_unplanned(named, _during(actions, turn, turn)),
        )
        reviews.append(review)
    return reviews


def _follow(known: dict[str, _Step], uses: Sequence[ToolUse], turn: int) -> tuple[list[_Step], list[_Step]]:
    """Brings `known` up to date. Returns the turn's steps, and those that went from open to done in it."""
    listed: dict[str, _Step] = {}
    ticked: list[_Step] = []
    for step in (step for use in uses for step in use.plan):
        current = known.setdefault(step.key, _Step(step, turn, step.status))
        if (current.status, step.status) == ("open", "done"):
            ticked.append(current)
        current.status = step.status
        listed[step.key] = current
    return [step for step in listed.values() if step.status != "dropped"], ticked


def _during(actions: Sequence[Action], first: int, last: int) -> Sequence[Action]:
    turn = attrgetter("turn")
    return actions[bisect_left(actions, first, key=turn) : bisect_left(actions, last + 1, key=turn)]


def _forbidden(steps: Sequence[PlanStep], project: Project) -> Iterator[Forbidden]:
    for step in steps if project.rules.never else ():
        as_done = ToolUse(session="", id="", time=0, status="ok", edited=step.edits, commands=step.runs)
        for rule, act in forbidden_in(as_done, project, None):
            verb, _, what = act.partition(" ")
            yield Forbidden(rule.id, f"{'run' if verb == 'ran' else 'edit'} {what}")


def _covers(steps: Sequence[PlanStep], obligation: Obligation) -> bool:
    """A duty that has no name which we could look for is not said to be left out."""
    chores = obligation.chores
    return not chores or any(chore in step.chores for step in steps for chore in chores)


def _not_done(step: _Step, actions: Sequence[Action]) -> Iterator[str]:
    if any(action.unseen or action.is_unreadable for action in actions):
        return
    if step.named.runs_tests and all(action.testing == "no" for action in actions):
        yield "run the tests"
    # Any program may have written a file.
    if not any(action.command and action.testing != "yes" for action in actions):
        changed = [action.path for action in actions if action.path]
        untouched = (path for path in step.named.edits if not any(_is_named(each, path) for each in changed))
        yield from (f"change {path}" for path in untouched)


def _unplanned(steps: Sequence[PlanStep], actions: Sequence[Action]) -> tuple[str, ...]:
    named = [path for step in steps for path in step.edits]
    changed = dict.fromkeys(action.path for action in actions if action.path) if named else ()
    return tuple(path for path in changed if not any(_is_named(path, each) for each in named))


def _is_named(path: str, named: str) -> bool:
    """A plan names a file or a folder by the end of its path."""
    return f"/{posixpath.normpath(named).strip('/')}/".lower() in f"/{path}/".lower()
