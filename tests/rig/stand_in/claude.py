"""A stand-in for Claude Code in tmux, for the tier that runs no outside program.

It has the real one's command line, transcript, process record, prompt box and requests, as far as driftscope
meets them. The tests of forks run on both, which keeps it true.
"""

import argparse
import json
import threading
import time

from tests.rig.clis import ClaudeCode, write
from tests.rig.stand_in.programs import ProgramError, Programs
from tests.rig.stand_in.session import ApiError, Session
from tests.rig.stand_in.terminal import TmuxStandIn

_RULE = "─" * 80
_LINES_OF_A_LONG_PASTE = 4


class ClaudeStandIn(ClaudeCode):
    """Driven like the real one."""

    keeps_commands = True  # The real one leaves `/compact` and its text in the compacted context.

    def install(self):
        self._programs = Programs({"claude": self._claude, "tmux": lambda call: self.tmux.answer(call)})
        return self._programs.folder

    def open_tmux(self):
        return TmuxStandIn(self.env)

    def stop(self):
        super().stop()
        self._programs.close()

    def _claude(self, invocation):
        session = Session(invocation, _options(invocation.arguments))
        session.run_hooks("SessionStart")
        if session.options.headless:
            return "".join(f"{json.dumps(message)}\n" for message in _headless(session, invocation.stdin))
        prompt = _Prompt(self, session, invocation)
        self.wait(lambda: invocation.env["TMUX_PANE"] in self.tmux.by_id, "its pane")
        self.tmux.by_id[invocation.env["TMUX_PANE"]].program = prompt
        invocation.wait_until_killed()
        return ""


def _options(arguments):
    """A resumed session does not inherit its effort."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("-p", dest="headless", action="store_true")
    for flag in ("--fork-session", "--no-session-persistence", "--verbose", "--include-partial-messages"):
        parser.add_argument(flag, action="store_true")
    for name in ("--resume", "--resume-session-at", "--settings", "--input-format", "--output-format"):
        parser.add_argument(name)
    parser.add_argument("--max-turns", type=int, default=100)
    parser.add_argument("--model", default="claude-sonnet-4-6")
    parser.add_argument("--effort", default="medium")
    parser.add_argument("--permission-mode", default="default")
    parser.add_argument("prompt", nargs="?")
    options, unknown = parser.parse_known_args(arguments)
    if unknown:
        raise ProgramError(f"error: unknown option '{unknown[0]}'")
    return options


def _headless(session, given):
    """The lines of `--output-format=stream-json`."""
    prompt = text = given
    if session.options.input_format == "stream-json":
        prompt = json.loads(given)["message"]["content"]
        text = prompt[-1]["text"]
    if text.startswith("/"):
        yield {"type": "result", "result": "Unknown slash command"}
        return
    try:
        for reply in session.turn(prompt):
            yield from _streamed(reply, session.options.include_partial_messages)
    except ApiError as error:
        said = {"model": "<synthetic>", "content": [{"type": "text", "text": str(error)}]}
        yield {"type": "assistant", "message": said, "error": "unknown"}
    yield {"type": "result"}


def _streamed(reply, with_events):
    opening = reply | {"content": [], "stop_reason": None, "usage": {"output_tokens": 1}}
    if with_events:
        yield {"type": "stream_event", "event": {"type": "message_start", "message": opening}}
    for block in reply["content"]:
        yield {"type": "assistant", "message": opening | {"content": [block]}}
    if with_events:
        ending = {"delta": {"stop_reason": reply["stop_reason"]}, "usage": reply["usage"]}
        yield {"type": "stream_event", "event": {"type": "message_delta"} | ending}


class _Prompt:
    """The interactive screen, and the record that says whether it is busy."""

    def __init__(self, agent, session, invocation):
        self.agent = agent
        self.session = session
        self.record_file = session.folder / "sessions" / f"{invocation.pid}.json"
        self.record = {
            "pid": invocation.pid,
            "sessionId": session.id,
            "startedAt": time.time() * 1000,
            "tmux": f"0:@0.{invocation.env['TMUX_PANE']}",
        }
        self.text = ""
        self.shown = ""
        self._set_status("idle")
        if session.options.prompt:
            self._submit(session.options.prompt)

    def screen(self):
        lines = f"❯ {self.shown}".split("\n")
        footer = "accept edits on" if self.session.options.permission_mode == "acceptEdits" else ""
        return [_RULE, *lines, _RULE, footer], len(lines[-1]), len(lines)

    def paste(self, text):
        breaks = text.count("\n")
        self.text += text
        self.shown += f"[Pasted text #1 +{breaks} lines]" if breaks + 1 >= _LINES_OF_A_LONG_PASTE else text

    def press(self, key):
        if key == "Enter" and self.text:
            self._submit(self.text)
        if key in ("Enter", "C-u"):
            self.text = ""
            self.shown = ""
        else:
            self.paste(key)

    def _submit(self, text):
        self._set_status("busy")
        threading.Thread(target=self._work, args=(text,), daemon=True).start()

    def _work(self, text):
        try:
            if text.startswith("/compact"):
                self.session.compact(text.removeprefix("/compact").strip(), self.agent.keeps_commands)
            else:
                list(self.session.turn(text))
        finally:
            self._set_status("idle")

    def _set_status(self, status):
        draft = self.record_file.with_suffix(".new")
        write(draft, self.record | {"status": status})
        draft.replace(self.record_file)
