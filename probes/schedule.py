"""The opt-in schedule: when a session is due for probes, and the daily budget that they run under."""

import time
from typing import NamedTuple

from msgspec import Struct

from ..core.control import Charge
from ..core.document_kinds import REPLACED, Kind, WithSession
from ..core.settings import ConfigTable, Positive
from ..core.store import Store
from .cost import Caps, Meter
from .settings import Dollars

__all__ = ["Schedule"]


class Schedule(ConfigTable, frozen=True):
    """The `[schedule]` table of config.toml. Without one of its first three or `pooled`, nothing runs."""

    table_name = "schedule"

    every_turns: Positive | None = None
    every_tokens: Positive | None = None  # of growth in the context
    on_suspect: bool = False
    samples_a_run: Positive = 24
    daily_calls: Positive = 200
    daily_dollars: Dollars = 5.0
    pooled: bool = False  # one probe now and then, in many sessions, for the model's curve

    @property
    def enabled(self) -> bool:
        """Whether it gives sessions verdicts of their own."""
        return bool(self.every_turns or self.every_tokens or self.on_suspect)


class Position(NamedTuple):
    """Where a session stands."""

    turns: int = 0
    tokens: int = 0
    suspect: bool = False


_MARKS = Kind("probe-schedule", Position, WithSession())  # where it stood when it was last due
_TURNS = Kind("probe-turns", int, WithSession())


def add_turns(store: Store, session_id: str, turns: int) -> int:
    """The session's turns so far, in all the processes that serve it."""
    with store.transaction():
        total = (store.documents.get(_TURNS, session_id) or 0) + turns
        if turns:
            store.documents.put(_TURNS, session_id, total, owner=session_id)
    return total


def claim_if_due(store: Store, schedule: Schedule, session_id: str, now: Position) -> bool:
    """True at most once for each time that the session falls due, whichever process asks."""
    with store.transaction():
        last = store.documents.get(_MARKS, session_id) or Position()
        # A compaction, or the end of a suspicion, lowers the mark that the next run is counted from.
        low = Position(min(last.turns, now.turns), min(last.tokens, now.tokens), last.suspect and now.suspect)
        due = bool(
            (schedule.every_turns and now.turns - low.turns >= schedule.every_turns)
            or (schedule.every_tokens and now.tokens - low.tokens >= schedule.every_tokens)
            or (schedule.on_suspect and now.suspect and not low.suspect)
        )
        if due or low != last:
            store.documents.put(_MARKS, session_id, now if due else low, owner=session_id)
    return due


class Day(Struct):
    date: str
    calls: int = 0
    dollars: float = 0


_BUDGET = Kind("probe-budget", Day, REPLACED, only_key="day")


class DailyMeter(Meter):
    """Each call is written to the store before it is made, so no restart or second process overspends."""

    def __init__(self, store: Store, schedule: Schedule) -> None:
        super().__init__(Caps(schedule.daily_calls, schedule.daily_dollars))
        self._store = store

    def today(self) -> Day:
        date, day = time.strftime("%Y-%m-%d"), self._store.documents.get(_BUDGET)
        return day if day and day.date == date else Day(date)

    def exhausted(self) -> bool:
        day = self.today()
        return day.calls >= self.caps.calls or day.dollars >= self.caps.dollars

    def reserve(self, dollars: float) -> bool:
        with self._store.transaction():
            day = self.today()
            if day.calls >= self.caps.calls or day.dollars + dollars > self.caps.dollars:
                self.stop("cap", "the schedule's daily budget is spent")
            if not super().reserve(dollars):
                return False
            self._store.documents.put_only(_BUDGET, Day(day.date, day.calls + 1, day.dollars + dollars))
        return True

    def settle(self, reserved: float, charge: Charge) -> None:
        super().settle(reserved, charge)
        with self._store.transaction():
            day = self.today()
            day.calls += charge.calls - 1
            day.dollars = max(day.dollars - reserved + (charge.dollars or 0), 0)
            self._store.documents.put_only(_BUDGET, day)
