"""Children and private files that must not outlive this process, however it ends."""

import fcntl
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from . import paths, sweeper

# A folder is locked just after it is made.
_UNLOCKED_SECONDS = 60

_lock = threading.RLock()
_sweeper: "subprocess.Popen[bytes] | None" = None


def hold(path: Path) -> None:
    """The file or folder goes when this process does, unless it is released first."""
    _tell(_sweepers_input(), str(path.absolute()), True)


def release(path: Path) -> None:
    _forget(str(path.absolute()))


@contextmanager
def process_group() -> Generator[Callable[[], None]]:
    """Yields the `preexec_fn` for a child in a session of its own, which is ended if this process dies.

    The child reports itself, or a kill just after its start would leave it unknown. It takes no lock
    to do so, which makes that safe among threads.
    """
    name = uuid.uuid4().hex
    orders = _sweepers_input()
    try:
        yield lambda: _tell(orders, name, os.getpid())
    finally:
        _forget(name)


def _sweepers_input() -> IO[bytes]:
    global _sweeper
    with _lock:
        if _sweeper is None or _sweeper.poll() is not None:
            _sweeper = subprocess.Popen(
                [sys.executable, "-I", "-S", sweeper.__file__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        assert _sweeper.stdin
        return _sweeper.stdin


def _forget(name: str) -> None:
    if _sweeper and _sweeper.stdin:
        _tell(_sweeper.stdin, name, None)


def _tell(orders: IO[bytes], name: str, what: int | bool | None) -> None:
    with suppress(BrokenPipeError):  # Another sweeper is started when one is next needed.
        os.write(orders.fileno(), f"{json.dumps([name, what])}\n".encode())


class Scratch:
    """A private folder. It is locked while in use, so one that a power cut left can be told and removed."""

    def __init__(self, parent: Path | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="driftscope-", dir=parent))
        lock = os.open(self.path, os.O_RDONLY)
        self._finalizer = weakref.finalize(self, _remove, self.path, lock)
        with suppress(OSError):  # Some network disks have no locks, and then nothing there looks abandoned.
            fcntl.flock(lock, fcntl.LOCK_EX)
        hold(self.path)

    def remove(self) -> None:
        """A method, so that whoever keeps it as a callback keeps the folder too."""
        self._finalizer()


def _remove(folder: Path, lock: int) -> None:
    sweeper.remove(folder)
    os.close(lock)
    release(folder)


def fork_folder() -> Scratch:
    remove_abandoned_forks()
    return Scratch(paths.private_dir(_forks()))


def has_forks() -> bool:
    """Whether any driftscope of this user has a session open to fork."""
    return any(_forks().glob("*"))


def remove_abandoned_forks() -> None:
    for folder in _forks().glob("*"):
        with suppress(OSError):  # It is in use, or has just gone.
            lock = os.open(folder, os.O_RDONLY)
            try:
                if time.time() - os.fstat(lock).st_mtime > _UNLOCKED_SECONDS:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    sweeper.remove(folder)
            finally:
                os.close(lock)


def _forks() -> Path:
    return paths.data_dir() / "forks"
