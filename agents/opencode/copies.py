"""A private copy of one session's part of OpenCode's database, for a fork to run in."""

import sqlite3
from contextlib import closing
from pathlib import Path

from .database import Database
from .storage import open_storage

_OWNER_COLUMNS = ("session_id", "aggregate_id")


def why_only_readable(path: Path, session: str) -> str | None:
    """Why this session can be neither forked nor controlled."""
    with open_storage(path) as storage:
        if not isinstance(storage, Database):
            return "it was read from JSON files, and OpenCode can only run the sessions in its database"
        if storage.has_version_2(session):
            return "it is a session of OpenCode 2, which driftscope can read but not run"
    return None


def read_only(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=30))


def copy_session(source: Path, session: str, target: Path) -> Path:
    """The database without its other sessions, which may run to gigabytes, and without its shared links."""
    with read_only(source) as old, closing(sqlite3.connect(target)) as new, new:
        old.execute("BEGIN")
        schema = "SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL AND name NOT LIKE 'sqlite_%'"
        for kind, name, sql in old.execute(f"{schema} ORDER BY type != 'table'").fetchall():
            new.execute(sql)
            if kind == "table" and name != "session_share":
                table = '"' + name.replace('"', '""') + '"'
                columns = [row[1] for row in old.execute(f"PRAGMA table_info({table})")]
                owner = "id" if name == "session" else next((c for c in _OWNER_COLUMNS if c in columns), "?1")
                rows = old.execute(f"SELECT * FROM {table} WHERE {owner} = ?1", [session])
                new.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)
        new.execute("UPDATE session SET share_url = NULL, title = 'fork'")
    return target
