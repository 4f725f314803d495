"""A request, read into parts and written back."""

import re
from collections.abc import Sequence

from ...data import Json, array, as_text, obj, objs, string, without
from ..assembler import Assembler
from ..base import (
    EFFORT_LEVELS,
    Answer,
    Edit,
    Form,
    Part,
    Role,
    Tool,
    edited,
    joined,
    media_in,
    paragraphs,
    runs,
)
from ..question import Asking
from . import reply, stream
from .asking import finished

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
# As DeepSeek itself names them. Other hosts of its models, which may refuse the key, use longer names.
_DEEPSEEK_MODEL = re.compile(r"deepseek-(?!.*distill)[a-z0-9.-]+")


def reasoning_of(message: Json) -> str:
    for key in REASONING_KEYS:
        if text := string(message.get(key)):
            return text
    details = objs(message.get("reasoning_details"))
    return "".join(string(detail.get("text") or detail.get("summary")) for detail in details)


class Chat(Form):
    name = "chat"
    key = "messages"
    reply_key = "choices"
    path = re.compile("/chat/completions$")
    provider = "openai"

    def parts(self, message: Json) -> list[Part]:
        role, content = ROLES.get(string(message.get("role")), "user"), message.get("content")
        if role == "tool":
            return [_result(message)]
        if isinstance(content, str):
            parts = [Part(role, "text", content)] if content else []
        else:
            parts = [_item(role, item, position) for position, item in enumerate(objs(content))]
        bare = role != "assistant" or (len(message) == 2 and "content" in message)
        return parts if bare else _thinking(message) + parts + _calls(message)

    def edit(self, message: Json, edits: Sequence[Edit], voided: bool) -> Json | None:
        result = dict(message)
        if listed := [edit for edit in edits if edit[0].field == "content" and edit[0].position >= 0]:
            result["content"] = edited(array(message["content"]), listed, _rewrite_item) or None
        if calls := [edit for edit in edits if edit[0].field == "tool_calls"]:
            result["tool_calls"] = edited(array(message["tool_calls"]), calls, _rewrite_call)
            result = result if result["tool_calls"] else without(result, "tool_calls")
        for part, text in edits:
            if part.field == "content" and part.position < 0:
                result["content"] = text
            elif part.field == "function_call":
                call = obj(result.pop("function_call"))
                result |= {} if text is None else {"function_call": call | {"arguments": text}}
            elif part.kind == "thinking":
                result = _rewrite_thinking(result, text)
        return result if any(map(result.get, ("content", "tool_calls", "function_call"))) else None

    def build(self, parts: Sequence[Part]) -> list[Json]:
        messages: list[Json] = []
        for role, run in runs(parts):
            if role == "tool":
                messages += [{"role": role, "tool_call_id": p.call_id, "content": p.text} for p in run]
                continue
            said = [part for part in run if part.kind != "tool_call"]
            message: Json = {"role": role, "content": paragraphs(*(part.text for part in said)) or None}
            if any(part.url for part in said):
                message["content"] = [_build_item(part) for part in said]
            if calls := [_build_call(part) for part in run if part.kind == "tool_call"]:
                message["tool_calls"] = calls
            messages.append(message)
        return messages

    def instruct(self, params: Json, messages: list[Json], text: str) -> tuple[Json, list[Json]]:
        if not messages or ROLES.get(string(messages[0].get("role"))) != "system":
            return params, [{"role": "system", "content": text}, *messages]
        content = messages[0].get("content")
        if isinstance(content, list):
            longer = [*array(messages[0]["content"]), {"type": "text", "text": text}]
        else:
            longer = paragraphs(string(content), text)
        return params, [messages[0] | {"content": longer}, *messages[1:]]

    def tools(self, params: Json) -> list[Tool]:
        functions = [obj(tool.get("function")) for tool in objs(params.get("tools"))]
        return [
            Tool(string(f["name"]), string(f.get("description")), obj(f.get("parameters")))
            for f in functions + objs(params.get("functions"))
            if "name" in f
        ]

    def effort(self, params: Json) -> str | None:
        return string(params.get("reasoning_effort") or obj(params.get("reasoning")).get("effort")) or None

    def settings(self, tools: Sequence[Tool], effort: str | None) -> Json:
        functions = [{"name": t.name, "description": t.description, "parameters": t.schema} for t in tools]
        offered = {"tools": [{"type": "function", "function": f} for f in functions]} if tools else {}
        return offered | ({"reasoning_effort": effort} if effort in EFFORT_LEVELS else {})

    def arranged(self, params: Json, messages: list[Json]) -> list[Json]:
        """Once there are tools, DeepSeek refuses any reply that lacks `reasoning_content`."""
        has_tools = params.get("tools") or any(message.get("tool_calls") for message in messages)
        is_deepseek = _DEEPSEEK_MODEL.fullmatch(string(params.get("model")))
        if not (has_tools and is_deepseek):
            return messages
        return [
            message | {"reasoning_content": string(message.get("reasoning_content"))}
            if message.get("role") == "assistant"
            else message
            for message in messages
        ]

    def with_effort(self, params: Json, level: str) -> Json:
        if "reasoning" in params:
            return params | {"reasoning": obj(params["reasoning"]) | {"effort": level}}
        return params | {"reasoning_effort": level}

    def answer(self, body: Json) -> Answer:
        return reply.read(self, body)

    def assembler(self) -> Assembler:
        return stream.Stream()

    def question(self, body: Json, asking: Asking) -> Json:
        return finished(self, body, asking)


def _result(message: Json) -> Part:
    content = message.get("content")
    return Part(
        "tool",
        "tool_result",
        joined(content) if array(content) else as_text(content),
        tool_name=string(message.get("name")) or None,
        call_id=string(message.get("tool_call_id")) or None,
        failed=message.get("is_error") is True,
        media=media_in(message.get("content")),
    )


def _item(role: Role, item: Json, position: int) -> Part:
    if "text" in item or "refusal" in item:
        return Part(role, "text", string(item.get("text") or item.get("refusal")), position=position)
    image = item.get("image_url")
    url = string(obj(image).get("url") or image) or None
    return Part(
        role, "media", f"[{string(item.get('type')) or 'attachment'}]", "content", position, media=1, url=url
    )


def _thinking(message: Json) -> list[Part]:
    text, details = reasoning_of(message), objs(message.get("reasoning_details"))
    signed = any(detail.get("signature") or detail.get("data") for detail in details)
    return [Part("assistant", "thinking", text, "reasoning", signed=signed)] if text or signed else []


def _calls(message: Json) -> list[Part]:
    calls = [("tool_calls", position, call) for position, call in enumerate(objs(message.get("tool_calls")))]
    if message.get("function_call"):
        calls.append(("function_call", -1, {"function": message["function_call"]}))
    parts: list[Part] = []
    for field, position, call in calls:
        body = obj(call.get("function") or call.get("custom"))
        arguments = as_text(body.get("arguments", body.get("input")))
        name, id = string(body.get("name")), string(call.get("id")) or None
        parts.append(Part("assistant", "tool_call", arguments, field, position, name, id))
    return parts


def _rewrite_item(item: Json, part: Part, text: str) -> Json:
    return item | {"text": text} if "text" in item else {"type": "text", "text": text}


def _rewrite_call(call: Json, part: Part, text: str) -> Json:
    key, name = ("custom", "input") if "custom" in call else ("function", "arguments")
    return call | {key: obj(call.get(key)) | {name: text}}


def _rewrite_thinking(message: Json, text: str | None) -> Json:
    key = next((key for key in REASONING_KEYS if message.get(key)), "reasoning")
    bare = without(message, "reasoning_details", *REASONING_KEYS)
    # Servers that give this key may refuse a tool call whose message lacks it.
    needed = key == "reasoning_content" and message.get("tool_calls")
    return bare | {key: text or ""} if text or needed else bare


def _build_item(part: Part) -> Json:
    if part.url:
        return {"type": "image_url", "image_url": {"url": part.url}}
    return {"type": "text", "text": part.text}


def _build_call(part: Part) -> Json:
    function = {"name": part.tool_name, "arguments": part.text or "{}"}
    return {"id": part.call_id, "type": "function", "function": function}
