"""Messages in the conventions' own shape, for a user who has opted in to capturing text."""

from collections.abc import Iterable

from ...conversation.data import Json, as_object
from ...conversation.forms.base import Answer, Part
from ...conversation.model import Conversation
from ...core.redaction import redact
from .. import attributes as names

_MOST_REMEMBERED = 20_000
_clean: set[int] = set()  # hashes of texts with no secret, since each call repeats its whole history


def captured(sent: Conversation, answer: Answer, finish: str) -> dict[str, list[Json]]:
    inputs = [_message(parts) for message in sent.messages if (parts := sent.form.parts(message))]
    content = {names.INPUT_MESSAGES: inputs}
    if answer.parts:
        content[names.OUTPUT_MESSAGES] = [_message(answer.parts) | {"finish_reason": finish}]
    if system := sent.form.system(sent.params):
        content[names.SYSTEM_INSTRUCTIONS] = [{"type": "text", "content": _redacted(system)}]
    return content


def _message(parts: Iterable[Part]) -> Json:
    listed = list(parts)
    return {"role": listed[0].role, "parts": [_part(part) for part in listed]}


def _part(part: Part) -> Json:
    text = _redacted(part.text)
    if part.kind == "tool_call":
        return {
            "type": "tool_call",
            "id": part.call_id,
            "name": part.tool_name,
            "arguments": as_object(text),
        }
    if part.kind == "tool_result":
        return {"type": "tool_call_response", "id": part.call_id, "response": text}
    return {"type": "reasoning" if part.kind == "thinking" else "text", "content": text}


def _redacted(text: str) -> str:
    if hash(text) in _clean:
        return text
    cleaned = redact(text)
    if cleaned == text:
        if len(_clean) >= _MOST_REMEMBERED:
            _clean.clear()
        _clean.add(hash(text))
    return cleaned
