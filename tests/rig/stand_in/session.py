"""A session of the stand-in for Claude Code: its transcript, and the requests that it makes from it."""

import json
import subprocess
import uuid
from datetime import UTC, datetime
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

VERSION = "2.1.358"
_TOOLS = [{"name": "Bash", "description": "Runs a command.", "schema": {"type": "object"}}]
_INSTRUCTIONS = "Work in small steps, and say what you did. " * 110  # long enough to be cached
_SUMMARISE = "Write a summary of this conversation, from which the work can go on."
_CONTINUED = "This session is being continued from a previous conversation. Its summary:"


class ApiError(Exception):
    pass


class Session:
    """`options` are the command line's. Without `--no-session-persistence`, each row is written at once."""

    def __init__(self, invocation, options):
        self.env = invocation.env
        self.cwd = invocation.cwd
        self.options = options
        self.folder = Path(self.env["HOME"], ".claude")
        self.settings = _read_json(self.folder / "settings.json") | _read_json(options.settings)
        self.id = str(uuid.uuid4())
        self.rows = []
        self.cache_lifetime = self.env.get("CLAUDE_CODE_PROMPT_CACHE_TTL", "5m")
        if options.resume:
            self._resume(options.resume)

    @property
    def transcript(self):
        return self.folder / "projects" / self.cwd.replace("/", "-") / f"{self.id}.jsonl"

    def _resume(self, name):
        """Follows the chain back from the last row, so all that lies before a gap in it is lost."""
        path = Path(name) if name.endswith(".jsonl") else self.transcript.with_stem(name)
        rows = [row for row in map(json.loads, path.read_text().split("\n")[:-1]) if "uuid" in row]
        by_id = {row["uuid"]: row for row in rows}
        row = rows[-1]
        if not self.options.fork_session:
            self.id = row["sessionId"]
        while row:
            self.rows.insert(0, row)
            row = by_id.get(row["parentUuid"])
        if last := self.options.resume_session_at:
            del self.rows[self.rows.index(by_id[last]) + 1 :]
        elif self._messages()[-1]["role"] == "user":
            self.add("assistant", message={"role": "assistant", "content": "No response requested."})

    def add(self, kind, **fields):
        row = {
            "parentUuid": self.rows[-1]["uuid"] if self.rows else None,
            "isSidechain": False,
            "type": kind,
            "uuid": str(uuid.uuid4()),
            "timestamp": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "cwd": self.cwd,
            "sessionId": self.id,
            "version": VERSION,
        }
        self.rows.append(row | fields)
        if self.options.no_session_persistence:
            return
        self.transcript.parent.mkdir(parents=True, exist_ok=True)
        with self.transcript.open("a") as file:
            if not file.tell():
                print(json.dumps({"type": "api-request-route", "credential": "key"}), file=file)
            print(json.dumps(self.rows[-1], separators=(",", ":")), file=file)

    def add_user(self, content, **fields):
        self.add("user", message={"role": "user", "content": content}, **fields)

    def turn(self, prompt):
        """Yields each reply of the model, once it is logged and before its tool calls are run."""
        self.add_user(prompt, origin={"kind": "human"}, permissionMode=self.options.permission_mode)
        self._add_opening()
        for _ in range(self.options.max_turns):
            reply = self._call(self._messages())
            for block in reply["content"]:
                asked = {"effort": self.options.effort, "promptCacheRequested": self.cache_lifetime}
                self.add("assistant", message=reply | {"content": [block]}, **asked)
            yield reply
            calls = [block for block in reply["content"] if block["type"] == "tool_use"]
            if not calls:
                return
            for call in calls:
                self.add_user(
                    [{"type": "tool_result", "tool_use_id": call["id"], "content": self._run(call)}]
                )

    def compact(self, instructions, keeps_command):
        """The summary and the command itself are all that is left of the context."""
        asking = {"role": "user", "content": [{"type": "text", "text": f"{_SUMMARISE}\n{instructions}"}]}
        reply = self._call([*self._messages(), asking])
        summary = "".join(block.get("text", "") for block in reply["content"])
        sizes = {
            "trigger": "manual",
            "preTokens": len(json.dumps(self._messages())) // 4,
            "postTokens": len(summary + instructions) // 4,
        }
        last = self.rows[-1]["uuid"]
        self.rows = []
        self.add("system", subtype="compact_boundary", logicalParentUuid=last, compactMetadata=sizes)
        self.add_user(f"{_CONTINUED}\n{summary}", isCompactSummary=True)
        if keeps_command:
            self.add_user(
                f"<command-name>/compact</command-name>\n<command-args>{instructions}</command-args>"
            )
            self.add_user("<local-command-stdout>Compacted</local-command-stdout>")

    def run_hooks(self, event):
        if self.settings.get("disableAllHooks"):
            return
        for group in self.settings.get("hooks", {}).get(event, []):
            for hook in group["hooks"]:
                facts = {"hook_event_name": event, "session_id": self.id, "cwd": self.cwd}
                self._shell(hook["command"], json.dumps(facts))

    def _attachment(self, kind):
        attachments = (row["attachment"] for row in self.rows if row["type"] == "attachment")
        return next((each for each in attachments if each["type"] == kind), None)

    def _add_opening(self):
        """The instruction file and the system prompt, unless the transcript has recorded them."""
        file = Path(self.cwd, "CLAUDE.md")
        if file.exists() and not self._attachment("instructions"):
            rendered = [{"content": f"<system-reminder>\n{file.read_text()}\n</system-reminder>"}]
            self.add("attachment", attachment={"type": "instructions"}, rendered=rendered)
        if not self._attachment("prompt_snapshot"):
            opening = "You run headless." if self.options.headless else "You talk with a user."
            prompt = {"systemPrompt": [f"{opening} {_INSTRUCTIONS}"], "tools": _TOOLS}
            self.add("attachment", attachment={"type": "prompt_snapshot"} | prompt)

    def _messages(self):
        messages = []
        for row in self.rows:
            if "message" in row:
                role = row["message"]["role"]
                content = row["message"]["content"]
            elif "rendered" in row:
                role = "user"
                content = row["rendered"][0]["content"]
            else:
                continue
            if isinstance(content, str):
                content = [{"type": "text", "text": content}]
            if messages and messages[-1]["role"] == role:
                messages[-1]["content"] += content
            else:
                messages.append({"role": role, "content": list(content)})
        return messages

    def _call(self, messages):
        """As in the real one, the cache marks are on the system prompt and on the very last block."""
        prompt = self._attachment("prompt_snapshot")
        mark = {"cache_control": {"type": "ephemeral", "ttl": self.cache_lifetime}}
        messages[-1]["content"][-1] = messages[-1]["content"][-1] | mark
        body = {
            "model": self.options.model,
            "max_tokens": 32_000,
            "system": [{"type": "text", "text": "\n".join(prompt["systemPrompt"])} | mark],
            "tools": [{"name": tool["name"], "input_schema": tool["schema"]} for tool in prompt["tools"]],
            "thinking": {"type": "adaptive", "display": "omitted"},
            "output_config": {"effort": self.options.effort},
            "messages": messages,
        }
        connection = HTTPConnection(urlsplit(self.env["ANTHROPIC_BASE_URL"]).netloc)
        try:
            connection.request("POST", "/v1/messages", json.dumps(body).encode())
            response = connection.getresponse()
            reply = json.load(response)
        finally:
            connection.close()
        if response.status != 200:
            raise ApiError(f"API Error: {response.status} {reply['error']['message']}")
        return reply

    def _run(self, call):
        permissions = self.settings.get("permissions", {})
        if "*" in permissions.get("ask", []) or call["name"] not in permissions.get("allow", []):
            return "Permission for this tool use was denied."
        return self._shell(call["input"]["command"]).strip() or "(no output)"

    def _shell(self, command, given=""):
        done = subprocess.run(
            command, shell=True, cwd=self.cwd, env=self.env, input=given, capture_output=True, text=True
        )
        return done.stdout + done.stderr


def _read_json(path):
    return json.loads(Path(path).read_text()) if path else {}
