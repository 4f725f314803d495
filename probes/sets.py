"""Probe sets: the built-in generators, and users' TOML files."""

import os
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any, cast

from msgspec import Meta

from ..core.errors import InputError
from ..core.paths import config_dir
from ..core.settings import Table
from ..core.text import digest
from ..core.userfiles import convert, read_text, read_toml
from .domains import catalog
from .probe import Probe

Text = Annotated[str, Meta(pattern=r"\S")]
_LONGEST_ANSWER = 300
# What TOML makes of \boxed, \frac, \right, \times, \text and \theta between double quotes.
_EATEN_LATEX = re.compile(r"[\b\f]|\right|\t(?:imes|ext\{|heta)")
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
    answer: str | int | float | bool
    trace: str = ""
    self_check: str = ""


class _File(Table, frozen=True):
    domain: Text
    probe: Annotated[list[_Entry], Meta(min_length=1)]
    description: str = ""


@dataclass(frozen=True)
class ProbeSet:
    name: str
    domain: str
    fixed: tuple[Probe, ...] = ()  # A user's probes. A built-in set generates its own.
    path: Path | None = None

    @property
    def fingerprint(self) -> str:
        parts = (part for probe in self.fixed for part in (probe.id, probe.question, probe.answer))
        return digest(self.domain, *parts) if self.fixed else f"{self.domain}/{catalog.VERSION}"

    def probes(self, difficulty: int, seed: int) -> list[Probe]:
        """A user's probes, or one instance from each generator."""
        if self.fixed:
            return list(self.fixed)
        return [catalog.generate(self.domain, name, difficulty, seed) for name in catalog.names(self.domain)]


def canonical_domain(name: str) -> str:
    name = name.strip().lower()
    return _ALIASES.get(name, name)


def user_folder() -> Path:
    return config_dir() / "probes"


def all_sets() -> list[ProbeSet]:
    """The user's own first, since one of those stands in for the built-in set of its domain."""
    own = [read_set(path) for path in sorted(user_folder().glob("*.toml"))]
    return [*own, *(ProbeSet(domain, domain) for domain in catalog.DOMAINS)]


def set_for(domain: str) -> ProbeSet:
    sets = all_sets()
    if found := next((each for each in sets if each.domain == domain), None):
        return found
    known = ", ".join(dict.fromkeys(each.domain for each in sets))
    raise InputError(f"no probe set for the domain {domain!r}; there are sets for {known}")


def open_set(name: str | Path) -> ProbeSet:
    """A set by its file or its name."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - pathlib raises on an unknown user
    if path.is_file() or path.suffix or len(path.parts) > 1:
        return read_set(path)
    sets = all_sets()
    if found := next((each for each in sets if each.name in (str(name), canonical_domain(str(name)))), None):
        return found
    raise InputError(f"no file or probe set {str(name)!r}; the sets are {', '.join(s.name for s in sets)}")


def read_set(path: Path) -> ProbeSet:
    file = convert(_tidied(read_toml(path)), _File, path)
    domain = canonical_domain(file.domain)
    probes: dict[str, Probe] = {}
    for index, entry in enumerate(file.probe):
        id = str(entry.id).strip()
        if fault := f"two probes have the id {id!r}" if id in probes else _fault(entry):
            raise InputError(fault, path, _table_line(path, index))
        probes[id] = Probe(
            id=id,
            domain=domain,
            prompt=entry.prompt.strip(),
            answer=str(entry.answer).strip(),
            trace=entry.trace.strip(),
            self_check=entry.self_check.strip(),
        )
    return ProbeSet(path.stem, domain, tuple(probes.values()), path)


def _fault(entry: _Entry) -> str | None:
    answer = str(entry.answer).strip()
    if not entry.prompt.strip():
        return "the prompt is empty"
    if _EATEN_LATEX.search(f"{entry.prompt} {entry.answer}"):
        return "a backslash was read as an escape; put LaTeX between single quotes"
    if not 0 < len(answer) <= _LONGEST_ANSWER or "\n" in answer:
        return f"the answer must be one line of 1 to {_LONGEST_ANSWER} characters"
    return None


def _tidied(value: Any, depth: int = 3) -> Any:
    """Keys in lower case, and unquoted dates as text."""
    if isinstance(value, date):
        return value.isoformat()
    if depth and isinstance(value, dict):
        return {key.lower(): _tidied(item, depth - 1) for key, item in cast(dict[str, Any], value).items()}
    if depth and isinstance(value, list):
        return [_tidied(item, depth - 1) for item in cast(list[Any], value)]
    return value


def _table_line(path: Path, index: int) -> int | None:
    lines = [n for n, line in enumerate(read_text(path).split("\n"), 1) if line.lstrip().startswith("[[")]
    return lines[index] if index < len(lines) else None
