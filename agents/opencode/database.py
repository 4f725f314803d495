"""OpenCode's SQLite database. An upgraded one has the tables of both OpenCode 1 and OpenCode 2."""

import heapq
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from ...conversation.data import as_object, string
from ..transcript import SQLITE_MARK
from . import version2
from .rows import MessageRow, SessionRow

_SESSION_TABLES = ("session", "session_v2")
_MESSAGE_TABLES = ("message", "session_message")
_SESSION_OR_MESSAGE_TABLE = re.compile(r"(?:session|message|session_message)(?:_v\d{1,3})?")


def is_sqlite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(SQLITE_MARK)) == SQLITE_MARK


def connect(path: Path) -> sqlite3.Connection:
    # With no log beside it nobody is writing, and SQLite would otherwise leave new files in the folder.
    at_rest = not Path(f"{path}-wal").exists()
    mode = "immutable=1" if at_rest else "mode=ro"
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True, timeout=2)
    connection.text_factory = partial(str, encoding="utf-8", errors="replace")
    return connection


def is_database(path: Path) -> bool:
    """Whether it is OpenCode's by its name or its tables, even if it cannot be read."""
    if path.name.startswith("opencode"):
        return True
    try:
        with closing(connect(path)) as connection:
            tables = _tables(connection)
    except sqlite3.Error:
        return False
    return {"session", "message", "part"} <= tables or "session_message" in tables


def _tables(connection: sqlite3.Connection) -> set[str]:
    return {name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


class Database:
    def __init__(self, connection: sqlite3.Connection, longest: int, superseded: bool) -> None:
        connection.execute("BEGIN")  # All queries see one state of a database that is being written.
        self._query = connection.execute
        self._tables = _tables(connection)
        self._superseded = superseded
        self._data = f"CASE WHEN length(data) <= {longest} THEN CAST(data AS BLOB) ELSE x'' END"

    def sessions(self) -> list[SessionRow]:
        """A migrated session is in both tables, and the later one counts."""
        tables = [table for table in _SESSION_TABLES if table in self._tables]
        return list({row.id: row for table in tables for row in self._sessions_in(table)}.values())

    def _sessions_in(self, table: str) -> Iterator[SessionRow]:
        columns = {row[1] for row in self._query(f"PRAGMA table_info({table})")}
        optional = ", ".join(name if name in columns else "NULL" for name in ("title", "revert"))
        counts = [
            f"(SELECT count(*) FROM {messages} WHERE session_id = {table}.id)"
            for messages in _MESSAGE_TABLES
            if messages in self._tables
        ]
        rows = self._query(
            f"SELECT id, parent_id, directory, version, {_time('time_created')}, {_time('time_updated')}, "
            f"{' + '.join(counts) or 0}, {optional} FROM {table}"
        )
        for *fields, revert in rows:
            first_undone = string(as_object(string(revert)).get("messageID"))
            yield SessionRow._make([*fields, first_undone or None])

    def messages(self, session: str, after: tuple[int, str] = (0, "")) -> Iterator[MessageRow]:
        in_first = self._has("message", "session_id", session)
        in_second = self._has("session_message", "session_id", session)
        if not in_first:
            return self._second_form(session, after) if in_second else iter(())
        # OpenCode 1 has a `session_message` table too, in which it may mirror its messages.
        if not (in_second and self._has("session_v2", "id", session)):
            return self._first_form(session, after)
        if not self._superseded:
            return self._second_form(session, after)
        # Migration keeps each message's time but drops some counts, so the originals are preferred.
        later = self._second_form(
            session, after, "AND time_created NOT IN (SELECT time_created FROM message WHERE session_id = ?1)"
        )
        return heapq.merge(self._first_form(session, after), later, key=lambda row: (row.created, row.id))

    def has_version_2(self, session: str) -> bool:
        """Whether OpenCode 2 is the one that keeps this session."""
        if self._has("session_v2", "id", session):
            return True
        in_second = self._has("session_message", "session_id", session)
        return in_second and not self._has("message", "session_id", session)

    def unread(self) -> list[str]:
        like_ours = sorted(filter(_SESSION_OR_MESSAGE_TABLE.fullmatch, self._tables))
        unknown = [table for table in like_ours if table not in (*_SESSION_TABLES, *_MESSAGE_TABLES)]
        reasons = [f"the table {table} is of a form that is not known" for table in unknown]
        for kind, names in (("sessions", _SESSION_TABLES), ("messages", _MESSAGE_TABLES)):
            if self._tables.isdisjoint(names):
                reasons.append(f"no table of {kind} that is known ({' or '.join(names)})")
        return reasons

    def _has(self, table: str, column: str, value: str) -> bool:
        if table not in self._tables:
            return False
        return self._query(f"SELECT 1 FROM {table} WHERE {column} = ?", [value]).fetchone() is not None

    def _first_form(self, session: str, after: tuple[int, str]) -> Iterator[MessageRow]:
        for id, created, data in self._select("message", self._data, session, after):
            parts = self._query(f"SELECT {self._data} FROM part WHERE message_id = ? ORDER BY id", [id])
            yield MessageRow(id, created, data or b"", [part or b"" for (part,) in parts])

    def _second_form(self, session: str, after: tuple[int, str], condition: str = "") -> Iterator[MessageRow]:
        rows = self._select("session_message", f"type, {self._data}", session, after, condition)
        for id, created, kind, data in rows:
            yield from version2.translate(id, created, kind, data or b"")

    def _select(
        self, table: str, columns: str, session: str, after: tuple[int, str], condition: str = ""
    ) -> sqlite3.Cursor:
        return self._query(
            f"SELECT id, {_time('time_created')}, {columns} FROM {table} "
            f"WHERE session_id = ?1 AND (time_created, id) > (?2, ?3) {condition} ORDER BY time_created, id",
            [session, *after],
        )


def _time(column: str) -> str:
    return f"coalesce(CAST({column} AS INT), 0)"
