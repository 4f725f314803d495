"""A session as one ordered list of the edits it made and the programs it ran."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from ..conversation.runners import SCRATCH, UNREADABLE, asks_ci, role_of
from ..core.records import Call, Command, ToolUse
from ..core.session import Session
from .patterns import is_code
from .project import Project
from .rules import commands_in
from .testing import Runners, Testing, suspects

_DRIVE = re.compile(r"[A-Za-z]:[\\/]")

# ran: it was executed. unsure: it was asked for, and may not have been reached.
# refused: the user stopped it. denied: a rule or a hook did.
Fate = Literal["ran", "unsure", "refused", "denied"]


class Action(Struct, eq=False, gc=False):
    """An edit of `path`, a `command`, or work that the transcript does not show, which `unseen` names."""

    turn: int
    time: float
    order: tuple[int, int]  # The files of one patch share theirs.
    use: str = ""  # the id of its tool use
    path: str = ""
    created: bool = False
    edits_code: bool = False
    command: Command | None = None
    fate: Fate = "ran"
    testing: Testing = "no"
    passed: bool | None = None
    reported: bool = False  # Its output had a test runner's summary.
    unseen: Literal["sub-agent", "test output", "build server", "hook", "undo", "stash"] | None = None

    @property
    def runs_tests(self) -> bool:
        return self.testing == "yes" and self.fate == "ran"

    @property
    def edits_tested_code(self) -> bool:
        """A shell script is seldom what a project's tests cover."""
        return self.edits_code and not self.path.endswith((".sh", ".bash"))

    @property
    def is_unreadable(self) -> bool:
        return self.command is not None and self.command.program == UNREADABLE

    @property
    def line(self) -> str:
        return " ".join((self.command.program, *self.command.words)) if self.command else ""

    def describe(self) -> str:
        if self.command:
            return f"ran {self.line}"
        return f"{'created' if self.created else 'edited'} {self.path}"

    def describe_doubt(self) -> str:
        """Why it is not known what this did."""
        if self.unseen == "sub-agent":
            return "a sub-agent worked, and its transcript is missing"
        if self.command is None:
            return "it read test results, from a run that is not on record"
        if self.is_unreadable:
            return "a command could not be read"
        if self.unseen == "build server":
            return "it looked at a build server, which may have run the tests"
        if self.unseen == "hook":
            return f"`{self.line}` failed, perhaps in a hook that runs tests"
        if self.fate == "unsure":
            return f"`{self.line}` may not have been reached"
        return f"what `{self.line}` does is not known"


def actions_of(session: Session, project: Project) -> list[Action]:
    """Commands that only look around are left out, unless the rules name programs."""
    walk = _Walk(session, project)
    for number, use in enumerate(session.tool_uses):
        if use.commands or use.report or use.kind == "agent":
            # A read or a search, even through the shell, matters only for the results that it shows.
            if walk.keeps_all or use.report or use.kind not in ("read", "search"):
                walk.add(number, use)
        elif use.edited:
            walk.add_edits(number, use)
    return walk.actions


@lru_cache(maxsize=4096)
def _may_matter(command: Command) -> bool:
    if command.program == "git" and command.words[:1] in (("stash",), ("restore",), ("checkout",)):
        return True
    return role_of(command) != "inert" or asks_ci(command)


class _Walk:
    def __init__(self, session: Session, project: Project) -> None:
        self.session = session
        self.project = project
        self.root = str(project.root or "")
        self.cwd = session.info.cwd or self.root
        self.runners = Runners(session.tool_uses, project.rules)
        self.keeps_all = project.rules.names_programs
        self.side_times = [use.time for use in session.tool_uses if use.thread]
        self.actions: list[Action] = []
        self.made: dict[str, list[Action]] = {}  # the edits of each file that the session itself made
        self.made_in: dict[str, set[str]] = {}  # those files, by each folder above them
        self.edited: set[str] = set()
        self.failed_commits: list[Action] = []
        self.awaited: Action | None = None  # the latest run, if its results have not been seen

    def add_edits(self, number: int, use: ToolUse) -> None:
        turn = self.session.turn_at(use.time)
        created = set(use.created)
        for given in use.edited if use.status == "ok" else ():
            if path := within(self.root, self.cwd, given):
                self._edit(Action(turn, use.time, (number, 0), use.id, path, given in created), use, False)

    def add(self, number: int, use: ToolUse) -> None:
        turn = self.session.turn_at(use.time)
        created = set(use.created)
        reporter = self.runners.reporter(use)
        removing = False
        for place, step in enumerate(_steps(use) if use.edited else use.commands):
            if isinstance(step, Command):
                removing = step.program == "rm"
                if self.keeps_all or _may_matter(step):
                    testing = "yes" if step == reporter else self.runners.by_name(step)
                    self._run(Action(turn, use.time, (number, place), use.id, testing=testing), use, step)
            elif path := within(self.root, self.cwd, step):
                edit = Action(turn, use.time, (number, place), use.id, path, step in created)
                self._edit(edit, use, removing)
        only_shows = use.report is not None and not suspects(use.commands)
        if not only_shows and use.kind != "agent":
            return
        after = Action(turn, use.time, (number, len(use.commands) + len(use.edited)), use.id)
        if only_shows:
            self._results_read(after, use.report == "passed")
        elif use.status != "denied" and not self._has_side_records(use, turn):
            after.unseen = "sub-agent"
            self.actions.append(after)

    def _edit(self, action: Action, use: ToolUse, removing: bool) -> None:
        path = action.path
        scratch = self._made_under(path) if removing else []
        if scratch:
            # A scratch file that is made and removed leaves the code as it was.
            for earlier in (edit for name in scratch for edit in self.made.pop(name)):
                earlier.edits_code = earlier.edits_code and earlier.turn < action.turn
        else:
            action.edits_code = is_code(path) and not use.cosmetic
            is_new = action.created or (use.commands and not removing and path not in self.edited)
            if is_new or path in self.made:
                self.made.setdefault(path, []).append(action)
                folder = path
                while folder := folder.rpartition("/")[0]:
                    self.made_in.setdefault(folder, set()).add(path)
        self.edited.add(path)
        self.actions.append(action)

    def _made_under(self, path: str) -> list[str]:
        """The session's own files that go with this file or folder."""
        if path in self.made:
            return [path]
        if path in self.made_in:
            return [name for name in self.made_in.pop(path) if name in self.made]
        return []

    def _run(self, action: Action, use: ToolUse, command: Command) -> None:
        testing = action.testing
        action.command = command
        action.passed = command.ok
        action.reported = use.report is not None
        action.fate = fate_of(use, command)
        if testing == "yes" and use.report and (command.ok is None or role_of(command) != "tests"):
            action.passed = use.report == "passed"
        if asks_ci(command):
            action.unseen = "build server"
        elif command.program == "git" and testing == "no":
            action.unseen = _unseen_in_git(use, command)
            self._follow_commits(action, use)
        if testing != "no" and action.fate in ("ran", "unsure"):
            seen = use.report or (action.passed is not None and not use.background)
            self.awaited = None if seen else action
        self.actions.append(action)
        if command.words[:1] == ("post-write",) and command.program.endswith(
            ("driftscope", "driftscope.cli")
        ):
            self._post_write(action, command)

    def _follow_commits(self, action: Action, use: ToolUse) -> None:
        """A commit that goes through shows all that its hooks do, so the failures before it hid no tests."""
        if action.unseen == "hook":
            self.failed_commits.append(action)
        elif self.failed_commits and use.status == "ok" and action.line.startswith("git commit"):
            for failed in self.failed_commits:
                failed.unseen = None if failed.turn == action.turn else "hook"
            self.failed_commits.clear()

    def _results_read(self, action: Action, passed: bool) -> None:
        """A log or a background task's output, which settles the run that was waiting for it."""
        if self.awaited:
            self.awaited.testing = "yes"
            self.awaited.fate = "ran"
            self.awaited.passed = passed
            self.awaited.reported = True
        action.unseen = "test output"
        action.passed = passed
        self.actions.append(action)

    def _has_side_records(self, use: ToolUse, turn: int) -> bool:
        first = bisect_left(self.side_times, use.time)
        return first < len(self.side_times) and self.session.turn_at(self.side_times[first]) == turn

    def _post_write(self, run: Action, command: Command) -> None:
        """The chain's own edits and checks count as the agent's, unless it failed."""
        run.testing = "no"
        if command.ok is False or run.fate != "ran":
            return
        chain = self.project.rules.post_write
        version = self.project.version_file if "--bump" in command.options else None
        for name in filter(None, (chain.log, self.project.changelog, version)):
            self.actions.append(Action(run.turn, run.time, run.order, run.use, name))
        for check in commands_in(chain.checks):
            action = Action(run.turn, run.time, run.order, run.use, command=check, passed=command.ok)
            action.testing = self.runners.by_name(check)
            self.actions.append(action)


def _unseen_in_git(use: ToolUse, command: Command) -> Literal["hook", "undo", "stash"] | None:
    verb = command.words[0] if command.words else ""
    if verb == "commit" and use.status == "failed" and command.ok is not True:
        return "hook"
    if verb == "stash":
        return "stash"
    takes_back = verb == "checkout" and any(word == "." or is_code(word) for word in command.words)
    return "undo" if takes_back or verb == "restore" else None


def fate_of(use: ToolUse, command: Command) -> Fate:
    if use.status == "denied":
        return "refused" if use.refused else "denied"
    if use.status == "pending":
        return "unsure"
    if use.status == "ok":
        return "ran"
    # One exit status does not say how far a failed line got.
    first = next(other for other in use.commands if not other.wraps or other is command)
    reached = command.ok is not None or use.report or command is first
    return "ran" if reached else "unsure"


def _steps(use: ToolUse) -> Iterator[str | Command]:
    done = 0
    edited = use.edited
    for command in use.commands:
        upto = len(edited) if command.after_edits is None else command.after_edits
        yield from edited[done:upto]
        done = max(done, upto)
        yield command
    yield from edited[done:]


@lru_cache(maxsize=4096)
def within(root: str, cwd: str, path: str) -> str:
    """The path relative to the project, or nothing if it lies outside."""
    if path.startswith("~"):
        return ""
    full = posixpath.normpath(posixpath.join(_posix(cwd), _posix(path)))
    if not root:
        return "" if full.startswith(("../", *SCRATCH)) else full
    # On macOS an agent may name /tmp and /var by the /private paths that they link to.
    folder = _posix(root).removeprefix("/private").rstrip("/") + "/"
    full = full.removeprefix("/private")
    return full[len(folder) :] if full.startswith(folder) else ""


def _posix(path: str) -> str:
    """A Windows path, as Git Bash writes it."""
    if _DRIVE.match(path):
        path = f"/{path[0].lower()}{path[2:]}"
    return path.replace("\\", "/")


def last_calls(session: Session) -> dict[int, Call]:
    """Each turn's last call on the main thread."""
    calls = session.main_calls
    ends = [bisect_left(calls, start, key=attrgetter("time")) for start in session.turn_starts]
    return {session.turn_at(calls[end - 1].time): calls[end - 1] for end in (*ends, len(calls)) if end}
