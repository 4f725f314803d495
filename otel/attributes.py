"""The one table of attribute names, and records as span attributes.

A span starts at its record's `time`. docs/shim.md lists each name.
Standard names follow the published GenAI conventions. Their next draft, which renames the three metrics and
the provider `mistral_ai`, is not followed yet.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from ..core.records import (
    Call,
    Compaction,
    Depth,
    Prompt,
    SessionInfo,
    ToolUse,
)
from ..core.redaction import without_secrets
from ..core.sources import SOURCES

Value = str | bool | int | float | Sequence[str]
Attributes = dict[str, Value]

OPERATION = "gen_ai.operation.name"
PROVIDER = "gen_ai.provider.name"
CONVERSATION = "gen_ai.conversation.id"
COMPACTED = "gen_ai.conversation.compacted"
AGENT_NAME = "gen_ai.agent.name"
REQUEST_MODEL = "gen_ai.request.model"
REQUEST_STREAM = "gen_ai.request.stream"
REQUEST_MAX_TOKENS = "gen_ai.request.max_tokens"
REQUEST_TEMPERATURE = "gen_ai.request.temperature"
REQUEST_TOP_P = "gen_ai.request.top_p"
EFFORT = "gen_ai.request.reasoning.level"
RESPONSE_ID = "gen_ai.response.id"
RESPONSE_MODEL = "gen_ai.response.model"
FINISH_REASONS = "gen_ai.response.finish_reasons"
FIRST_CHUNK = "gen_ai.response.time_to_first_chunk"
INPUT_TOKENS = "gen_ai.usage.input_tokens"
CACHE_READ_TOKENS = "gen_ai.usage.cache_read.input_tokens"
CACHE_WRITE_TOKENS = "gen_ai.usage.cache_write.input_tokens"
OUTPUT_TOKENS = "gen_ai.usage.output_tokens"
REASONING_TOKENS = "gen_ai.usage.reasoning.output_tokens"
INPUT_MESSAGES = "gen_ai.input.messages"
OUTPUT_MESSAGES = "gen_ai.output.messages"
SYSTEM_INSTRUCTIONS = "gen_ai.system_instructions"
TOOL_NAME = "gen_ai.tool.name"
TOOL_CALL_ID = "gen_ai.tool.call.id"
TOKEN_TYPE = "gen_ai.token.type"
ERROR_TYPE = "error.type"
SERVER_ADDRESS = "server.address"
SERVER_PORT = "server.port"
TOKEN_USAGE_METRIC = "gen_ai.client.token.usage"
DURATION_METRIC = "gen_ai.client.operation.duration"
FIRST_CHUNK_METRIC = "gen_ai.client.operation.time_to_first_chunk"
# On the resource.
HOST = "host.name"
POD = "k8s.pod.name"
ENVIRONMENTS = ("deployment.environment.name", "deployment.environment")
TURN_SPAN = "driftscope.turn"

# Marks a span as ours and says what it holds: call, tooluse, prompt, compaction or sessioninfo.
RECORD = "driftscope.record"
ID = "driftscope.id"  # on a call, absent where it equals the response id
ORIGIN = "driftscope.origin"  # absent means the shim
THREAD = "driftscope.thread"
CALL_KIND = "driftscope.call.kind"  # absent means reply
PROMPT_ID = "driftscope.prompt.id"  # on the first call of a turn, in place of a span for the prompt
CLAIMS_TESTS_PASS = "driftscope.call.claims_tests_pass"
OUTPUT_PARTIAL = "driftscope.call.output_partial"  # the output count is too low
BASIS = "driftscope.reasoning.basis"  # absent means reported if there is a count, else unknown
THINKS = "driftscope.reasoning.thinks"  # absent where the count is unknown
VISIBILITY = "driftscope.reasoning.visibility"  # absent means hidden
REPETITION = "driftscope.reasoning.repetition"
DEPTH = tuple(f"driftscope.depth.{name}" for name in Depth.__struct_fields__)
CONTEXT = tuple(f"driftscope.context.{source}" for source in SOURCES)  # a source with no tokens is absent
INPUT_DIGEST = "driftscope.input.digest"
TOOL_KIND = "driftscope.tool.kind"
TOOL_STATUS = "driftscope.tool.status"
TOOL_REFUSED = "driftscope.tool.refused"
TOOL_BACKGROUND = "driftscope.tool.background"
TOOL_REPORT = "driftscope.tool.test_report"
TRIGGER = "driftscope.compaction.trigger"
TOKENS_BEFORE = "driftscope.compaction.tokens_before"
TOKENS_AFTER = "driftscope.compaction.tokens_after"
CONTEXT_WINDOW = "driftscope.session.context_window"
CONTINUES = "driftscope.session.continues"
FORKED_FROM = "driftscope.session.forked_from"
AGENT_VERSION = "driftscope.session.agent_version"
BUILD = "driftscope.session.build"
THINKING_SHARE = "driftscope.session.thinking_share"
THINKING_SAMPLES = "driftscope.session.thinking_samples"
# Paths and program names: written only with `private=True`.
TOOL_READ = "driftscope.tool.read"
TOOL_EDITED = "driftscope.tool.edited"
TOOL_CREATED = "driftscope.tool.created"
TOOL_COMMANDS = "driftscope.tool.commands"
CWD = "driftscope.session.cwd"
LARGEST_ITEMS = "driftscope.session.largest_items"

FINISH = {"end": "stop", "tool": "tool_call", "length": "length", "error": "error", "abandoned": "abandoned"}

Spanned = Call | ToolUse | Prompt | Compaction | SessionInfo


class Shape(NamedTuple):
    """What a record's span looks like."""

    name: str
    client: bool  # CLIENT, else INTERNAL
    attributes: Attributes
    failed: bool = False


def shape_of(event: Spanned, private: bool = False) -> Shape:
    """`private` adds paths and program names."""
    if isinstance(event, Call):
        return Shape(
            f"chat {event.model}" if event.model else "chat",
            True,
            call_attributes(event),
            event.stop == "error",
        )
    common = {RECORD: type(event).__name__.lower(), CONVERSATION: event.session, ID: event.id}
    if isinstance(event, ToolUse):
        attributes = _known(common | _tool_attributes(event, private))
        return Shape(f"execute_tool {event.name}", False, attributes, event.status == "failed")
    if isinstance(event, Compaction):
        own = {
            COMPACTED: True,
            TRIGGER: event.trigger,
            TOKENS_BEFORE: event.before,
            TOKENS_AFTER: event.after,
        }
        return Shape("driftscope.compaction", False, _known(common | own))
    if isinstance(event, SessionInfo):
        return Shape("driftscope.session", False, _known(common | _info_attributes(event, private)))
    return Shape("driftscope.prompt", False, _known(common))


def call_attributes(call: Call) -> Attributes:
    """Defaults are left out, since every attribute costs the app CPU time to export."""
    values: dict[str, Value | None] = {
        RECORD: "call",
        OPERATION: "chat",
        CONVERSATION: call.session,
        PROVIDER: call.provider or "unknown",
        REQUEST_MODEL: call.model,
        RESPONSE_MODEL: call.model,
        RESPONSE_ID: call.id,
        EFFORT: call.effort,
        INPUT_TOKENS: call.input_tokens,
        CACHE_READ_TOKENS: call.cache_read_tokens,
        CACHE_WRITE_TOKENS: call.cache_write_tokens,
        OUTPUT_TOKENS: call.output_tokens,
        OUTPUT_PARTIAL: call.output_partial or None,
        REASONING_TOKENS: call.reasoning_tokens,
        THINKS: None if call.reasoning_tokens is None else call.reasoning_tokens > 0,
        REPETITION: call.repetition,
        ORIGIN: None if call.origin == "shim" else call.origin,
        THREAD: call.thread or None,
        CALL_KIND: None if call.kind == "reply" else call.kind,
        CLAIMS_TESTS_PASS: call.claims_tests_pass or None,
        BASIS: "estimated" if call.basis == "estimated" else None,
        VISIBILITY: None if call.visibility == "hidden" else call.visibility,
        FINISH_REASONS: (FINISH[call.stop],) if call.stop else None,
        ERROR_TYPE: "_OTHER" if call.stop == "error" else None,
    }
    attributes = _known(values)
    if call.depth is not None:
        attributes.update(zip(DEPTH, msgspec.structs.astuple(call.depth), strict=True))
    if call.sources:
        attributes.update({name: count for name, count in zip(CONTEXT, call.sources, strict=False) if count})
    return attributes


def _tool_attributes(use: ToolUse, private: bool) -> dict[str, Value | None]:
    values: dict[str, Value | None] = {
        OPERATION: "execute_tool",
        TOOL_NAME: use.name,
        TOOL_CALL_ID: use.id,
        TOOL_KIND: use.kind,
        TOOL_STATUS: use.status,
        TOOL_REFUSED: use.refused or None,
        TOOL_BACKGROUND: use.background or None,
        TOOL_REPORT: use.report,
        THREAD: use.thread or None,
        ERROR_TYPE: "tool_error" if use.status == "failed" else None,
    }
    if private:
        use = without_secrets(use)
        values[TOOL_READ], values[TOOL_EDITED] = use.read or None, use.edited or None
        values[TOOL_CREATED] = use.created or None
        values[TOOL_COMMANDS] = msgspec.json.encode(use.commands).decode() if use.commands else None
    return values


def _info_attributes(info: SessionInfo, private: bool) -> dict[str, Value | None]:
    return {
        AGENT_NAME: info.agent,
        ORIGIN: None if info.origin == "shim" else info.origin,
        AGENT_VERSION: info.version,
        BUILD: info.build,
        CONTEXT_WINDOW: info.context_window,
        CONTINUES: info.continues,
        FORKED_FROM: info.forked_from,
        CWD: info.cwd if private else None,
    }


def _known(values: Mapping[str, Value | None]) -> Attributes:
    return {name: value for name, value in values.items() if value is not None}
