"""What driftscope's own model calls have cost. Each is stored as it ends, so none is ever lost."""

import threading
import time
import uuid
from collections.abc import Iterable
from dataclasses import replace

from msgspec import Struct

from .control import Charge, Control
from .document_kinds import ForDays, Kind
from .store import Store
from .text import plural, short_count


class Spending(Struct, kw_only=True):
    """Of one run of an action."""

    session: str = ""  # empty for work on no session, such as the gate's
    action: str = ""
    model: str | None = None
    time: float = 0
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float | None = None  # for the calls that have a price

    def add(self, calls: int, input_tokens: int, output_tokens: int, dollars: float | None) -> None:
        self.calls += calls
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        if dollars is not None:
            self.dollars = (self.dollars or 0) + dollars

    def __str__(self) -> str:
        money = "price unknown" if self.dollars is None else f"about ${self.dollars:,.2f}"
        tokens = short_count(self.input_tokens + self.output_tokens)
        return f"{plural(self.calls, 'call')}, {tokens} tokens, {money}"


SPENDING = Kind("spending", Spending, ForDays(400))


def booked(control: Control, store: Store, action: str, session: str = "") -> Control:
    """The same Control, under which every call is stored."""
    key = f"{session}\x1f{uuid.uuid4().hex}"
    spending = Spending(session=session, action=action, time=time.time())
    lock = threading.Lock()

    def book(charge: Charge) -> None:
        with lock:
            spending.model = spending.model or charge.model
            spending.add(charge.calls, charge.input_tokens, charge.output_tokens, charge.dollars)
            store.documents.put(SPENDING, key, spending)

    return replace(control, charged=book)


def runs(store: Store, session: str | None = None, since: float = 0) -> list[Spending]:
    """Oldest first."""
    stored = store.documents.list(SPENDING, "" if session is None else f"{session}\x1f").values()
    return sorted((each for each in stored if each.time >= since), key=lambda each: each.time)


def total(spendings: Iterable[Spending]) -> Spending:
    summed = Spending()
    for each in spendings:
        summed.add(each.calls, each.input_tokens, each.output_tokens, each.dollars)
    return summed
