"""The parts of a Claude Code transcript row that are read. Bulky values stay undecoded, as Raw."""

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from ...core.text import CHARS_PER_TOKEN, estimate_tokens
from ..context import IMAGE_TOKENS
from ..decoding import NOTHING, AnyCount, decode_or_none


class OutputDetails(Struct, gc=False):
    thinking_tokens: AnyCount = None


class CacheCreation(Struct, gc=False):
    ephemeral_1h_input_tokens: AnyCount = None


class Usage(Struct, gc=False):
    input_tokens: AnyCount = None
    cache_read_input_tokens: AnyCount = None
    cache_creation_input_tokens: AnyCount = None
    cache_creation: CacheCreation | None = None
    output_tokens: AnyCount = None
    output_tokens_details: OutputDetails | None = None
    # The requests behind one reply, where the server made several. Each has a type, and may name a model.
    iterations: "list[Usage] | None" = None
    type: str | None = None
    model: str | None = None


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    signature: Raw = NOTHING
    data: Raw = NOTHING  # of redacted thinking
    id: str = ""
    name: str = ""
    input: Raw = NOTHING
    tool_use_id: str = ""
    content: Raw = NOTHING
    is_error: bool | None = None


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: str | list[Block] | None = None
    stop_reason: str | None = None
    usage: Usage | None = None


class AsideRequest(Struct, gc=False):
    model: str | None = None


class AsideResponse(Struct, rename="camel", gc=False):
    request_id: str | None = None
    usage: Usage | None = None


class Origin(Struct, gc=False):
    kind: str = "human"


class Attachment(Struct, rename="camel", gc=False):
    type: str = ""
    system_prompt: Raw = NOTHING
    tools: Raw = NOTHING
    content: Raw = NOTHING
    prompt: Raw = NOTHING  # of a message that arrived in mid-turn
    origin: Origin | None = None
    command_mode: str | None = None
    sent: AsideRequest | None = None
    came: AsideResponse | None = None
    # What names it. Each has several shapes.
    hook_name: Raw = NOTHING
    filename: Raw = NOTHING
    path: Raw = NOTHING
    files: Raw = NOTHING
    skills: Raw = NOTHING
    added_names: Raw = NOTHING
    added_blocks: Raw = NOTHING
    added_lines: Raw = NOTHING
    snippet: Raw = NOTHING


class CompactMetadata(Struct, rename="camel", gc=False):
    trigger: str | None = None
    pre_tokens: AnyCount = None
    post_tokens: AnyCount = None


class ForkedFrom(Struct, rename="camel", gc=False):
    session_id: str | None = None


class Permission(Struct, gc=False):
    decision: str = "accept"


class Row(Struct, rename="camel", gc=False):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    timestamp: str | float | None = None
    session_id: str | None = None
    written_in: str | None = field(name="session_id", default=None)  # In a fork's copy, the parent.
    forked_from: ForkedFrom | None = None
    cwd: str | None = None
    version: str | None = None
    is_sidechain: bool | None = None
    agent_id: str | None = None
    message: Message | None = None
    request_id: str | None = None
    effort: str | int | None = None
    is_api_error_message: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    origin: Origin | None = None
    permission_decision: Permission | None = None
    attachment: Attachment | None = None
    rendered: Raw = NOTHING
    shape: Raw = NOTHING
    compact_metadata: CompactMetadata | None = None
    operation: str | None = None  # on the queue of messages that wait for the agent
    reason: object = None
    content: Raw = NOTHING


class Kind(Struct):
    type: object = None


ROW = Decoder(Row, strict=False)
KIND = Decoder(Kind)
RESULT = Decoder[str | list[Block] | None](str | list[Block] | None)
ARGUMENTS = Decoder[object](object)


def result_tokens(block: Block) -> int:
    size = len(block.content)
    if size > IMAGE_TOKENS and memoryview(block.content)[0] == ord("["):
        parts = _parts(block.content)
        return sum(IMAGE_TOKENS if part.text is None else estimate_tokens(part.text) for part in parts)
    return size // CHARS_PER_TOKEN


def result_text(block: Block) -> str:
    return text_of(block.content)


def text_of(content: Raw) -> str:
    return "\n".join(part.text for part in _parts(content) if part.text)


def _parts(content: Raw) -> list[Block]:
    parts = decode_or_none(RESULT, content)
    return [Block(text=parts)] if isinstance(parts, str) else parts or []
