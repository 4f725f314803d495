"""Keeping the stored rows up to date."""

import time
from typing import NamedTuple

import msgspec

from ..core.session import Session
from ..core.session_cache import SessionCache
from ..core.store import Store
from .jobs import Job, JobContext
from .rows import Row
from .summary import summarise

_SLICE_SECONDS = 0.2
_STALE_A_QUERY = 2000
_ANALYSIS_SECONDS = 20


class _Analysed(NamedTuple):
    time: float
    milestones: tuple[int, ...]
    row: Row


class Refresher:
    """Between two tool steps of one turn it updates a row's counts, and its findings only now and then.

    Such a row is left with one change to its name, so that whoever comes next finishes it.
    """

    def __init__(self, store: Store, cached_events: int = 0) -> None:
        self._store, self._sessions = store, SessionCache(store, cached_events)
        self._analysed: dict[str, _Analysed] = {}
        self._unfinished: dict[str, int] = {}  # with the revision that we wrote

    def refresh(self, seconds: float, longest_waiting: bool = False) -> bool:
        """Summarises changed sessions, most recent first, for about this long. True if none is left."""
        now = time.monotonic()
        self._analysed = {id: a for id, a in self._analysed.items() if now - a.time < _ANALYSIS_SECONDS}
        self._unfinished = {id: r for id, r in self._unfinished.items() if id in self._analysed}
        order = "revision, updated DESC" if longest_waiting else "updated DESC"
        sql = f"SELECT id, changes, revision FROM sessions WHERE changes > 0 ORDER BY {order} LIMIT ?"
        rows = self._store.database.query(sql, (_STALE_A_QUERY,))
        stale = [(id, n) for id, n, revision in rows if n > 1 or self._unfinished.get(id, -1) != revision]
        done: list[tuple[bytes, int, str]] = []
        unfinished: list[str] = []
        for id, changes in stale:
            row, finished = self._row(self._sessions.session(id), now)
            done.append((msgspec.json.encode(row), changes if finished else changes - 1, id))
            unfinished += [] if finished else [id]
            if time.monotonic() > now + seconds:
                break
        if done:
            self._unfinished.update(dict.fromkeys(unfinished, self._write(done)))
        return len(done) == len(stale) and len(rows) < _STALE_A_QUERY

    def _row(self, session: Session, now: float) -> tuple[Row, bool]:
        self._unfinished.pop(session.id, None)
        known, milestones = self._analysed.pop(session.id, None), _milestones(session)
        if not (session.main_calls and session.main_calls[-1].stop == "tool"):
            return summarise(session), True
        if known and known.milestones == milestones:
            self._analysed[session.id] = known
            return summarise(session, judged=known.row), False
        row = summarise(session)
        self._analysed[session.id] = _Analysed(now, milestones, row)
        return row, True

    def _write(self, done: list[tuple[bytes, int, str]]) -> int:
        with self._store.database.transaction() as connection:
            revision = (self._store.documents.get("collector", "revision", int) or 0) + 1
            self._store.documents.put("collector", "revision", revision)
            # What was stored meanwhile leaves `changes` above zero, and is summarised next time.
            connection.executemany(
                f"UPDATE sessions SET summary = ?, changes = max(changes - ?, 0), revision = {revision} "
                "WHERE id = ?",
                done,
            )
        return revision


def _milestones(session: Session) -> tuple[int, ...]:
    others = session.compactions, session.findings, session.probe_results, session.mitigations
    return session.turns, *map(len, others)


class SummaryJob(Job):
    interval = 0.4

    def __init__(self, context: JobContext) -> None:
        super().__init__(context)
        self._refresher = Refresher(self.store, cached_events=30_000)
        self._behind = False

    def tick(self) -> None:
        self._behind = not self._refresher.refresh(_SLICE_SECONDS)
        if self._behind:  # Busy sessions alone can fill every slice, and would keep the others off the list.
            self._refresher.refresh(_SLICE_SECONDS / 2, longest_waiting=True)

    def wait(self) -> None:
        if self._behind:  # Under a flood, storing and exporting come first.
            self.context.stopping.wait(3 * _SLICE_SECONDS)
        self.context.lines_read.wait(self.interval)
        self.context.lines_read.clear()
