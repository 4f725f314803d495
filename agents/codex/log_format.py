"""The parts of a Codex rollout row that are read. A field with several shapes stays Raw."""

from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.json import Decoder

from ..decoding import NOTHING, AnyCount, decode_or_none, read_count


class Usage(Struct, frozen=True, gc=False):
    """Input includes the cache, and output includes reasoning."""

    input_tokens: int | None = None
    cached_input_tokens: int | None = None
    cache_write_input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_output_tokens: int | None = None
    total_tokens: int | None = None

    def less(self, earlier: "Usage") -> "Usage":
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(earlier), strict=True)
        return Usage(*(None if now is None else max(now - (before or 0), 0) for now, before in pairs))


LoggedUsage = dict[str, AnyCount]


def usage_of(logged: LoggedUsage | None, faults: list[str]) -> Usage | None:
    if logged is None:
        return None
    return Usage(*[read_count(logged.get(name), name, faults) for name in Usage.__struct_fields__])


class TokenInfo(Struct, gc=False):
    total_token_usage: LoggedUsage | None = None
    last_token_usage: LoggedUsage | None = None
    model_context_window: AnyCount = None


class Part(Struct, gc=False):
    type: str = ""
    text: str | None = None


class Labels(Struct, gc=False):
    content_item_kinds: list[str] | None = None


class FileChange(Struct, gc=False):
    type: str = ""
    move_path: str | None = None
    add: Raw = NOTHING  # the older form of `type`


class Item(Struct, gc=False):
    """A finished command, patch or prompt."""

    type: str = ""
    id: str = ""
    call_id: str = ""
    content: Raw = NOTHING
    command: str | list[str] | None = None
    cwd: str | None = None
    status: str | None = None
    success: bool | None = None
    exit_code: object = None
    aggregated_output: Raw = NOTHING
    changes: dict[str, FileChange] | None = None


class Payload(Struct, gc=False):
    type: str = ""
    id: str | None = None
    # session_meta and turn_context
    session_id: str | None = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    history_base: Raw = NOTHING
    history_mode: object = None
    source: Raw = NOTHING
    timestamp: str | None = None
    cwd: str | None = None
    cli_version: str | None = None
    model_provider: str | None = None
    base_instructions: Raw = NOTHING
    model: str | None = None
    effort: str | None = None
    # events
    turn_id: str | None = None
    model_context_window: AnyCount = None
    info: TokenInfo | None = None
    item: Raw = NOTHING
    message: Raw = NOTHING
    # token_usage_record and compacted
    response_id: str | None = None
    usage: LoggedUsage | None = None
    compaction_response_id: str | None = None
    replacement_history: list[Raw] | None = None
    # response items
    role: str | None = None
    content: Raw = NOTHING
    summary: Raw = NOTHING
    encrypted_content: Raw = NOTHING
    labels: Labels | None = msgspec.field(name="internal_chat_message_metadata_passthrough", default=None)
    tools: Raw = NOTHING
    name: str | None = None
    namespace: str | None = None
    call_id: str | None = None
    arguments: Raw = NOTHING
    input: Raw = NOTHING
    action: Raw = NOTHING
    output: Raw = NOTHING


class Row(Struct, gc=False):
    type: str = ""
    timestamp: str | float | None = None
    payload: Raw = NOTHING
    id: Raw = NOTHING
    ordinal: AnyCount = None


class Kind(Struct):
    type: object = None


ROW = Decoder(Row, float_hook=float)
KIND = Decoder(Kind)
PAYLOAD = Decoder(Payload, strict=False, float_hook=float)
ITEM = Decoder(Item, strict=False, float_hook=float)
_PARTS = Decoder[str | list[Part] | None](str | list[Part] | None)
_ANY = Decoder[Any](object)


def parts(raw: Raw) -> list[Part]:
    content = decode_or_none(_PARTS, raw)
    return [Part("text", content)] if isinstance(content, str) else content or []


def text_of(raw: Raw) -> str:
    return "\n".join(part.text for part in parts(raw) if part.text)


def value_of(raw: Raw) -> Any:
    return decode_or_none(_ANY, raw)


def spawned_by(meta: Payload) -> str | None:
    """The thread that started this one as its sub-agent."""
    match value_of(meta.source):
        case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}:
            return parent
        case _:
            return meta.parent_thread_id
