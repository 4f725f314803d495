"""Attributes that came from outside, read under any of their spellings. Absurd values raise ValueError."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, TypeVar

import msgspec

from ...conversation.data import MOST_TOKENS
from ...core.readings import RECEIVED
from ...core.text import digest

K = TypeVar("K")
V = TypeVar("V")
LONGEST_NAME = 256

# Claims on an event. All are above any that a local file gives, and a surer session has a lower one.
NAMED_SESSION = RECEIVED
INHERITED_SESSION, CONTINUED_SESSION, TRACE_SESSION = 2e12, 3e12, 4e12


def text(attributes: Mapping[str, Any], names: Iterable[str]) -> str | None:
    for name in names:
        if (value := attributes.get(name)) is not None:
            if type(value) is str and value:
                return value if len(value) <= LONGEST_NAME else bounded(value)
            if type(value) is int:
                return str(value)
    return None


def bounded(name: str) -> str:
    """Long names that differ stay different."""
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 17]}-{digest(name)}"


def count(attributes: Mapping[str, Any], names: Iterable[str]) -> int | None:
    for name in names:
        value = attributes.get(name)
        if type(value) is int and 0 <= value <= MOST_TOKENS:
            return value
        if value is not None and value != "":
            return _loose_count(name, value)
    return None


def sound_count(attributes: Mapping[str, Any], names: Iterable[str], faults: list[str]) -> int | None:
    """A count that makes no sense is unknown, and is named in `faults`."""
    try:
        return count(attributes, names)
    except ValueError as error:
        faults.append(f"{error}, and is taken as unknown")
        return None


def _loose_count(name: str, value: Any) -> int:
    try:
        number = float(value) if type(value) in (str, float) else -1.0
    except ValueError:
        number = -1.0
    if not (0 <= number <= MOST_TOKENS and number.is_integer()):
        raise ValueError(f"{name} is {str(value)[:40]!r}, not a count from 0 to {MOST_TOKENS:,}")
    return int(number)


def parsed(value: Any) -> Any:
    """A structured attribute, whether it came as one or as JSON text. Text cut short gives None."""
    if not isinstance(value, str):
        return value
    try:
        return msgspec.json.decode(value)
    except (msgspec.DecodeError, RecursionError):
        return None


class BoundedDict(dict[K, V]):
    """Holds the latest `most` entries and up to a quarter more, so memory stays flat."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self._most = most
        self._full = most + most // 4

    def keep(self, key: K, value: V) -> V:
        """Makes it the latest entry, also if it is there already."""
        self.pop(key, None)
        self[key] = value
        if len(self) > self._full:
            self.trim()
        return value

    def trim(self) -> None:
        """For those who assign entries, which is quicker than `keep`."""
        if len(self) > self._full:
            for key in list(islice(self, len(self) - self._most)):
                del self[key]
