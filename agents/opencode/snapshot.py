"""The parts of an OpenCode session that make up its context, and edited copies of its database."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import msgspec

from ...conversation.data import Json, as_object, count, obj, string, to_json, without
from ...conversation.forms.base import Part
from ...core.errors import InputError, Unavailable
from ...core.sources import Source
from ..authorship import Author
from ..decoding import Damaged, decode_or_none, object_in
from ..forking.snapshot import Edit, Snapshot
from . import log_format
from .authorship import Authorship, overflowed, typed_to_tool
from .log_format import CLEARED, PART
from .rows import MessageRow, SessionRow
from .storage import open_storage


class _Message(NamedTuple):
    id: str
    position: int
    time: float
    data: Json
    parts: list[tuple[Json, list[Part]]]  # each as it is stored, and as the model is sent it


class OpenCodeSnapshot(Snapshot):
    def __init__(self, path: Path, session: str, longest_line: int) -> None:
        super().__init__()
        self.session = session
        self.agent = "build"
        found, rows = _load(path, session, longest_line)
        self.title = found.title or ""
        self.has_undone = found.first_undone is not None
        self._authorship = Authorship(found.directory)
        self._overflowed = False
        self._prompts: set[str] = set()
        messages = [self._take(position, row) for position, row in enumerate(rows)]
        self.summaries = sum(message.data.get("summary") is True for message in messages)  # finished or not
        self._live = _since_compaction(messages)
        self.turns = len(self._prompts)
        turn = 0
        for message in self._live:
            turn += message.id in self._prompts
            for at, (_, parts) in enumerate(message.parts):
                for number, part in enumerate(parts):
                    self.add((message.id, at, number), message.position, part, message.time, turn=turn)

    def _take(self, position: int, row: MessageRow) -> _Message:
        data = object_in(row.data)
        message = _Message(row.id, position, row.created / 1000, data, [])
        is_users = data.get("role") == "user"
        decoded = [decode_or_none(PART, stored) or log_format.Part() for stored in row.parts]
        for stored, part in zip(row.parts, decoded, strict=True):
            if is_users:
                author = self._authorship.of_part(part, self._overflowed)
            else:
                author = Author(Source.NOTES if data.get("summary") is True else Source.AGENT)
            if author.starts_turn:
                self._prompts.add(row.id)
            answers = typed_to_tool(part)
            self.typed += filter(None, [author.typed, *answers])
            body = object_in(stored)
            self.todo.take(string(body.get("tool")), obj(obj(body.get("state")).get("input")))
            sent = _sent(part, body, author, is_users)
            if answers:
                sent[-1].source = Source.USER
            message.parts.append((body, sent))
        if is_users:
            self._overflowed = overflowed(decoded)
        self._note(data)
        return message

    def _note(self, data: Json) -> None:
        tokens = obj(data.get("tokens"))
        self.mid_turn = "completed" not in obj(data.get("time")) or data.get("finish") == "tool-calls"
        if data.get("role") == "user":
            self.effort = string(obj(data.get("model")).get("variant") or data.get("variant")) or None
        elif _is_summary(data):
            self.saw_compaction()
        elif not data.get("summary") and data.get("modelID"):
            self.model = string(data.get("modelID"))
            self.provider = string(data.get("providerID"))
            self.fixed_prompt = self.agent = string(data.get("agent")) or self.agent
            read = [tokens.get("input"), *obj(tokens.get("cache")).values()]
            self.saw_call(sum(count(size) or 0 for size in read), count(tokens.get("output")))
            self.subscription = bool(tokens.get("output")) and not data.get("cost")

    def apply(self, edit: Edit, path: Path) -> None:
        """Leaves in this copy of the database only the edited context, as plain messages in order."""
        kept = [(m.data, parts) for m in self._live if (parts := list(_edited(m, edit)))]
        template = next(m.data for m in reversed(self._live) if m.data.get("role") == "assistant")
        for prompt, reply in edit.append:
            answerer = without(template, "error") | {"finish": "stop"}
            kept += [
                (self._asker(), [{"type": "text", "text": prompt}]),
                (answerer, [{"type": "text", "text": reply}]),
            ]
        start = int(time.time() * 1000) - len(kept)
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript("DELETE FROM part; DELETE FROM message; UPDATE session SET revert = NULL")
            for at, (data, parts) in enumerate(kept):
                self._insert(database, f"{at:020d}", start + at, data, parts)

    def add_prompt(self, text: str, path: Path) -> None:
        """Puts a message of the user's at the end of this copy of the database."""
        with closing(sqlite3.connect(path)) as database, database:
            [last] = database.execute("SELECT max(id) FROM message").fetchone()
            key = f"{string(last).removeprefix('msg_')}0"  # Messages are in the order of their ids.
            parts: list[Json] = [{"type": "text", "text": text}]
            self._insert(database, key, int(time.time() * 1000), self._asker(), parts)

    def _asker(self) -> Json:
        model = {"providerID": self.provider, "modelID": self.model}
        return {"role": "user", "agent": self.agent, "model": model}

    def _insert(
        self, database: sqlite3.Connection, key: str, now: int, data: Json, parts: list[Json]
    ) -> None:
        name = f"msg_{key}"
        plain = without(data, "summary") | {"time": {"created": now, "completed": now}}
        row = "id, session_id, time_created, time_updated, data"
        values = [name, self.session, now, now, to_json(plain)]
        database.execute(f"INSERT INTO message ({row}) VALUES (?, ?, ?, ?, ?)", values)
        for number, part in enumerate(parts):
            values = [f"prt_{key}{number:06d}", self.session, now, now, to_json(part), name]
            database.execute(f"INSERT INTO part ({row}, message_id) VALUES (?, ?, ?, ?, ?, ?)", values)


def _load(path: Path, session: str, longest_line: int) -> tuple[SessionRow, list[MessageRow]]:
    """The session's messages, without those that the user has undone."""
    try:
        with open_storage(path, longest_line, superseded=False) as storage:
            found = next((row for row in storage.sessions() if row.id == session), None)
            if found is None:
                raise Unavailable(f"{path} does not hold the session {session}")
            return found, list(takewhile(lambda row: row.id != found.first_undone, storage.messages(session)))
    except (Damaged, msgspec.ValidationError, InputError) as error:
        raise Unavailable(f"could not read {path}: {error}") from error


def _is_summary(data: Json) -> bool:
    return data.get("summary") is True and bool(data.get("finish")) and not data.get("error")


def _since_compaction(messages: list[_Message]) -> list[_Message]:
    """The request for the last summary, the summary, the tail that it kept, and all that came after."""
    summary = next((message for message in reversed(messages) if _is_summary(message.data)), None)
    request = next((m for m in messages if summary and m.id == summary.data.get("parentID")), None)
    if summary is None or request is None:
        return messages
    tail = {string(body.get("tail_start_id")) for body, _ in request.parts}
    start = next((message.position for message in messages if message.id in tail), request.position)
    return [request, summary, *messages[start : request.position], *messages[summary.position + 1 :]]


def _sent(part: log_format.Part, body: Json, author: Author, is_users: bool) -> list[Part]:
    role = "user" if is_users else "assistant"
    if part.type == "text" and part.text and not part.ignored:
        return [Part(role, "text", part.text, source=author.block_source)]
    if part.type == "reasoning":
        return [Part(role, "thinking", part.text or "", signed=bool(body.get("metadata")))]
    if part.type == "compaction":
        return [Part(role, "text", "What did we do so far?", source=Source.NOTES)]
    if part.is_media:
        return [Part(role, "media", f"[{part.mime}]", media=1)]
    if part.type == "tool" and part.state:
        return _tool_parts(part.tool, string(body.get("callID")), part.state)
    return []


def _tool_parts(name: str, call: str, state: log_format.ToolState) -> list[Part]:
    parts = [Part("assistant", "tool_call", to_json(state.input), tool_name=name, call_id=call)]
    if state.status in ("completed", "error"):
        text = CLEARED if state.time and state.time.compacted else state.error or state.output or ""
        failed = state.status == "error" or bool(state.metadata and state.metadata.exit)
        parts.append(Part("tool", "tool_result", text, call_id=call, failed=failed))
    return parts


def _edited(message: _Message, edit: Edit) -> Iterator[Json]:
    for at, (body, parts) in enumerate(message.parts):
        places = [(message.id, at, number) for number in range(len(parts))]
        texts = [edit.changes.get(place, part.text) for place, part in zip(places, parts, strict=True)]
        if not texts or texts[0] is None:
            continue
        changed = any(place in edit.changes for place in places)
        if body["type"] == "tool" and changed:
            state = obj(body["state"])
            result: Json = {"error" if state["status"] == "error" else "output": texts[-1], "attachments": []}
            yield body | {"state": state | {"input": as_object(texts[0])} | result}
        elif changed or body["type"] == "compaction":
            yield {"type": "text", "text": texts[0]}
        else:
            # A provider's id for an item refers to the reasoning that went with it.
            yield without(body, "metadata") if places[0] in edit.voided else body
