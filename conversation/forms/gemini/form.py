"""A request, read into parts and written back."""

import re
from collections.abc import Sequence

from ...data import Json, array, as_object, obj, objs, string, to_json, without
from ..assembler import Assembler
from ..base import Answer, Edit, Form, Part, Role, Tool, data_url, edited, inline_image, joined, runs
from ..question import Asking
from . import reply, stream
from .asking import finished
from .keys import omit, pick, put

# Gemini 3 refuses a function call without a signature; it documents this one for calls it did not make.
UNSIGNED = "skip_thought_signature_validator"
LEVELS = {level: level for level in ("minimal", "low", "medium", "high")} | {"xhigh": "high", "max": "high"}


class Gemini(Form):
    name = "gemini"
    key = "contents"
    reply_key = "candidates"
    path = re.compile("/(?P<model>[^/:]+):(?:streamG|g)enerateContent$")
    provider = "gcp.gemini"
    operation = "generate_content"

    def parts(self, message: Json) -> list[Part]:
        role: Role = "assistant" if message.get("role") == "model" else "user"
        items = objs(message.get("parts"))
        parts = [_part(role, item) for item in items]
        # The signature of a reply's thinking usually sits on its call or its text.
        signed = any(pick(item, "thoughtSignature") not in (None, "", UNSIGNED) for item in items)
        for position, part in enumerate(parts):
            part.field, part.position, part.signed = "parts", position, signed and part.kind == "thinking"
        return parts

    def edit(self, message: Json, edits: Sequence[Edit], voided: bool) -> Json | None:
        items = edited(array(message.get("parts")), edits, _rewrite)
        if voided and message.get("role") == "model":
            items = [_unsigned(item) for item in objs(items) if item.get("text") != ""]
        return message | {"parts": items} if items else None

    def build(self, parts: Sequence[Part]) -> list[Json]:
        return [
            {"role": "model" if role == "assistant" else "user", "parts": [_build(part) for part in run]}
            for role, run in runs(parts)
        ]

    def instruct(self, params: Json, messages: list[Json], text: str) -> tuple[Json, list[Json]]:
        parts = [{"text": part} for part in (self.system(params), text) if part]
        return put(params, "systemInstruction", {"parts": parts}), messages

    def system(self, params: Json) -> str:
        instruction = pick(params, "systemInstruction")
        return joined(obj(instruction).get("parts", instruction))

    def tools(self, params: Json) -> list[Tool]:
        return [
            Tool(
                string(function.get("name")),
                string(function.get("description")),
                obj(pick(function, "parametersJsonSchema")) or _json_schema(obj(function.get("parameters"))),
            )
            for tool in objs(params.get("tools"))
            for function in objs(pick(tool, "functionDeclarations"))
        ]

    def effort(self, params: Json) -> str | None:
        thinking = obj(pick(obj(pick(params, "generationConfig")), "thinkingConfig"))
        budget = pick(thinking, "thinkingBudget")
        return string(pick(thinking, "thinkingLevel")).lower() or (
            None if budget is None else f"budget {budget}"
        )

    def settings(self, tools: Sequence[Tool], effort: str | None) -> Json:
        level = {"thinkingLevel": LEVELS[effort]} if effort in LEVELS else {}
        thinking = {"includeThoughts": True} | level
        functions = [
            {
                "name": t.name,
                "description": t.description,
                "parametersJsonSchema": t.schema or {"type": "object"},
            }
            for t in tools
        ]
        offered = {"tools": [{"functionDeclarations": functions}]} if tools else {}
        return {"generationConfig": {"thinkingConfig": thinking}} | offered

    def with_effort(self, params: Json, level: str) -> Json:
        config = self.sampling(params)
        thinking = put(obj(pick(config, "thinkingConfig")), "thinkingLevel", level.upper())
        return put(params, "generationConfig", put(config, "thinkingConfig", thinking))

    def sampling(self, params: Json) -> Json:
        return obj(pick(params, "generationConfig"))

    def unstreamed(self, path: str) -> str:
        return path.replace(":streamGenerateContent", ":generateContent")

    def answer(self, body: Json) -> Answer:
        return reply.read(self, body)

    def assembler(self) -> Assembler:
        return stream.Stream()

    def question(self, body: Json, asking: Asking) -> Json:
        return finished(body, asking)


def _part(role: Role, item: Json) -> Part:
    if "text" in item:
        return Part(role, "thinking" if item.get("thought") is True else "text", string(item["text"]))
    if call := obj(pick(item, "functionCall")):
        name, id = string(call.get("name")), string(call.get("id")) or None
        return Part(role, "tool_call", to_json(call.get("args", {})), tool_name=name, call_id=id)
    if result := obj(pick(item, "functionResponse")):
        response = obj(result.get("response"))
        only = next(iter(response.values())) if len(response) == 1 else None
        name, id = string(result.get("name")), string(result.get("id")) or None
        text, failed = string(only) or to_json(response), bool(response.get("error"))
        return Part("tool", "tool_result", text, tool_name=name, call_id=id, failed=failed)
    if media := obj(pick(item, "inlineData") or pick(item, "fileData")):
        kind = string(pick(media, "mimeType"))
        return Part(role, "media", f"[{kind or 'file'}]", media=1, url=data_url(kind, media.get("data")))
    rest = omit(item, "thoughtSignature")
    return Part(role, "text", to_json(rest) if rest else "", opaque=True)


def _rewrite(item: Json, part: Part, text: str) -> Json:
    if part.kind == "tool_call":
        return put(item, "functionCall", obj(pick(item, "functionCall")) | {"args": as_object(text)})
    if part.kind == "tool_result":
        result = without(obj(pick(item, "functionResponse")), "parts")
        return {"functionResponse": result | {"response": {"error" if part.failed else "output": text}}}
    return {"text": text}


def _unsigned(item: Json) -> Json:
    if not pick(item, "thoughtSignature") and not pick(item, "functionCall"):
        return item
    return (
        put(item, "thoughtSignature", UNSIGNED)
        if pick(item, "functionCall")
        else omit(item, "thoughtSignature")
    )


def _build(part: Part) -> Json:
    if part.kind == "tool_call":
        call = {"name": part.tool_name, "args": as_object(part.text)}
        return {"functionCall": call, "thoughtSignature": UNSIGNED}
    if part.kind == "tool_result":
        response = {"error" if part.failed else "output": part.text}
        return {"functionResponse": {"name": part.tool_name, "response": response}}
    if image := inline_image(part.url):
        return {"inlineData": {"mimeType": image[0], "data": image[1]}}
    return {"text": part.text}


def _json_schema(schema: Json) -> Json:
    """Gemini's own schemas spell their types in capitals."""
    result = dict(schema)
    if isinstance(schema.get("type"), str):
        result["type"] = schema["type"].lower()
    if "items" in schema:
        result["items"] = _json_schema(obj(schema["items"]))
    if "properties" in schema:
        result["properties"] = {name: _json_schema(obj(s)) for name, s in obj(schema["properties"]).items()}
    return result
