"""The parts of OpenCode's messages and message parts that are read."""

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from ..decoding import NOTHING, Count


class Cache(Struct, gc=False):
    read: Count = 0
    write: Count = 0


class Tokens(Struct, gc=False):
    input: Count = 0
    output: Count = 0
    reasoning: Count | None = None
    total: Count | None = None
    cache: Cache = field(default_factory=Cache)


class Times(Struct, gc=False):
    completed: float | None = None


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


class ToolState(Struct, gc=False):
    status: str = ""
    input: object = None
    output: str | None = None
    error: str | None = None
    metadata: ToolFacts | None = None


class Part(Struct, gc=False):
    type: str = ""
    text: str | None = None
    synthetic: bool | None = None
    ignored: bool | None = None
    auto: bool | None = None
    tool: str = ""
    state: ToolState | None = None
    tokens: Tokens | None = None
    reason: str | None = None


MESSAGE = Decoder(Message, strict=False)
PART = Decoder(Part, strict=False)
