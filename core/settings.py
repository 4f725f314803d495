"""The user's `config.toml`. An entry point calls `load_settings` once and passes the result down."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar, cast

from msgspec import Meta, Struct

from .paths import config_file
from .userfiles import convert, read_toml

Positive = Annotated[int, Meta(gt=0)]
Share = Annotated[float, Meta(gt=0, lt=1)]


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Base of every table that users write: a misspelt key is an error, not a silent default."""


class ConfigTable(Table, frozen=True):
    """A table of config.toml. Each feature declares its own."""

    table_name: ClassVar[str]


S = TypeVar("S", bound=ConfigTable)
Tables = dict[str, Any]


class Limits(ConfigTable, frozen=True):
    table_name = "limits"

    line_bytes: Positive = 64 * 2**20
    otlp_request_bytes: Positive = 64 * 2**20
    json_depth: Annotated[int, Meta(gt=0, le=500)] = 200
    proxy_request_bytes: Positive = 64 * 2**20


DEFAULT_LIMITS = Limits()


class Thresholds(ConfigTable, frozen=True):
    """The method's defaults; see docs/probes.md."""

    table_name = "thresholds"

    drift: Share = 0.20
    quick_margin: Share = 0.30  # the drop that a quick all-clear rules out
    handoff: Share = 0.30
    accuracy_margin: Share = 0.10
    false_alarm: Share = 0.02
    hard_tokens: Positive = 200
    compact_at: Share = 0.60


class ScreenSettings(ConfigTable, frozen=True):
    table_name = "screen"

    theme: Literal["auto", "dark", "light", "terminal"] = "auto"
    ascii: bool = False
    mouse: bool = True
    notify: Literal["off", "bell", "desktop"] = "off"  # when a session begins to wait, or has a new alert


class Settings:
    """config.toml as it was when it was loaded. `Settings()` holds the defaults."""

    def __init__(self, tables: Tables | None = None, path: Path = Path("config.toml")) -> None:
        self.tables = tables or {}
        self.path = path
        self._converted: dict[str, ConfigTable] = {}

    def table(self, shape: type[S]) -> S:
        """That table, with defaults for what the file leaves out. Raises InputError for a fault in it."""
        name = shape.table_name
        if name not in self._converted:
            self._converted[name] = convert(self.tables.get(name, {}), shape, self.path, name)
        return cast(S, self._converted[name])

    def overriding(self, table: ConfigTable) -> "Settings":
        """A copy with this table in place of the file's, as for options on the command line."""
        copy = Settings(self.tables, self.path)
        copy._converted = self._converted | {table.table_name: table}
        return copy

    @property
    def limits(self) -> Limits:
        return self.table(Limits)

    @property
    def thresholds(self) -> Thresholds:
        return self.table(Thresholds)


def load_settings() -> Settings:
    """The file as it is now; it is parsed again only when it changes. Raises InputError if it is not TOML."""
    path = config_file()
    try:
        status = path.stat()
    except OSError:
        return Settings(path=path)
    return Settings(_tables(path, status.st_mtime_ns, status.st_size), path)


@lru_cache(maxsize=2)
def _tables(path: Path, _modified: int, _size: int) -> Tables:
    return {name.lower(): _lower_keys(table) for name, table in read_toml(path).items()}


def _lower_keys(table: Any) -> Any:
    """One level only: keys further down may be the user's own names."""
    if not isinstance(table, dict):
        return table
    return {key.lower(): value for key, value in cast(dict[str, Any], table).items()}
