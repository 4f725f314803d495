"""Answers one hook call. Each event imports only what it needs, as starting Python is most of the cost.

Only a process left running between hooks would avoid the imports, and hooks leave none.
"""

import os

import msgspec

from ...agents.registry import ADAPTERS
from ...core.settings import Settings
from . import notes
from .protocol import START, HookInput


def respond(agent: str, data: bytes, settings: Settings) -> dict[str, object]:
    call = msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=HookInput)
    event = call.hook_event_name
    note = notes.load(call.session_id)
    hooks = ADAPTERS[agent].hooks
    if event == START and call.source != "compact":
        note.folder = None  # It may have been resumed somewhere else.
    note.folder = note.folder or os.environ.get(hooks.project_variable) or call.cwd
    if event == hooks.tool_event:
        from .refusal import reason_to_refuse

        # It saves no note, as tools run side by side.
        return _refusal(event, reason_to_refuse(call, note.folder))
    answer: dict[str, object] = {}
    if event == hooks.stop_event:
        from .stop import reason_to_go_on

        if reason := reason_to_go_on(agent, call, note, settings):
            answer = {"decision": "block", "reason": reason}
    elif event in (START, hooks.prompt_event):
        from .reminders import at_prompt, at_start

        if event == START:
            text = at_start(agent, call, note, settings.limits)
        else:
            text = at_prompt(agent, call, note, settings)
        if text:
            answer = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}
    # Before answering: if the count of returns cannot be kept, the agent is not sent back.
    notes.save(call.session_id, note)
    return answer


def _refusal(event: str, reason: str) -> dict[str, object]:
    if not reason:
        return {}
    if event != "PreToolUse":
        return {"decision": "deny", "reason": reason}
    decision = {"hookEventName": event, "permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": decision}
