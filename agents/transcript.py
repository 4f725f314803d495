"""The names shared by every agent's reader."""

import os
from pathlib import Path
from typing import NamedTuple

# Starts what our own hooks hand back, which some CLIs log as if the user had typed it.
HOOK_MARK = "[driftscope]"
SQLITE_MARK = b"SQLite format 3\0"  # starts a database file


class Transcript(NamedTuple):
    """A file with sessions in it. For OpenCode it is the database, or the older `storage` folder."""

    agent: str
    path: Path


class Location(NamedTuple):
    agent: str
    path: Path
    exists: bool


def answered(question: str, answer: str) -> str:
    """The user's answer with the agent's question, without which "the second" would mean nothing."""
    return f"{answer} (answering: {' '.join(question.split())})"


def file_stamp(path: str | Path) -> str:
    try:
        status = os.stat(path)  # noqa: PTH116 - callers in a hot loop pass plain strings
    except OSError:
        return ""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"


def written_since(path: Path, time: float) -> bool:
    try:
        return not time or path.stat().st_mtime >= time
    except OSError:
        return False
