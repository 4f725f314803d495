"""What the monitor and an attached app say to each other: one JSON line each way, on a new connection."""

from typing import Literal

from msgspec import Struct

from ...conversation.data import Json
from ...conversation.forms.base import FormName
from ...core.errors import DriftscopeError, InputError, Unavailable
from ...core.records import Finding, Mitigation, ProbeResult
from ...core.subject import (
    WHOLE,
    Block,
    Capability,
    Profile,
    Question,
    QuotaExhausted,
    Reply,
    Retryable,
    View,
)
from ...core.treatment import UNTREATED, Treatment

SOCKETS = "app-*.sock"
MOST_BYTES = 256 * 2**20
NO_EXPORT = "an app keeps its own history; only its requests are changed"
_ERRORS: dict[str, type[DriftscopeError]] = {kind.__name__: kind for kind in (QuotaExhausted, InputError)}


class Shared(Struct, kw_only=True, omit_defaults=True):
    """An order that one worker has taken for a named session, in a form that the others can take."""

    name: str
    session: str  # its id from now on
    form: FormName
    request: list[Json]  # the messages of the app's last request
    blocks: list[Block] = []
    view: View | None = None  # None to set the rules or the treatment
    rules: str = ""
    treatment: Treatment | None = None


class Message(Struct, kw_only=True, omit_defaults=True):
    action: Literal[
        "open",
        "blocks",
        "typed",
        "why_not",
        "ask",
        "replace",
        "fresh",
        "rules",
        "close",
        "adopt",
        "announce",
        "why_not_try",
        "treat",
        "report",
    ]
    session: str
    handle: str = ""  # names the frozen context that `open` made
    capability: Capability = "blocks"
    question: Question | None = None
    view: View = WHOLE
    text: str = ""
    treatment: Treatment = UNTREATED
    shared: Shared | None = None
    # There are other workers: answer with the order for them, and record no compaction until `announce`.
    sharing: bool = False
    verdicts: list[Finding | ProbeResult | Mitigation] = []


class Result(Struct, kw_only=True, omit_defaults=True):
    text: str | None = None
    profile: Profile | None = None
    blocks: list[Block] = []
    typed: list[str] = []
    reply: Reply | None = None
    service: str | None = None  # Release 1 sends none.
    reason: str = ""  # why a session that it knows cannot be opened
    answered: float = 0  # when this process last got a reply in the session
    shared: Shared | None = None
    error: str | None = None  # its kind; `text` is its message
    retry_after: float | None = None
    alone: bool = False  # No other process serves its sessions.

    @classmethod
    def of_error(cls, error: Exception) -> "Result":
        return cls(
            error=type(error).__name__, text=str(error), retry_after=getattr(error, "retry_after", None)
        )

    def raise_error(self) -> None:
        if self.error == Retryable.__name__:
            raise Retryable(self.text or "", self.retry_after)
        if self.error:
            raise _ERRORS.get(self.error, Unavailable)(self.text or self.error)
