"""What calls have cost, and the caps on that."""

import threading
from typing import Literal, NamedTuple

from ..core.control import Charge
from ..core.errors import Unavailable
from ..core.own_spending import Spent
from ..core.subject import Profile, Subject, View
from ..core.text import estimate_tokens, plural

QUESTION_TOKENS = 300
TYPICAL_OUTPUT = 2000
StopKind = Literal["cap", "quota", "cancelled", "declined", "unavailable", "unusable"]


class Caps(NamedTuple):
    calls: int
    dollars: float

    def overridden(self, calls: int | None, dollars: float | None) -> "Caps":
        """These caps, but for each that the user has given."""
        return Caps(calls or self.calls, dollars or self.dollars)


class Stop(NamedTuple):
    kind: StopKind
    reason: str


def raise_if_down(stopped: Stop | None, measured: bool) -> None:
    """A run that measured nothing, as its model was out of reach, is a failure and not inconclusive."""
    if stopped and stopped.kind in ("unavailable", "quota") and not measured:
        raise Unavailable(stopped.reason)


def view_tokens(subject: Subject, profile: Profile, view: View) -> int:
    """About how many tokens a call with this view of the Subject reads, before its question."""
    fixed = profile.fixed_tokens or 0
    history = max((profile.context_tokens or 0) - fixed, 0)
    if view.until == 0:
        history = 0
    elif view.drop or view.until is not None:
        # The blocks' sizes are estimates, so they give only the share of the reported size that is kept.
        blocks = [block for block in subject.blocks() if block.role != "system"]
        shown = [block for block in blocks if view.until is None or block.index < view.until]
        kept = sum(block.tokens for block in shown if block.index not in view.drop)
        history = history * kept // max(sum(block.tokens for block in blocks), 1)
    return fixed + history + sum(estimate_tokens(user + assistant) for user, assistant in view.append)


class Meter:
    """Counts calls against the caps. Money is held before each call, since several run at once."""

    def __init__(self, caps: Caps) -> None:
        self.caps = caps
        self.spent = Spent()
        self.stopped: Stop | None = None
        self._held = 0.0
        self._lock = threading.RLock()

    def stop(self, kind: StopKind, reason: str) -> None:
        with self._lock:
            self.stopped = self.stopped or Stop(kind, reason)

    def reserve(self, dollars: float) -> bool:
        """Claims one call that should cost this much, or stops the run."""
        with self._lock:
            if self.spent.calls >= self.caps.calls:
                self.stop("cap", f"reached the cap of {plural(self.caps.calls, 'call')}")
            elif (self.spent.dollars or 0) + self._held + dollars > self.caps.dollars:
                self.stop("cap", f"the next call would pass the cap of ${self.caps.dollars:.2f}")
            if self.stopped:
                return False
            self.spent.calls += 1
            self._held += dollars
            return True

    def settle(self, reserved: float, charge: Charge) -> None:
        with self._lock:
            self._held -= reserved
            self.spent.calls -= 1  # It was counted when it was reserved.
            self.spent.add(charge)
