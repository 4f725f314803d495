"""A user's own measurements: CSV or JSONL, in time order."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from ..core.errors import InputError
from ..core.records import Skipped
from ..core.text import one_line, printable
from ..core.userfiles import read_text
from .probe import Sample

REQUIRED = ("session", "probe", "condition", "reasoning_tokens")
MAX_BYTES = 256 * 2**20
_SEPARATORS = ",;\t|"
_TITLE_LINES = 10
_UNKNOWN = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "none", "-"))
_TRUE, _FALSE = ("1", "1.0", "1,0", "true", "t", "yes", "y"), ("0", "0.0", "0,0", "false", "f", "no", "n")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([,.' \u00a0\u202f])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_FRACTIONAL = re.compile(r"\d+([.,])\d+")
_PLAIN = re.compile(r"\+?\d{1,12}(?:[.,]\d+)?(?:e\+?0?\d)?")
_Row = tuple[int, Mapping[str, Any]]


@dataclass
class Series:
    clean: list[Sample] = field(default_factory=list[Sample])
    context: list[Sample] = field(default_factory=list[Sample])


def read_measurements(path: Path) -> tuple[dict[str, Series], list[Skipped]]:
    """Each session's samples, and the rows that have no count."""
    text = read_text(path, MAX_BYTES)
    if re.match(r"\s*\[\s*\{", text):
        raise InputError("a JSON array; write one object a line (JSONL), as `jq -c '.[]'` does", path)
    is_json = any(line.lstrip().startswith("{") for line in text.lstrip().split("\n", 3)[:3])
    rows = _json_rows if is_json else _csv_rows
    decimal_marks = {_decimal_mark(row["reasoning_tokens"]) for _, row in rows(text, path)}
    sessions: dict[str, Series] = {}
    skipped: list[Skipped] = []
    spellings: dict[str, str] = {}
    for line, row in rows(text, path):
        try:
            session, probe, condition = (_label(row, name) for name in REQUIRED[:3])
            if (condition := _folded(condition)) not in ("clean", "context"):
                raise ValueError(f"condition is {one_line(condition, 40)!r}; it must be clean or context")
            tokens, correct = _count(row["reasoning_tokens"], decimal_marks), _truth(row.get("correct"))
        except ValueError as error:
            raise InputError(str(error), path, line) from error
        session, probe = spellings.setdefault(_folded(session), session), _folded(probe)
        series = sessions.setdefault(session, Series())
        if tokens is None:
            skipped.append(Skipped(str(path), line, "no reasoning_tokens; unknown is not counted as zero"))
        else:
            arm = series.clean if condition == "clean" else series.context
            arm.append(Sample(probe=probe, tokens=tokens, correct=correct))
    if not sessions:
        raise InputError("no measurements", path)
    return sessions, skipped


def _json_rows(text: str, path: Path) -> Iterator[_Row]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.lstrip().startswith(("#", "//", "```")):
            continue
        try:
            row = msgspec.convert(json.loads(line), dict[str, Any])  # `json` takes the NaN that Python writes
        except (ValueError, RecursionError) as error:
            raise InputError(f"not one JSON object: {error}", path, number) from error
        row = {_column(name): value for name, value in row.items()}
        if "reasoning_tokens" not in row:
            raise InputError("reasoning_tokens is missing; use null where it is unknown", path, number)
        yield number, row


def _csv_rows(text: str, path: Path) -> Iterator[_Row]:
    start, separator, header = _find_header(text, path)
    reader = csv.reader(io.StringIO(text.split("\n", start)[-1]), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            line = start + reader.line_num
            if "".join(cells).strip() in ("", "```"):
                continue
            if _column(cells[0]) == header[0] and _columns(cells) == header:
                continue
            if "".join(cells[len(header) :]).strip():
                cause = f"{len(cells)} cells under {len(header)} columns; quote any that hold {separator!r}"
                raise InputError(cause, path, line)
            row = dict(zip(header, cells, strict=False))
            if "reasoning_tokens" not in row:
                raise InputError("the row ends before reasoning_tokens", path, line)
            yield line, row
    except csv.Error as error:
        raise InputError(f"not valid CSV: {error}", path, start + reader.line_num) from error


def _find_header(text: str, path: Path) -> tuple[int, str, list[str]]:
    """The header's index among the lines, its separator and its columns."""
    lines = [(n, line) for n, line in enumerate(text.split("\n", 1000)[:1000]) if line.strip()]
    candidates = [
        (
            n,
            separator,
            _columns(next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))),
        )
        for n, line in lines[:_TITLE_LINES]
        for separator in _SEPARATORS
    ]
    if not candidates:
        raise InputError("no measurements", path)
    index, separator, header = max(candidates, key=lambda found: len(set(REQUIRED) & set(found[2])))
    if missing := [name for name in REQUIRED if name not in header]:
        cause = f"no column {', '.join(missing)}; the header needs {', '.join(REQUIRED)}"
        raise InputError(cause, path, index + 1)
    if twice := [name for name in (*REQUIRED, "correct") if header.count(name) > 1]:
        raise InputError(f"two columns are called {twice[0]}", path, index + 1)
    return index, separator, header


def _columns(cells: list[str]) -> list[str]:
    return [_column(cell) for cell in cells]


def _column(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split())


def _label(row: Mapping[str, Any], name: str) -> str:
    value = row.get(name)
    if not isinstance(value, str | int) or not str(value).strip():
        raise ValueError(f"{name} is missing")
    return str(value).strip()


def _folded(label: str) -> str:
    """Labels that differ only in letter case or Unicode form are one label."""
    return unicodedata.normalize("NFKC", printable(label)).casefold()


def _decimal_mark(value: object) -> str | None:
    """The mark in a value such as 812.5 or 1523.871, where it cannot stand for thousands."""
    found = _FRACTIONAL.fullmatch(text := str(value).strip())
    return found[1] if found and not _GROUPED.fullmatch(text) else None


def _count(value: object, decimal_marks: set[str | None]) -> int | None:
    text = str(value).strip().lower()
    if text in _UNKNOWN:
        return None
    # 1,234 and 1.234 are thousands, as a count is whole, unless other rows use that mark for decimals.
    grouped = _GROUPED.fullmatch(text) if isinstance(value, str) else None
    if grouped and grouped[1] not in decimal_marks:
        text = text.replace(grouped[1], "")
    if not _PLAIN.fullmatch(text):
        raise ValueError(f"reasoning_tokens is {one_line(str(value), 40)!r}; it must be a count of 0 or more")
    return round(float(text.replace(",", ".")))


def _truth(value: object) -> bool | None:
    text = str(value).strip().lower()
    if text not in (*_UNKNOWN, *_TRUE, *_FALSE):
        raise ValueError(
            f"correct is {one_line(str(value), 40)!r}; it must be true or false, 1 or 0, or empty"
        )
    return None if text in _UNKNOWN else text in _TRUE
