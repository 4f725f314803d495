"""The user's `config.toml`. Each feature declares its own table as a struct and reads it with `section`."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, cast

from msgspec import Meta, Struct

from .paths import config_file
from .userfiles import convert, read_toml

Positive = Annotated[int, Meta(gt=0)]
Share = Annotated[float, Meta(gt=0, lt=1)]


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Base of every settings table: a misspelt key is an error, not a silent default."""


S = TypeVar("S", bound=Table)


class Limits(Table, frozen=True):
    line_bytes: Positive = 64 * 2**20
    otlp_request_bytes: Positive = 64 * 2**20
    json_depth: Annotated[int, Meta(gt=0, le=500)] = 200


class Thresholds(Table, frozen=True):
    """The method's defaults; see docs/probes.md."""

    drift: Share = 0.20
    handoff: Share = 0.30
    accuracy_margin: Share = 0.10
    false_alarm: Share = 0.02
    hard_tokens: Positive = 200
    compact_at: Share = 0.60


class ScreenSettings(Table, frozen=True):
    theme: Literal["auto", "dark", "light", "terminal"] = "auto"
    ascii: bool = False
    mouse: bool = True


def section(name: str, shape: type[S]) -> S:
    """The table `name`, with defaults for what it leaves out. Read again when the file changes."""
    path = config_file()
    try:
        status = path.stat()
    except OSError:
        return shape()
    return convert(_tables(path, status.st_mtime_ns, status.st_size).get(name, {}), shape, path, name)


def limits() -> Limits:
    return section("limits", Limits)


def thresholds() -> Thresholds:
    return section("thresholds", Thresholds)


@lru_cache(maxsize=2)
def _tables(path: Path, _modified: int, _size: int) -> dict[str, Any]:
    return {name.lower(): _lower_keys(table) for name, table in read_toml(path).items()}


def _lower_keys(table: Any) -> Any:
    """One level only: keys further down may be the user's own names."""
    if not isinstance(table, dict):
        return table
    return {key.lower(): value for key, value in cast(dict[str, Any], table).items()}
