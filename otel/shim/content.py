"""Messages in the conventions' own shape, for a user who has opted in to capturing text."""

from collections.abc import Iterable

from ...conversation.data import Json, as_object
from ...conversation.forms.base import Part
from ...conversation.model import Conversation
from ...conversation.replies import Answer
from .. import attributes as names


def captured(sent: Conversation, answer: Answer, finish: str) -> dict[str, list[Json]]:
    inputs = [_message(parts) for message in sent.messages if (parts := sent.form.parts(message))]
    content = {names.INPUT_MESSAGES: inputs}
    if answer.parts:
        content[names.OUTPUT_MESSAGES] = [_message(answer.parts) | {"finish_reason": finish}]
    if system := sent.form.system(sent.params):
        content[names.SYSTEM_INSTRUCTIONS] = [{"type": "text", "content": system}]
    return content


def _message(parts: Iterable[Part]) -> Json:
    listed = list(parts)
    return {"role": listed[0].role, "parts": [_part(part) for part in listed]}


def _part(part: Part) -> Json:
    if part.kind == "tool_call":
        return {
            "type": "tool_call",
            "id": part.call_id,
            "name": part.tool_name,
            "arguments": as_object(part.text),
        }
    if part.kind == "tool_result":
        return {"type": "tool_call_response", "id": part.call_id, "response": part.text}
    return {"type": "reasoning" if part.kind == "thinking" else "text", "content": part.text}
