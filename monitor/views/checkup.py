"""What `doctor` checks. It reads, and changes nothing."""

import os
import shlex
import shutil
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import psutil
from msgspec import Struct

from ...agents import catalog
from ...agents.adapter import walk
from ...agents.registry import ADAPTERS
from ...core.errors import DriftscopeError
from ...core.failure_log import failure_log
from ...core.paths import config_file, store_file
from ...core.pruning import used_bytes
from ...core.settings import load_settings
from ...core.store import Store
from ...core.text import plural
from ...discipline.hooks.install import installed
from ...discipline.hooks.notes import error_file
from ...otel import unseen_notes
from ..collector.collector import collecting_since
from ..config.tables import check_settings
from ..monitor import live_status
from ..sources.follower import unread_files
from ..sources.lookalikes import why_unread
from ..summaries.analysis import broken_rules
from ..summaries.refresh import failed_analyses
from ..summaries.rows import RowFeed

_LITTLE_DISK = 200 * 2**20
_WINDOWS_USERS = Path("/mnt/c/Users")
_STARTING_SECONDS = 30
_NETWORK_FILE_SYSTEMS = frozenset(
    ["nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "webdav", "afs", "ceph", "glusterfs", "lustre", "sshfs"]
)


class Check(Struct, frozen=True):
    name: str
    status: Literal["ok", "note", "problem"]
    detail: str


def check_all() -> list[Check]:
    groups: dict[str, Callable[[], Iterator[Check]]] = {
        "settings": _settings,
        "agents": _agents,
        "hooks": _hooks,
        "shim": _shim,
        "disk": _disk,
        "store": _store,
        "failures": _failures,
    }
    checks: list[Check] = []
    for name, group in groups.items():
        try:
            checks.extend(group())
        except (DriftscopeError, OSError) as error:
            checks.append(Check(name, "problem", str(error)))
    return checks


def _settings() -> Iterator[Check]:
    path = config_file()
    if not path.exists():
        yield Check("settings", "ok", f"defaults; there is no {path}")
        return
    faults = check_settings(load_settings())
    yield from (Check("settings", "problem", fault) for fault in faults)
    if not faults:
        yield Check("settings", "ok", str(path))


def _agents() -> Iterator[Check]:
    transcripts = list(catalog.discover())
    counts = Counter(transcript.agent for transcript in transcripts)
    for agent, adapter in ADAPTERS.items():
        program = adapter.program
        places = ", ".join(str(place.path) for place in catalog.locations() if place.agent == agent)
        found = f"{plural(counts[agent], 'file')} in {places}"
        if counts[agent] and not shutil.which(program):
            yield Check(agent, "note", f"{found}; `{program}` is not on PATH, so it cannot be probed")
        else:
            yield Check(agent, "ok" if counts[agent] else "note", found)
    yield from _unread({transcript.path for transcript in transcripts})
    if "WSL_DISTRO_NAME" in os.environ:
        yield from _windows_side()
    if not shutil.which("tmux"):
        yield Check("tmux", "note", "not installed; compaction and handoff will give you text to paste")


def _windows_side() -> Iterator[Check]:
    """They are not read unasked, since the drive may hold other people's folders."""
    homes = [{"HOME": str(user)} for user in _WINDOWS_USERS.glob("*")]
    places = [place for home in homes for adapter in ADAPTERS.values() for place in adapter.locations(home)]
    if found := [str(place.path) for place in places if place.exists]:
        command = shlex.join(["driftscope", *found])
        yield Check("wsl", "note", f"sessions on the Windows side are not collected; to watch: {command}")


def _unread(known: set[Path]) -> Iterator[Check]:
    """Files in the CLIs' folders that look like sessions and are not read."""
    for agent, adapter in ADAPTERS.items():
        places = [place.path for place in adapter.locations(os.environ)]
        folders = {path.parent if adapter.one_file_for_all else path for path in places}
        files = (path for folder in folders for path in walk(folder, ("",)) if path not in known)
        outside = (path for path in files if known.isdisjoint(path.parents))
        unread = [(path, reason) for path in outside if (reason := why_unread(path))]
        if unread:
            path, reason = unread[0]
            yield Check(agent, "note", f"{plural(len(unread), 'file')} not read, such as {path}: {reason}")


def _hooks() -> Iterator[Check]:
    hooked = [agent for agent in ADAPTERS if installed(agent, str(Path.cwd()))]
    if hooked:
        yield Check("hooks", "ok", f"installed for {', '.join(hooked)}")
    else:
        yield Check(
            "hooks", "note", "not installed; `driftscope hooks install` makes agents keep their duties"
        )
    if error_file().exists():
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(error_file().stat().st_mtime))
        yield Check("hooks", "note", f"one failed at {when} and let the agent go on; see {error_file()}")


def _shim() -> Iterator[Check]:
    for left, text in unseen_notes.recent():
        yield Check("shim", "note", f"as of {time.strftime('%Y-%m-%d %H:%M', time.localtime(left))}, {text}")


def _disk() -> Iterator[Check]:
    folder = next(parent for parent in store_file().resolve().parents if parent.exists())
    if (free := shutil.disk_usage(folder).free) < _LITTLE_DISK:
        yield Check("disk", "problem", f"only {free / 2**20:.0f} MiB free; see `driftscope prune`")
    mounts = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    kind = next((mounts[place] for place in (folder, *folder.parents) if place in mounts), "")
    if kind.removeprefix("fuse.") in _NETWORK_FILE_SYSTEMS:
        risk = "use from two machines can corrupt it; set DRIFTSCOPE_HOME to a local disk"
        yield Check("disk", "problem", f"the store is on a network file system ({kind}), where {risk}")
    if sqlite3.sqlite_version_info < (3, 51, 3):
        fault = (
            "a very rare race between writers can corrupt a store, unless the fix of 3.51.3 was backported"
        )
        yield Check("sqlite", "note", f"{sqlite3.sqlite_version}: {fault}")


def _failures() -> Iterator[Check]:
    if failure_log().exists():
        yield Check("failures", "note", f"tracebacks of what went wrong are in {failure_log()}")


def _problems(**found: str | None) -> list[Check]:
    return [Check(name, "problem", problem) for name, problem in found.items() if problem]


def _store() -> Iterator[Check]:
    path = store_file()
    if not path.exists():
        if collecting_since(path):
            yield Check("store", "problem", f"{path} was deleted under a running driftscope; restart that")
        else:
            yield Check("store", "ok", f"none yet; the monitor will make {path}")
        yield from _problems(rules=broken_rules([str(Path.cwd())]))
        return
    with Store.open(read_only=True) as store:
        damage = store.file_damage()
        size = f"{plural(len(store.session_ids()), 'session')}, {used_bytes(store) / 2**20:.1f} MiB"
        yield Check("store", "problem", damage) if damage else Check("store", "ok", f"{path}: {size}")
        yield from _collector(store)
        yield from _problems(
            analysis=failed_analyses(store),
            rules=broken_rules([str(Path.cwd()), *store.rows.folders()]),
            unread=unread_files(store),
        )
        unread = dict(store.unread())
        if skipped := [skip for skip in store.skipped() if skip.line or skip.path not in unread]:
            first = skipped[0]
            example = f"{first.path}:{first.line or 1}: {first.reason}"
            yield Check("skipped", "note", f"{plural(len(skipped), 'damaged line')}, such as {example}")
        changed = {
            f.statement for row in RowFeed(store, 50).changed() for f in row.findings if f.kind == "format"
        }
        yield from (Check("format", "problem", statement) for statement in sorted(changed))


def _collector(store: Store) -> Iterator[Check]:
    status = live_status(store, time.time())
    if status is None:
        since = collecting_since(store.path)
        if since and time.time() - since > _STARTING_SECONDS:
            yield Check(
                "collector", "problem", "it holds the lock and writes nothing to this store; restart it"
            )
        else:
            yield Check("collector", "note", "not running; start `driftscope` or `driftscope serve`")
        return
    yield Check("collector", "ok", f"process {status.pid}, {plural(len(status.running), 'running session')}")
    for name, problem in status.problems.items():
        if name not in ("analysis", "rules", "unread"):  # Those are checked whether or not a collector runs.
            yield Check(name, "problem", problem)
