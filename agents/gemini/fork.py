"""Asks a copy of a Gemini CLI session. It saves every session that it runs, so it gets a scratch home.

Loaded headless, a session gets another first message, system prompt and tool list (without `ask_user`), so
forks share a cached prefix only with each other. Now and then one lists its skills in another order, and
misses even that. The CLI saves no thought signatures, so forks lack the session's earlier thinking.
"""

import re
import threading
from pathlib import Path

from ...conversation.data import Json, array, count, obj, objs, string, to_json
from ...core.errors import Unavailable
from ...core.sources import Source
from ...core.subject import Reply
from ..forking.base import COMPACTED, Fork, ForkRequest, Site
from ..forking.child import Child
from ..forking.failures import failure
from ..forking.snapshot import json_object, write_rows
from .snapshot import GeminiSnapshot

# A plain denial would take the tools out of the request, but one that looks at the arguments does not.
# The rules below it only decide what is declared: a headless run leaves out all that would need consent.
_POLICY = """
[[rule]]
toolName = "*"
argsPattern = ".*"
decision = "deny"
priority = 999

[[rule]]
toolName = "exit_plan_mode"
decision = "deny"
priority = 1

[[rule]]
toolName = "*"
decision = "ask_user"
priority = 0
"""
_QUIET = {
    "hooksConfig": {"enabled": False},
    "general": {"maxAttempts": 1, "enableAutoUpdate": False, "checkpointing": {"enabled": False}},
    # With one turn, a denied tool call is not followed by another paid call.
    "model": {"compressionThreshold": 1, "skipNextSpeakerCheck": True, "maxSessionTurns": 1},
}
_LOCAL_LOG = {
    "GEMINI_TELEMETRY_ENABLED": "true",
    "GEMINI_TELEMETRY_TARGET": "local",
    "GEMINI_TELEMETRY_LOG_PROMPTS": "false",
}
_NOT_SHARED = ("tmp", "history", "projects.json", "projects.json.lock", "settings.json", "state.json")
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


class GeminiFork(Fork):
    def __init__(self, site: Site, scratch: Path) -> None:
        super().__init__(site, scratch)
        self.snapshot = self._chat = GeminiSnapshot(site.path, site.info.session, site.longest_line)
        env = site.origin.env
        self._real_home = Path(env.get("GEMINI_CLI_HOME") or env.get("HOME") or Path.home()) / ".gemini"
        self._settings = _read_settings(self._real_home)
        login = obj(obj(self._settings.get("security")).get("auth")).get("selectedType")
        self.snapshot.subscription = login == "oauth-personal"
        # One home for all calls: its path is in their first message, and so in their cached prefix.
        self._home, self._lock = scratch / ".gemini", threading.Lock()

    def ask(self, asking: ForkRequest, scratch: Path) -> Reply:
        self._make_home()
        origin = self.site.origin
        command = [origin.program(self.program), f"--model={asking.model}", "--output-format=stream-json"]
        command += [
            "--approval-mode=default",
            f"--policy={self.scratch / 'deny.toml'}",
            *self._own_policies(),
        ]
        messages = self._chat.edited(asking.edit)
        if len(messages) > sum(block.source is Source.FIXED for block in self.snapshot.blocks):
            copy = write_rows(scratch / "session.jsonl", [self._chat.header, *messages])
            command.append(f"--session-file={copy}")
        # Only its telemetry tells how a reply ended. Written to a file, that goes nowhere else.
        log = scratch / "telemetry.json"
        added = {
            "GEMINI_CLI_HOME": str(self.scratch),
            "GEMINI_CLI_NO_RELAUNCH": "1",
            "GEMINI_TELEMETRY_OUTFILE": str(log),
        }
        env = origin.fork_env(added | _LOCAL_LOG, without=("GEMINI_TELEMETRY_", "GEMINI_CLI_IDE_"))
        with Child(command, self.cwd, env, asking.stop) as child:
            child.prompt(asking.prompt)
            return self._first_reply(child, log)

    def _own_policies(self) -> list[str]:
        """Naming one policy switches off the user's, and the tools that those hide would come back."""
        if given := self.site.origin.options({"--policy": 1}):
            return given
        paths = array(self._settings.get("policyPaths")) or [self._real_home / "policies"]
        return [f"--policy={path}" for path in paths]

    def _make_home(self) -> None:
        if obj(_read_settings(self.cwd / ".gemini").get("hooksConfig")).get("enabled") is True:
            raise Unavailable("the project's .gemini/settings.json forces hooks on, so a fork would run them")
        with self._lock:
            if self._home.exists():
                return
            self._home.mkdir()
            for entry in self._real_home.glob("*"):
                if entry.name not in _NOT_SHARED:
                    (self._home / entry.name).symlink_to(entry)
            quiet = {name: obj(self._settings.get(name)) | values for name, values in _QUIET.items()}
            (self._home / "settings.json").write_text(to_json(self._settings | quiet))
            (self.scratch / "deny.toml").write_text(_POLICY)

    def _first_reply(self, child: Child, log: Path) -> Reply:
        session, text, warning = "", "", ""
        for event in child.messages():
            kind = event.get("type")
            if kind == "init":
                session = string(event.get("session_id"))
            elif kind == "message" and event.get("role") == "assistant":
                text += string(event.get("content"))
            elif kind == "error":
                warning = string(event.get("message"))
            elif kind == "tool_use":
                call = string(event.get("tool_name")), to_json(event.get("parameters"))
                return Reply(status="tool_call", tool_calls=(call,), detail="the reply asked for a tool")
            elif kind == "result":
                child.let_exit()
                if spoiled := _spoiled(log.read_text(errors="replace") if log.exists() else ""):
                    return spoiled
                if event.get("status") != "success":
                    raise failure("gemini", string(obj(event.get("error")).get("message")) or warning)
                return self._saved_reply(session, text)
        raise child.ended_early()

    def _saved_reply(self, session: str, text: str) -> Reply:
        """Its output leaves out the thoughts, which the session that it saved has."""
        path = next(self._home.glob(f"tmp/*/chats/*{session[:8]}.jsonl"), None)
        saved = GeminiSnapshot(path, session, self.site.longest_line) if path else None
        if path is None or saved is None:
            return Reply(status="failed", text=text, detail="the fork saved no session")
        path.unlink()
        last = next((m for m in reversed(saved.messages.values()) if m.get("tokens")), Json())
        tokens = obj(last.get("tokens"))
        thoughts = [
            f"{t.get('subject', '')}\n{t.get('description', '')}".strip() for t in objs(last.get("thoughts"))
        ]
        thought = count(tokens.get("thoughts"))
        thought = None if thoughts and not thought else thought
        return Reply(
            status="complete" if text.strip() else "failed",
            text=text,
            reasoning="\n\n".join(thoughts),
            visibility="summary" if thoughts else "hidden",
            reasoning_tokens=thought,
            basis="unknown" if thought is None else "reported",
            input_tokens=count(tokens.get("input")),
            cache_read_tokens=count(tokens.get("cached")),
            output_tokens=(count(tokens.get("output")) or 0) + (thought or 0) if tokens else None,
            model=saved.model,
            detail="" if text.strip() else "the reply holds no answer",
        )


def _spoiled(log: str) -> Reply | None:
    if '"event.name": "gemini_cli.chat_compression"' in log:
        return COMPACTED
    reasons = " ".join(re.findall(r'"finish_reasons": \[([^]]*)', log))
    if "length" in reasons:
        return Reply(status="truncated", detail="the reply ended at the output limit")
    return Reply(status="refused", detail="the reply was filtered") if "content_filter" in reasons else None


def _read_settings(folder: Path) -> Json:
    path = folder / "settings.json"
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else "{}"
    return json_object(_STRING_OR_COMMENT.sub(lambda match: match[1] or "", text))
