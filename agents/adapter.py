"""All that driftscope knows of one agent CLI. Each CLI's folder has an `adapter.py` that fills this in.

Every hook call loads every adapter, so an adapter imports its reader, fork and controls only when asked.
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..core.cli_headers import CliHeaders
from .transcript import Location, file_stamp

if TYPE_CHECKING:
    from ..core.records import Batch, Event
    from ..core.settings import Limits
    from ..core.subject import Said
    from .forking.base import Driver
    from .observer import Observer

Environment = Mapping[str, str]  # ours, or that of a running process
NEVER_ENTERED = frozenset(("node_modules", ".git", ".venv", "__pycache__", "tool-results", "file-history"))


class Hooks(NamedTuple):
    """How the CLI is made to call us."""

    project_file: str  # within a project
    prompt_event: str = "UserPromptSubmit"
    stop_event: str = "Stop"
    tool_event: str = "PreToolUse"
    timeout_units_per_second: int = 1
    plugin: Path | None = None  # A script to install, for a CLI that has no hooks in its settings.
    status_line: bool = False
    notice: str = ""  # for the user, after installing
    project_variable: str = ""  # names the project's folder to a hook
    compaction_mark: bytes = b""  # in the transcript, if no hook is called after a compaction


class Savings(NamedTuple):
    """What a user of the CLI can do to keep its context small. Each completes a sentence."""

    drop_server: str  # "If you can do without it, …"; {name} is the server's
    limit_server: str  # "…, or …"
    limit_command: str
    drop_skills: str
    compact: str = "/compact"


class Adapter(ABC):
    name: str  # as stored and printed
    title: str
    program: str
    hooks: Hooks
    savings: Savings
    reasoning_field: str  # where its log holds the count
    sign: bytes  # A pattern that finds its rows near the start of a file.
    home_variables: tuple[str, ...]
    # They change which model answers, or how, so baselines are kept apart by their values.
    endpoint_variables: tuple[str, ...] = (
        "ANTHROPIC_BASE_URL",
        "OPENAI_BASE_URL",
        "GOOGLE_GEMINI_BASE_URL",
        "MAX_THINKING_TOKENS",
    )
    instruction_files: tuple[str, ...] = ("AGENTS.md",)
    suffixes: tuple[str, ...] = (".jsonl",)
    script = ""  # The end of its main script's path, if that is not named after the program.
    folder_options: tuple[str, ...] = ()  # They start it in another folder.
    not_sessions: tuple[str, ...] = ()  # Arguments of a server, which outlives its sessions, or of a fork.
    headless_arguments: tuple[str, ...] = ()  # They start a one-shot run, with no prompt to type at.
    one_file_for_all = False  # A transcript holds many sessions, so a place in it is a time.
    shown_id_length = 8
    headers: CliHeaders | None = None  # by which its model calls name their session

    @abstractmethod
    def home(self, environment: Environment) -> Path:
        """The folder with the CLI's sessions somewhere under it."""

    @abstractmethod
    def locations(self, environment: Environment) -> list[Location]:
        """Where sessions are looked for."""

    @abstractmethod
    def hook_file(self, environment: Environment) -> Path:
        """The user's own file, which serves every project."""

    @abstractmethod
    def read(self, path: Path, cursor: bytes, final: bool, limits: Limits) -> Iterator[Batch]:
        """What has been written since `cursor`. With `final`, a last line needs no newline."""

    @abstractmethod
    def read_recent(self, path: Path, session: str, offset: int, since: float, limits: Limits) -> list[Event]:
        """The events from this offset on, or from this time if `one_file_for_all`."""

    @abstractmethod
    def driver(self) -> Driver:
        """The means to read, fork and control one of its sessions."""

    @abstractmethod
    def observer(self) -> Observer:
        """The means to tell what one of its sessions is called, and what it is doing."""

    def said(self, path: Path, session: str, limits: Limits) -> Said:
        """From the whole transcript. A hook waits for it."""
        from ..core.subject import Said

        snapshot = self.driver().snapshot(path, session, limits.line_bytes)
        return Said(snapshot.typed, snapshot.todo.open_steps())

    def transcripts_in(self, location: Path) -> Iterator[Path]:
        return walk(location, self.suffixes)

    def owns_folder(self, folder: Path) -> bool:
        """Whether a whole folder is one of its transcripts."""
        return False

    def owns_binary(self, path: Path, head: bytes) -> bool:
        """Whether a file that is not text, such as a database or an archive, is one of its transcripts."""
        return False

    def companions(self, path: Path, since: float) -> list[Path]:
        """The other files that hold part of this session. Those older than `since` may be left out."""
        return []

    def stamp(self, path: Path) -> str:
        """Changes when the transcript has. Empty if it is gone."""
        return file_stamp(path)

    def hooked_transcript(self, named: str | None, environment: Environment) -> Path | None:
        """The transcript of the session that called a hook, given the path that the hook was handed."""
        return Path(named) if named else None

    def path_prefix(self, environment: Environment) -> str:
        """The path of each transcript that a process with this environment writes starts with this."""
        return f"{self.home(environment)}/"

    def locate(self, usual: Sequence[Path], rare: Sequence[Path] = ()) -> list[Location]:
        """Places that only some set-ups have are listed if they exist."""
        found = [Location(self.name, path, os.access(path, os.F_OK)) for path in (*usual, *rare)]
        return [place for place in found if place.exists or place.path in usual]


def user_folder(environment: Environment) -> Path:
    return Path(environment.get("HOME") or Path.home())


def folder_setting(environment: Environment, name: str, default: Path) -> Path:
    value = environment.get(name)
    return Path(value).expanduser().absolute() if value else default


def walk(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    """The files under a folder that end in one of these, in order."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            if entry.name not in NEVER_ENTERED:
                yield from walk(folder / entry.name, suffixes)
        elif entry.name.lower().endswith(suffixes) and os.path.isfile(entry):  # noqa: PTH113 - never raises
            yield folder / entry.name
