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


class Spent(Struct):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float | None = None  # for the calls that have a price
    price_assumed: bool = False  # for any of them

    def add(self, more: "Charge | Spent") -> None:
        self.calls += more.calls
        self.input_tokens += more.input_tokens
        self.output_tokens += more.output_tokens
        if more.dollars is not None:
            self.dollars = (self.dollars or 0) + more.dollars
            self.price_assumed |= more.price_assumed

    def __str__(self) -> str:
        money = "price unknown" if self.dollars is None else f"about ${self.dollars:,.2f}"
        if self.price_assumed:
            money += " at an assumed price"
        tokens = f"{short_count(self.input_tokens)} tokens in, {short_count(self.output_tokens)} out"
        return f"{plural(self.calls, 'call')}, {tokens}, {money}"


class Spending(Spent, kw_only=True):
    """What one run of an action spent."""

    session: str = ""  # empty for work on no session, such as the gate's
    action: str = ""
    model: str | None = None
    time: float = 0


SPENDING = Kind("spending", Spending, ForDays(400))


def booked(control: Control, store: Store, action: str, session: str = "") -> Control:
    """The same Control, under which every call is stored."""
    key = f"{session}\x1f{uuid.uuid4().hex}"
    spending = Spending(session=session, action=action, time=time.time())
    lock = threading.Lock()

    def book(charge: Charge) -> None:
        with lock:
            spending.model = spending.model or charge.model
            spending.add(charge)
            store.documents.put(SPENDING, key, spending)

    return replace(control, charged=book)


def runs(store: Store, session: str | None = None, since: float = 0) -> list[Spending]:
    """Oldest first."""
    stored = store.documents.list(SPENDING, "" if session is None else f"{session}\x1f").values()
    return sorted((each for each in stored if each.time >= since), key=lambda each: each.time)


def total(spendings: Iterable[Spending]) -> Spent:
    summed = Spent()
    for each in spendings:
        summed.add(each)
    return summed
