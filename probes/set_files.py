"""Reading a team's own probes from TOML or from a spreadsheet's CSV."""

import re
import unicodedata
from collections.abc import Iterator
from datetime import date, time
from pathlib import Path
from typing import Annotated, Any, NamedTuple, cast

from msgspec import Meta

from ..core.errors import InputError
from ..core.settings import Table
from ..core.text import one_line
from ..core.userfiles import convert, read_text, read_toml
from .csv_rows import Layout, csv_rows
from .grading.answers import why_unusable
from .probe import Probe
from .reading.language import ENGLISH, all_words, is_language, language_of
from .reading.numerals import decimal_mark

SPREADSHEET_SUFFIXES = (".csv", ".tsv")
Text = Annotated[str, Meta(pattern=r"\S")]
Key = str | int | float | bool
_MOST_BYTES = 8 * 2**20
_LONGEST_ANSWER = 300
_MOST_ANSWERS = 20
# What TOML makes of \boxed, \frac, \right, \times, \text and \theta between double quotes.
_EATEN_LATEX = re.compile(r"[\b\f]|\right|\t(?:imes|ext\{|heta)")
_OPTIONAL_COLUMNS = ("id", "tolerance", "domain", "language", "trace", "self_check")
_ALIASES = {
    "maths": "math",
    "mathematics": "math",
    "data analysis": "data",
    "coding": "code",
    "data_analysis": "data",
    "data-analysis": "data",
    "medicine": "medical",
    "law": "legal",
}


class _Entry(Table, frozen=True):
    id: Text | int
    prompt: str
    answer: Key | list[Key]
    tolerance: str | int | float = ""
    trace: str = ""
    self_check: str = ""


class _File(Table, frozen=True):
    domain: Text
    probe: Annotated[list[_Entry], Meta(min_length=1)]
    description: str = ""
    language: str = ""


class _Read(NamedTuple):
    file: _File
    lines: list[int]  # on which each entry starts, as far as is known


def canonical_domain(name: str) -> str:
    name = name.strip().lower()
    return _ALIASES.get(name, name)


def read_probes(path: Path) -> tuple[Probe, ...]:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError("a workbook; save its sheet as CSV", path)
    file, lines = _from_csv(path) if path.suffix.lower() in SPREADSHEET_SUFFIXES else _from_toml(path)
    language = file.language.strip().lower() or language_of("\n".join(each.prompt for each in file.probe))
    if not is_language(language):
        raise InputError(f"the language is {one_line(language, 40)!r}; give its code, such as de", path)
    probes: dict[str, Probe] = {}
    for index, entry in enumerate(file.probe):
        probe = _probe(entry, canonical_domain(file.domain), language)
        if fault := f"two probes have the id {probe.id!r}" if probe.id in probes else _fault(entry, probe):
            raise InputError(fault, path, lines[index] if index < len(lines) else None)
        probes[probe.id] = probe
    return tuple(probes.values())


def _probe(entry: _Entry, domain: str, language: str) -> Probe:
    def text(value: Key) -> str:
        """TOML's 1.125 would be a thousand times too much in German."""
        return (
            str(value).replace(".", decimal_mark(language))
            if isinstance(value, float)
            else str(value).strip()
        )

    answer, *also = map(text, _listed(entry.answer) or [""])
    return Probe(
        id=str(entry.id).strip(),
        domain=domain,
        prompt=entry.prompt.strip(),
        answer=answer,
        trace=entry.trace.strip(),
        self_check=entry.self_check.strip(),
        also=tuple(also),
        tolerance=text(entry.tolerance),
        language="" if language == ENGLISH else language,
    )


def _listed(answer: Key | list[Key]) -> list[Key]:
    return answer if isinstance(answer, list) else [answer]


def _fault(entry: _Entry, probe: Probe) -> str | None:
    if not probe.prompt:
        return "the prompt is empty"
    if _EATEN_LATEX.search(" ".join(map(str, (entry.prompt, *_listed(entry.answer))))):
        return "a backslash was read as an escape; put LaTeX between single quotes"
    if any(not 0 < len(key) <= _LONGEST_ANSWER or "\n" in key for key in probe.keys):
        return f"the answer must be one line of 1 to {_LONGEST_ANSWER} characters"
    if len(probe.keys) > _MOST_ANSWERS:
        return f"more than {_MOST_ANSWERS} answers are accepted"
    return why_unusable(probe.keys, probe.tolerance[:_LONGEST_ANSWER], probe.language or ENGLISH)


def _from_toml(path: Path) -> _Read:
    file = convert(_tidied(read_toml(path)), _File, path)
    lines = [n for n, line in enumerate(read_text(path).split("\n"), 1) if line.lstrip().startswith("[[")]
    return _Read(file, lines)


def _tidied(value: Any, depth: int = 4) -> Any:
    """Keys in lower case, and unquoted dates and times as text."""
    if isinstance(value, date | time):
        return value.isoformat()
    if depth and isinstance(value, dict):
        return {key.lower(): _tidied(item, depth - 1) for key, item in cast(dict[str, Any], value).items()}
    if depth and isinstance(value, list):
        return [_tidied(item, depth - 1) for item in cast(list[Any], value)]
    return value


def _from_csv(path: Path) -> _Read:
    aliases = {name: column for own in all_words().values() for name, column in own.columns.items()}
    layout = Layout("probes", ("prompt", "answer"), _OPTIONAL_COLUMNS, _is_row, aliases)
    text = unicodedata.normalize("NFC", read_text(path, _MOST_BYTES))
    rows = dict(csv_rows(iter(re.findall(r"[^\n]*\n|[^\n]+", text)), path, layout))
    if not rows:
        raise InputError("no probes under the header", path)
    entries = [
        _Entry(
            id=row.get("id", "").strip() or number,
            prompt=row.get("prompt", ""),
            answer=list(_accepted(row["answer"])),
            tolerance=row.get("tolerance", ""),
            trace=row.get("trace", ""),
            self_check=row.get("self_check", ""),
        )
        for number, row in enumerate(rows.values(), 1)
    ]
    domain = _of_all_rows("domain", rows, path) or path.stem
    return _Read(_File(domain, entries, language=_of_all_rows("language", rows, path)), list(rows))


def _is_row(parts: list[str], header: list[str]) -> bool:
    """A line of a prompt may hold as many commas, but they are followed by spaces, not by a lone key."""
    if len(parts) != len(header) or not parts[header.index("prompt")].endswith(("?", "？", ".", "。")):
        return False
    return bool(parts[header.index("answer")])


def _accepted(cell: str) -> Iterator[str]:
    """Answers stand on lines of their own, or between bars. Those of |x| are part of it."""
    for line in filter(str.strip, cell.split("\n")):
        parts = line.split("|")
        yield from parts if all(map(str.strip, parts)) else [line]


def _of_all_rows(column: str, rows: dict[int, dict[str, str]], path: Path) -> str:
    """The one value of a column that speaks of the whole set. It need be written only once."""
    first = ""
    for line, row in rows.items():
        value = row.get(column, "").strip()
        if first and value and value.casefold() != first.casefold():
            raise InputError(f"a second {column}, {one_line(value, 40)!r}; a set has one", path, line)
        first = first or value
    return first
