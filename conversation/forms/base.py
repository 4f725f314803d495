"""What the formats have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, Literal
from urllib.parse import quote

from msgspec import Struct

from ...core.records import Basis
from ...core.sources import Source
from ...core.subject import BlockKind
from ..data import Json, array, obj, objs, string, without
from .assembler import Assembler
from .question import Asking

FormName = Literal["chat", "responses", "anthropic", "gemini", "converse", "interactions"]
Role = Literal["system", "user", "assistant", "tool"]
# Providers charge from about 250 to 1,600 tokens for an image.
MEDIA_TOKENS = 1000
# Any other effort is a budget of tokens, which does not cross over to another API.
EFFORT_LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


class Part(Struct, gc=False):
    """One piece of a message, in no provider's terms."""

    role: Role
    kind: BlockKind
    text: str
    # Where it sits: a key of the message, and a position if that key holds a list.
    field: str = "content"
    position: int = -1
    tool_name: str | None = None
    call_id: str | None = None
    failed: bool = False
    signed: bool = False
    # Of a shape that the provider made, such as a hosted tool's result: it stays whole or goes.
    opaque: bool = False
    source: Source | None = None  # where the format itself tells
    media: int = 0  # images, sounds and files in it
    url: str | None = None  # of an image; a data URL if it is inline


# A part's new text, or None to remove it.
Edit = tuple[Part, str | None]


class Tool(Struct, frozen=True):
    name: str
    description: str
    schema: Json


class Answer(Struct, kw_only=True, gc=False):
    """A reply as its provider gave it, with the counts put on one footing."""

    messages: list[Json]  # as they would be sent back
    parts: list[Part]
    finish: str  # the provider's own word; empty if it never came
    id: str = ""
    model: str = ""
    input: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    hour_cache_write: int | None = None
    output: int | None = None
    reasoning: int | None = None
    reasoning_basis: Basis = "reported"
    # A gateway wrote the usage for another API's model, and may have counted only the thinking it saw.
    translated: bool = False
    has_thinking_blocks: bool = False  # which such a gateway passed on, though they may be empty
    summarised: bool = False
    # The format shows a trace of all thinking, so none shown means none done.
    shows_thinking: bool = False


class Form(ABC):
    """`params` is a request body without its messages. No method changes its arguments."""

    name: FormName
    key: str  # where a request body keeps its messages
    reply_key: str  # by which its replies are known
    # The end of the path that takes its requests. Where that names the model, it has the group `model`.
    path: re.Pattern[str]
    provider: str  # as the conventions name it, unless the host tells of another
    operation = "chat"
    previous_key = ""  # names an earlier reply in the place of the history, which the provider then holds

    @abstractmethod
    def parts(self, message: Json) -> list[Part]: ...

    @abstractmethod
    def edit(self, message: Json, edits: Sequence[Edit], voided: bool) -> Json | None:
        """The changed message, or None if nothing is left. `voided`: its signed thinking is gone."""

    @abstractmethod
    def build(self, parts: Sequence[Part]) -> list[Json]:
        """Messages that hold these parts: text, images, tool calls and their results."""

    @abstractmethod
    def instruct(self, params: Json, messages: list[Json], text: str) -> tuple[Json, list[Json]]:
        """The request with this text added to its system prompt."""

    @abstractmethod
    def tools(self, params: Json) -> list[Tool]:
        """The tools that the caller runs."""

    @abstractmethod
    def effort(self, params: Json) -> str | None: ...

    @abstractmethod
    def settings(self, tools: Sequence[Tool], effort: str | None) -> Json:
        """Params that offer these tools and ask for this effort."""

    @abstractmethod
    def with_effort(self, params: Json, level: str) -> Json: ...

    @abstractmethod
    def answer(self, body: Json) -> Answer: ...

    @abstractmethod
    def assembler(self) -> Assembler: ...

    @abstractmethod
    def question(self, body: Json, asking: Asking) -> Json:
        """The body with what this API needs in a question, beyond the conversation itself."""

    def messages_in(self, given: object) -> list[Any]:
        """What a request has under `key`, as a list of messages."""
        return self.build([Part("user", "text", given)]) if isinstance(given, str) else array(given)

    def sampling(self, params: Json) -> Json:
        """The object that holds the output limit and the temperature."""
        return params

    def addressed(self, path: str, body: Json) -> tuple[str, Json]:
        """The path and body to send. Here a body always names its model, which some APIs want in the path."""
        match = self.path.search(path)
        if not match or "model" not in match.groupdict():
            return path, body
        model = quote(string(body.get("model")), safe="")
        return path[: match.start("model")] + model + path[match.end("model") :], without(body, "model")

    def unstreamed(self, path: str) -> str:
        """The path that gives the same reply in one piece."""
        return path

    def system(self, params: Json) -> str:
        """The system prompt, where it is kept outside the messages."""
        return ""

    def settings_in(self, message: Json) -> Json | None:
        """The message cut down to its changes of effort or tools, if it makes any. Those have no parts."""
        return None

    def effort_set_by(self, message: Json) -> str | None:
        return None

    def offered_tools(self, params: Json, messages: list[Json]) -> list[Json]:
        """The definitions of all tools, as these messages leave them."""
        return objs(params.get("tools"))

    def arranged(self, params: Json, messages: list[Json]) -> list[Json]:
        """The messages, mended where an edit has broken one of this API's own rules."""
        return messages


def joined(content: object) -> str:
    """The text of content that is a string or a list of blocks."""
    if isinstance(content, str):
        return content
    return "\n".join(text for item in objs(content) if (text := string(item.get("text"))))


def media_in(content: object) -> int:
    return sum("text" not in item for item in objs(content))


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def edited(
    items: Iterable[Any], edits: Iterable[Edit], rewrite: Callable[[Json, Part, str], Json]
) -> list[Any]:
    """A list of blocks with the edits made, each at its part's position."""
    changes = {part.position: (part, text) for part, text in edits}
    kept: list[Any] = []
    for position, item in enumerate(items):
        if position not in changes:
            kept.append(item)
        elif (text := changes[position][1]) is not None:
            kept.append(rewrite(obj(item), changes[position][0], text))
    return kept


def runs(parts: Iterable[Part]) -> Iterator[tuple[Role, list[Part]]]:
    """Neighbouring parts of one role."""
    grouped = (list(run) for _, run in groupby(parts, lambda part: part.role))
    return ((run[0].role, run) for run in grouped)


def data_url(media_type: object, data: object) -> str | None:
    return f"data:{media_type};base64,{data}" if string(media_type).startswith("image/") and data else None


def inline_image(url: str | None) -> tuple[str, str] | None:
    """The media type and base64 data of a data URL."""
    head, found, data = (url or "").partition(";base64,")
    return (head.removeprefix("data:"), data) if found and head.startswith("data:") else None
