"""Where each CLI keeps its files, given an environment: ours, or that of a running process."""

from collections.abc import Mapping
from pathlib import Path

from .transcript import CLAUDE_CODE, CODEX, GEMINI

VARIABLES = ("HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "OPENCODE_DB", "XDG_DATA_HOME")


def home(agent: str, environment: Mapping[str, str]) -> Path:
    """The folder with the CLI's sessions somewhere under it."""
    user = Path(environment.get("HOME") or Path.home())

    def setting(name: str, default: Path) -> Path:
        return Path(environment[name]).expanduser().absolute() if environment.get(name) else default

    if agent == CLAUDE_CODE:
        return setting("CLAUDE_CONFIG_DIR", user / ".claude")
    if agent == CODEX:
        return setting("CODEX_HOME", user / ".codex")
    if agent == GEMINI:
        return setting("GEMINI_CLI_HOME", user) / ".gemini"
    return setting("XDG_DATA_HOME", user / ".local" / "share") / "opencode"


def opencode_database(environment: Mapping[str, str]) -> Path:
    return home("opencode", environment) / (environment.get("OPENCODE_DB") or "opencode.db")
