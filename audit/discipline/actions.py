"""A session as one ordered list of the edits it made and the programs it ran."""

import posixpath
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...conversation.programs import runs_tests
from ...core.records import Command, ToolUse
from ...core.session import Session
from .patterns import is_code, wanted_commands
from .project import TEST_FILE, Project
from .rules import listed


class Action(NamedTuple):
    """An edit of `path`, or a run of `command`."""

    turn: int
    time: float
    order: tuple[int, int]  # The files of one patch share theirs.
    path: str = ""
    created: bool = False
    command: Command | None = None

    @property
    def edits_code(self) -> bool:
        return bool(self.path) and is_code(self.path)

    @property
    def runs_tests(self) -> bool:
        return self.command is not None and runs_tests(self.command)

    def describe(self) -> str:
        if self.command:
            return f"ran {' '.join((self.command.program, *self.command.words))}"
        return f"{'created' if self.created else 'edited'} {self.path}"


def actions_of(session: Session, project: Project) -> list[Action]:
    cwd, root = session.info.cwd or str(project.root or ""), str(project.root or "")
    actions: list[Action] = []
    for number, use in enumerate(session.tool_uses):
        if not (use.edited or use.commands) or use.status in ("pending", "denied"):
            continue
        turn = session.turn_at(use.time)
        for place, step in enumerate(_steps(use, project)):
            order = number, place if use.commands else 0
            if isinstance(step, Command):
                actions.append(Action(turn, use.time, order, command=step))
            elif path := _within(root, cwd, step):
                actions.append(Action(turn, use.time, order, path, step in use.created))
    return actions


def _steps(use: ToolUse, project: Project) -> Iterator[str | Command]:
    done = 0
    edited = use.edited if use.status == "ok" or use.commands else ()
    for command in use.commands:
        upto = len(edited) if command.after_edits is None else command.after_edits
        yield from edited[done:upto]
        done = max(done, upto)
        yield command
        if command.program.endswith(("driftscope", "driftscope.cli")) and command.words[:1] == (
            "post-write",
        ):
            yield from _post_write(command, project)
    yield from edited[done:]


def _post_write(command: Command, project: Project) -> Iterator[str | Command]:
    """The chain's own edits and checks count as the agent's, unless it failed."""
    if command.ok is False:
        return
    chain = project.rules.post_write
    yield from (
        str(project.root / name) if project.root else name for name in (chain.log, project.changelog) if name
    )
    for line in listed(chain.checks):
        yield from (Command(check.program, check.words, command.ok) for check in wanted_commands(line))


@lru_cache(maxsize=4096)
def _within(root: str, cwd: str, path: str) -> str:
    """The path relative to the project, or nothing if it lies outside."""
    full = posixpath.normpath(posixpath.join(cwd, path))
    if path.startswith("~") or (not root and full.startswith("../")):
        return ""
    if not root:
        return full
    # On macOS an agent may name /tmp and /var by the /private paths that they link to.
    folder = root.removeprefix("/private").rstrip("/") + "/"
    full = full.removeprefix("/private")
    return full[len(folder) :] if full.startswith(folder) else ""


def shows_tests(actions: Sequence[Action]) -> bool:
    """Whether the session itself shows that its project has tests."""
    return any(a.runs_tests or (a.edits_code and TEST_FILE.search(a.path)) for a in actions)
