"""What Claude Code shows of a session: a record for each process, and titles at the transcript's end."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import msgspec
import psutil

from ...conversation.data import Json, obj, objs, string
from ...core.records import Label, Presence, SessionInfo
from ..authorship import Author
from ..decoding import UNREADABLE, object_in
from ..file_ends import first_lines, last_bytes, last_lines, last_row_with, time_of
from ..observer import Observer, Step, path_of, texts_in, tool_step
from ..one_process import UNREADABLE_PROCESS, is_alive
from . import authorship

_STATUSES: dict[str | None, Literal["busy", "idle", "waiting"]] = {
    "busy": "busy",
    "idle": "idle",
    "waiting": "waiting",
}
_LONGEST_START = 300
# Claude Code repeats a title as the file grows, since its own list reads only this much of the end.
_TITLE_BYTES = 2**16


class _Record(msgspec.Struct, rename="camel"):
    """`sessions/<pid>.json`."""

    pid: int
    session_id: str
    status: str | None = None
    waiting_for: str | None = None
    status_updated_at: float | None = None
    tmux: str | None = None
    started_at: float | None = None
    proc_start: str | None = None


class ClaudeObserver(Observer):
    def label(self, info: SessionInfo) -> Label:
        end = last_bytes(path_of(info), _TITLE_BYTES)
        title = _given_title(end) or _earlier_title(path_of(info)) or _own_summary(end)
        branch = _last_value("gitBranch", end)
        return Label(title, None if branch == "HEAD" else branch)

    def first_prompt(self, info: SessionInfo) -> str:
        with path_of(info).open("rb") as file:
            rows = (object_in(line) for line in first_lines(file) if b'"user"' in line)
            for row in rows:
                if row.get("type") != "user" or row.get("isSidechain"):
                    continue
                for text in _texts(row):
                    if words := authorship.approved_plan(text) or _author(row, text).typed:
                        return words
        return ""

    def last_step(self, info: SessionInfo) -> Step | None:
        answered: set[str] = set()
        step: Step | None = None
        reply_id = None
        for line in last_lines(path_of(info)):
            row = object_in(line) if b'"parentUuid"' in line else {}
            if row.get("isSidechain") or row.get("type") not in ("user", "assistant"):
                continue
            blocks = objs(obj(row.get("message")).get("content"))
            kinds = {string(block.get("type")) for block in blocks}
            if row["type"] == "assistant":
                id = obj(row.get("message")).get("id")
                if step and reply_id and id != reply_id:
                    return step
                reply_id = id
            # Tools that were asked for together are answered one by one, so an earlier one may be open.
            if "tool_result" in kinds:
                answered.update(string(block.get("tool_use_id")) for block in blocks)
                step = step or Step("thinking", time_of(row))
            elif "tool_use" in kinds:
                for id, tool in _tools(row, blocks):
                    step = step.after(tool) if step and id in answered else tool
            elif step := step or _spoken(row):
                return step
        return step

    def registered(self, infos: Sequence[SessionInfo]) -> dict[str, Presence]:
        homes = {(info.path or "").rpartition("/projects/")[0] for info in infos} - {""}
        return {id: presence for home in homes for id, presence in _registered(Path(home)).items()}

    def keeps_register(self, path_prefix: str) -> bool:
        return os.access(f"{path_prefix}sessions", os.F_OK)


def _given_title(data: bytes) -> str | None:
    return _last_value("customTitle", data) or _last_value("aiTitle", data)


def _earlier_title(path: Path) -> str | None:
    """Older versions write it once, after the first exchange."""
    with path.open("rb", buffering=0) as file:
        return _given_title(file.read(_TITLE_BYTES * 4))


def _last_value(key: str, data: bytes) -> str | None:
    return string(last_row_with(f'"{key}"'.encode(), data).get(key)) or None


def _own_summary(data: bytes) -> str | None:
    """The title in older versions, which also write other sessions' summaries into the file."""
    row = last_row_with(b'"leafUuid"', data)
    own = f'"uuid":"{string(row.get("leafUuid"))}"'.encode(errors="replace") in data
    return string(row.get("summary")) or None if own else None


def _texts(row: Json) -> list[str]:
    return texts_in(obj(row.get("message")).get("content"))


def _author(row: Json, text: str) -> Author:
    return authorship.of_text(text, authorship.marks_of(row))


def _tools(row: Json, blocks: list[Json]) -> Iterator[tuple[str, Step]]:
    for block in reversed(blocks):
        if block.get("type") == "tool_use":
            name = string(block.get("name"))
            step = tool_step(name, block.get("input"), time_of(row), authorship.QUESTION_TOOL)
            yield string(block.get("id")), step


def _spoken(row: Json) -> Step | None:
    """None for what sets no model to work, such as a local command."""
    texts = _texts(row)
    if row["type"] == "assistant":
        goes_on = not texts or obj(row.get("message")).get("stop_reason") == "tool_use"
        return Step("thinking", time_of(row)) if goes_on else Step("reply", time_of(row), texts[-1])
    if any(text.startswith(authorship.INTERRUPTED) for text in texts):
        return Step("reply", time_of(row))
    if any(_author(row, text).starts_turn for text in texts):
        return Step("thinking", time_of(row))
    return None


def _registered(home: Path) -> dict[str, Presence]:
    """The sessions with a live process, by id."""
    found: dict[str, Presence] = {}
    for path in (home / "sessions").glob("*.json"):
        try:
            record = msgspec.json.decode(path.read_bytes(), type=_Record)
            if _is_running(record):
                found[record.session_id] = _presence(record)
        except (*UNREADABLE_PROCESS, *UNREADABLE):
            continue
    return found


def _presence(record: _Record) -> Presence:
    pane = record.tmux[record.tmux.rfind("%") :] if record.tmux and "%" in record.tmux else None
    status = _STATUSES.get(record.status)
    if status is None or status == "busy":
        return Presence(status or "running", record.pid, pane)
    since = record.status_updated_at and record.status_updated_at / 1000
    if status == "idle":
        return Presence(status, record.pid, pane, since=since)
    asks = "question" if record.waiting_for == "input needed" else "approval"
    return Presence(status, record.pid, pane, asks=asks, since=since)


def _is_running(record: _Record) -> bool:
    """A record outlives a crash, and by then its pid may be another program's."""
    if sys.platform == "linux" and record.proc_start and record.proc_start.isdigit():
        fields = Path(f"/proc/{record.pid}/stat").read_bytes().rpartition(b")")[2].split()
        return fields[0] != b"Z" and fields[19].decode() == record.proc_start
    if not is_alive(record.pid):
        return False
    started = psutil.Process(record.pid).create_time()
    return record.started_at is None or abs(record.started_at / 1000 - started) < _LONGEST_START
