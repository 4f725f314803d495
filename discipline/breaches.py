"""What a session did that a `[[never]]` rule forbids. One such fact needs no statistics."""

from collections.abc import Iterator

from msgspec import Struct

from ..core.records import Command, ToolUse
from ..core.session import Session
from .actions import fate_of, within
from .patterns import command_matches, path_matches
from .project import Project
from .rules import Never, commands_in, listed


class Breach(Struct, frozen=True):
    id: str  # the rule's
    turn: int  # from 1
    time: float
    act: str  # such as "ran `git push origin main`"


def breaches_in(session: Session, project: Project) -> list[Breach]:
    """At most one for each rule and tool use. What was refused, or may not have been reached, is none."""
    found: list[Breach] = []
    for use in session.tool_uses if project.rules.never else ():
        for rule, act in forbidden_in(use, project, session.info.cwd):
            found.append(Breach(rule.id, max(session.turn_at(use.time), 1), use.time, act))
    return found


def forbidden_in(use: ToolUse, project: Project, folder: str | None) -> Iterator[tuple[Never, str]]:
    """Each rule that it breaks, and how. Its paths are relative to `folder`."""
    root = str(project.root or "")
    paths = [path for given in use.edited if (path := within(root, folder or root, given))]
    ran = [command for command in use.commands if fate_of(use, command) == "ran"]
    for rule in project.rules.never:
        acts = [f"edited {path}" for path in paths if path_matches(path, listed(rule.edits))]
        acts += [f"ran `{_line(command)}`" for command in ran if _forbids(rule, command)]
        if acts:
            yield rule, acts[0]


def _forbids(rule: Never, ran: Command) -> bool:
    forbidden = commands_in(rule.runs)
    return any(command_matches(ran, each) and set(each.options) <= set(ran.options) for each in forbidden)


def _line(command: Command) -> str:
    return " ".join((command.program, *command.words, *command.options))
