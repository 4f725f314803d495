"""What Gemini CLI shows of a session: a summary in its file, and its state in its pane's title."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from ...conversation.data import Json, obj, objs, string
from ...core.records import Label, Presence, SessionInfo
from ...core.settings import DEFAULT_LIMITS
from ..decoding import object_in
from ..file_ends import first_lines, last_bytes, last_lines, last_row_with, time_of
from ..observer import Birth, Observer, Step, path_of, texts_in, tool_step
from ..tmux import ListedPane
from ..transcript import file_stamp
from .authorship import QUESTION_TOOL, of_texts
from .files import is_whole

_SUMMARY_BYTES = 2**16
_PROMPT_LOG_BYTES = 2**20
_SETTLED = ("success", "error", "cancelled")
_STATE_MARKS = {"✋": Presence("waiting"), "◇": Presence("idle"), "✦": Presence("busy")}


class GeminiObserver(Observer):
    def label(self, info: SessionInfo) -> Label:
        path = path_of(info)
        if is_whole(path):
            fields = _whole(path, file_stamp(path))
        else:
            fields = obj(last_row_with(b'"summary"', last_bytes(path, _SUMMARY_BYTES)).get("$set"))
        return Label(string(fields.get("summary")) or None)

    def first_prompt(self, info: SessionInfo) -> str:
        for message in _first_rows(path_of(info)):
            if message.get("type") == "user":
                texts = texts_in(message.get("displayContent")) or texts_in(message.get("content"))
                if typed := next((author.typed for author in of_texts(texts) if author.typed), ""):
                    return typed
        return ""

    def last_step(self, info: SessionInfo) -> Step | None:
        for message in _last_rows(path_of(info)):
            time = time_of(message)
            if message.get("type") == "user":
                return Step("thinking", time)
            if message.get("type") != "gemini":
                continue
            tools = objs(message.get("toolCalls"))
            if tool := next((tool for tool in tools if tool.get("status") not in _SETTLED), None):
                return tool_step(string(tool.get("name")), tool.get("args"), time, QUESTION_TOOL)
            text = "\n".join(texts_in(message.get("content")))
            return Step("reply", time, text) if text and not tools else Step("thinking", time)
        return None

    def birth(self, info: SessionInfo) -> Birth:
        path = path_of(info)
        # Only what is typed at a prompt goes into this log.
        log = path.parent.parent / "logs.json"
        typed = _prompt_log(log, file_stamp(log))
        return Birth(_start_time(path), headless=bool(typed) and info.id.encode() not in typed)

    def shown_status(self, info: SessionInfo, step: Step | None, pane: ListedPane | None) -> Presence | None:
        return _STATE_MARKS.get(pane.title[:1]) if pane else None


@lru_cache(maxsize=1)
def _whole(path: Path, _stamp: str) -> Json:
    return object_in(last_bytes(path, min(path.stat().st_size, DEFAULT_LIMITS.line_bytes)))


@lru_cache(maxsize=8)
def _prompt_log(path: Path, stamp: str) -> bytes:
    return last_bytes(path, _PROMPT_LOG_BYTES) if stamp else b""


@lru_cache(maxsize=256)
def _start_time(path: Path) -> float:
    header = obj(next(_first_rows(path), None))
    return time_of({"timestamp": header.get("startTime")})


def _first_rows(path: Path) -> Iterator[Json]:
    """The header, and then the messages."""
    if is_whole(path):
        chat = _whole(path, file_stamp(path))
        yield from (chat, *objs(chat.get("messages")))
        return
    with path.open("rb") as file:
        yield from map(object_in, first_lines(file))


def _last_rows(path: Path) -> Iterator[Json]:
    if is_whole(path):
        return reversed(objs(_whole(path, file_stamp(path)).get("messages")))
    return map(object_in, last_lines(path))
