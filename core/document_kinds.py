"""Declaring a kind of stored document: its name, its type, its version and when it goes.

A feature declares its kinds beside their types, at the top of a module. Each needs an example in
tests/releases/documents.json, unless a release's frozen home holds one.
"""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class WithSession:
    """It is pruned with the session that `put` names as its owner."""

    # For a kind of which some documents belong to no session: when those go.
    or_until: str | None = None


@dataclass(frozen=True)
class ForDays:
    """Retention removes it this long after it was last written."""

    days: float


@dataclass(frozen=True)
class Until:
    """Its feature replaces or deletes it, on the occasion stated."""

    occasion: str


REPLACED = Until("it is replaced")
DECLARED: dict[str, "Kind[Any]"] = {}  # by label; holds the kinds of the modules imported so far


@dataclass(frozen=True)
class Kind(Generic[T]):
    name: str
    shape: type[T]
    lifetime: WithSession | ForDays | Until
    # A shape gains fields only with defaults. Raise this if an older program must not read the new ones.
    version: int = 1
    only_key: str | None = None  # for a kind with a single document, which callers then need not name

    def __post_init__(self) -> None:
        if self.label in DECLARED:
            raise ValueError(f"the kind of document {self.label!r} is declared twice")
        DECLARED[self.label] = self

    @property
    def label(self) -> str:
        """Unique, whereas kinds with a single document may share a name."""
        if self.only_key is None:
            return self.name
        return f"{self.name}/{self.only_key}"


# The kinds that several folders use.

ROW_REVISION = Kind("collector", int, REPLACED, only_key="revision")  # of the rows last written
LAST_PRUNED = Kind("collector", float, REPLACED, only_key="pruned")
# The text that the hooks add to a prompt, by session id, by folder, or under "*" for all.
CUE = Kind("cue", str, WithSession(or_until="the user takes it off"))  # a note for each of its prompts
PROMPT_RULES = Kind("prompt_rules", str, WithSession(or_until="the user turns the rules off"))
