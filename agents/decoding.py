"""Decoding one JSON value from a log: limits, repairs, and the values that every format has."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from itertools import accumulate
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Raw
from msgspec.json import Decoder

from ..conversation.data import MOST_TOKENS, Json, count, obj
from ..core.text import one_line

T = TypeVar("T")
Count = Annotated[int, Meta(ge=0, le=10**12)]
# A count as it was logged, to be read with `read_count`: an odd one must not fail its row.
AnyCount = object
NOTHING = Raw(b"")
UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)

_SURROGATES = re.compile(
    rb"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_LATEST = 2**33
_ROWS = Decoder(Raw)
_ANY = Decoder[object](object, float_hook=float)


class Damaged(Exception):
    """A record that cannot be used. The message says why."""


def decode(decoder: Decoder[T], data: bytes | Raw) -> T:
    """Raises Damaged for broken JSON, and msgspec.ValidationError for sound JSON of another shape."""
    try:
        return decoder.decode(data)
    except msgspec.ValidationError:
        raise
    except UNREADABLE:
        pass
    # JavaScript writes half a surrogate pair when it cuts a string short; editors add marks and padding.
    text = bytes(data).decode("utf-8", "replace").strip("\ufeff\0 \t\r\n")
    try:
        return decoder.decode(_SURROGATES.sub(lambda match: match[1] or b"?", text.encode()))
    except msgspec.ValidationError:
        raise
    except RecursionError as error:
        raise Damaged("nested too deeply") from error
    except msgspec.DecodeError as error:
        raise Damaged(f"not valid JSON: {str(error).removeprefix('JSON is malformed: ')}") from error


def decode_or_none(decoder: Decoder[T], data: bytes | Raw) -> T | None:
    """None for data that is missing, broken or of another shape."""
    try:
        return decode(decoder, data) if data else None
    except (Damaged, msgspec.ValidationError):
        return None


def object_in(data: bytes | Raw) -> Json:
    """Empty if the data is no JSON object."""
    return obj(decode_or_none(_ANY, data))


def run_together(line: bytes) -> list[bytes]:
    """The rows of a line that holds several, as when a writer was stopped before its newline."""
    try:
        rows = _ROWS.decode_lines(line)
    except UNREADABLE:
        return []
    return [bytes(row) for row in rows] if len(rows) > 1 else []


def read_count(value: AnyCount, name: str, faults: list[str]) -> int | None:
    """The count, or None. One that makes no sense is named in `faults`."""
    if value is None or (type(value) is int and 0 <= value <= MOST_TOKENS):
        return value
    number = count(value)
    if number is None:
        faults.append(f"`{name}` is {one_line(repr(value), 40)}, which is no count; the rest was read")
    return number


def looks_random(id: str) -> bool:
    """Whether an id can name one thing in any session. Some gateways count from 1, or have one id for all."""
    return len(id) >= 16 and len(set(id)) >= 10 and any(map(str.isdigit, id))


def check_nesting(data: bytes, limit: int) -> None:
    if too_deep(data, limit):
        raise Damaged(f"nested deeper than the limit of {limit} (limits.json_depth)")


def too_deep(data: bytes, limit: int) -> bool:
    """Whether JSON nests beyond the limit. Each test is dearer than the last, and is rarely reached."""
    # `replace` finds single bytes several times faster than `count` does.
    if len(data) - len(data.replace(b"[", b"").replace(b"{", b"")) <= limit:
        return False
    brackets = data.translate(_SQUARE, _NOT_BRACKETS)
    rounds = min(limit // 2, 6)
    for _ in range(rounds):
        brackets = brackets.replace(b"[]", b"")
    if brackets.count(b"[") + rounds <= limit:
        return False
    brackets = _STRING.sub(b"", data).translate(_SQUARE, _NOT_BRACKETS)
    return any(depth > limit for depth in accumulate(1 if byte == ord("[") else -1 for byte in brackets))


def seconds(stamp: str | float | None, default: float) -> float:
    """Unix seconds from ISO 8601 (UTC unless it says otherwise), or from seconds or milliseconds."""
    if not stamp:
        return default
    if isinstance(stamp, str):
        try:
            moment = datetime.fromisoformat(stamp)
        except ValueError:
            return default
        time = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    else:
        time = stamp / 1000 if stamp > _LATEST else stamp
    return time if 0 < time < _LATEST else default


@lru_cache(maxsize=64)
def version_at_least(version: str | None, *least: int) -> bool:
    return tuple(int(part) for part in re.findall(r"\d{1,9}", version or "")[:3]) >= least
