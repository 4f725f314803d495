"""What a CLI hands a hook, and the hook's settings. The OpenCode plug-in speaks the same protocol."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from ...agents import homes
from ...agents.transcript import CLAUDE_CODE, CODEX, GEMINI, OPENCODE, Transcript
from ...core.settings import Table

AGENTS = (CLAUDE_CODE, CODEX, GEMINI, OPENCODE)
START = "SessionStart"
PROMPTS = ("UserPromptSubmit", "BeforeAgent")
STOPS = ("Stop", "AfterAgent")


class HookSettings(Table, frozen=True):
    preflight: bool = True
    returns: Annotated[int, Meta(ge=0, le=5)] = 2  # how often in one turn an agent may be sent back


class HookInput(Struct):
    session_id: str
    hook_event_name: str
    cwd: str
    transcript_path: str | None = None
    source: str | None = None
    prompt: str | None = None
    stop_hook_active: bool = False
    last_assistant_message: str | None = None

    def transcript(self, agent: str) -> Transcript | None:
        if agent == OPENCODE:
            return Transcript(agent, homes.opencode_database(os.environ))
        return Transcript(agent, Path(self.transcript_path)) if self.transcript_path else None


def post_write_command() -> str:
    """As the agent's shell can run it. A checkout's `driftscope` is not on PATH."""
    found = any(os.access(f"{folder}/driftscope", os.X_OK) for folder in os.get_exec_path())
    return "driftscope post-write" if found else f"{shlex.quote(sys.executable)} -m driftscope.cli post-write"
