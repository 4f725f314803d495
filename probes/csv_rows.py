"""The rows of a CSV file as a spreadsheet or a script saves it, one at a time."""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

LONGEST_CELL = 2**24
_SEPARATORS = ",;\t|"
_TITLE_LINES = 10
_OPEN_QUOTE = "a quote opens in this row and is not closed, so the rows below would be lost"


@dataclass(frozen=True)
class Layout:
    """What one kind of file holds."""

    contents: str  # for messages, such as "measurements"
    required: Sequence[str]  # A row may end after the last of these.
    optional: Sequence[str]
    # Whether a line within a cell, cut at the separator, is a row that an open quote swallowed.
    is_row: Callable[[list[str], list[str]], bool]  # its parts, and the header
    aliases: Mapping[str, str] = field(default_factory=dict[str, str])

    def columns(self, cells: list[str]) -> list[str]:
        names = (column_name(cell[:200]) for cell in cells)
        return [self.aliases.get(name, name) for name in names]


def csv_rows(lines: Iterator[str], path: Path, layout: Layout) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line, and its cells by column."""
    opening = list(_opening(lines))
    start, separator, header = _find_header(opening, path, layout)
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    reader = _reader(chain(opening[start:], lines), separator)
    end = start
    try:
        for cells in reader:
            line = end + 1
            end = start + reader.line_num
            if end > line and any(layout.is_row(parts, header) for parts in _inner_lines(cells, separator)):
                raise InputError(_OPEN_QUOTE, path, line)
            if "".join(cells).strip() in ("", "```"):
                continue
            if layout.columns(cells[:1]) == header[:1] and layout.columns(cells) == header:
                continue
            if "".join(cells[len(header) :]).strip():
                cause = f"{len(cells)} cells under {len(header)} columns; quote any that hold {separator!r}"
                raise InputError(cause, path, line)
            row = dict(zip(header, cells, strict=False))
            if layout.required[-1] not in row:
                raise InputError(f"the row ends before {layout.required[-1]}", path, line)
            yield line, row
    except csv.Error as error:
        raise InputError(f"not valid CSV: {error}; is a quote left open?", path, end + 1) from error


@lru_cache(maxsize=1024)
def column_name(heading: str) -> str:
    return "_".join(heading.lower().replace("-", " ").rstrip(".: ").split())


def _reader(lines: Iterable[str], separator: str) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _inner_lines(cells: list[str], separator: str) -> Iterator[list[str]]:
    """A later stray quote makes an open one valid CSV, so the lines within a cell are looked at."""
    for line in (line for cell in cells for line in cell.split("\n")[1:]):
        yield [part.strip(' "').lower() for part in line.split(separator)]


def _opening(lines: Iterator[str]) -> Iterator[str]:
    """The lines among which the header must be."""
    written = 0
    for line in islice(lines, 1000):
        yield line
        written += bool(line.strip())
        if written == _TITLE_LINES:
            return


def _find_header(opening: list[str], path: Path, layout: Layout) -> tuple[int, str, list[str]]:
    """The header's index among the lines, its separator and its columns."""
    required = layout.required
    candidates = [
        (n, separator, layout.columns(next(_reader([line[:10_000]], separator))))
        for n, line in enumerate(opening)
        if line.strip()
        for separator in _SEPARATORS
    ]
    if not candidates:
        raise InputError(f"no {layout.contents}", path)
    index, separator, header = max(candidates, key=lambda found: len(set(required) & set(found[2])))
    if missing := [name for name in required if name not in header]:
        cause = f"no column {', '.join(missing)}; the header needs {', '.join(required)}"
        raise InputError(cause, path, index + 1)
    if twice := [name for name in (*required, *layout.optional) if header.count(name) > 1]:
        raise InputError(f"two columns are called {twice[0]}", path, index + 1)
    return index, separator, header
