"""Gemini's Interactions API for the scripted model: its replies, and what it refuses."""

import json

from tests.rig.outgoing import halves

_STATUSES = {"end": "completed", "tool": "requires_action", "length": "incomplete"}


def _steps(request, scripted, entry):
    """Each step whole, as its stream starts it, and its deltas."""
    if entry.reasoning_tokens:
        step = {"type": "thought", "signature": request.signature()}
        deltas = [{"type": "thought_signature", "signature": request.signature()}]
        if scripted.reasoning:
            step["summary"] = [_text(scripted.reasoning)]
            deltas[:0] = [
                {"type": "thought_summary", "content": _text(p)} for p in halves(scripted.reasoning)
            ]
        yield step, {"type": "thought"}, deltas
    if scripted.text:
        step = {"type": "model_output"}
        yield step | {"content": [_text(scripted.text)]}, step, [*map(_text, halves(scripted.text))]
    for n, call in enumerate(scripted.tool_calls):
        step = {
            "type": "function_call",
            "id": f"{entry.key[:7]}{n}",
            "name": call.name,
        }  # Real ones are as short.
        deltas = [{"type": "arguments_delta", "arguments": p} for p in halves(json.dumps(call.arguments))]
        yield step | {"arguments": call.arguments}, step | {"arguments": {}, "signature": ""}, deltas


def _text(text):
    return {"type": "text", "text": text}


def reply(request, scripted, entry, flavour):
    usage = {
        "total_input_tokens": entry.input_tokens,
        "total_cached_tokens": entry.cache_read_tokens,
        "total_output_tokens": entry.output_tokens - entry.reasoning_tokens,
        "total_tool_use_tokens": 0,
        "total_tokens": entry.input_tokens + entry.output_tokens,
    }
    if entry.counted:
        usage["total_thought_tokens"] = entry.reasoning_tokens
    head = {
        "id": entry.id if request.body.get("store", True) else "",
        "object": "interaction",
        "model": entry.model,
    }
    ended = head | {"status": _STATUSES.get(entry.finish, entry.finish), "usage": usage}
    steps = list(_steps(request, scripted, entry))

    events = [{"event_type": "interaction.created", "interaction": head | {"status": "in_progress"}}]
    for index, (_, start, deltas) in enumerate(steps):
        events.append({"event_type": "step.start", "index": index, "step": start})
        events += [{"event_type": "step.delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"event_type": "step.stop", "index": index})
    events.append({"event_type": "interaction.completed", "interaction": ended})
    return ended | {"steps": [step for step, _, _ in steps]}, [*events, "[DONE]"]


def refusals(request):
    if request.body.get("tools") == []:
        yield "tools: must not be empty"
