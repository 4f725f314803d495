"""What an action gives its caller: a Plan to agree to, and a Message about its result."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from ...core.control import Control

Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class Plan(Generic[Result]):
    """What would happen. Making one spends nothing and changes no session."""

    title: str
    lines: tuple[str, ...]  # for the user, with the cost
    # Carries it out. Raises Unavailable if the model or the session was out of reach from the start.
    run: Callable[[Control], Result]
    needs_consent: bool = True  # False if running it would neither spend nor change the session
    pointless: str = ""  # why it is not worth running, if so
    draft: Path | None = None  # a file that the run uses, for the user to read and edit first
    others: "tuple[Choice[Result], ...]" = ()  # what the user may ask for instead

    def decline(self) -> None:
        """Call it in place of `run`, to remove the draft."""
        if self.draft:
            self.draft.unlink(missing_ok=True)


@dataclass(frozen=True)
class Choice(Generic[Result]):
    key: str
    label: str
    prepare: "Callable[[], Plan[Result] | Menu[Result]]"


@dataclass(frozen=True)
class Menu(Generic[Result]):
    """A list to pick from, which leads to a plan."""

    title: str
    entries: tuple[str, ...]
    current: int
    pick: Callable[[int], Plan[Result]]


@dataclass(frozen=True)
class Message:
    """A result in words, for the screen. What should last, the action has already stored."""

    summary: str
    details: tuple[str, ...] = ()  # If there are any, they go in a dialog where they can be copied.
    next_step: str = ""
    actions: tuple[str, ...] = ()  # that take the next step; the screen adds their keys
    failed: bool = False
    to_paste: str = ""  # for a session that we cannot type into; the screen puts it on the clipboard
