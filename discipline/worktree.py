"""What has changed in a project's files, and which of it is newer than the log or the changelog."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct

from .log_entries import coverage_of
from .patterns import path_matches
from .project import Project
from .rules import FILE_NAME, listed

_NOT_SOURCES = ("node_modules", "__pycache__", "venv", "target", "build", "dist")
_MOST_FILES = 200_000


class ChangedFile(Struct, frozen=True):
    path: str
    status: str  # new, modified, deleted or committed; without git, changed
    modified: float


class UnloggedChanges(Struct, frozen=True):
    record: str  # the log or changelog
    latest_entry: float | None  # None if it has none
    changes: tuple[ChangedFile, ...]


def git(root: Path, *arguments: str) -> str | None:
    """Its output, or None outside a repository. The repository's own settings can start no program."""
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false"]
    try:
        done = subprocess.run([*command, *arguments], cwd=root, capture_output=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout)


def uncommitted(root: Path) -> dict[str, str] | None:
    """Each changed file's status, by its path from `root`. None outside a repository."""
    prefix = git(root, "rev-parse", "--show-prefix")
    listing = git(root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", ".")
    if prefix is None or listing is None:
        return None
    return {
        entry[3:].removeprefix(prefix.rstrip("\n")): (
            "deleted" if "D" in entry[:2] else "new" if entry[0] in "?A" else "modified"
        )
        for entry in listing.split("\0")
        if entry
    }


def find_unlogged(project: Project) -> list[UnloggedChanges]:
    """For the log and the changelog, where the project has them. No transcript is needed."""
    root = project.root
    records = [name for name in (project.rules.post_write.log, project.changelog) if name]
    if root is None or not records or not root.is_dir():
        return []
    dirty = uncommitted(root)
    return [_unlogged_in(record, project, root, dirty, records) for record in records]


def _unlogged_in(
    record: str, project: Project, root: Path, dirty: dict[str, str] | None, records: list[str]
) -> UnloggedChanges:
    file = root / record
    latest = file.stat().st_mtime if file.is_file() else None
    commit, _, committed_at = (git(root, "log", "-1", "--format=%H %ct", "--", record) or "").partition(" ")
    if latest and commit and record not in (dirty or ()):
        latest = min(latest, float(committed_at) + 1)  # A checkout sets a file's time, but adds no entry.
    is_log = latest is not None and record == project.rules.post_write.log
    coverage = coverage_of(file, root, set(dirty or ())) if is_log else None
    earliest = (coverage.everything or coverage.first) if coverage else latest
    if dirty is None:
        statuses = dict.fromkeys(islice(_files(root), _MOST_FILES), "changed")
    else:
        span = f"{commit}..HEAD" if commit else f"--since=@{int(earliest)} +0000" if earliest else "-0"
        statuses = dict.fromkeys(_committed(root, span), "committed") | dirty

    def logged_until(path: str) -> float:
        if coverage is None or latest is None:
            return latest or 0
        # Without git, nothing tells a change from a file that is older than the log.
        return min(max(coverage.until(path), coverage.first if dirty is None else 0), latest)

    wanted = covered_paths(project, record)
    changes = (
        ChangedFile(path, status, _modified(root / path))
        for path, status in sorted(statuses.items())
        if path not in (*records, FILE_NAME) and (not wanted or path_matches(path, wanted))
    )
    unlogged = tuple(change for change in changes if change.modified > logged_until(change.path))
    return UnloggedChanges(record, min(coverage.latest, latest) if coverage and latest else latest, unlogged)


def newly_committed(root: Path, records: Sequence[str]) -> list[str]:
    """The files that the last commit added, and any since one of these records was last committed."""
    commit = (git(root, "log", "-1", "--format=%H", "--", *records) or "").strip() if records else ""
    spans = ["HEAD^!", *([f"{commit}..HEAD"] if commit else [])]
    return sorted({path for span in spans for path in _committed(root, span, "--diff-filter=A")})


def _committed(root: Path, *selection: str) -> list[str]:
    names = git(root, "log", *selection, "--format=", "--name-only", "--no-renames", "--relative", "-z")
    return [name for name in (names or "").split("\0") if name]


def covered_paths(project: Project, record: str) -> tuple[str, ...]:
    """The paths whose edits the rules say must be recorded there. None named means all."""
    asking = [o.when for o in project.rules.obligation or () if path_matches(record, listed(o.then.edits))]
    return tuple(pattern for when in asking for pattern in listed(when.edits))


def _modified(path: Path) -> float:
    """For a deleted file, its folder's time, less a moment: writing the entry itself may have set that.

    So a deletion can be listed again when its folder next changes.
    """
    place = next(place for place in (path, *path.parents) if os.path.lexists(place))
    return place.lstat().st_mtime - (0 if place == path else 2)


def _files(root: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name[0] != "." and name not in _NOT_SOURCES]
        yield from (Path(folder, name).relative_to(root).as_posix() for name in names if name[0] != ".")
