"""OpenCode: one database for all sessions or, in older versions, a folder of JSON files."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.cli_headers import CliHeaders
from ..adapter import Adapter, Environment, Hooks, Savings, folder_setting, user_folder
from ..transcript import SQLITE_MARK, Location
from . import NAME

if TYPE_CHECKING:
    from ...core.records import Batch, Event
    from ...core.settings import Limits
    from ..forking.base import Driver
    from ..observer import Observer


class OpenCode(Adapter):
    name = NAME
    title = "OpenCode"
    program = "opencode"
    hooks = Hooks(".opencode/plugins/driftscope.js", plugin=Path(__file__).with_name("plugin.js"))
    savings = Savings(
        drop_server="set `mcp.{name}.enabled` to false in opencode.json",
        limit_server="lower `tool_output.max_lines` in opencode.json",
        limit_command="lower `tool_output.max_lines` in opencode.json",
        drop_skills="deny them under `permission.skill` in opencode.json",
    )
    reasoning_field = "tokens.reasoning"
    sign = rb'\A[^{]{0,200}\{\s*"(?:info|messages)":(?=[\s\S]*?"(?:id|sessionID)":\s*"ses_)'
    home_variables = ("OPENCODE_DB", "XDG_DATA_HOME")
    headers = CliHeaders("opencode", "x-session-id", parent="x-parent-session-id")
    suffixes = (".db", ".json")
    folder_options = ("--dir",)
    headless_arguments = ("run",)
    not_sessions = ("mcp", "daemon")
    one_file_for_all = True
    shown_id_length = 12

    def home(self, environment: Environment) -> Path:
        usual = user_folder(environment) / ".local" / "share"
        return folder_setting(environment, "XDG_DATA_HOME", usual) / "opencode"

    def databases(self, environment: Environment) -> list[Path]:
        """The usual one comes first. A build from another release channel names its own after that."""
        home = self.home(environment)
        if named := environment.get("OPENCODE_DB"):
            return [home / named]
        return [home / "opencode.db", *sorted(home.glob("opencode-*.db"))]

    def locations(self, environment: Environment) -> list[Location]:
        usual, *others = self.databases(environment)
        return self.locate([usual], [*others, self.home(environment) / "storage"])

    def hook_file(self, environment: Environment) -> Path:
        config = folder_setting(environment, "XDG_CONFIG_HOME", user_folder(environment) / ".config")
        return config / "opencode" / "plugins" / "driftscope.js"

    def transcripts_in(self, location: Path) -> Iterator[Path]:
        if location.is_file() or self.owns_folder(location):
            yield location

    def owns_folder(self, folder: Path) -> bool:
        parts = (folder / "session", folder / "message")
        return folder.name == "storage" and all(os.access(part, os.F_OK) for part in parts)

    def owns_binary(self, path: Path, head: bytes) -> bool:
        from .database import is_database

        return head.startswith(SQLITE_MARK) and is_database(path)

    def stamp(self, path: Path) -> str:
        from .storage import storage_stamp

        return storage_stamp(path)

    def read(self, path: Path, cursor: bytes, final: bool, limits: Limits) -> Iterator[Batch]:
        from .reader import read_sessions

        return read_sessions(path, cursor, limits)

    def read_recent(self, path: Path, session: str, offset: int, since: float, limits: Limits) -> list[Event]:
        from .reader import read_since

        return read_since(path, session, since, limits)

    def driver(self) -> Driver:
        from ..forking.base import Driver
        from .control import OpenCodeControls
        from .fork import OpenCodeFork
        from .snapshot import OpenCodeSnapshot

        return Driver(OpenCodeSnapshot, OpenCodeFork, OpenCodeControls)

    def observer(self) -> Observer:
        from .presence import OpenCodeObserver

        return OpenCodeObserver()

    def hooked_transcript(self, named: str | None, environment: Environment) -> Path | None:
        return max(self.databases(environment), key=_last_change)  # The caller has just written to it.

    def path_prefix(self, environment: Environment) -> str:
        if "OPENCODE_DB" in environment:
            return str(self.databases(environment)[0])
        return super().path_prefix(environment)


def _last_change(database: Path) -> float:
    files = (database, Path(f"{database}-wal"))
    return max((file.stat().st_mtime for file in files if file.exists()), default=0)


ADAPTER = OpenCode()
