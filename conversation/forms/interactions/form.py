"""A request, in which inputs, thoughts, calls and results are steps of one list."""

import re
from collections.abc import Sequence
from typing import Any

from ....core.sources import Source
from ...data import Json, array, as_object, as_text, obj, objs, string, to_json, without
from ..assembler import Assembler
from ..base import (
    Answer,
    Edit,
    Form,
    Part,
    Role,
    Tool,
    data_url,
    edited,
    inline_image,
    joined,
    media_in,
    paragraphs,
)
from ..gemini.form import LEVELS
from ..question import Asking
from . import reply, stream
from .asking import finished

_ROLES: dict[str, Role] = {"user_input": "user", "model_output": "assistant", "system_input": "system"}
_CONTENTS = ("text", "image", "audio", "video", "document")


class Interactions(Form):
    name = "interactions"
    key = "input"
    reply_key = "steps"
    path = re.compile("/interactions$")
    provider = "gcp.gemini"
    operation = "generate_content"
    previous_key = "previous_interaction_id"

    def messages_in(self, given: object) -> list[Any]:
        """It also takes one input's contents, with no step around them."""
        items = [obj(given)] if obj(given) else super().messages_in(given)
        if items and obj(items[0]).get("type") in _CONTENTS:
            return [{"type": "user_input", "content": items}]
        return items

    def parts(self, message: Json) -> list[Part]:
        kind = string(message.get("type"))
        if role := _ROLES.get(kind):
            return [_content(role, item, place) for place, item in enumerate(objs(message.get("content")))]
        return [_step(kind, message)]

    def edit(self, message: Json, edits: Sequence[Edit], voided: bool) -> Json | None:
        if not edits:
            return message
        part, text = edits[0]
        if part.position >= 0:
            content = edited(array(message["content"]), edits, lambda _item, _part, new: _text(new))
            return message | {"content": content} if content else None
        if text is None:
            return None
        if part.opaque or part.kind == "thinking":
            return {"type": "model_output", "content": [_text(text)]}
        return message | ({"arguments": as_object(text)} if part.kind == "tool_call" else {"result": text})

    def build(self, parts: Sequence[Part]) -> list[Json]:
        return [_build(part) for part in parts]

    def instruct(self, params: Json, messages: list[Json], text: str) -> tuple[Json, list[Json]]:
        return params | {"system_instruction": paragraphs(self.system(params), text)}, messages

    def system(self, params: Json) -> str:
        return string(params.get("system_instruction"))

    def tools(self, params: Json) -> list[Tool]:
        return [
            Tool(string(tool.get("name")), string(tool.get("description")), obj(tool.get("parameters")))
            for tool in objs(params.get("tools"))
            if tool.get("type") == "function"
        ]

    def effort(self, params: Json) -> str | None:
        return string(self.sampling(params).get("thinking_level")) or None

    def settings(self, tools: Sequence[Tool], effort: str | None) -> Json:
        offered = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.schema,
            }
            for tool in tools
        ]
        params: Json = {"tools": offered} if tools else {}
        return self.with_effort(params, LEVELS[effort]) if effort in LEVELS else params

    def with_effort(self, params: Json, level: str) -> Json:
        return params | {"generation_config": self.sampling(params) | {"thinking_level": level}}

    def sampling(self, params: Json) -> Json:
        return obj(params.get("generation_config"))

    def answer(self, body: Json) -> Answer:
        return reply.read(self, body)

    def assembler(self) -> Assembler:
        return stream.Stream()

    def question(self, body: Json, asking: Asking) -> Json:
        return finished(body, asking)


def _content(role: Role, item: Json, position: int) -> Part:
    if "text" in item:
        return Part(role, "text", string(item["text"]), position=position)
    kind = string(item.get("type")) or "attachment"
    source = Source.DOCUMENT if kind == "document" else None
    url = data_url(item.get("mime_type"), item.get("data"))
    return Part(role, "media", f"[{kind}]", position=position, source=source, media=1, url=url)


def _step(kind: str, step: Json) -> Part:
    if kind == "thought":
        return Part("assistant", "thinking", joined(step.get("summary")), signed=bool(step.get("signature")))
    name = string(step.get("name")) or None
    if kind.endswith("_call"):
        return Part(
            "assistant",
            "tool_call",
            to_json(step.get("arguments", {})),
            tool_name=name or kind.removesuffix("_call"),
            call_id=string(step.get("id")) or None,
            opaque=kind != "function_call",
        )
    if not kind.endswith("_result"):
        return Part("assistant", "text", to_json(without(step, "signature")), opaque=True)
    result = step.get("result")
    hosted = kind != "function_result"
    has_contents = not hosted and bool(array(result))
    return Part(
        "assistant" if hosted else "tool",
        "tool_result",
        joined(result) if has_contents else as_text(result),
        tool_name=name,
        call_id=string(step.get("call_id")) or None,
        failed=step.get("is_error") is True,
        opaque=hosted,
        media=media_in(result) if has_contents else 0,
    )


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _build(part: Part) -> Json:
    if part.kind == "tool_call":
        call = {"id": part.call_id, "name": part.tool_name, "arguments": as_object(part.text)}
        return {"type": "function_call"} | call
    if part.kind == "tool_result":
        result = {"call_id": part.call_id, "name": part.tool_name, "result": part.text}
        return {"type": "function_result"} | result | ({"is_error": True} if part.failed else {})
    content = _text(part.text)
    if image := inline_image(part.url):
        content = {"type": "image", "mime_type": image[0], "data": image[1]}
    return {"type": "model_output" if part.role == "assistant" else "user_input", "content": [content]}
