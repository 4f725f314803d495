"""The store: merged events, how far each file has been read, session summaries, and typed documents."""

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from .database import Database, StoreSettings
from .documents import Documents
from .event_table import EventTable, decode, encode
from .paths import store_file
from .readings import READING, was_read
from .records import Batch, Call, Event, Finding, SessionInfo, Skipped
from .redaction import excerpt, redact, without_secrets
from .row_table import RowTable
from .session import Session, merge_all
from .settings import Settings
from .sums_table import SumsTable
from .text import plural
from .titles import Titles, TitleSettings

DAMAGED = "damaged"  # the kind of finding on a session that has lost stored events
_SKIPS_KEPT_A_FILE = 100
_UNREAD = -1  # in place of a line, for a file that could not be read and is tried again


class EventChange(NamedTuple):
    """An event as it now stands. One that a later sighting completes comes again, with a higher `seq`."""

    seq: int
    event: Event


class Store:
    """Safe to share between threads. Methods raise StoreError when the disk or the file fails."""

    def __init__(self, database: Database) -> None:
        self.database = database  # for core/ alone
        self.path = database.path
        self.read_only = database.read_only
        self.documents = Documents(database)
        self.events = EventTable(database)
        self.rows = RowTable(database)
        self.sums = SumsTable(database)
        self.titles = Titles(database.path, database.read_only)

    @classmethod
    def open(cls, path: Path | None = None, read_only: bool = False) -> "Store":
        return cls(Database(path or store_file(), read_only))

    @classmethod
    def open_in_app(cls, path: Path | None = None) -> "Store":
        """For adding events and documents only. It never migrates, as an older monitor may be collecting."""
        return cls(Database(path or store_file(), upgrade=False))

    def share_with(self, group: str | None, titles_too: bool = False) -> None:
        """Lets this Unix group read the store, or with None only its owner. May raise InputError."""
        self.database.share_with(group)
        self.titles.share_with(group if titles_too else None)

    def share_as_set(self, settings: Settings) -> None:
        self.share_with(settings.table(StoreSettings).group, settings.table(TitleSettings).shared)

    @cached_property
    def is_own(self) -> bool:
        """False for a viewer, who is shown no text from transcripts. Those on call may share an account."""
        return not self.read_only and self.path.stat().st_uid == os.getuid()

    def file_damage(self) -> str | None:
        """The first fault that SQLite finds in the file, if any."""
        verdict: str = self.database.query("PRAGMA quick_check(1)")[0][0]
        return None if verdict == "ok" else verdict

    def close(self) -> None:
        self.database.close()
        self.titles.close()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def transaction(self) -> AbstractContextManager[object]:
        """Makes the writes inside it one atomic commit, and keeps other writers out meanwhile."""
        return self.database.transaction()

    def add(self, events: Iterable[Event]) -> None:
        """Merges the events with what is stored. They are on disk when this returns."""
        if merged := merge_all(map(without_secrets, events)):
            self.events.add(merged)

    def add_about(self, info: SessionInfo, events: Iterable[Event]) -> None:
        """Adds what was measured of a session, and its `info` if the store has not seen it."""
        self.add(events if self.info(info.session) else [info, *events])

    def add_batch(self, path: str, stamp: str, batch: Batch) -> None:
        """Stores what was read from a file together with the place reached, so a crash repeats nothing."""
        with self.transaction():
            self.add(batch.events)
            self.add_place(path, stamp, batch)

    def add_place(self, path: str, stamp: str, batch: Batch) -> None:
        """Stores all of a batch but its events."""
        sessions = {event.session for event in batch.events}
        with self.database.transaction() as connection:
            connection.execute("DELETE FROM skipped WHERE path = ? AND line = ?", (path, _UNREAD))
            self.add_skipped(batch.skipped)
            connection.execute(
                "INSERT INTO cursors (path, stamp, session, cursor, reading) VALUES (?, ?, ?, ?, ?) "
                "ON CONFLICT (path) DO UPDATE SET stamp = excluded.stamp, cursor = excluded.cursor, "
                "reading = excluded.reading, session = coalesce(excluded.session, session)",
                (path, stamp, sessions.pop() if len(sessions) == 1 else None, batch.cursor, READING),
            )

    def add_skipped(self, skipped: Sequence[Skipped]) -> None:
        with self.database.transaction() as connection:
            connection.executemany(
                "INSERT OR IGNORE INTO skipped SELECT ?1, ?2, ?3 "
                f"WHERE (SELECT count(*) FROM skipped WHERE path = ?1) < {_SKIPS_KEPT_A_FILE}",
                [(skip.path, skip.line or 0, redact(skip.reason)) for skip in skipped],
            )

    def note_unread(self, path: str, reason: str) -> None:
        """Lists the file as skipped until something of it is stored."""
        name = _storable(path)
        with self.database.transaction() as connection:
            connection.execute("DELETE FROM skipped WHERE path = ? AND line = ?", (name, _UNREAD))
            connection.execute("INSERT INTO skipped VALUES (?, ?, ?)", (name, _UNREAD, excerpt(reason, 500)))

    def forget_unread(self, kept: Iterable[str]) -> None:
        """Stops listing the unread files that are not among these, as they are gone."""
        if unread := {path for path, _ in self.unread()}:
            for path in unread.difference(map(_storable, kept)):
                self.database.query("DELETE FROM skipped WHERE path = ? AND line = ?", (path, _UNREAD))

    def skipped(self) -> list[Skipped]:
        rows = self.database.query("SELECT path, line, reason FROM skipped ORDER BY path, line")
        return [Skipped(path, line if line > 0 else None, reason) for path, line, reason in rows]

    def count_skipped(self) -> int:
        return self.database.query("SELECT count(*) FROM skipped")[0][0]

    def unread(self) -> list[tuple[str, str]]:
        """The files that could not be read at all, each with the reason."""
        return self.database.query(
            "SELECT path, reason FROM skipped WHERE line = ? ORDER BY path", (_UNREAD,)
        )

    def stamps(self) -> dict[str, str]:
        """The files that need no reading while they have this stamp: those read by this reader, or pruned."""
        rows = self.database.query(
            "SELECT path, stamp FROM cursors WHERE reading >= ? "
            "OR (cursor = x'' AND session NOT NULL AND session NOT IN (SELECT id FROM sessions))",
            (READING,),
        )
        return dict(rows)

    def cursor(self, path: str) -> bytes:
        """Where to go on from. Another reader's place is of no use."""
        rows = self.database.query(
            "SELECT cursor FROM cursors WHERE path = ? AND reading = ?", (path, READING)
        )
        return rows[0][0] if rows else b""

    def session(self, id: str) -> Session | None:
        rows = self.database.query("SELECT reading, body FROM events WHERE session = ?", (id,))
        if not rows:
            return None
        sound = [(reading, event) for reading, body in rows if (event := decode(body))]
        events = [event for _, event in sound]
        old_reading = any(
            reading < READING and isinstance(event, Call) and was_read(event) for reading, event in sound
        )
        if len(sound) < len(rows):
            events.append(_damage(id, len(rows) - len(sound), events))
        return Session(id, events, old_reading)

    def info(self, id: str) -> SessionInfo | None:
        """A session's facts, without loading its calls."""
        return self.events.info(id)

    def session_ids(self, prefix: str = "") -> list[str]:
        """Most recent first."""
        rows = self.database.query(
            "SELECT id FROM sessions WHERE id >= ? AND id < ? ORDER BY updated DESC, id",
            (prefix, prefix + "\U0010ffff"),
        )
        return [id for (id,) in rows]

    def probed_sessions(self) -> list[tuple[str, float, int]]:
        """Each one's id, when it last changed, and the `seq` of its last probe result or mitigation."""
        return self.database.query(
            "SELECT id, stored, last FROM sessions JOIN ("
            "SELECT session, max(seq) AS last FROM events "
            "WHERE key GLOB 'ProbeResult:*' OR key GLOB 'Mitigation:*' "
            "GROUP BY +session HAVING max(key GLOB 'ProbeResult:*')) ON session = id"
        )

    def session_of_trace(self, trace_id: str) -> str | None:
        needle = b'"trace_id":' + encode(trace_id.lower())
        rows = self.database.query("SELECT session FROM events WHERE instr(body, ?) LIMIT 1", (needle,))
        return rows[0][0] if rows else None

    def changes(self, after_seq: int, limit: int = 1000) -> list[EventChange]:
        rows = self.database.query(
            "SELECT seq, body FROM events WHERE seq > ? ORDER BY seq LIMIT ?", (after_seq, limit)
        )
        return _changes(rows)

    def changes_in(self, session: str, after_seq: int) -> list[EventChange]:
        rows = self.database.query(
            "SELECT seq, body FROM events WHERE session = ? AND seq > ? ORDER BY seq", (session, after_seq)
        )
        return _changes(rows)

    def last_seq(self) -> int:
        return self.database.query("SELECT coalesce(max(seq), 0) FROM events")[0][0]


def _storable(path: str) -> str:
    return path.encode(errors="replace").decode()


def _changes(rows: Iterable[tuple[int, bytes]]) -> list[EventChange]:
    return [EventChange(seq, event) for seq, body in rows if (event := decode(body))]


def _damage(session: str, lost: int, events: Iterable[Event]) -> Finding:
    return Finding(
        session=session,
        id=f"{session}/{DAMAGED}",
        time=max((event.time for event in events), default=0),
        kind=DAMAGED,
        severity="warning",
        statement=f"The counts leave out {plural(lost, 'event')} that the store has damaged",
        next_step="Check the disk, and see `driftscope doctor`.",
    )
