"""What the monitor and an attached app say to each other: one JSON line each way, on a new connection."""

from typing import Literal

from msgspec import Struct

from ...core.errors import DriftscopeError, InputError, Unavailable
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

SOCKETS = "app-*.sock"
MOST_BYTES = 256 * 2**20
_ERRORS: dict[str, type[DriftscopeError]] = {kind.__name__: kind for kind in (QuotaExhausted, InputError)}


class Message(Struct, kw_only=True, omit_defaults=True):
    action: Literal["open", "blocks", "why_not", "ask", "replace", "fresh", "rules", "close"]
    session: str
    handle: str = ""  # names the frozen context that `open` made
    capability: Capability = "blocks"
    question: Question | None = None
    view: View = WHOLE
    text: str = ""


class Result(Struct, kw_only=True, omit_defaults=True):
    text: str | None = None
    profile: Profile | None = None
    blocks: list[Block] = []
    reply: Reply | None = None
    error: str | None = None  # its kind; `text` is its message
    retry_after: float | None = None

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
