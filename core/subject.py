"""Whatever can be asked a question in a session's context without changing that session.

A Subject has primitives and no policy. Probing, bisection, mitigation, the gate and influence tests are
written once against it, and never ask which kind they have: `supports` says whether it has a primitive at
all, and `why_not` whether that can be used now. Methods block, and `ask` may be called from several threads
at once.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct, field

from .errors import Unavailable
from .records import Basis, Event, Visibility
from .sources import Source
from .treatment import UNTREATED, Treatment

Capability = Literal[
    "blocks",  # list the context, what the user typed, and the approved plan
    "ask",  # ask with all of the context or none of it
    "edit",  # ask with any other view
    "replace",  # make a view the session's real context
    "compact",  # trigger the session's own compaction
    "steer",  # have that compaction follow our instructions
    "tell",  # send the session a message, as its user would
    "fresh",  # start a new session from a brief
    "rules",  # add standing instructions to the session's later requests
    "treat",  # put a Treatment on the session's later requests
    "reopen",  # take a new copy of the session
    "export",  # give a view back in the provider's own form
]
# The method that a subclass overrides to support a capability. Every Subject has the other capabilities.
_OPTIONAL_METHODS: dict[Capability, str] = {
    "replace": "replace",
    "compact": "compact",
    "steer": "compact",
    "tell": "tell",
    "fresh": "start_fresh",
    "rules": "set_rules",
    "treat": "treat",
    "reopen": "reopened",
    "export": "export",
}
Tier = Literal["fast", "priority"]  # a dearer service than the standard one
Role = Literal["system", "user", "assistant", "tool"]
BlockKind = Literal["text", "thinking", "tool_call", "tool_result", "media"]


class Block(Struct, frozen=True, kw_only=True):
    """One piece of a context: a message's text, a thinking block, a tool call or its result."""

    index: int  # position among the context's blocks
    message_index: int  # position of its message in the conversation or file, from 0
    turn: int  # from 1; 0 before the first prompt
    role: Role
    kind: BlockKind
    source: Source
    text: str  # of a tool call, its arguments as JSON
    tokens: int  # estimated
    tool_name: str | None = None
    tool_call_id: str | None = None  # shared by a call and its result
    failed: bool = False  # a tool result that reports an error
    signed: bool = False  # thinking that is void once anything before it changes
    time: float | None = None


def typed_in(blocks: Iterable[Block]) -> list[str]:
    """The user's own texts among these blocks."""
    return [block.text for block in blocks if block.source is Source.USER and block.kind == "text"]


class View(Struct, frozen=True, kw_only=True):
    """A variant of the context, by block index. The default is the context as it is.

    The Subject keeps the result valid for its API: a tool call and its result stay paired (a dropped
    result whose call is kept becomes a short placeholder, and a dropped call takes its result along),
    and signed thinking after the first change is left out. The system prompt and tools always stay.
    """

    drop: frozenset[int] = frozenset()
    rewrite: Mapping[int, str] = field(default_factory=dict[int, str])
    # Leave out everything from this block on. What is kept shares the session's prompt cache.
    until: int | None = None
    # Leave out all thinking, so that both arms of a comparison lack it.
    without_thinking: bool = False
    # Exchanges of (user, assistant) text put after what is kept, as for a short context or a brief.
    append: tuple[tuple[str, str], ...] = ()


WHOLE = View()
CLEAN = View(until=0)


class Question(Struct, frozen=True, kw_only=True):
    # None asks for the reply to the view as it stands, which must end with a user or tool message.
    text: str | None
    view: View = WHOLE
    rules: str = ""  # standing instructions to add, as tier 1 would
    model: str | None = None  # another model than the session's
    sample: int = 0  # distinguishes repeats, so that no cache answers for the model
    max_tokens: int | None = None
    timeout: float | None = None
    treatment: Treatment = UNTREATED  # on top of the one in force, which a clean view does not get
    is_control: bool = False  # It stands for a fresh session, so it does not get that either.


class Reply(Struct, frozen=True, kw_only=True):
    """Only a `complete` reply says anything about how long the model thinks."""

    # tool_call: it asked for a tool, which was not run. compacted: the fork compacted itself first.
    status: Literal["complete", "truncated", "refused", "tool_call", "compacted", "cached", "failed"]
    text: str = ""
    reasoning: str = ""
    visibility: Visibility = "hidden"
    reasoning_tokens: int | None = None
    basis: Basis = "unknown"
    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    model: str | None = None
    response_id: str | None = None
    tool_calls: tuple[tuple[str, str], ...] = ()  # name and JSON arguments
    detail: str = ""  # why it is not complete
    hour_cache_write_tokens: int | None = None  # those of `cache_write_tokens` at the dearer price
    priming: "Reply | None" = None  # a call that was made first, only to put the context in the cache


class Profile(Struct, frozen=True, kw_only=True):
    """What a Subject is. `model`, `effort` and `fingerprint` together key its baselines."""

    kind: Literal["agent", "app", "conversation"]  # for display only
    label: str  # for people, such as "Claude Code session 3dabe6c0"
    session: str
    model: str | None = None
    provider: str | None = None
    effort: str | None = None
    # A digest of all else that shapes a clean reply: address, system prompt, tools, sampling.
    fingerprint: str = ""
    context_tokens: int | None = None
    fixed_tokens: int | None = None  # what even a clean call reads
    cwd: str | None = None
    subscription: bool = False  # calls may draw on a plan's quota rather than be billed
    hour_cache: bool = False  # What it writes to the prompt cache lasts an hour, and costs more.
    tier: Tier | None = None
    primes: bool = False  # It makes one more call for each view, to put that in the prompt cache.
    treatment: Treatment = UNTREATED  # in force
    caveat: str = ""  # how its questions may differ from the session's own calls
    server: str | None = None  # host and port, where its calls go to one that we know
    doubtful: bool = False  # Some of the session's recorded calls may be another user's.
    # Set where the system prompt and reminders are a tool's own, and about this domain whatever is asked.
    tool_domain: str | None = None
    fresh_start: str = "in the app"  # where `start_fresh` starts a session, for people


class Said(NamedTuple):
    """What a compaction may have taken out of a context."""

    typed: list[str]  # the user's own texts, oldest first
    open_steps: list[str]  # of the agent's own to-do list


class Export(NamedTuple):
    """A context as a conversation file would hold it."""

    blocks: Sequence[Block]
    save: Callable[[Path], None]


class Retryable(Unavailable):
    """A rate limit, timeout or overload. The caller backs off and asks again."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class QuotaExhausted(Unavailable):
    """Out of credit or quota. Asking again will not help."""


class Subject(ABC):
    """A frozen copy of a context, taken when the Subject was opened. Close it to remove its scratch files.

    A subclass defines the four abstract methods, and overrides each other primitive that it has. Those that
    it lacks raise Unavailable, with the reason from `why_not`.
    """

    @abstractmethod
    def profile(self) -> Profile: ...

    @abstractmethod
    def why_not(self, capability: Capability) -> str | None:
        """Why this cannot be done now, or None."""

    @abstractmethod
    def blocks(self) -> Sequence[Block]: ...

    @abstractmethod
    def ask(self, question: Question, cancel: threading.Event | None = None) -> Reply:
        """One attempt. Raises Retryable, QuotaExhausted or Unavailable when no reply came."""

    def supports(self, capability: Capability) -> bool:
        """Whether it has this primitive at all, even if `why_not` is against using it now."""
        method = _OPTIONAL_METHODS.get(capability)
        return method is None or getattr(type(self), method) is not getattr(Subject, method)

    def has_session(self) -> bool:
        """Whether there is a session behind it that some primitive changes, and not just a saved context."""
        return any(map(self.supports, ("replace", "compact", "fresh", "rules")))

    def require(self, capability: Capability) -> None:
        """Raises Unavailable, with the reason, unless this can be done now."""
        if reason := self.why_not(capability):
            raise Unavailable(reason)

    def typed(self) -> list[str]:
        """The user's own texts, oldest first, with any that are known from before a compaction."""
        return typed_in(self.blocks())

    def open_steps(self) -> list[str]:
        """What is left on the agent's own to-do list, where that is known from more than its context."""
        return []

    def approved_plan(self) -> str:
        """The last plan that the agent wrote and the user approved. Empty if none is known."""
        return ""

    def reopened(self) -> "Subject":
        """A new copy of the session as it is now, for the caller to close."""
        raise self._refusal("reopen")

    def export(self, view: View, rules: str = "", model: str | None = None) -> Export:
        """The view in the provider's own form, with these standing instructions and this model."""
        raise self._refusal("export")

    def replace(self, view: View) -> None:
        """Makes the view the session's real context from now on."""
        raise self._refusal("replace")

    def set_rules(self, rules: str) -> None:
        """Adds these standing instructions to the session's later requests. Empty text takes them away."""
        raise self._refusal("rules")

    def why_not_try(self, treatment: Treatment) -> str | None:
        """Why a question cannot have this treatment here, or None."""
        return f"{self.profile().label} cannot be asked in that way"

    def treat(self, treatment: Treatment) -> None:
        """Gives the session's later requests this treatment, in the place of any earlier one."""
        raise self._refusal("treat")

    def compact(self, instructions: str) -> None:
        """Triggers the session's own compaction, and returns once its transcript confirms it."""
        raise self._refusal("compact")

    def compact_by_hand(self, instructions: str) -> str | None:
        """What the user would enter in the session to do what `compact` does, if anything."""
        return None

    def tell(self, message: str) -> None:
        """Sends it as a prompt, without waiting for the reply."""
        raise self._refusal("tell")

    def start_fresh(self, brief: Path) -> str | None:
        """Starts a new session from the brief in this file. Returns its id once that is known."""
        raise self._refusal("fresh")

    def fresh_by_hand(self, brief: Path) -> str | None:
        """A shell command that the user could run to do what `start_fresh` does, if there is one."""
        return None

    def shortfall(self) -> str | None:
        """Why the change that was just made will not reach all of the session's requests, or None."""
        return None

    def report(self, events: Sequence[Event]) -> None:  # noqa: B027 - most have no telemetry of their own
        """Sends what an action measured or did to wherever the session's own telemetry goes."""

    def close(self) -> None:  # noqa: B027 - most Subjects hold nothing
        """Releases scratch files and connections."""

    def _refusal(self, capability: Capability) -> Unavailable:
        return Unavailable(self.why_not(capability) or f"{self.profile().label} cannot do this")
