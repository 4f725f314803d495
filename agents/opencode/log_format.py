"""The parts of OpenCode's messages and message parts that are read."""

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from ..decoding import NOTHING, AnyCount

ABORTED = "MessageAbortedError"
INTERRUPTED = "Tool execution aborted"
FEEDBACK = "The user rejected permission to use this specific tool call with the following feedback: "
CLEARED = "[Old tool result content cleared]"
TEXT_FILES = ("text/plain", "application/x-directory")


class Cache(Struct, gc=False):
    read: AnyCount = 0
    write: AnyCount = 0


class Tokens(Struct, gc=False):
    input: AnyCount = 0
    output: AnyCount = 0
    reasoning: AnyCount = None
    total: AnyCount = None
    cache: Cache | None = None


class Times(Struct, gc=False):
    completed: object = None
    compacted: object = None  # when a tool's result was pruned from the context


class Failure(Struct, gc=False):
    name: str = ""


class Message(Struct, gc=False):
    role: str = ""
    model: str | None = field(name="modelID", default=None)
    provider: str | None = field(name="providerID", default=None)
    variant: str | None = None
    time: Times = field(default_factory=Times)
    tokens: Tokens | None = None
    finish: str | None = None
    error: Failure | None = None
    summary: Raw = NOTHING  # `true` on the reply that is a compaction's summary


class ToolFacts(Struct, gc=False):
    exit: object = None
    exists: object = None
    timeout: object = None
    status: object = None
    answers: object = None
    shell: object = field(name="shellID", default=None)


class ToolState(Struct, gc=False):
    status: str = ""
    input: object = None
    output: str | None = None
    error: str | None = None
    metadata: ToolFacts | None = None
    attachments: list[Raw] | None = None
    time: Times | None = None


class Part(Struct, gc=False):
    type: str = ""
    text: str | None = None
    prompt: str | None = None  # of a slash command that a sub-agent runs
    synthetic: bool | None = None
    ignored: bool | None = None
    mime: str | None = None
    auto: bool | None = None
    overflow: bool | None = None
    tail_start_id: str | None = None
    tool: str = ""
    state: ToolState | None = None
    tokens: Tokens | None = None
    reason: str | None = None
    ended: ToolFacts | None = None  # the background command whose end this text announces

    @property
    def is_media(self) -> bool:
        """An attached text file or folder is sent as a text part of its own."""
        return self.type == "file" and self.mime not in TEXT_FILES


MESSAGE = Decoder(Message, strict=False, float_hook=float)
PART = Decoder(Part, strict=False, float_hook=float)
