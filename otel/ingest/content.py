"""The messages in a span, in any dialect, reduced to counts. The text goes no further than this module."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import msgspec

from ...conversation.attribution import segments
from ...conversation.claims import claims_tests_pass
from ...conversation.data import array, obj
from ...conversation.forms.base import Part as MessagePart
from ...conversation.tools import source_of
from ...core import depth
from ...core.records import Call
from ...core.sources import SLOT, SOURCES, Source, apportion
from ...core.text import digest, estimate_tokens
from .. import attributes as names
from .values import parsed

# Any span with messages has one of these.
MARKERS = frozenset(
    (
        names.INPUT_MESSAGES,
        names.OUTPUT_MESSAGES,
        "ai.prompt.messages",
        "ai.response.text",
        "ai.response.reasoning",
        "llm.input_messages.0.message.role",
        "llm.output_messages.0.message.role",
        "gen_ai.prompt.0.role",
        "gen_ai.completion.0.role",
    )
)
_Kind = Literal["text", "reasoning", "call", "result"]
_KINDS: dict[str, _Kind] = {
    "text": "text",
    "reasoning": "reasoning",
    "thinking": "reasoning",
    "tool_call": "call",
    "tool-call": "call",
    "tool_call_response": "result",
    "tool-result": "result",
}
_FLAT_KEY = re.compile(
    r"(?:llm\.(in|out)put_messages|gen_ai\.(prompt|completion))\.(\d{1,6})\.(?:message\.)?(.+)"
)
_FLAT_PART = re.compile(r"(contents|tool_calls)\.(\d{1,6})\.(?:.*\.)?(\w+)")
_SUMMARISING = ("anthropic", "gcp", "gemini", "google", "vertex")
# Text counts as all there is when its estimated size is at least this share of the reported count.
_WHOLE = 0.6


class Part(NamedTuple):
    role: str
    kind: _Kind
    text: str
    tool: str = ""
    call_id: str = ""


def read_content(attributes: Mapping[str, Any], call: Call, response_id: str | None) -> tuple[str, bool]:
    """Fills in the call. Returns a digest of how the conversation opens, and whether `kind` is now known."""
    asked, answered = _parts(attributes)
    _read_reasoning(call, answered, response_id)
    call.claims_tests_pass = any(p.kind == "text" and claims_tests_pass(p.text) for p in answered if p.text)
    if call.stop in (None, "end") and any(part.kind == "call" for part in answered):
        call.stop = "tool"
    if not asked:
        return "", False
    call.kind = "step" if asked[-1].kind == "result" else "reply"
    if any(part.text for part in asked):
        sizes = _sizes(asked, attributes)
        call.sources = tuple(sizes) if call.input_tokens is None else apportion(sizes, call.input_tokens)
    return _opening([*asked, *answered]), True


def _read_reasoning(call: Call, answered: list[Part], response_id: str | None) -> None:
    thought = "\n".join(part.text for part in answered if part.kind == "reasoning" and part.text)
    if not thought:
        return
    call.depth, call.repetition = depth.measure(thought), depth.repetition(thought)
    size, total = estimate_tokens(thought), sum(estimate_tokens(part.text) for part in answered)
    summarised = (call.provider or "").startswith(_SUMMARISING) or (response_id or "").startswith("resp_")
    if call.reasoning_tokens:
        whole = size >= _WHOLE * call.reasoning_tokens
    else:
        whole = total >= _WHOLE * (call.output_tokens or 0)
        # A zero beside reasoning text is a server that does not count.
        call.reasoning_tokens, call.basis = None, "unknown"
        if whole and not summarised:
            share = size if call.output_tokens is None else call.output_tokens * size // total
            call.reasoning_tokens, call.basis = share, "estimated"
    call.visibility = "full" if whole and not summarised else "summary"


def _sizes(asked: list[Part], attributes: Mapping[str, Any]) -> list[int]:
    sizes = [0] * len(SOURCES)
    calls = {part.call_id: part for part in asked if part.kind == "call"}
    leading = True
    for part in asked:
        leading = leading and part.role == "system"
        if leading:
            source = Source.FIXED
        elif part.kind == "result":
            made = calls.get(part.call_id, part)
            source = source_of(made.tool, obj(parsed(made.text)) if made is not part else {})
        elif part.kind == "text":
            role: Any = part.role if part.role in ("system", "assistant") else "user"
            for piece, source in segments(MessagePart(role=role, kind="text", text=part.text)):
                sizes[SLOT[source]] += estimate_tokens(piece)
            continue
        else:
            source = Source.THINKING if part.kind == "reasoning" else Source.AGENT
        sizes[SLOT[source]] += estimate_tokens(part.text)
    tools = [value for name, value in attributes.items() if name.endswith(".tool.json_schema")]
    tools += [attributes.get("gen_ai.tool.definitions"), *array(attributes.get("ai.prompt.tools"))]
    sizes[SLOT[Source.FIXED]] += sum(estimate_tokens(_as_text(tool)) for tool in tools)
    return sizes


def _opening(parts: list[Part]) -> str:
    """The first prompt and its answer, which every later request of the conversation repeats."""
    prompt = next((p.text for p in parts if p.role == "user" and p.kind == "text"), "")
    answer = next((p for p in parts if p.role == "assistant" and p.kind != "reasoning" and p.text), None)
    if not prompt or answer is None:
        return ""
    return digest(prompt, answer.tool, "".join(answer.text.split()))


def _parts(attributes: Mapping[str, Any]) -> tuple[list[Part], list[Part]]:
    get = attributes.get
    if names.INPUT_MESSAGES in attributes or names.OUTPUT_MESSAGES in attributes:
        system = list(_message("system", parsed(get(names.SYSTEM_INSTRUCTIONS))))
        asked = _messages(get(names.INPUT_MESSAGES))
        return system + asked if asked else [], _messages(get(names.OUTPUT_MESSAGES))
    if "ai.operationId" in attributes:
        calls = [obj(call) | {"type": "tool-call"} for call in array(parsed(get("ai.response.toolCalls")))]
        thought = {"type": "reasoning", "text": get("ai.response.reasoning")}
        answer = _message("assistant", [thought, {"type": "text", "text": get("ai.response.text")}, *calls])
        return _messages(get("ai.prompt.messages")), list(answer)
    asked, answered = _flattened(attributes)
    if not any(part.kind == "reasoning" for part in answered):
        for choice in array(obj(parsed(get("output.value"))).get("choices"))[:1]:
            message = obj(obj(choice).get("message"))
            thought = _as_text(message.get("reasoning_content") or message.get("reasoning"))
            answered.append(Part("assistant", "reasoning", thought))
    return asked, answered


def _messages(value: Any) -> list[Part]:
    return [
        part
        for message in map(obj, array(parsed(value)))
        for part in _message(_as_text(message.get("role")), message.get("parts") or message.get("content"))
    ]


def _message(role: str, content: Any) -> Iterator[Part]:
    role = {"model": "assistant", "developer": "system"}.get(role, role)
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else array(content)
    for part in map(obj, parts):
        if kind := _KINDS.get(_as_text(part.get("type"))):
            body = _first(part, "content", "text", "arguments", "input", "response", "result", "output")
            tool, call_id = _first(part, "name", "toolName"), _first(part, "id", "toolCallId")
            yield Part(role, "result" if role == "tool" else kind, body, tool, call_id)


def _flattened(attributes: Mapping[str, Any]) -> tuple[list[Part], list[Part]]:
    """OpenInference and early OpenLLMetry give each field of each message an attribute of its own."""
    messages: defaultdict[tuple[bool, int], dict[str, Any]] = defaultdict(dict)
    for name, value in attributes.items():
        if match := _FLAT_KEY.fullmatch(name):
            messages[(match[1] or match[2]) in ("out", "completion"), int(match[3])][match[4]] = value
    asked: list[Part] = []
    answered: list[Part] = []
    for (is_output, _), fields in sorted(messages.items()):
        own = {"type": "text", "text": fields.get("content"), "id": fields.get("tool_call_id")}
        parts: dict[tuple[str, int], dict[str, Any]] = {("", 0): own} if "content" in fields else {}
        for name, value in fields.items():
            if match := _FLAT_PART.fullmatch(name):
                default = "text" if match[1] == "contents" else "tool_call"
                parts.setdefault((match[1], int(match[2])), {"type": default})[match[3]] = value
        role = "tool" if "tool_call_id" in fields else _as_text(fields.get("role"))
        (answered if is_output else asked).extend(_message(role, [parts[key] for key in sorted(parts)]))
    return asked, answered


def _first(part: dict[str, Any], *keys: str) -> str:
    return next((_as_text(part[key]) for key in keys if part.get(key) is not None), "")


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return "" if value == "__REDACTED__" else value
    return "" if value is None else msgspec.json.encode(value).decode()
