"""The SQLite file under the store: permissions, connections, transactions and migration."""

import os
import shutil
import sqlite3
import threading
import time
import weakref
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import InputError, Unavailable
from .schema import FORMAT_1_SEEN_AS_CURRENT, MIGRATIONS, statements
from .settings import ConfigTable, Positive

_BUSY_SECONDS = 15
_LOG_BYTES = 32 * 2**20


class StoreSettings(ConfigTable, frozen=True):
    """Release 1's shim reads this table too, and a key that it does not know stops its writes."""

    table_name = "store"

    group: str | None = None  # a Unix group whose members may read the store
    keep_days: Positive = 90
    keep_trend_days: Positive = 730  # for the sums of pruned sessions
    max_megabytes: Positive = 2048


class StoreError(Unavailable):
    """The store cannot be read or written now, as on a full disk. Nothing of the write was kept."""


class _Held:
    """Closes a connection as soon as nothing holds it.

    A connection refers to itself, so on its own it keeps its files open until a garbage collection. The
    short-lived threads of one probe run would then use up the process's descriptors.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        weakref.finalize(self, _close, connection, os.getpid()).atexit = False


def _close(connection: sqlite3.Connection, owner: int) -> None:
    if os.getpid() == owner:  # A forked child must not touch its parent's connection.
        connection.close()


class Database:
    """Safe to share between threads: each gets its own connection."""

    def __init__(self, path: Path, read_only: bool = False, upgrade: bool = True) -> None:
        self.path = path
        self.read_only = read_only
        self._local = threading.local()
        self.in_format_1 = False  # It was when opened, and is seen through views that make it look current.
        if not read_only:
            _create_private(path)
        elif not os.access(path, os.R_OK):
            raise Unavailable(f"no store that you can read at {path}; is `driftscope serve` running?")
        self._inode = path.stat().st_ino
        self._log = Path(f"{path.resolve()}-wal")
        self._migrate(upgrade and not read_only)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._errors():
            held = self._hold()
            return held.connection.execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Generator[sqlite3.Connection]:
        """Holds the write lock, and commits at the end. Inside another, it is part of that one."""
        with self._errors():
            held = self._hold()
            connection = held.connection
            if connection.in_transaction:
                yield connection
                return
            connection.execute("BEGIN IMMEDIATE")
            try:
                yield connection
                connection.execute("COMMIT")
                self._require_the_same_file()
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")

    def share_with(self, group: str | None) -> None:
        """A new log gets the main file's mode from SQLite, and its group from the folder's setgid bit."""
        if group is None:
            _make_private(self.path, unwanted_bits=0o077)
            return
        modes = {self.path.parent: 0o2750} | dict.fromkeys(_files(self.path), 0o640)
        try:
            for item, mode in modes.items():
                shutil.chown(item, group=group)
                item.chmod(mode)
        except (LookupError, PermissionError) as error:
            raise InputError(f"store.group: cannot share the store with {group!r}: {error}") from error

    def close(self) -> None:
        """Closes this thread's connection. Another thread's closes when that thread ends."""
        if held := self._local.__dict__.pop("held", None):
            held.connection.close()

    def _hold(self) -> _Held:
        """This thread's connection."""
        held: _Held | None = getattr(self._local, "held", None)
        if held is not None:
            return held
        if self.read_only and not self._can_join_log():
            # Nobody has the file open, so it is whole. Not kept, as a collector may start at any time.
            held = self._connect("immutable=1")
            self._add_views(held.connection)
            return held
        held = self._connect("mode=ro" if self.read_only else "mode=rw")
        connection = held.connection
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES * 2}")
        # Events have random keys, so most commits touch the same index pages. Seldom copying them is cheaper.
        connection.execute(f"PRAGMA wal_autocheckpoint = {_LOG_BYTES // 4096}")
        connection.execute("PRAGMA secure_delete = ON")  # What is pruned must not linger in the file.
        self._add_views(connection)
        self._local.held = held
        return held

    def _connect(self, parameter: str) -> _Held:
        uri = f"{self.path.absolute().as_uri()}?{parameter}"
        # One thread uses it, but whichever drops the Database closes it.
        connection = sqlite3.connect(
            uri, uri=True, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        return _Held(connection)

    def _add_views(self, connection: sqlite3.Connection) -> None:
        if self.in_format_1:
            connection.executescript(FORMAT_1_SEEN_AS_CURRENT)

    def _require_the_same_file(self) -> None:
        """SQLite goes on writing to a file that has been deleted, where nobody will find it."""
        try:
            same = self.path.stat().st_ino == self._inode and self._log.exists()
        except OSError:
            same = False
        if not same:
            raise StoreError(f"the store {self.path} was deleted or replaced; restart driftscope")

    def _can_join_log(self) -> bool:
        return os.access(self.path.parent, os.W_OK) or self._log.exists()

    def _migrate(self, upgrade: bool) -> None:
        found = self._format()
        if not self.read_only and self.query("PRAGMA journal_mode")[0][0] != "wal":
            self._use_log()
        if found >= len(MIGRATIONS):
            return
        if found == 1 and not upgrade:
            self.in_format_1 = True
            self.close()
            return
        if self.read_only:
            raise Unavailable(f"{self.path} is not ready; open it once without --read-only")
        with self.transaction() as connection:
            # Asked again, as another process may have migrated it while this one waited for the lock.
            for script in MIGRATIONS[self._format() :]:
                for statement in statements(script):
                    connection.execute(statement)

    def _use_log(self) -> None:
        # SQLite does not wait for the lock here, and two processes may be making the store at once.
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self.query("PRAGMA auto_vacuum = INCREMENTAL")
                mode = self.query("PRAGMA journal_mode = WAL")[0][0]
                break
            except StoreError as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
        # Without the log, any viewer would hold up the collector.
        if mode != "wal":
            raise StoreError(
                f"SQLite cannot keep a write-ahead log for {self.path}; set DRIFTSCOPE_HOME to a local disk"
            )

    def _format(self) -> int:
        """The store's format. `user_version` is the oldest format whose programs may still open it."""
        oldest: int = self.query("PRAGMA user_version")[0][0]
        if oldest > len(MIGRATIONS):
            raise Unavailable(f"{self.path} was written by a newer driftscope (format {oldest}); upgrade")
        if not self.query("SELECT 1 FROM sqlite_master WHERE name = 'format'"):
            return oldest
        return self.query("SELECT number FROM format")[0][0]

    @contextmanager
    def _errors(self) -> Generator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StoreError(f"the store {self.path}: {error}") from error


def _create_private(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Not opened if it exists: closing any descriptor of it would drop this process's SQLite locks.
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    _make_private(path, unwanted_bits=0o037)  # A group that `share_with` let in may go on reading.


def _make_private(path: Path, unwanted_bits: int) -> None:
    for file in _files(path):
        if file.stat().st_mode & unwanted_bits:
            file.chmod(0o600)


def _files(path: Path) -> list[Path]:
    """The database and those of its log files that exist."""
    files = [Path(f"{path}{suffix}") for suffix in ("", "-wal", "-shm")]
    return [file for file in files if file.exists()]
