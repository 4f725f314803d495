"""What one hook leaves for the next in a session.

It is a small file and not a row in the store, so that a hook never waits for a lock or a disk flush.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from ...core.paths import data_dir, private_dir
from ...core.text import digest

_KEPT_SECONDS = 30 * 86400


class Note(msgspec.Struct):
    folder: str | None = None  # where the session started; an agent may since have left it
    # Where in the transcript the oldest turn with something owing began.
    offset: int | None = None
    since: float = 0
    owed: tuple[str, ...] = ()
    reviewed: bool = True  # A stop has looked at the work since the last prompt.
    searched: int = 0  # how far the transcript has been searched for a compaction
    # How often the agent was sent back in this turn, and the last thing it had done by then.
    turn: str = ""
    returns: int = 0
    last_action: str = ""
    waived: tuple[str, ...] = ()  # The user said to leave these chores, and they have not been done since.
    told: tuple[str, ...] = ()  # digests of the faults that the last stop found, which cannot be undone


def _path(session: str) -> Path:
    return data_dir() / "hooks" / f"{digest(session, length=32)}.json"


def pins_file(session: str) -> Path:
    return _path(session).with_suffix(".pins")


def heard_from(session: str) -> bool:
    """Whether this session has called a hook."""
    return _path(session).exists()


def load(session: str) -> Note:
    try:
        return msgspec.json.decode(_path(session).read_bytes(), type=Note)
    except (OSError, msgspec.DecodeError):
        return Note()


def save(session: str, note: Note) -> None:
    path = _path(session)
    draft = private_dir(path.parent) / f"{path.stem}.{os.getpid()}.tmp"
    draft.write_bytes(msgspec.json.encode(note))
    draft.replace(path)


def remove(sessions: Iterable[str]) -> None:
    for session in sessions:
        _path(session).unlink(missing_ok=True)
        pins_file(session).unlink(missing_ok=True)


def forget_old() -> None:
    for path in _path("").parent.glob("*"):
        with suppress(OSError, ValueError):
            note = path.with_suffix(".json")  # Pins last as long as their session calls hooks.
            if time.time() - max(p.stat().st_mtime for p in (path, note) if p.exists()) > _KEPT_SECONDS:
                path.unlink()


def error_file() -> Path:
    return data_dir() / "hooks" / "last-error.txt"
