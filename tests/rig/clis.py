"""The real agent CLIs, in a private tmux server or headless, with a fresh home and the scripted model.

with ScriptedModel() as model, ClaudeCode(home, model) as agent:
    agent.start()
    agent.say("Run it.", agent.shell("cat notes.txt"))   # plays these tool calls; returns when done
    agent.session_id, agent.transcript
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from tests.rig.model import Reply, ToolCall
from tests.rig.tmux import Tmux, end_processes, wait_for
from tests.rig.tools import npm_bin


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def rows(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]


class Agent:
    """Entering it also puts its variables into os.environ, as if driftscope ran in the same shell."""

    name = program = ready = ""
    arguments = ()

    def __init__(self, home, model, cwd=None):
        self.home, self.model, self.cwd = Path(home), model, Path(cwd or Path(home) / "project")
        self.cwd.mkdir(parents=True, exist_ok=True)
        (self.home / "tmp").mkdir(exist_ok=True)
        self.env = {
            "HOME": str(home),
            "PATH": f"{self.install()}:/usr/local/bin:/usr/bin:/bin",
            "DRIFTSCOPE_HOME": str(self.home / "driftscope"),
            "TMPDIR": str(self.home / "tmp"),
            "TMUX_TMPDIR": str(home),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "TERM": "xterm-256color",
            # The scripted model tunnels nothing, so what ignores the switches still stays on this machine.
            "HTTPS_PROXY": model.url,
            "NO_PROXY": "127.0.0.1,localhost",
        }
        self.env |= self.configure()
        self.tmux = self.open_tmux()
        self.pane = None
        self._known = set()
        model.serves_agent_cli = True

    def install(self):
        """Returns the folder that holds the program."""
        return npm_bin()

    def open_tmux(self):
        return Tmux(self.env)

    def __enter__(self):
        self._outer = dict(os.environ)
        os.environ.update(self.env)
        return self

    def __exit__(self, *_):
        self.stop()
        for name in self.env:
            os.environ.pop(name, None)
        os.environ.update(self._outer)

    def start(self, *arguments):
        """Opens the CLI's own screen, and returns once it takes a prompt."""
        self._known = set(self.sessions())
        self.pane = self.tmux.open([self.program, *self.arguments, *arguments], self.cwd, self.env)
        self.wait(lambda: self.ready in self.screen(), "its prompt")
        return self

    def stop(self):
        self.tmux.stop()

    def screen(self):
        return self.tmux.screen(self.pane)

    def wait(self, condition, what):
        return wait_for(condition, f"{self.name}: {what}", show=self.screen)

    def type(self, text):
        """Puts text at the prompt without sending it."""
        before = self.screen()
        self.tmux.paste(self.pane, text)
        marks = (text.strip()[-12:], "[Pasted")
        self.wait(lambda: any(self.screen().count(m) > before.count(m) for m in marks), "the typed text")

    def submit(self, text, taken):
        self.type(text)
        self.enter(taken)

    def enter(self, taken):
        """A CLI ignores an Enter that comes too soon after a paste, so it is repeated."""
        for seconds in (2, 4, *[8] * 14):
            self.tmux.press(self.pane, "Enter")
            with suppress(TimeoutError):
                return wait_for(taken, timeout=seconds)
        raise TimeoutError(f"{self.name} did not take what was typed\n{self.screen()}")

    def say(self, prompt, *tool_calls):
        """Sends a prompt, has the model make these tool calls in order, and waits until the turn is done."""
        done, seen = self.turns_done(), len(self.model.requests)
        with self.playing(prompt, tool_calls):
            self.submit(prompt, lambda: any(prompt.strip() in r.text for r in self.model.requests[seen:]))
            self.wait(lambda: self.turns_done() > done and self.idle(), "the end of the turn")

    def run(self, prompt, *tool_calls, arguments=(), resume=False):
        """One headless turn, in a new session or the current one. Returns the finished process."""
        if not resume:
            self._known = set(self.sessions())
        command = [self.program, *self.headless(self.session_id if resume else None), *arguments]
        with self.playing(prompt, tool_calls):
            done = subprocess.run(
                command, cwd=self.cwd, env=self.env, input=prompt, capture_output=True, text=True, timeout=240
            )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def playing(self, prompt, tool_calls):
        return Playing(self.model, prompt.strip(), tool_calls)

    @property
    def session_id(self):
        """The first session begun since `start` or `run`."""
        return next((name for name in self.sessions() if name not in self._known), None)

    @property
    def transcript(self):
        return self.sessions().get(self.session_id)

    def rows(self):
        return rows(self.transcript) if self.transcript else []

    def idle(self):
        return True


class Playing:
    """Adds tool calls, one a request, to the model's replies to a prompt."""

    def __init__(self, model, prompt, tool_calls):
        self.model, self.prompt, self.waiting = model, prompt, list(tool_calls)

    def __enter__(self):
        self.inner, self.model.behaviour = self.model.behaviour, self

    def __exit__(self, *_):
        self.model.behaviour = self.inner

    def __call__(self, request):
        reply = self.inner(request)
        if not (self.waiting and not request.aside and self.prompt in request.last_user_text):
            return reply
        reply = Reply(reply) if isinstance(reply, str) else reply
        return replace(reply, text="", tool_calls=[self.waiting.pop(0)])


class ClaudeCode(Agent):
    name, program, ready = "claude-code", "claude", "accept edits on"
    arguments = ("--permission-mode", "acceptEdits")

    def configure(self):
        self.settings_file = self.home / ".claude" / "settings.json"
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy-key"]},
            "projects": {str(self.cwd): {"hasTrustDialogAccepted": True}},
        }
        write(self.home / ".claude.json", state)
        write(self.settings_file, {"permissions": {"allow": ["Bash"]}})
        return {
            "ANTHROPIC_API_KEY": "dummy-key",
            "ANTHROPIC_BASE_URL": self.model.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": self.env["TMPDIR"],
            "XDG_RUNTIME_DIR": self.env["TMPDIR"],
            "DISABLE_AUTOUPDATER": "1",
        }

    def headless(self, session):
        return ["-p", *self.arguments, *(["--resume", session] if session else [])]

    def sessions(self):
        """Session ids and their transcripts, oldest first."""
        found = [(path, rows(path)) for path in self.home.glob(".claude/projects/*/*.jsonl")]
        found.sort(key=lambda pair: next((r["timestamp"] for r in pair[1] if "timestamp" in r), "9"))
        return {path.stem: path for path, _ in found}

    def turns_done(self):
        replies = (row["message"] for row in self.rows() if row["type"] == "assistant")
        return len({reply["id"] for reply in replies if reply["stop_reason"] not in (None, "tool_use")})

    def idle(self):
        with suppress(ValueError, OSError):  # caught while it is rewritten
            states = [json.loads(path.read_text()) for path in self.home.glob(".claude/sessions/*.json")]
            return any(s["sessionId"] == self.session_id and s.get("status") == "idle" for s in states)
        return False

    def shell(self, command):
        return ToolCall("Bash", {"command": command})

    def create(self, path, text):
        return ToolCall("Write", {"file_path": str(self.cwd / path), "content": text})


class Codex(Agent):
    name, program, ready = "codex", "codex", "for shortcuts"

    def configure(self):
        self.settings_file = self.home / ".codex" / "config.toml"
        settings = f"""
            model_provider = "scripted"
            model_reasoning_effort = "medium"
            model_reasoning_summary = "auto"
            approval_policy = "never"
            sandbox_mode = "workspace-write"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            features.plugins = false
            features.daemon_updates = false
            projects."{self.cwd}".trust_level = "trusted"
            model_providers.scripted.name = "scripted"
            model_providers.scripted.base_url = "{self.model.openai_url}"
            model_providers.scripted.env_key = "OPENAI_API_KEY"
            model_providers.scripted.wire_api = "responses"
        """
        write(self.settings_file, "\n".join(line.strip() for line in settings.splitlines()))
        return {"OPENAI_API_KEY": "dummy-key"}

    def stop(self):
        super().stop()
        records = self.home.glob(".codex/app-server-daemon/*.pid")
        end_processes(json.loads(text)["pid"] for path in records if (text := path.read_text()))
        shutil.rmtree(self.home / ".codex" / "packages", ignore_errors=True)  # the daemon's 400 MB copy

    def headless(self, session):
        return ["exec", "--skip-git-repo-check", *(["resume", session] if session else []), "-"]

    def sessions(self):
        paths = self.home.glob(".codex/sessions/*/*/*/rollout-*.jsonl")
        return dict(sorted((path.stem[-36:], path) for path in paths))  # The ids begin with the time.

    def turns_done(self):
        return sum(row["payload"].get("type") == "task_complete" for row in self.rows())

    def shell(self, command):
        script = f"text(await tools.exec_command({json.dumps({'cmd': command})}));"
        return ToolCall("exec", script, "functions")

    def create(self, path, text):
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"
        return ToolCall("exec", f"text(await tools.apply_patch({json.dumps(patch)}));", "functions")


class GeminiCli(Agent):
    name, program, ready = "gemini-cli", "gemini", "Type your message"
    arguments = ("-m", "pro", "--approval-mode", "auto_edit", "--allowed-tools", "run_shell_command")

    def configure(self):
        self.settings_file = self.home / ".gemini" / "settings.json"
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            # It lists its two built-in skills in the order that they load, which varies from run to run.
            "skills": {"disabled": ["antigravity-support"]},
        }
        write(self.settings_file, settings)
        write(self.home / ".gemini" / "trustedFolders.json", {str(self.cwd): "TRUST_FOLDER"})
        return {"GEMINI_API_KEY": "dummy-key", "GOOGLE_GEMINI_BASE_URL": self.model.url}

    def headless(self, session):
        return [*self.arguments, *(["--resume", session] if session else [])]

    def sessions(self):
        found = [(head[0], p) for p in self.home.glob(".gemini/tmp/*/chats/*.jsonl") if (head := rows(p))]
        return {head["sessionId"]: path for head, path in sorted(found, key=lambda f: f[0]["startTime"])}

    def turns_done(self):
        replies = {row["id"]: row for row in self.rows() if row.get("type") == "gemini"}
        return sum(bool(r.get("content") and r.get("tokens")) for r in replies.values())

    def type(self, text):
        """Enter takes the first command that is suggested, and the suggestions lag behind the typing."""
        super().type(text)
        if text.startswith("/"):
            suggested = re.compile(rf"> {text} *\n.*\n +{text[1:]} ")
            self.wait(lambda: suggested.search(self.screen()), "the command to be suggested first")

    def idle(self):
        return "Ready" in self.tmux.show(self.pane, "pane_title")

    def shell(self, command):
        return ToolCall("run_shell_command", {"command": command})

    def create(self, path, text):
        return ToolCall("write_file", {"file_path": str(self.cwd / path), "content": text})


class OpenCode(Agent):
    name, program, ready = "opencode", "opencode", "Ask anything"

    def configure(self):
        self.settings_file = self.home / ".config" / "opencode" / "opencode.json"
        self.database = self.home / ".local" / "share" / "opencode" / "opencode.db"
        settings = {
            "model": "anthropic/claude-sonnet-4-5",
            "share": "disabled",
            "enabled_providers": ["anthropic"],
            "provider": {"anthropic": {"options": {"baseURL": self.model.openai_url, "apiKey": "dummy-key"}}},
        }
        write(self.settings_file, settings)
        switches = ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in switches} | {"npm_config_offline": "true"}

    def headless(self, session):
        return ["run", *(["-s", session] if session else [])]

    def query(self, sql, *values):
        address, not_made_yet = f"file:{self.database}?mode=ro", suppress(sqlite3.OperationalError)
        with not_made_yet, closing(sqlite3.connect(address, uri=True)) as database:
            return database.execute(sql, values).fetchall()
        return []

    def sessions(self):
        found = self.query("SELECT id FROM session WHERE parent_id IS NULL ORDER BY time_created")
        return {name: self.database for (name,) in found}

    def rows(self):
        found = self.query("SELECT data FROM message WHERE session_id = ? ORDER BY id", self.session_id)
        return [json.loads(data) for (data,) in found]

    def turns_done(self):
        return sum(row.get("finish") == "stop" and "completed" in row["time"] for row in self.rows())

    def idle(self):
        return "interrupt" not in self.screen()

    def shell(self, command):
        return ToolCall("bash", {"command": command, "description": "Run it"})

    def create(self, path, text):
        return ToolCall("write", {"filePath": str(self.cwd / path), "content": text})


class OpenCodeOnGpt(OpenCode):
    def configure(self):
        variables = super().configure()
        options = {"baseURL": self.model.openai_url, "apiKey": "dummy-key"}
        settings = {
            "model": "openai/gpt-6",
            "share": "disabled",
            "enabled_providers": ["openai"],
            "provider": {"openai": {"options": options, "models": {"gpt-6": {"reasoning": True}}}},
        }
        write(self.settings_file, settings)
        return variables


AGENTS = (ClaudeCode, Codex, GeminiCli, OpenCode)
