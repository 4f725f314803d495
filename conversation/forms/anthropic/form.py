"""A request, read into parts and written back."""

import re
from collections.abc import Sequence

from ....core.sources import Source
from ...data import Json, array, as_object, as_text, obj, objs, string, to_json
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
    runs,
)
from ..question import Asking
from . import reply, stream, system
from .asking import finished

_EFFORTS = {level: level for level in ("low", "medium", "high", "xhigh", "max")} | {"minimal": "low"}


class Anthropic(Form):
    name = "anthropic"
    key = "messages"
    reply_key = "stop_reason"
    path = re.compile("/v1/messages$")
    provider = "anthropic"

    def parts(self, message: Json) -> list[Part]:
        named, content = message.get("role"), message.get("content")
        role: Role = named if named in ("assistant", "system") else "user"
        if isinstance(content, str):
            return [Part(role, "text", content)] if content else []
        parts = [_part(role, block) for block in objs(content)]
        for position, part in enumerate(parts):
            part.position = position
        if role != "system":
            return parts
        kinds = [block.get("type") for block in objs(content)]
        return [part for part in parts if kinds[part.position] not in system.TOOL_CHANGES]

    def edit(self, message: Json, edits: Sequence[Edit], voided: bool) -> Json | None:
        if not edits:
            return message
        listed = edits[0][0].position >= 0
        content = edited(array(message["content"]), edits, _rewrite) if listed else edits[0][1]
        return message | {"content": content} if content else None

    def build(self, parts: Sequence[Part]) -> list[Json]:
        return [
            {
                "role": "assistant" if role == "assistant" else "user",
                "content": run[0].text if len(run) == 1 and run[0].kind == "text" else [*map(_block, run)],
            }
            for role, run in runs(parts)
        ]

    def instruct(self, params: Json, messages: list[Json], text: str) -> tuple[Json, list[Json]]:
        if blocks := array(params.get("system")):
            return params | {"system": [*blocks, {"type": "text", "text": text}]}, messages
        return params | {"system": paragraphs(self.system(params), text)}, messages

    def system(self, params: Json) -> str:
        return joined(params.get("system"))

    def tools(self, params: Json) -> list[Tool]:
        return [
            Tool(string(tool.get("name")), string(tool.get("description")), obj(tool["input_schema"]))
            for tool in objs(params.get("tools"))
            if "input_schema" in tool
        ]

    def effort(self, params: Json) -> str | None:
        thinking = obj(params.get("thinking"))
        if thinking.get("type") == "disabled":
            return "none"
        budget = f"budget {thinking['budget_tokens']}" if "budget_tokens" in thinking else None
        return string(obj(params.get("output_config")).get("effort")) or budget

    def settings(self, tools: Sequence[Tool], effort: str | None) -> Json:
        params: Json = {"thinking": {"type": "disabled" if effort == "none" else "adaptive"}}
        if effort in _EFFORTS:
            params["output_config"] = {"effort": _EFFORTS[effort]}
        if tools:
            params["tools"] = [
                {"name": t.name, "description": t.description, "input_schema": t.schema or {"type": "object"}}
                for t in tools
            ]
        return params

    def settings_in(self, message: Json) -> Json | None:
        return system.settings_in(message)

    def effort_set_by(self, message: Json) -> str | None:
        return string(obj(message.get("output_config")).get("effort")) or None

    def offered_tools(self, params: Json, messages: list[Json]) -> list[Json]:
        changes = [change for message in messages for change in system.tool_changes(message)]
        return system.changed_tools(objs(params.get("tools")), changes)

    def arranged(self, params: Json, messages: list[Json]) -> list[Json]:
        return system.well_placed(messages)

    def with_effort(self, params: Json, level: str) -> Json:
        return params | {"output_config": obj(params.get("output_config")) | {"effort": level}}

    def answer(self, body: Json) -> Answer:
        return reply.read(self, body)

    def assembler(self) -> Assembler:
        return stream.Stream()

    def question(self, body: Json, asking: Asking) -> Json:
        return finished(body, asking)


def _part(role: Role, block: Json) -> Part:
    kind = string(block.get("type"))
    if kind == "text":
        return Part(role, "text", string(block.get("text")))
    if kind in ("thinking", "redacted_thinking"):
        signed = kind == "redacted_thinking" or bool(block.get("signature"))
        return Part(role, "thinking", string(block.get("thinking")), signed=signed)
    if kind.endswith("tool_use"):
        name, id = string(block.get("name")), string(block.get("id")) or None
        arguments = to_json(block.get("input", {}))
        return Part(role, "tool_call", arguments, tool_name=name, call_id=id, opaque=kind != "tool_use")
    if kind.endswith("tool_result"):
        return _result(role, block, hosted=kind != "tool_result")
    if kind == "compaction":
        return Part(role, "text", string(block.get("content")), source=Source.NOTES)
    return _attachment(role, kind, block)


def _result(role: Role, block: Json, hosted: bool) -> Part:
    content = block.get("content")
    return Part(
        role if hosted else "tool",
        "tool_result",
        as_text(content) if hosted or not array(content) else joined(content),
        call_id=string(block.get("tool_use_id")) or None,
        failed=block.get("is_error") is True,
        opaque=hosted,
        media=0 if hosted else media_in(content),
    )


def _attachment(role: Role, kind: str, block: Json) -> Part:
    origin = obj(block.get("source"))
    source = Source.DOCUMENT if kind in ("document", "search_result") else None
    text = string(origin.get("data")) if origin.get("type") == "text" else ""
    if text := text or joined(block.get("content") or origin.get("content")):
        return Part(role, "text", text, source=source)
    url = string(origin.get("url")) or data_url(origin.get("media_type"), origin.get("data"))
    return Part(
        role, "media", f"[{kind or 'attachment'}]", source=source, media=1, url=None if source else url
    )


def _rewrite(block: Json, part: Part, text: str) -> Json:
    if part.kind == "tool_call" and not part.opaque:
        return block | {"input": as_object(text)}
    if part.kind == "tool_result" and not part.opaque:
        return block | {"content": text}
    cached = {"cache_control": block["cache_control"]} if "cache_control" in block else {}
    return {"type": "text", "text": text} | cached


def _block(part: Part) -> Json:
    id = re.sub(r"[^a-zA-Z0-9_-]", "_", part.call_id or "")
    if part.kind == "tool_call":
        return {"type": "tool_use", "id": id, "name": part.tool_name, "input": as_object(part.text)}
    if part.kind == "tool_result":
        failed = {"is_error": True} if part.failed else {}
        return {"type": "tool_result", "tool_use_id": id, "content": part.text} | failed
    if image := inline_image(part.url):
        return {"type": "image", "source": {"type": "base64", "media_type": image[0], "data": image[1]}}
    if part.url:
        return {"type": "image", "source": {"type": "url", "url": part.url}}
    return {"type": "text", "text": part.text}
