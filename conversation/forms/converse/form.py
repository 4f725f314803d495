"""A request, read into parts and written back.

A block has no type: its one key tells what it is. A file's data is bytes in boto3, and base64 in JSON.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any

from ....core.sources import Source
from ...data import Json, array, as_object, as_text, obj, objs, string, to_json
from ..assembler import Assembler
from ..base import (
    EFFORT_LEVELS,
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
    runs,
)
from ..question import Asking
from . import reply, stream
from .asking import CACHE_POINT, MODEL_FIELDS, finished

# They say nothing to the model.
_SETTING_BLOCKS = (CACHE_POINT, "toolAddition", "toolRemoval")
# Where each maker's models take a level of effort. The first is the API's own.
_EFFORT_PLACES = (
    ("outputConfig", "effort"),
    (MODEL_FIELDS, "output_config", "effort"),
    (MODEL_FIELDS, "reasoning_effort"),
    (MODEL_FIELDS, "reasoning", "effort"),
    (MODEL_FIELDS, "reasoningConfig", "maxReasoningEffort"),
)


class Converse(Form):
    name = "converse"
    key = "messages"
    reply_key = "stopReason"
    path = re.compile("/model/(?P<model>.+)/converse(?:-stream)?$")
    provider = "aws.bedrock"

    def parts(self, message: Json) -> list[Part]:
        named = message.get("role")
        role: Role = named if named in ("assistant", "system") else "user"
        parts: list[Part] = []
        for position, block in enumerate(objs(message.get("content"))):
            if block.keys().isdisjoint(_SETTING_BLOCKS):
                parts.append(_part(role, block))
                parts[-1].position = position
        return parts

    def edit(self, message: Json, edits: Sequence[Edit], voided: bool) -> Json | None:
        content = edited(array(message.get("content")), edits, _rewrite)
        is_empty = all(CACHE_POINT in block for block in objs(content))
        return None if is_empty else message | {"content": content}

    def build(self, parts: Sequence[Part]) -> list[Json]:
        return [
            {"role": "assistant" if role == "assistant" else "user", "content": [*map(_block, run)]}
            for role, run in runs(parts)
        ]

    def instruct(self, params: Json, messages: list[Json], text: str) -> tuple[Json, list[Json]]:
        return params | {"system": [*array(params.get("system")), {"text": text}]}, messages

    def system(self, params: Json) -> str:
        return joined(params.get("system"))

    def offered_tools(self, params: Json, messages: list[Json]) -> list[Json]:
        return [tool for tool in objs(obj(params.get("toolConfig")).get("tools")) if CACHE_POINT not in tool]

    def tools(self, params: Json) -> list[Tool]:
        specs = [obj(tool["toolSpec"]) for tool in self.offered_tools(params, []) if "toolSpec" in tool]
        return [
            Tool(
                string(spec.get("name")),
                string(spec.get("description")),
                obj(obj(spec.get("inputSchema")).get("json")),
            )
            for spec in specs
        ]

    def effort(self, params: Json) -> str | None:
        thinking = obj(_value_at(params, (MODEL_FIELDS, "thinking")))
        if thinking.get("type") == "disabled":
            return "none"
        levels = (string(_value_at(params, place)) for place in _EFFORT_PLACES)
        budget = f"budget {thinking['budget_tokens']}" if "budget_tokens" in thinking else None
        return next(filter(None, levels), budget)

    def settings(self, tools: Sequence[Tool], effort: str | None) -> Json:
        params = self.with_effort({}, effort) if effort and effort in EFFORT_LEVELS else {}
        specs = [
            {
                "name": tool.name,
                "description": tool.description or tool.name,
                "inputSchema": {"json": tool.schema},
            }
            for tool in tools
        ]
        if specs:
            params["toolConfig"] = {"tools": [{"toolSpec": spec} for spec in specs]}
        return params

    def with_effort(self, params: Json, level: str) -> Json:
        place = next((place for place in _EFFORT_PLACES if _value_at(params, place)), _EFFORT_PLACES[0])
        return _with_value(params, place, level)

    def arranged(self, params: Json, messages: list[Json]) -> list[Json]:
        """Many of its models refuse two messages of one role in a row."""
        merged: list[Json] = []
        for message in messages:
            if merged and merged[-1].get("role") == message.get("role"):
                content = array(merged.pop().get("content")) + array(message.get("content"))
                message = message | {"content": content}
            merged.append(message)
        return merged

    def addressed(self, path: str, body: Json) -> tuple[str, Json]:
        return super().addressed(path, body | {self.key: self.arranged(body, body[self.key])})

    def unstreamed(self, path: str) -> str:
        return path.removesuffix("-stream")

    def sampling(self, params: Json) -> Json:
        return obj(params.get("inferenceConfig"))

    def answer(self, body: Json) -> Answer:
        return reply.read(self, body)

    def assembler(self) -> Assembler:
        return stream.Stream()

    def question(self, body: Json, asking: Asking) -> Json:
        return finished(body, asking)


def _value_at(params: Json, place: Sequence[str]) -> Any:
    value: Any = params
    for key in place:
        value = obj(value).get(key)
    return value


def _with_value(params: Json, place: Sequence[str], value: str) -> Json:
    key, *deeper = place
    return params | {key: _with_value(obj(params.get(key)), deeper, value) if deeper else value}


def _part(role: Role, block: Json) -> Part:
    if "text" in block:
        return Part(role, "text", string(block["text"]))
    if "reasoningContent" in block:
        reasoning = obj(block["reasoningContent"])
        shown = obj(reasoning.get("reasoningText"))
        signed = bool(shown.get("signature") or reasoning.get("redactedContent"))
        return Part(role, "thinking", string(shown.get("text")), signed=signed)
    if call := obj(block.get("toolUse")):
        return Part(
            role,
            "tool_call",
            to_json(call.get("input", {})),
            tool_name=string(call.get("name")),
            call_id=string(call.get("toolUseId")) or None,
            opaque=call.get("type") == "server_tool_use",
        )
    if result := obj(block.get("toolResult")):
        return _result(role, result)
    return _attachment(role, block)


def _result(role: Role, result: Json) -> Part:
    items = objs(result.get("content"))
    texts = [as_text(item["json"]) if "json" in item else _attachment(role, item).text for item in items]
    hosted = role == "assistant"
    return Part(
        role if hosted else "tool",
        "tool_result",
        "\n".join(texts),
        call_id=string(result.get("toolUseId")) or None,
        failed=result.get("status") == "error",
        opaque=hosted,
        media=sum("image" in item or "video" in item for item in items),
    )


def _attachment(role: Role, block: Json) -> Part:
    kind = next(iter(block), "attachment")
    if kind == "text":
        return Part(role, "text", string(block[kind]))
    body = obj(block.get(kind))
    origin = obj(body.get("source"))
    source = Source.DOCUMENT if kind in ("document", "searchResult") else None
    guarded = obj(body.get("text")).get("text")
    if text := string(guarded or origin.get("text")) or joined(body.get("content") or origin.get("content")):
        return Part(role, "text", text, source=source)
    data = origin.get("bytes") if kind == "image" else None
    encoded = b64encode(data).decode() if isinstance(data, bytes) else data
    url = data_url(f"image/{body.get('format')}", encoded)
    return Part(role, "media", f"[{kind}]", source=source, media=1, url=url)


def _rewrite(block: Json, part: Part, text: str) -> Json:
    if part.kind == "tool_call" and not part.opaque:
        return {"toolUse": obj(block["toolUse"]) | {"input": as_object(text)}}
    if part.kind == "tool_result" and not part.opaque:
        return {"toolResult": obj(block["toolResult"]) | {"content": [{"text": text}]}}
    return {"text": text}


def _block(part: Part) -> Json:
    id = re.sub(r"[^a-zA-Z0-9_-]", "_", part.call_id or "")
    if part.kind == "tool_call":
        return {"toolUse": {"toolUseId": id, "name": part.tool_name, "input": as_object(part.text)}}
    if part.kind == "tool_result":
        failed = {"status": "error"} if part.failed else {}
        return {"toolResult": {"toolUseId": id, "content": [{"text": part.text}]} | failed}
    if image := inline_image(part.url):
        return {
            "image": {"format": image[0].removeprefix("image/"), "source": {"bytes": b64decode(image[1])}}
        }
    return {"text": part.text}
