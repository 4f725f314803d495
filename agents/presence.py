"""Which sessions are running. Only a process that uses the home a session was read from can be its own."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Literal

from ..core.records import Presence, SessionInfo
from .claude_code.presence import registered
from .processes import AgentProcess, agent_processes
from .transcript import CLAUDE_CODE, CODEX, OPENCODE, file_stamp

Status = Literal["busy", "idle", "running"]
_CLOCK_SLACK = 2.0  # A process's start is known only to the second.
_TAIL = 2**18


def find_running(infos: Iterable[SessionInfo]) -> dict[str, Presence]:
    local = [info for info in infos if info.path and info.agent]
    if not local:
        return {}
    paths = (info.path or "" for info in local if info.agent == CLAUDE_CODE)
    claude_homes = {head for path in paths if (head := path.rpartition("/projects/")[0])}
    records = {id: found for home in claude_homes for id, found in registered(Path(home)).items()}
    running = {info.id: records[info.id] for info in local if info.id in records}
    placed = {presence.pid for presence in records.values()}
    groups: defaultdict[tuple[str, str, str], list[AgentProcess]] = defaultdict(list)
    for process in agent_processes():
        if process.pid not in placed and not (process.agent == CLAUDE_CODE and _registers(process.home)):
            groups[process.agent, process.home, process.cwd].append(process)
    for (agent, home, cwd), processes in groups.items():
        here = [i for i in local if i.agent == agent and i.cwd == cwd and (i.path or "").startswith(home)]
        running |= _match(processes, here)
    return running


def _registers(home: str) -> bool:
    """A Claude Code that keeps records of its processes needs no guessing."""
    return os.access(f"{home}sessions", os.F_OK)


def _match(processes: list[AgentProcess], infos: list[SessionInfo]) -> dict[str, Presence]:
    """Gives each process the latest session written since it started, so that `/clear` ends the old one."""
    written = {info.id: _last_written(info) for info in infos}
    free = sorted(infos, key=lambda info: -written[info.id])
    found: dict[str, Presence] = {}
    for process in sorted(processes, key=lambda process: -process.started):
        active = (info for info in free if written[info.id] >= process.started - _CLOCK_SLACK)
        resumed = (info for info in free if info.id in process.arguments)
        if info := next(active, None) or next(resumed, None):
            free.remove(info)
            path = info.path or ""
            status = _codex_status(path, file_stamp(path)) if info.agent == CODEX else "running"
            found[info.id] = Presence(status, process.pid, process.pane, exact=False)
    return found


def _last_written(info: SessionInfo) -> float:
    path = Path(info.path or "")
    try:
        if info.agent == OPENCODE:
            from .opencode.storage import storage_stamp

            return _opencode_times(path, storage_stamp(path)).get(info.id, 0)
        return path.stat().st_mtime
    except (OSError, sqlite3.Error):
        return 0


@lru_cache(maxsize=4)
def _opencode_times(path: Path, _stamp: str) -> dict[str, float]:
    from .opencode.storage import open_storage

    with open_storage(path) as storage:
        return {session.id: session.updated / 1000 for session in storage.sessions()}


@lru_cache(maxsize=64)
def _codex_status(path: str, _stamp: str) -> Status:
    try:
        with Path(path).open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL, 0))
            tail = file.read()
    except OSError:
        return "running"
    started = tail.rfind(b'"type":"task_started"')
    ended = max(tail.rfind(b'"type":"task_complete"'), tail.rfind(b'"type":"turn_aborted"'))
    return "running" if started == ended else "busy" if started > ended else "idle"
