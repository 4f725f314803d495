"""Claude Code: one JSONL file for each session, and a folder beside it for its sub-agents."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.cli_headers import CliHeaders
from ..adapter import Adapter, Environment, Hooks, Savings, folder_setting, user_folder, walk
from ..transcript import Location
from . import NAME

if TYPE_CHECKING:
    from ...core.records import Batch, Event
    from ...core.settings import Limits
    from ...core.subject import Said
    from ..forking.base import Driver
    from ..observer import Observer


class ClaudeCode(Adapter):
    name = NAME
    title = "Claude Code"
    program = "claude"
    hooks = Hooks(".claude/settings.local.json", status_line=True, project_variable="CLAUDE_PROJECT_DIR")
    savings = Savings(
        drop_server="run `/mcp disable {name}`",
        limit_server="lower MAX_MCP_OUTPUT_TOKENS",
        limit_command="lower BASH_MAX_OUTPUT_LENGTH",
        drop_skills="set `disable-model-invocation: true` in those that you only call by hand",
    )
    reasoning_field = "output_tokens_details: thinking_tokens"
    sign = (
        rb'(?m)"(?:parentUuid|isSidechain|leafUuid)":'
        rb'|"type":\s*"(?:file-history-snapshot|queue-operation|permission-mode)"'
        rb'|^(?=[^\n]*"type":\s*"(?:user|assistant)")(?=[^\n]*"message":\s*\{)[^\n]*"(?:sessionId|uuid)":'
    )
    home_variables = ("CLAUDE_CONFIG_DIR",)
    headers = CliHeaders("", "x-claude-code-session-id", sub_agent="x-claude-code-agent-id")
    instruction_files = ("CLAUDE.md", ".claude/CLAUDE.md")
    suffixes = (".jsonl", ".jsonl.record")
    script = "/claude-code/cli.js"
    headless_arguments = ("-p", "--print")
    not_sessions = ("mcp", "daemon")

    def home(self, environment: Environment) -> Path:
        return folder_setting(environment, "CLAUDE_CONFIG_DIR", user_folder(environment) / ".claude")

    def locations(self, environment: Environment) -> list[Location]:
        older = user_folder(environment) / ".config" / "claude" / "projects"
        moved = environment.get("CLAUDE_CONFIG_DIR")
        return self.locate([self.home(environment) / "projects"], [] if moved else [older])

    def hook_file(self, environment: Environment) -> Path:
        return self.home(environment) / "settings.json"

    def read(self, path: Path, cursor: bytes, final: bool, limits: Limits) -> Iterator[Batch]:
        from .reader import read_transcript

        return read_transcript(path, cursor, final, limits)

    def read_recent(self, path: Path, session: str, offset: int, since: float, limits: Limits) -> list[Event]:
        from ..lines import read_from
        from .reader import ClaudeReader, State

        return read_from(ClaudeReader(path, State(), limits), offset)

    def said(self, path: Path, session: str, limits: Limits) -> Said:
        from .skimming import said_in

        return said_in(path, session, limits.line_bytes)

    def driver(self) -> Driver:
        from ..forking.base import Driver
        from .control import ClaudeControls
        from .fork import ClaudeFork
        from .snapshot import ClaudeSnapshot

        return Driver(ClaudeSnapshot, ClaudeFork, ClaudeControls)

    def observer(self) -> Observer:
        from .presence import ClaudeObserver

        return ClaudeObserver()

    def companions(self, path: Path, since: float) -> list[Path]:
        return list(walk(path.with_suffix(""), self.suffixes))


ADAPTER = ClaudeCode()
