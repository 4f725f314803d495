"""Follows a JSONL file through partial lines, truncation and replacement, in bounded memory.

Reading and decoding lines is a third of a first reading's time. The rest is spread thinly over the analysis.
"""

import codecs
import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from ..core.encodings import wide_encoding
from ..core.records import Batch, Event, Skipped
from ..core.settings import Limits
from .decoding import Damaged, check_nesting, run_together

S = TypeVar("S", bound=Struct)
_CHUNK = 2**20
_BUFFER = 2**18
_BATCH_BYTES = 4 * 2**20
_BATCH_SKIPS = 1000
_SAMPLE = 1024


class LineReader(ABC, Generic[S]):
    """Turns one agent's lines into events. All that it remembers is in `state`, which holds no prose."""

    def __init__(self, path: Path, state: S, limits: Limits) -> None:
        self.path = path
        self.limits = limits
        self.state: S = state
        self.events: list[Event] = []
        self.faults: list[str] = []  # of the line being fed, where the rest of it could still be used

    def trimmed(self, line: bytes) -> bytes:
        """The line without parts that are never read, which saves decoding them. It may be left empty."""
        return line

    @abstractmethod
    def feed(self, line: bytes) -> None:
        """Raises Damaged or msgspec.ValidationError if the line cannot be used."""

    @abstractmethod
    def flush(self, final: bool) -> None:
        """Emits what is still open, as it stands. A later, fuller sighting merges with it."""


class _Place(Struct, array_like=True):
    offset: int = 0
    line: int = 0
    inode: int = 0
    modified: int = 0
    checksum: int = 0  # of the file's first bytes and those before `offset`
    mid_line: bool = False  # The rest of this line has been dealt with.
    state: Raw = Raw(b"\xc0")


def follow(
    kind: type[LineReader[S]], shape: type[S], path: Path, cursor: bytes, final: bool, limits: Limits
) -> Iterator[Batch]:
    with path.open("rb", buffering=_BUFFER) as file:
        if encoding := wide_encoding(file.read(4)):
            import shutil
            import tempfile

            file.seek(0)
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(codecs.EncodedFile(file, "utf-8", encoding, "replace"), copy)
                yield from _batches(kind(path, shape(), limits), copy, _Place(), True)
        else:
            place, state = _resume(file, cursor, shape)
            yield from _batches(kind(path, state, limits), file, place, final)


def read_stream(reader: LineReader[S], stream: IO[bytes]) -> Iterator[Batch]:
    """All of a finished log that is not a plain file, such as a compressed one. There is no cursor."""
    place = _Place()
    more = True
    while more:
        skipped: list[Skipped] = []
        # Whole lines are taken at once, as going back in a stream means starting it again.
        more = _read_some(reader, stream, place, True, skipped, reader.limits.line_bytes + 1)
        yield Batch(_flushed(reader, final=not more), skipped)


def read_from(reader: LineReader[S], offset: int) -> list[Event]:
    """The events in the whole lines from `offset` on. What cannot be read is passed over."""
    with reader.path.open("rb", buffering=_BUFFER) as file:
        place = _Place(offset, mid_line=offset > 0 and os.pread(file.fileno(), 1, offset - 1) != b"\n")
        while _read_some(reader, file, place, True, []):
            pass
    reader.flush(True)
    return reader.events


def _resume(file: IO[bytes], cursor: bytes, shape: type[S]) -> tuple[_Place, S]:
    """Where to go on from. If the file is no longer the one that was read, that is its start."""
    try:
        place = msgspec.msgpack.decode(cursor, type=_Place)
        state = msgspec.msgpack.decode(place.state, type=shape)
    except msgspec.DecodeError:
        return _Place(), shape()
    status = os.fstat(file.fileno())
    grown = status.st_size > place.offset or status.st_mtime_ns == place.modified
    if grown and status.st_ino == place.inode and _checksum(file, place.offset) == place.checksum:
        return place, state
    return _Place(), shape()


def _checksum(file: IO[bytes], offset: int) -> int:
    size = min(offset, _SAMPLE)
    return zlib.crc32(os.pread(file.fileno(), size, 0) + os.pread(file.fileno(), size, offset - size))


def _batches(reader: LineReader[S], file: IO[bytes], place: _Place, final: bool) -> Iterator[Batch]:
    more = True
    while more:
        skipped: list[Skipped] = []
        more = _read_some(reader, file, place, final, skipped)
        events = _flushed(reader, final and not more)
        status = os.fstat(file.fileno())
        place.inode, place.modified = status.st_ino, status.st_mtime_ns
        place.checksum = _checksum(file, place.offset)
        place.state = Raw(msgspec.msgpack.encode(reader.state))
        yield Batch(events, skipped, msgspec.msgpack.encode(place))


def _flushed(reader: LineReader[S], final: bool) -> list[Event]:
    reader.flush(final)
    events = reader.events.copy()
    reader.events.clear()
    return events


def _read_some(
    reader: LineReader[S],
    file: IO[bytes],
    place: _Place,
    final: bool,
    skipped: list[Skipped],
    chunk: int = _CHUNK,
) -> bool:
    """Feeds the reader one batch of lines, and says whether there may be more."""
    longest = reader.limits.line_bytes
    deepest = reader.limits.json_depth
    file.seek(place.offset)
    if place.mid_line:
        size, ended = _rest_of_line(file)
        place.offset, place.mid_line = place.offset + size, not ended
        if not ended:
            return False
    readline, trimmed, stop = file.readline, reader.trimmed, place.offset + _BATCH_BYTES
    while place.offset < stop and len(skipped) < _BATCH_SKIPS:
        line = readline(chunk)
        size, ended = len(line), line.endswith(b"\n")
        if not ended:
            if size == chunk:
                rest, ended = _rest_of_line(file)
                size += rest
                if size <= longest:
                    file.seek(place.offset)
                    line = file.read(size)
            # A JSON object that parses is whole, so it need not wait for its newline.
            if not ended and size <= longest and not (final and size) and not line.rstrip().endswith(b"}"):
                return False
        try:
            if size > longest:
                raise Damaged(f"longer than the limit of {longest:,} bytes (limits.line_bytes)")
            if wanted := trimmed(line) if ended else line:
                _feed(reader, wanted, deepest)
        except (Damaged, msgspec.ValidationError) as error:
            if size > longest or ((ended or final) and line.strip(b"\xef\xbb\xbf\0 \t\r\n")):
                skipped.append(Skipped(str(reader.path), place.line + 1, str(error)))
            if not ended and size <= longest:
                return False  # Its writer may yet finish it.
        if reader.faults:
            skipped.append(Skipped(str(reader.path), place.line + 1, reader.faults[0]))
            reader.faults.clear()
        place.offset += size
        place.line += 1
        if not ended:
            place.mid_line = True
            return False
    return True


def _feed(reader: LineReader[S], line: bytes, deepest: int) -> None:
    if len(line) > deepest:
        check_nesting(line, deepest)
    try:
        reader.feed(line)
    except Damaged:
        rows = run_together(line)
        if not rows:
            raise
        for row in rows:
            reader.feed(row)


def _rest_of_line(file: IO[bytes]) -> tuple[int, bool]:
    """Passes over the rest of a line without keeping it: its size, and whether it had an end."""
    size = 0
    while piece := file.readline(_CHUNK):
        size += len(piece)
        if piece.endswith(b"\n"):
            return size, True
    return size, False
