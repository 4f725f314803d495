"""A line: one conversation that an app keeps sending, a little longer each time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...conversation.attribution import Labels
from ...conversation.data import Json
from ...conversation.forms.base import Form, Part
from ...conversation.model import Conversation
from ...conversation.treatments.thoughts import Thought
from .clients import Handle
from .context import Context, RequestSettings, Seen
from .lapses import Lapse
from .rewriting import Rewriter

Answered = tuple[int, dict[str, str], object]  # status, headers, body
ANCHORS_KEPT = 8
_THOUGHTS_KEPT = 500
_RECORD_OF_LINE = 3000  # bytes, with its places in the tracker's indexes


class Scope(NamedTuple):
    """Requests of different scopes never share a line."""

    name: str | None  # of the session, if the app gave one
    thread: str = ""
    credential: int = 0


class Destination(NamedTuple):
    """Where a client sends its calls."""

    form: Form
    provider: str
    host: str | None = None
    port: int | None = None


class Sender(NamedTuple):
    """The way to put a question through the app's own client."""

    handle: Handle
    send: Callable[[Any, Json, Mapping[str, str], float], Answered]  # client, body, headers, timeout


class Latest(NamedTuple):
    """The last answered call, as the app made it."""

    seen: list[Seen]
    reply: list[Json]
    response_id: str
    settings: RequestSettings
    destination: Destination
    sender: Sender | str  # or why there is none
    sent: Conversation | None  # what went out, if that differs
    size: int  # bytes

    def messages(self) -> list[Json]:
        return [seen.message for seen in self.seen] + self.reply

    def request(self) -> Conversation:
        return Conversation(self.settings.form, [seen.message for seen in self.seen], self.settings.params)

    def conversation(self, labels: Labels) -> Conversation:
        return Conversation(self.settings.form, self.messages(), self.settings.params, labels=labels)


@dataclass(eq=False, slots=True)
class Line:
    session: str
    first_session: str  # before any handoff
    scope: Scope
    context: Context
    opening: int  # stands for its first message
    rewriter: Rewriter
    sent: Context | None = None  # what really went out, once that differs
    latest: Latest | None = None
    anchors: list[int] = field(default_factory=list[int])  # of its recent replies
    awaited: list[tuple[Part, float]] = field(default_factory=list[tuple[Part, float]])  # calls, with times
    thinker: str | None = None  # the model that has shown its whole reasoning here
    answered: float = 0  # when it last was
    input_tokens: int | None = None  # of that call
    told: Lapse | None = None  # the last that the user heard of
    compacted_away: tuple[str, ...] = ()  # what its user said should stand, in messages that are gone
    thoughts: list[Thought] = field(default_factory=list[Thought])  # of its latest replies, for `replay`
    run: str = ""  # a framework's id for the run that made its last call
    steps: int = 0
    revision: int = 0  # how often its context has been replaced
    in_flight: int = 0
    size: int = 0  # bytes, as the tracker last counted them
    doubtful: bool = False  # A request joined it by a part of its history, and may have been a stranger's.
    closed: bool = False

    def conversation(self, labels: Labels) -> Conversation | None:
        """The context that the next request will start with."""
        if self.latest is None:
            return None
        return self.rewriter.preview(self.latest.conversation(labels))

    def keep_thought(self, thought: Thought) -> None:
        self.thoughts = [*self.thoughts[1 - _THOUGHTS_KEPT :], thought]

    def own_thoughts(self) -> list[Thought]:
        """None where they may be a stranger's."""
        return [] if self.doubtful else self.thoughts

    def weigh(self) -> int:
        """Bytes. What an order shares with the context is counted twice, until the next request."""
        size = _RECORD_OF_LINE + self.context.size + self.rewriter.size()
        size += sum(map(len, self.compacted_away)) + sum(len(thought.text) for thought in self.thoughts)
        if self.latest:
            size += self.latest.size - (self.context.size if self.latest.seen is self.context.seen else 0)
        return size + (self.sent.size if self.sent else 0) + sum(len(call.text) for call, _ in self.awaited)

    def release(self) -> None:
        """Lets go of its messages. It still knows its next request, which brings them again."""
        self.context.release()
        self.thoughts = []
        self.sent = None
        self.latest = None
