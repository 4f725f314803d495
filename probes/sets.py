"""Probe sets: the built-in generators, and users' files."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InputError
from ..core.paths import config_dir
from ..core.text import digest
from .domains import catalog
from .probe import Probe
from .set_files import SPREADSHEET_SUFFIXES, canonical_domain, read_probes


@dataclass(frozen=True)
class ProbeSet:
    name: str
    domain: str
    fixed: tuple[Probe, ...] = ()  # A user's probes. A built-in set generates its own.
    path: Path | None = None

    @property
    def fingerprint(self) -> str:
        if not self.fixed:
            return f"{self.domain}/{catalog.VERSION}"
        return digest(self.domain, *(text for p in self.fixed for text in (p.id, p.question, p.key_text)))

    @property
    def address(self) -> str:
        """What `open_set` finds it by, from any folder."""
        return str(self.path.absolute()) if self.path else self.name

    def probes(self, difficulty: int, seed: int) -> list[Probe]:
        """A user's probes, or one instance from each generator."""
        if self.fixed:
            return list(self.fixed)
        return [catalog.generate(self.domain, name, difficulty, seed) for name in catalog.names(self.domain)]


def user_folder() -> Path:
    return config_dir() / "probes"


def all_sets() -> list[ProbeSet]:
    """The user's own first, since one of those stands in for the built-in set of its domain."""
    paths = (p for p in user_folder().glob("*") if p.suffix.lower() in (".toml", *SPREADSHEET_SUFFIXES))
    own = [read_set(path) for path in sorted(paths) if not path.name.startswith((".", "~"))]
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
    probes = read_probes(path)
    return ProbeSet(path.stem, probes[0].domain, probes, path)
