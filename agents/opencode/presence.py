"""What OpenCode shows of a session: its title, in its database and on its pane, and its dialogs."""

import re
from collections import deque
from functools import lru_cache
from pathlib import Path

from ...conversation.data import obj, string
from ...core.records import Label, Presence, SessionInfo
from ..decoding import object_in
from ..observer import Birth, Observer, Step, path_of, tool_step
from ..tmux import ListedPane
from .authorship import QUESTION_TOOL
from .rows import MessageRow, SessionRow
from .storage import open_storage, storage_stamp

_UNTITLED = re.compile(r"(?:New|Child) session - \d{4}-")
_TITLE_START = "OC | "
_HOME_SCREEN_TITLE = "OpenCode"
_APPROVAL_DIALOG = "△ Permission required"
_RECENT_MILLISECONDS = 600_000


class OpenCodeObserver(Observer):
    def label(self, info: SessionInfo) -> Label:
        session = _session(info)
        title = string(session.title) if session else ""
        return Label(title if title and not _UNTITLED.match(title) else None)

    def first_prompt(self, info: SessionInfo) -> str:
        with open_storage(path_of(info)) as storage:
            first = next(storage.messages(info.id), None)
        parts = map(object_in, first.parts if first else ())
        texts = (string(part.get("text")) for part in parts if not part.get("synthetic"))
        return next(filter(None, texts), "")

    def last_step(self, info: SessionInfo) -> Step | None:
        session = _session(info)
        if session is None:
            return None
        with open_storage(path_of(info)) as storage:
            recent = storage.messages(info.id, (session.updated - _RECENT_MILLISECONDS, ""))
            last = deque(recent, maxlen=1) or deque(storage.messages(info.id), maxlen=1)
        return _step(last[0]) if last else None

    def last_written(self, info: SessionInfo) -> float:
        session = _session(info)
        return session.updated / 1000 if session else 0

    def birth(self, info: SessionInfo) -> Birth:
        session = _session(info)
        return Birth(session.created / 1000 if session else 0)

    def is_in_title(self, info: SessionInfo, pane_title: str) -> bool | None:
        title = self.label(info).title
        if pane_title == _HOME_SCREEN_TITLE:  # also shown until a session has its title
            return False if title else None
        if not pane_title.startswith(_TITLE_START):
            return None
        shown = pane_title.removeprefix(_TITLE_START).removesuffix("...").removesuffix("…")
        return title is not None and title.startswith(shown)

    def shown_status(self, info: SessionInfo, step: Step | None, pane: ListedPane | None) -> Presence | None:
        if pane and step and step.kind == "tool" and _APPROVAL_DIALOG in pane.pane.visible_text():
            return Presence("waiting")
        return None


def _session(info: SessionInfo) -> SessionRow | None:
    path = path_of(info)
    return _sessions(path, storage_stamp(path)).get(info.id)


@lru_cache(maxsize=4)
def _sessions(path: Path, _stamp: str) -> dict[str, SessionRow]:
    with open_storage(path) as storage:
        return {session.id: session for session in storage.sessions()}


def _step(row: MessageRow) -> Step:
    message = object_in(row.data)
    parts = [object_in(part) for part in row.parts]
    time = row.created / 1000
    for part in parts:
        state = obj(part.get("state"))
        if state.get("status") in ("pending", "running"):
            return tool_step(string(part.get("tool")), state.get("input"), time, QUESTION_TOOL)
    completed = obj(message.get("time")).get("completed")
    goes_on = message.get("finish") == "tool-calls" and not message.get("error")
    if goes_on or not isinstance(completed, int | float):
        return Step("thinking", time)
    text = "\n".join(string(part.get("text")) for part in parts if part.get("type") == "text")
    return Step("reply", completed / 1000, text)
