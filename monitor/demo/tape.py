"""The remedy study's real replies: a tool-using app whose model stops thinking, and all that it was asked."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable
from pathlib import Path

import msgspec

from ...conversation.data import Json, obj, objs, string, to_json
from ...core.text import digest

TAPE = Path(__file__).with_name("tape.jsonl")
TOOLS: list[Json] = [
    {
        "type": "function",
        "function": {
            "name": "read_file",
            "description": "Returns the text of a file.",
            "parameters": {
                "type": "object",
                "properties": {"path": {"type": "string"}},
                "required": ["path"],
            },
        },
    }
]
MOST_TOKENS = 900  # of a reply
_WRITTEN_CALL = re.compile(r'"name":\s*"read_file",\s*"arguments":\s*(\{"path":\s*"[^"\\]*"\})')


class Taped(msgspec.Struct, kw_only=True):
    part: str  # "before" for the app's own calls, or else the command that asked
    request: str  # see `key_of`
    added: list[Json]  # what the app itself had added to its history since the last reply
    response: Json


def key_of(body: Json) -> str:
    """Equal for requests that put the same to the model."""
    said = [
        (
            message.get("role"),
            message.get("content") or "",
            message.get("reasoning_content"),
            [obj(call.get("function")).get("arguments") for call in objs(message.get("tool_calls"))],
        )
        for message in objs(body.get("messages"))
    ]
    return digest(to_json([said, body.get("max_tokens")]))


def kept_by_the_app(response: Json) -> Json:
    """As most apps do, it keeps a reply's text and tool calls, and not its reasoning."""
    message = obj(objs(response.get("choices"))[0].get("message"))
    text = string(message.get("content"))
    if message.get("tool_calls"):
        return {"role": "assistant", "content": text, "tool_calls": message["tool_calls"]}
    # A small model may write its call without the tags that its server looks for.
    if written := _WRITTEN_CALL.search(text):
        function = {"name": "read_file", "arguments": written[1]}
        call = {"type": "function", "function": function, "id": f"call-{digest(text)}"}
        return {"role": "assistant", "content": "", "tool_calls": [call]}
    return {"role": "assistant", "content": text}


def read_tape(path: Path = TAPE) -> list[Taped]:
    return msgspec.json.Decoder(Taped).decode_lines(path.read_bytes()) if path.exists() else []


class Player:
    """Gives each reply once, since a repeat would pass for a new sample."""

    def __init__(self, taped: Iterable[Taped]) -> None:
        self._left: defaultdict[tuple[str, str], deque[Json]] = defaultdict(deque)
        for each in taped:
            self._left[each.part, each.request].append(each.response)

    def reply_to(self, part: str, body: Json) -> Json | None:
        left = self._left[part, key_of(body)]
        return left.popleft() if left else None
