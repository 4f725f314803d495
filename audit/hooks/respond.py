"""Answers one hook call. Each event imports only what it needs, as starting Python is most of the cost."""

import os

import msgspec

from ...agents.transcript import CLAUDE_CODE, GEMINI
from ...core.settings import section
from . import notes
from .protocol import PROMPTS, START, STOPS, HookInput, HookSettings

_PROJECT_VARIABLES = {CLAUDE_CODE: "CLAUDE_PROJECT_DIR", GEMINI: "GEMINI_PROJECT_DIR"}


def respond(agent: str, data: bytes) -> dict[str, object]:
    call = msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=HookInput)
    event, settings, note = call.hook_event_name, section("hooks", HookSettings), notes.load(call.session_id)
    if event == START and call.source != "compact":
        note.folder = None  # It may have been resumed somewhere else.
    note.folder = note.folder or os.environ.get(_PROJECT_VARIABLES.get(agent, "")) or call.cwd
    answer: dict[str, object] = {}
    if event in STOPS:
        from .stop import reason_to_go_on

        if reason := reason_to_go_on(agent, call, note, settings):
            answer = {"decision": "block", "reason": reason}
    elif event == START or event in PROMPTS:
        from .reminders import at_prompt, at_start

        if text := at_start(call, note) if event == START else at_prompt(agent, call, note, settings):
            answer = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}
    # Before answering: if the count of returns cannot be kept, the agent is not sent back.
    notes.save(call.session_id, note)
    return answer
