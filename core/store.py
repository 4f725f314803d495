"""The store: merged events, how far each file has been read, session summaries, and typed documents."""

import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from .database import Database
from .merge import merge
from .paths import store_file
from .records import Batch, Event, SessionInfo, Skipped
from .session import Session, merge_all

T = TypeVar("T")
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Event).decode
_KEYS_A_QUERY = 500
_SKIPS_KEPT_A_FILE = 100


class Documents:
    """Typed JSON by kind and key, for state that is not an event: baselines, budgets, incidents."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, kind: str, key: str, shape: type[T]) -> T | None:
        rows = self._database.query("SELECT body FROM documents WHERE kind = ? AND key = ?", (kind, key))
        return msgspec.json.decode(rows[0][0], type=shape) if rows else None

    def list(self, kind: str, shape: type[T], prefix: str = "") -> dict[str, T]:
        """Documents of this kind by key, in key order."""
        rows = self._database.query(
            "SELECT key, body FROM documents WHERE kind = ? AND key >= ? AND key < ? ORDER BY key",
            (kind, prefix, prefix + "\U0010ffff"),
        )
        return {key: msgspec.json.decode(body, type=shape) for key, body in rows}

    def put(self, kind: str, key: str, value: object) -> None:
        with self._database.transaction() as connection:
            connection.execute(
                "INSERT OR REPLACE INTO documents VALUES (?, ?, ?, ?)",
                (kind, key, time.time(), _encode(value)),
            )

    def delete(self, kind: str, key: str) -> None:
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM documents WHERE kind = ? AND key = ?", (kind, key))


class Change(NamedTuple):
    """An event as it now stands. One that a later sighting completes comes again, with a higher `seq`."""

    seq: int
    event: Event


class Store:
    """Safe to share between threads. Methods raise StoreError when the disk or the file fails."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.documents = Documents(database)

    @classmethod
    def open(cls, path: Path | None = None, read_only: bool = False) -> "Store":
        return cls(Database(path or store_file(), read_only))

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def transaction(self) -> AbstractContextManager[Any]:
        """Makes the writes inside it one atomic commit, and keeps other writers out meanwhile."""
        return self.database.transaction()

    def add(self, events: Iterable[Event]) -> None:
        """Merges the events with what is stored. They are on disk when this returns."""
        merged = merge_all(events)
        if not merged:
            return
        with self.database.transaction() as connection:
            touched: dict[str, float] = {}
            for identity, body in self._stored(list(merged)):
                stored = _decode(body)
                merged[identity] = merge(stored, merged[identity])
                if merged[identity] == stored:
                    del merged[identity]
                else:
                    touched[stored.session] = 0
            for event in merged.values():
                touched[event.session] = max(touched.get(event.session, 0), event.time)
            connection.executemany(
                "INSERT OR REPLACE INTO events (key, session, body) VALUES (?, ?, ?)",
                [(identity, event.session, _encode(event)) for identity, event in merged.items()],
            )
            now = time.time()
            connection.executemany(
                "INSERT INTO sessions (id, updated, stored, changes) VALUES (?, ?, ?, 1) ON CONFLICT (id) DO "
                "UPDATE SET updated = max(updated, excluded.updated), stored = excluded.stored, "
                "changes = changes + 1",
                [(session, updated, now) for session, updated in touched.items()],
            )

    def add_batch(self, path: str, stamp: str, batch: Batch) -> None:
        """Stores what was read from a file together with the place reached, so a crash repeats nothing."""
        sessions = {event.session for event in batch.events}
        with self.database.transaction() as connection:
            self.add(batch.events)
            self.add_skipped(batch.skipped)
            connection.execute(
                "INSERT INTO cursors VALUES (?, ?, ?, ?) ON CONFLICT (path) DO UPDATE SET "
                "stamp = excluded.stamp, cursor = excluded.cursor, "
                "session = coalesce(excluded.session, session)",
                (path, stamp, sessions.pop() if len(sessions) == 1 else None, batch.cursor),
            )

    def add_skipped(self, skipped: Sequence[Skipped]) -> None:
        with self.database.transaction() as connection:
            connection.executemany(
                "INSERT OR IGNORE INTO skipped SELECT ?1, ?2, ?3 "
                f"WHERE (SELECT count(*) FROM skipped WHERE path = ?1) < {_SKIPS_KEPT_A_FILE}",
                [(skip.path, skip.line or 0, skip.reason) for skip in skipped],
            )

    def skipped(self) -> list[Skipped]:
        rows = self.database.query("SELECT path, line, reason FROM skipped ORDER BY path, line")
        return [Skipped(path, line or None, reason) for path, line, reason in rows]

    def stamps(self) -> dict[str, str]:
        return dict(self.database.query("SELECT path, stamp FROM cursors"))

    def cursor(self, path: str) -> bytes:
        rows = self.database.query("SELECT cursor FROM cursors WHERE path = ?", (path,))
        return rows[0][0] if rows else b""

    def session(self, id: str) -> Session | None:
        rows = self.database.query("SELECT body FROM events WHERE session = ?", (id,))
        return Session(id, (_decode(body) for (body,) in rows)) if rows else None

    def info(self, id: str) -> SessionInfo | None:
        """A session's facts, without loading its calls."""
        prefix = f"SessionInfo:{id}:"
        rows = self.database.query(
            "SELECT body FROM events WHERE key > ? AND key < ?", (prefix, prefix + "~")
        )
        infos = [info for (body,) in rows if (info := _decode(body)).session == id]
        return Session(id, infos).info if infos else None

    def session_ids(self, prefix: str = "") -> list[str]:
        """Most recent first."""
        rows = self.database.query(
            "SELECT id FROM sessions WHERE id >= ? AND id < ? ORDER BY updated DESC, id",
            (prefix, prefix + "\U0010ffff"),
        )
        return [id for (id,) in rows]

    def session_of_trace(self, trace_id: str) -> str | None:
        needle = b'"trace_id":' + _encode(trace_id.lower())
        rows = self.database.query("SELECT session FROM events WHERE instr(body, ?) LIMIT 1", (needle,))
        return rows[0][0] if rows else None

    def changes(self, after_seq: int, limit: int = 1000) -> list[Change]:
        rows = self.database.query(
            "SELECT seq, body FROM events WHERE seq > ? ORDER BY seq LIMIT ?", (after_seq, limit)
        )
        return [Change(seq, _decode(body)) for seq, body in rows]

    def last_seq(self) -> int:
        return self.database.query("SELECT coalesce(max(seq), 0) FROM events")[0][0]

    def _stored(self, keys: list[str]) -> list[tuple[str, bytes]]:
        rows: list[tuple[str, bytes]] = []
        for start in range(0, len(keys), _KEYS_A_QUERY):
            chunk = keys[start : start + _KEYS_A_QUERY]
            marks = ",".join("?" * len(chunk))
            rows += self.database.query(f"SELECT key, body FROM events WHERE key IN ({marks})", chunk)
        return rows
