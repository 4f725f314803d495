"""What each instrumentation calls a model call, and how it spells the counts."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Struct

from ...conversation.data import MOST_TOKENS, obj
from ...core.records import PROVISIONAL, Call, ToolUse
from ...core.text import digest
from .. import attributes as names
from . import content
from .values import CONTINUED_SESSION, NAMED_SESSION, TRACE_SESSION, parsed, sound_count, text
from .wire import Span

SESSION = (
    names.CONVERSATION,
    "session.id",
    "traceloop.association.properties.session_id",
    "ai.telemetry.metadata.sessionId",
    "ai.settings.context.sessionId",
    "ai.settings.context.conversationId",
)
_INPUT = (names.INPUT_TOKENS, "gen_ai.usage.prompt_tokens", "llm.token_count.prompt", "ai.usage.inputTokens")
_OUTPUT = (
    names.OUTPUT_TOKENS,
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
    "ai.usage.outputTokens",
)
_TOTAL = ("gen_ai.usage.total_tokens", "llm.token_count.total", "ai.usage.totalTokens")
_REASONING = (
    names.REASONING_TOKENS,
    "gen_ai.usage.reasoning_tokens",
    "gen_ai.usage.details.reasoning_tokens",
    "gen_ai.usage.details.thoughts_tokens",
    "llm.usage.reasoning_tokens",
    "llm.token_count.completion_details.reasoning",
    "ai.usage.reasoningTokens",
    "ai.usage.outputTokenDetails.reasoningTokens",
)
_CACHE_READ = (
    names.CACHE_READ_TOKENS,
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.cached_input_tokens",
    "gen_ai.usage.details.cache_read_tokens",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.cachedInputTokens",
    "ai.usage.inputTokenDetails.cacheReadTokens",
)
_CACHE_WRITE = (
    names.CACHE_WRITE_TOKENS,
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.cache_write_input_tokens",
    "gen_ai.usage.details.cache_write_tokens",
    "llm.token_count.prompt_details.cache_write",
    "ai.usage.inputTokenDetails.cacheWriteTokens",
)
_MODEL = (names.RESPONSE_MODEL, names.REQUEST_MODEL, "llm.model_name", "ai.model.id")
_PROVIDER = (names.PROVIDER, "gen_ai.system", "llm.provider", "llm.system")
_EFFORT = (names.EFFORT, "gen_ai.request.reasoning_effort")
_PROMPT = ("gen_ai.prompt.name", "gen_ai.prompt.version", "llm.prompt_template.version")
_RESPONSE_ID = (names.RESPONSE_ID, "ai.response.id")
_FINISH = (
    names.FINISH_REASONS,
    "gen_ai.response.finish_reason",
    "llm.finish_reason",
    "anthropic.message.stop_reason",
    "ai.response.finishReason",
)
_PLAIN_STOP = ["stop"]
_INFERENCE = frozenset(
    [
        "chat",
        "generate_content",
        "text_completion",
        "completion",
        "acompletion",
        "atext_completion",
        "responses",
        "aresponses",
        "anthropic_messages",
        "chat.completions",
        "chat.streaming_completions",
        "text.completions",
        "text.streaming_completions",
    ]
)
# Spans of these kinds are no model calls, though they may repeat their children's totals.
_OTHER_OPERATION = re.compile(
    r"embed|rerank|retriev|agent|workflow|chain|tool|task|framework|event_loop|invoke"
)
_OUTPUT_COUNT = re.compile(r"(?i)(?:output|completion)[._]?tokens?|token_?usage|usage[._](?:details|output)")
_DETAILS_EVENT = "gen_ai.client.inference.operation.details"
_LEADING_ID = re.compile(r'\{\s*"id"\s*:\s*"([^"\\]{1,200})"')
# LiteLLM's usage object is a Python repr.
_REPR_COUNT = re.compile(r"""['"](reasoning|cached|cache_write|cache_creation)_tokens['"]: (-?\d{1,20})""")
_REPR_NAMES = {"reasoning": _REASONING[0], "cached": _CACHE_READ[0]}


class _Spelling(NamedTuple):
    """For each field, those of its names that a span has."""

    session: tuple[str, ...]
    effort: tuple[str, ...]
    prompt: tuple[str, ...]
    counts: tuple[tuple[int, tuple[str, ...]], ...]  # only those that it has, with their place in _COUNTS
    has_content: bool


_COUNTS = (_INPUT, _OUTPUT, _CACHE_READ, _CACHE_WRITE, _REASONING, _TOTAL)
_SPELT = content.MARKERS.union(SESSION, _EFFORT, _PROMPT, *_COUNTS)


@lru_cache(maxsize=1024)
def _spelling(present: frozenset[str]) -> _Spelling:
    """An instrumentation spells alike from span to span, and trying every name each time is slow."""

    def among(field: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in field if name in present)

    counts = tuple((place, found) for place, field in enumerate(_COUNTS) if (found := among(field)))
    return _Spelling(
        among(SESSION), among(_EFFORT), among(_PROMPT), counts, not content.MARKERS.isdisjoint(present)
    )


class Sighting(Struct, gc=False):
    """One span's view of a call. The linker gives `call` its id and settles its session."""

    call: Call
    response_id: str | None
    scope: str
    parent_id: str
    end: float
    resource: dict[str, Any]
    kind_known: bool = False


def is_call(span: Span) -> bool:
    """Agent and chain spans are not, though some repeat their children's totals."""
    get = span.attributes.get
    if span.is_log:
        return span.name == _DETAILS_EVENT and str(get(names.OPERATION, "chat")) in _INFERENCE
    if (kind := get("openinference.span.kind")) is not None:
        return str(kind).upper() == "LLM"
    if (operation := get("ai.operationId")) is not None:
        return str(operation).endswith((".doGenerate", ".doStream"))
    if (operation := get(names.OPERATION) or get("llm.request.type")) is not None:
        return operation == "chat" or str(operation).strip().lower() in _INFERENCE
    return any(name in span.attributes for name in _OUTPUT + _REASONING)


def why_unread(span: Span) -> str | None:
    """For a span that is not taken for a call: why it looks like one all the same."""
    attributes = span.attributes
    if "openinference.span.kind" in attributes or "ai.operationId" in attributes:
        return None
    counted = next(filter(_names_output_count, attributes), None)
    if counted is None:
        return None
    operation = text(attributes, (names.OPERATION, "llm.request.type"))
    if operation is None:
        return f"it counts tokens in {counted[:60]}, a form that is not understood"
    if _OTHER_OPERATION.search(operation.lower()):
        return None
    return f"it counts tokens, but its operation {operation[:60]!r} is not known as a model call"


@lru_cache(maxsize=4096)
def _names_output_count(name: str) -> bool:
    return "max" not in name.lower() and _OUTPUT_COUNT.search(name, 0, 200) is not None


def sighting(span: Span, faults: list[str]) -> Sighting:
    """A count that makes no sense is unknown, and is named in `faults`."""
    attributes = span.attributes
    if "ai.response.providerMetadata" in attributes:
        _add_gemini_counts(attributes)
    if "metadata.usage_object" in attributes:
        for name, value in _REPR_COUNT.findall(str(attributes["metadata.usage_object"])):
            attributes.setdefault(_REPR_NAMES.get(name, _CACHE_WRITE[0]), value)
    spelt = _spelling(_SPELT.intersection(attributes))
    named = text(attributes, spelt.session) or text(span.resource, SESSION[:2])
    call = Call(
        session=named or span.trace_id,
        claim=NAMED_SESSION if named else TRACE_SESSION,
        id="",
        time=span.start,
        origin="otlp",
        model=text(attributes, _MODEL),
        provider=text(attributes, _PROVIDER),
        effort=text(attributes, spelt.effort) or _invoked_effort(attributes),
        # An SDK's own span read the reply itself; a wrapper may have counted stream chunks.
        trust=1 if span.scope.startswith("com.anthropic.") else 0,
        stop=_stop(span),
        duration=span.end - span.start or None,
        trace_id=span.trace_id or None,
        span_id=span.span_id or None,
    )
    if spelt.prompt:
        call.prompt = " ".join(text(attributes, (name,)) or "?" for name in spelt.prompt)
    _read_usage(attributes, spelt, call, faults)
    response_id = text(attributes, _RESPONSE_ID)
    if response_id is None and (match := _LEADING_ID.match(str(attributes.get("output.value", "")))):
        response_id = match[1]
    scope = f"{span.scope} log" if span.is_log else span.scope
    seen = Sighting(call, response_id, scope, span.parent_id, span.end, span.resource)
    if spelt.has_content:
        opening, seen.kind_known = content.read_content(attributes, call, response_id)
        if opening and not named:
            call.session = digest(str(span.resource.get("service.name")), opening, length=32)
            call.claim = CONTINUED_SESSION
    return seen


def tool_use(span: Span, session: str, claim: float) -> ToolUse | None:
    """Provisional: the shim or a transcript may report the same use under the provider's id."""
    attributes = span.attributes
    if (
        attributes.get(names.OPERATION) == "execute_tool"
        or attributes.get("openinference.span.kind") == "TOOL"
    ):
        name = text(attributes, (names.TOOL_NAME, "tool.name")) or ""
    elif not (name := text(attributes, ("ai.toolCall.name",))):
        return None
    return ToolUse(
        session=session,
        id=f"{PROVISIONAL}{span.trace_id}/{span.span_id}",
        time=span.start,
        claim=claim,
        name=name,
        status="failed" if span.failed or names.ERROR_TYPE in attributes else "ok",
    )


def _add_gemini_counts(attributes: dict[str, Any]) -> None:
    """The Vercel AI SDK passes Gemini's own usage on, where thoughts are apart from the output."""
    for provider in obj(parsed(attributes["ai.response.providerMetadata"])).values():
        usage = obj(obj(provider).get("usageMetadata"))
        for field, known in (("thoughtsTokenCount", _REASONING), ("totalTokenCount", _TOTAL)):
            if field in usage and not any(name in attributes for name in known):
                attributes[known[0]] = usage[field]


def _read_usage(attributes: dict[str, Any], spelt: _Spelling, call: Call, faults: list[str]) -> None:
    """Where the counts show that cache or reasoning was left out of its total, it is put in."""
    counts: list[int | None] = [None] * len(_COUNTS)
    for place, spellings in spelt.counts:
        value = attributes[spellings[0]]
        is_plain = type(value) is int and 0 <= value <= MOST_TOKENS
        counts[place] = value if is_plain else sound_count(attributes, spellings, faults)
    total_in, total_out, read, written, reasoning, total = counts
    cached = (read or 0) + (written or 0)
    left_out = None if total is None else total - (total_in or 0) - (total_out or 0)
    both = cached + (reasoning or 0)
    if reasoning and total_out is not None and (reasoning > total_out or left_out in (reasoning, both)):
        total_out += reasoning
        left_out = cached if left_out == both else None
    if total_in is not None and (cached > total_in or left_out == cached):
        total_in += cached
    call.input_tokens, call.output_tokens = total_in, total_out
    call.cache_read_tokens, call.cache_write_tokens = read, written
    if reasoning is not None:
        call.reasoning_tokens, call.basis = reasoning, "reported"


def _stop(span: Span) -> Any:
    if span.failed or names.ERROR_TYPE in span.attributes:
        return "error"
    for name in _FINISH:
        if value := span.attributes.get(name):
            if value == _PLAIN_STOP:
                return "end"
            reason = str(value).lower()
            if "tool" in reason or "function_call" in reason:
                return "tool"
            return "length" if "length" in reason or "max_" in reason else "end"
    return None


def _invoked_effort(attributes: dict[str, Any]) -> str | None:
    if "llm.invocation_parameters" not in attributes:
        return None
    asked = obj(parsed(attributes["llm.invocation_parameters"]))
    nested = obj(asked.get("reasoning") or asked.get("output_config"))
    return text(asked, ("reasoning_effort",)) or text(nested, ("effort",))
