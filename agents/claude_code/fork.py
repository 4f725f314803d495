"""Asks a copy of a Claude Code session, through `claude -p --resume`.

A fork's first system block says `sdk-cli` where an interactive session's says `cli`. Anthropic ignores that
block, but a gateway may pass it on, and then the session's cache is missed. A sub-agent that was added or
removed since the session's last turn is announced after the question, in both arms.
"""

from pathlib import Path

from ...conversation.data import Json, array, obj, objs, string, to_json
from ...conversation.forms.base import joined
from ...conversation.replies import read_reply
from ...core.errors import Unavailable
from ...core.subject import Reply
from ..forking.base import COMPACTED, LEAD_IN, Fork, ForkRequest, Site
from ..forking.child import Child
from ..forking.failures import failure
from ..forking.origin import Arity
from ..forking.snapshot import Edit, json_object, write_rows
from .copies import copy_transcript, is_opening_only
from .snapshot import ClaudeSnapshot

# Options that shape the request, or narrow what a session may do.
CARRIED: dict[str, Arity] = {
    **dict.fromkeys(("--bare", "--restricted", "--safe-mode", "--strict-mcp-config"), 0),
    **dict.fromkeys(("--agent", "--agents", "--setting-sources", "--plugin-dir"), 1),
    **dict.fromkeys(("--system-prompt", "--append-system-prompt"), 1),
    **dict.fromkeys(("--system-prompt-file", "--append-system-prompt-file"), 1),
    **dict.fromkeys(("--tools", "--disallowedTools", "--disallowed-tools", "--mcp-config", "--betas"), "*"),
}
_QUIET = {
    "CLAUDE_CODE_ENABLE_TELEMETRY": "0",
    "CLAUDE_CODE_MAX_RETRIES": "0",  # The caller retries, within its budget.
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    # Or notices of what a headless run lacks, or of a new day, would follow the question.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_CURRENT_DATE": "1",
    "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",  # a paid call after the reply
    "DISABLE_AUTO_COMPACT": "1",
    "DISABLE_AUTOUPDATER": "1",
}
_HEADLESS = (
    *("-p", "--fork-session", "--no-session-persistence", "--max-turns=1", "--permission-mode=dontAsk"),
    *("--input-format=stream-json", "--output-format=stream-json", "--verbose", "--include-partial-messages"),
)


class ClaudeFork(Fork):
    def __init__(self, site: Site, scratch: Path) -> None:
        super().__init__(site, scratch)
        self._whole = copy_transcript(site.path, scratch / "session.jsonl", site.longest_line)
        self.snapshot = self._rows = ClaudeSnapshot(self._whole, site.info.session, site.longest_line)
        self._marks_lead_in = True

    def ask(self, asking: ForkRequest, scratch: Path) -> Reply:
        marked = self._marks_lead_in
        try:
            return self._run(asking, scratch, marked)
        except Unavailable as error:
            if not marked or "cache_control" not in str(error):
                raise
        # A version that uses all four marks itself has none to spare. The refusal cost nothing.
        self._marks_lead_in = False
        return self._run(asking, scratch, marked=False)

    def _run(self, asking: ForkRequest, scratch: Path, marked: bool) -> Reply:
        origin = self.site.origin
        settings = scratch / "settings.json"
        settings.write_text(to_json(self._settings()))
        command = [origin.program(self.program), *origin.options(CARRIED), *_HEADLESS]
        command += self._resuming(asking.edit, scratch)
        command += [f"--settings={settings}", f"--model={asking.model}"]
        command += [f"--effort={self.snapshot.effort}"] if self.snapshot.effort else []
        env = origin.fork_env(self._variables(), without=("CLAUDECODE",))
        with Child(command, self.cwd, env, asking.stop) as child:
            child.prompt(f"{to_json(self._message(asking.prompt, marked))}\n")
            return _first_reply(child)

    def _resuming(self, edit: Edit, scratch: Path) -> list[str]:
        """The options that load this view."""
        if edit.empty and self._rows.resumes_as_it_is:
            return [f"--resume={self._whole}"]
        rows = self._rows.edited(edit)
        if not rows:
            return []
        options = [f"--resume={write_rows(scratch / 'session.jsonl', rows)}"]
        if is_opening_only(rows):
            # The CLI adds a made-up reply to a transcript that ends without one. This cuts it off again.
            options.append(f"--resume-session-at={rows[-1]['uuid']}")
        return options

    def _message(self, prompt: str, marked: bool) -> Json:
        """The CLI's own cache mark comes after the question, where no other question can read it."""
        lead_in: Json = {"type": "text", "text": LEAD_IN}
        if marked:
            lead_in["cache_control"] = {"type": "ephemeral", "ttl": self._cache_lifetime}
        content = [lead_in, {"type": "text", "text": prompt}]
        return {"type": "user", "message": {"role": "user", "content": content}}

    @property
    def _cache_lifetime(self) -> str:
        return "1h" if self.snapshot.hour_cache else "5m"

    def _variables(self) -> dict[str, str]:
        """The CLI's marks must last as long as ours, since a longer one may not follow a shorter."""
        return _QUIET | {"CLAUDE_CODE_PROMPT_CACHE_TTL": self._cache_lifetime}

    def _settings(self) -> Json:
        """Every tool stays on offer, as the cache needs, but asks a permission that nobody gives."""
        given = self.site.origin.value("--settings") or "{}"
        settings = json_object(given if given.lstrip().startswith("{") else (self.cwd / given).read_bytes())
        permissions = obj(settings.get("permissions"))
        return settings | {
            "disableAllHooks": True,
            "permissions": permissions | {"ask": [*array(permissions.get("ask")), "*"]},
            "env": obj(settings.get("env")) | self._variables(),
            "fastMode": self.snapshot.tier == "fast",  # Each speed has a cache of its own.
        }


def _first_reply(child: Child) -> Reply:
    """Read from the API's own events, so that a fork can be ended before it retries or goes on."""
    body: Json = {}
    content: list[Json] = []
    for message in child.messages():
        event, said = obj(message.get("event")), obj(message.get("message"))
        if message.get("subtype") == "compact_boundary" or message.get("status") == "compacting":
            return COMPACTED
        if message.get("type") == "assistant" and said.get("model") == "<synthetic>":
            child.let_exit()
            raise failure("claude", f"{joined(said.get('content'))} ({message.get('error')})")
        if message.get("type") == "assistant":
            content += objs(said.get("content"))
        elif event.get("type") == "message_start":
            body, content = obj(event.get("message")), []
        elif event.get("type") == "message_delta":
            final = {name: value for name, value in obj(event.get("usage")).items() if value is not None}
            whole = {"content": content, "usage": obj(body.get("usage")) | final}
            reply = read_reply("anthropic", body | obj(event.get("delta")) | whole)
            if reply.status == "complete":
                child.let_exit()
            return reply
        elif message.get("type") == "result":
            child.let_exit()
            raise _no_reply(message)
    raise child.ended_early()


def _no_reply(result: Json) -> Unavailable:
    reasons = [string(result.get("result")), *map(string, array(result.get("errors")))]
    return failure("claude", " ".join(reasons).strip() or "ended with no reply")
