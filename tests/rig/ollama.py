"""Ollama's own chat API for the scripted model. It stands for the APIs that driftscope has no form for."""

import json

from tests.rig.outgoing import halves


def reply(request, scripted, entry, flavour):
    def line(done, **message):
        return {"model": entry.model, "message": {"role": "assistant", "content": ""} | message, "done": done}

    totals = {
        "done_reason": "stop",
        "prompt_eval_count": entry.input_tokens,
        "eval_count": entry.output_tokens,
    }
    lines = [line(False, thinking=piece) for piece in halves(scripted.reasoning)]
    lines += [line(False, content=piece) for piece in halves(scripted.text)]
    whole = line(True, content=scripted.text, thinking=scripted.reasoning) | totals
    return whole, [*lines, line(True) | totals]


def frame(event):
    return json.dumps(event).encode() + b"\n"
