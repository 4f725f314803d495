"""Reads OpenCode's sessions. Rows change in place, so each session's unfinished end is read again."""

import sqlite3
from collections.abc import Iterator
from copy import deepcopy
from itertools import chain, dropwhile, pairwise, takewhile
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.json import Decoder

from ...core.errors import InputError
from ...core.records import Batch, Event, SessionInfo, Skipped
from ...core.settings import Limits
from ..decoding import Damaged, check_nesting, decode
from . import NAME
from .database import Database
from .log_format import MESSAGE, PART, Message, Part
from .messages import Messages, Progress
from .rows import MessageRow, SessionRow, Storage
from .storage import open_storage

T = TypeVar("T")
_CURSOR = msgspec.msgpack.Decoder(dict[str, Progress])
_BATCH_EVENTS = 5000


def read_sessions(path: Path, cursor: bytes, limits: Limits) -> Iterator[Batch]:
    try:
        known = _CURSOR.decode(cursor)
    except msgspec.DecodeError:
        known = {}
    try:
        with open_storage(path, limits.line_bytes) as storage:
            yield from _Reader(path, storage, known, limits).batches(None)
        return
    except sqlite3.Error as error:
        reason = f"not a readable OpenCode database: {error}"
    except (Damaged, msgspec.ValidationError) as error:
        reason = f"not a readable OpenCode export: {error}"
    except InputError as error:
        reason = error.cause
    yield Batch([], [Skipped(str(path), None, reason)], cursor)


def read_since(path: Path, session: str, time: float, limits: Limits) -> list[Event]:
    """The events of one session and its sub-agents from that time on."""
    with open_storage(path, limits.line_bytes) as storage:
        reader = _Reader(path, storage, {}, limits)
        reader.known = {id: Progress(after=(int(time * 1000), "")) for id in reader.sessions}
        return [event for batch in reader.batches(session) for event in batch.events]


class _Reader:
    def __init__(self, path: Path, storage: Storage, known: dict[str, Progress], limits: Limits) -> None:
        self.path = path
        self.storage = storage
        self.limits = limits
        self.sessions = {session.id: session for session in storage.sessions()}
        self.known = {id: progress for id, progress in known.items() if id in self.sessions}
        self.events: list[Event] = []
        self.skipped = [Skipped(str(path), None, reason) for reason in storage.unread()]

    def batches(self, only: str | None) -> Iterator[Batch]:
        for session in sorted(self.sessions.values(), key=lambda session: -session.updated):
            root = self._root(session)
            if only not in (None, root):
                continue
            progress = self.known.setdefault(session.id, Progress())
            if progress.seen != (session.updated, session.messages):
                for _ in self._session(session, root, progress):
                    if len(self.events) >= _BATCH_EVENTS:
                        yield self._batch()
        yield self._batch()

    def _batch(self) -> Batch:
        batch = Batch(self.events, self.skipped, msgspec.msgpack.encode(self.known))
        self.events = []
        self.skipped = []
        return batch

    def _root(self, session: SessionRow) -> str:
        for _ in self.sessions:
            if session.parent not in self.sessions:
                break
            session = self.sessions[session.parent or ""]
        return session.parent or session.id

    def _session(self, session: SessionRow, root: str, progress: Progress) -> Iterator[None]:
        """Reads what is new, pausing after each message."""
        parent, copied = None, set[int]()
        if progress.after[0] < session.created:
            parent, copied = self._originals(session)
        if not progress.after[1]:
            self.events.append(self._info(session, root, parent))
        reader = Messages(session, root, progress)
        settled = True
        progress.seen = None
        rows = self.storage.messages(session.id, progress.after)
        for row, following in pairwise(chain(rows, [None])):
            assert row
            message, parts = self._parse(row)
            if settled and not self._is_settled(session, row, message, parts, following):
                settled = False
                reader.progress = deepcopy(progress)
            if tail := next((part.tail_start_id for part in parts if part.tail_start_id), None):
                self._measure_tail(session, reader.progress, tail, row.id)
            events = reader.read(row, message, parts)
            if reader.faults:
                self._skip(row, reader.faults[0])
            if row.created in copied:
                reader.progress.zeros.undecided.clear()
            else:
                self.events += events
            if settled:
                progress.after = row.created, row.id
            yield
        if settled:
            progress.seen = session.updated, session.messages

    def _measure_tail(self, session: SessionRow, progress: Progress, first: str, request: str) -> None:
        """Sizes the latest messages, which a compaction keeps beside its summary."""
        rows = self.storage.messages(session.id, (progress.kept_since, ""))
        earlier = takewhile(lambda row: row.id != request, rows)
        tail = list(dropwhile(lambda row: row.id != first, earlier))
        measurer = Messages(session, session.id, Progress())
        reported = len(self.skipped)
        for row in tail:
            measurer.read(row, *self._parse(row))
        del self.skipped[reported:]
        progress.kept = measurer.progress.context.sizes
        if tail:
            progress.kept_since = tail[0].created

    def _is_settled(
        self,
        session: SessionRow,
        row: MessageRow,
        message: Message,
        parts: list[Part],
        following: MessageRow | None,
    ) -> bool:
        if message.role != "assistant":
            return following is not None
        if message.time.completed and not any(
            p.state and p.state.status in ("pending", "running") for p in parts
        ):
            return True
        # A prompt may be queued behind a reply in progress; a further reply means that it was cut off.
        later = self.storage.messages(session.id, (row.created, row.id)) if following else ()
        return any(b'"assistant"' in other.data for other in later)

    def _info(self, session: SessionRow, root: str, parent: str | None) -> SessionInfo:
        time = session.created / 1000
        if not isinstance(self.storage, Database):
            time -= 0.001  # Of two places with one session, the database is the one that OpenCode uses.
        info = SessionInfo(session=root, id=root, time=time, agent=NAME, origin="transcript")
        if root == session.id:
            info.cwd = session.directory
            info.version = session.version
            info.forked_from = parent
            info.path = str(self.path)
        return info

    def _originals(self, session: SessionRow) -> tuple[str | None, set[int]]:
        """A fork's parent, and the times of the messages that are counted there.

        A fork copies messages under new ids with their old times, which are before its own creation.
        """
        start = self._start(session)
        if start is None or start >= session.created:
            return None, set()
        parent, times = None, set[int]()
        for other in sorted(self.sessions.values(), key=lambda other: other.created):
            if (
                other.created < session.created
                and other.directory == session.directory
                and self._start(other) == start
            ):
                parent = parent or other.id
                times.update(
                    row.created for row in self.storage.messages(other.id) if row.created < session.created
                )
        return parent, times

    def _start(self, session: SessionRow) -> int | None:
        return next((row.created for row in self.storage.messages(session.id)), None)

    def _parse(self, row: MessageRow) -> tuple[Message, list[Part]]:
        message = self._decode(MESSAGE, row.data, row)
        if message and message.role not in ("user", "assistant"):
            self._skip(row, f"of a kind that is not known: {message.role[:40]!r}")
        parts = [self._decode(PART, data, row) for data in row.parts]
        return message or Message(), [part for part in parts if part]

    def _skip(self, row: MessageRow, reason: str) -> None:
        self.skipped.append(Skipped(str(self.path), None, f"message {row.id}: {reason}"))

    def _decode(self, decoder: Decoder[T], data: bytes, row: MessageRow) -> T | None:
        try:
            if not data:
                raise Damaged(f"empty, or longer than the limit of {self.limits.line_bytes:,} bytes")
            check_nesting(data, self.limits.json_depth)
            return decode(decoder, data)
        except (Damaged, msgspec.ValidationError) as error:
            self._skip(row, str(error))
            return None
