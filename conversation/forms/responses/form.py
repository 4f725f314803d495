"""A request, in which messages, reasoning, calls and results are items of one list."""

import re
from collections.abc import Sequence

from ....core.sources import Source
from ...data import Json, array, as_text, obj, objs, string, to_json, without
from ..assembler import Assembler
from ..base import EFFORT_LEVELS, Answer, Edit, Form, Part, Role, Tool, edited, joined, media_in, paragraphs
from ..chat.form import ROLES
from ..question import Asking
from . import reply, stream, updates
from .asking import finished

_ARGUMENTS = {"function_call": "arguments", "custom_tool_call": "input"}
_OUTPUTS = ("function_call_output", "custom_tool_call_output")


class Responses(Form):
    name = "responses"
    key = "input"
    reply_key = "output"
    path = re.compile("/responses$")
    provider = "openai"
    previous_key = "previous_response_id"

    def parts(self, message: Json) -> list[Part]:
        kind = string(message.get("type")) or "message"
        if kind in updates.SETTING_ITEMS:
            return []
        if kind != "message":
            return [_item(kind, message)]
        role, content = ROLES.get(string(message.get("role")), "user"), message.get("content")
        if isinstance(content, str):
            return [Part(role, "text", content)] if content else []
        return [_content(role, item, position) for position, item in enumerate(objs(content))]

    def edit(self, message: Json, edits: Sequence[Edit], voided: bool) -> Json | None:
        if edits and edits[0][0].position >= 0:
            content = edited(array(message["content"]), edits, _rewrite_content)
            result = message | {"content": content} if content else None
        else:
            result = _rewrite(message, *edits[0]) if edits else message
        # An item sent with its id must come with the reasoning that it followed.
        if voided and result and result.get("type", "message") in ("message", *_ARGUMENTS):
            return without(result, "id") if "id" in result else result
        return result

    def build(self, parts: Sequence[Part]) -> list[Json]:
        return [_build(part) for part in parts]

    def instruct(self, params: Json, messages: list[Json], text: str) -> tuple[Json, list[Json]]:
        return params | {"instructions": paragraphs(self.system(params), text)}, messages

    def system(self, params: Json) -> str:
        return string(params.get("instructions"))

    def tools(self, params: Json) -> list[Tool]:
        return [
            Tool(string(tool.get("name")), string(tool.get("description")), obj(tool.get("parameters")))
            for tool in objs(params.get("tools"))
            if tool.get("type") in ("function", "custom")
        ]

    def effort(self, params: Json) -> str | None:
        return string(obj(params.get("reasoning")).get("effort")) or None

    def settings(self, tools: Sequence[Tool], effort: str | None) -> Json:
        offered = [
            {"type": "function", "name": t.name, "description": t.description, "parameters": t.schema}
            for t in tools
        ]
        # Here tools are strict by default, which a schema written for another API need not allow.
        params: Json = {"tools": [tool | {"strict": False} for tool in offered]} if tools else {}
        return params | ({"reasoning": {"effort": effort}} if effort in EFFORT_LEVELS else {})

    def settings_in(self, message: Json) -> Json | None:
        return message if message.get("type") in updates.SETTING_ITEMS else None

    def effort_set_by(self, message: Json) -> str | None:
        return self.effort(message) if message.get("type") == updates.UPDATE else None

    def offered_tools(self, params: Json, messages: list[Json]) -> list[Json]:
        return updates.changed_tools(objs(params.get("tools")), messages)

    def arranged(self, params: Json, messages: list[Json]) -> list[Json]:
        return updates.merged(messages)

    def with_effort(self, params: Json, level: str) -> Json:
        return params | {"reasoning": obj(params.get("reasoning")) | {"effort": level}}

    def answer(self, body: Json) -> Answer:
        return reply.read(self, body)

    def assembler(self) -> Assembler:
        return stream.Stream()

    def question(self, body: Json, asking: Asking) -> Json:
        return finished(self, body, asking)


def _content(role: Role, item: Json, position: int) -> Part:
    if "text" in item or "refusal" in item:
        return Part(role, "text", string(item.get("text") or item.get("refusal")), position=position)
    kind, url = string(item.get("type")) or "attachment", string(item.get("image_url")) or None
    source = Source.DOCUMENT if kind == "input_file" else None
    return Part(role, "media", f"[{kind}]", position=position, source=source, media=1, url=url)


def _item(kind: str, item: Json) -> Part:
    id = string(item.get("call_id")) or None
    if kind == "reasoning":
        text = joined(item.get("content")) or joined(item.get("summary"))
        return Part(
            "assistant", "thinking", text, signed=bool(item.get("encrypted_content") or item.get("id"))
        )
    if kind in _ARGUMENTS:
        arguments = as_text(item.get(_ARGUMENTS[kind]))
        return Part("assistant", "tool_call", arguments, tool_name=string(item.get("name")), call_id=id)
    if kind in _OUTPUTS:
        output = item.get("output")
        text = joined(output) if array(output) else as_text(output)
        return Part("tool", "tool_result", text, call_id=id, media=media_in(output))
    return _built_in(kind, item, id)


def _built_in(kind: str, item: Json, id: str | None) -> Part:
    body = without(item, "type", "id", "call_id", "status", "encrypted_content")
    if kind == "compaction":
        return Part("assistant", "text", "[compacted history]", opaque=True, source=Source.NOTES)
    if kind.endswith("_output"):
        screenshot = "image_url" in obj(item.get("output"))
        text = "[screenshot]" if screenshot else to_json(body)
        return Part("tool", "tool_result", text, call_id=id, opaque=True, media=int(screenshot))
    name = kind.removesuffix("_call")
    if id:
        arguments = to_json(item.get("action") or item.get("operation") or body)
        return Part("assistant", "tool_call", arguments, tool_name=name, call_id=id, opaque=True)
    return Part("assistant", "tool_result", to_json(body), tool_name=name, opaque=True)


def _rewrite(item: Json, part: Part, text: str | None) -> Json | None:
    if text is None:
        return None
    if part.opaque or part.kind == "thinking":
        return {"role": "assistant" if part.role == "assistant" else "user", "content": text}
    key = "output" if part.kind == "tool_result" else _ARGUMENTS.get(string(item.get("type")), "content")
    return item | {key: text}


def _rewrite_content(item: Json, part: Part, text: str) -> Json:
    if part.role == "assistant":
        return {"type": "output_text", "text": text, "annotations": []}
    return {"type": "input_text", "text": text}


def _build(part: Part) -> Json:
    if part.kind == "tool_call":
        call = {"call_id": part.call_id, "name": part.tool_name, "arguments": part.text or "{}"}
        return {"type": "function_call"} | call
    if part.kind == "tool_result":
        return {"type": "function_call_output", "call_id": part.call_id, "output": part.text}
    if part.url:
        return {"role": "user", "content": [{"type": "input_image", "image_url": part.url, "detail": "auto"}]}
    return {"role": part.role, "content": part.text}
