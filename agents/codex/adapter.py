"""Codex: one JSONL rollout for each thread, filed by day."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.cli_headers import CliHeaders
from ..adapter import Adapter, Environment, Hooks, Savings, folder_setting, user_folder
from ..transcript import Location
from . import NAME, SUFFIXES

if TYPE_CHECKING:
    from ...core.records import Batch, Event
    from ...core.settings import Limits
    from ..forking.base import Driver
    from ..observer import Observer


class Codex(Adapter):
    name = NAME
    title = "Codex"
    program = "codex"
    hooks = Hooks(".codex/hooks.json", notice="Codex asks you to trust the new hooks when it next starts.")
    savings = Savings(
        drop_server="set `enabled = false` under `[mcp_servers.{name}]` in config.toml",
        limit_server="lower `tool_output_token_limit` in config.toml",
        limit_command="lower `tool_output_token_limit` in config.toml",
        drop_skills="set `enabled = false` for them under `[[skills.config]]` in config.toml",
    )
    reasoning_field = "token_usage_record: reasoning_output_tokens"
    sign = (
        rb'"type":\s*"(?:session_meta|response_item|event_msg|turn_context|token_usage_record)"'
        rb'|"record_type":\s*"state"'
    )
    home_variables = ("CODEX_HOME",)
    headers = CliHeaders("codex", "thread-id", parent="x-codex-parent-thread-id")
    suffixes = SUFFIXES
    folder_options = ("-C", "--cd")
    headless_arguments = ("exec", "e", "review")
    not_sessions = ("app-server", "mcp-server", "mcp", "daemon", "--ephemeral")

    def home(self, environment: Environment) -> Path:
        return folder_setting(environment, "CODEX_HOME", user_folder(environment) / ".codex")

    def locations(self, environment: Environment) -> list[Location]:
        home = self.home(environment)
        return self.locate([home / "sessions"], [home / "archived_sessions"])

    def hook_file(self, environment: Environment) -> Path:
        return self.home(environment) / "hooks.json"

    def read(self, path: Path, cursor: bytes, final: bool, limits: Limits) -> Iterator[Batch]:
        from .reader import read_rollout

        return read_rollout(path, cursor, final, limits)

    def read_recent(self, path: Path, session: str, offset: int, since: float, limits: Limits) -> list[Event]:
        from ..lines import read_from
        from .reader import CodexReader, State

        return read_from(CodexReader(path, State(), limits, reads_ancestors=False), offset)

    def driver(self) -> Driver:
        from ..forking.base import Driver
        from .control import CodexControls
        from .fork import CodexFork
        from .snapshot import CodexSnapshot

        return Driver(CodexSnapshot, CodexFork, CodexControls)

    def observer(self) -> Observer:
        from .presence import CodexObserver

        return CodexObserver()

    def companions(self, path: Path, since: float) -> list[Path]:
        from .family import relatives

        return relatives(path, since)

    def owns_binary(self, path: Path, head: bytes) -> bool:
        from .files import ZSTD_MARK, meta_of

        # One that is damaged is known by its name, so that it is reported.
        if path.name.startswith("rollout-") and path.suffix == ".zst":
            return True
        return head.startswith(ZSTD_MARK) and meta_of(path) is not None


ADAPTER = Codex()
