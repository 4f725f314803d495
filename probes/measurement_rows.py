"""The rows of a measurements file, as a spreadsheet or a script saves it, one at a time."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import msgspec

from ..core.errors import InputError
from .csv_rows import Layout, column_name, csv_rows

REQUIRED = ("session", "probe", "condition", "reasoning_tokens")
CONDITIONS = ("clean", "context")
Row = tuple[int, Mapping[str, Any]]  # its line, and its values by column


def read_rows(file: TextIO, path: Path) -> Iterator[Row]:
    """From the start of the file."""
    file.seek(0)
    head = [line.lstrip("\ufeff") for line in islice(filter(str.strip, file), 3)]
    if re.match(r"\s*\[\s*\{", "".join(line[:1000] for line in head)):
        raise InputError("a JSON array; write one object a line (JSONL), as `jq -c '.[]'` does", path)
    file.seek(0)
    lines = chain([file.readline().lstrip("\ufeff")], file)
    is_json = any(line.lstrip().startswith("{") for line in head)
    if is_json:
        return _json_rows(lines, path)
    return csv_rows(lines, path, Layout("measurements", REQUIRED, ("correct",), _is_row))


def _json_rows(lines: Iterable[str], path: Path) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.lstrip().startswith(("#", "//", "```")):
            continue
        try:
            row = msgspec.convert(json.loads(line), dict[str, Any])  # `json` takes the NaN that Python writes
        except (ValueError, RecursionError) as error:
            raise InputError(f"not one JSON object: {error}", path, number) from error
        row = {column_name(name): value for name, value in row.items()}
        if "reasoning_tokens" not in row:
            raise InputError("reasoning_tokens is missing; use null where it is unknown", path, number)
        yield number, row


def _is_row(parts: list[str], header: list[str]) -> bool:
    return len(parts) > max(map(header.index, REQUIRED)) and any(each in parts for each in CONDITIONS)
