"""What each agent CLI supplies: a frozen copy that can be asked, and the controls of the live session."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...core.records import Presence, SessionInfo
from ...core.subject import Reply
from ..tmux import Pane
from .child import StopConditions
from .origin import Origin
from .snapshot import Edit, Snapshot

COMPACTED = Reply(status="compacted", detail="the fork began to compact itself")
# The same words before every question give the prompt cache a place to end that all of them share.
LEAD_IN = "My request follows."


@dataclass(frozen=True)
class Site:
    """Where a session lives."""

    info: SessionInfo
    path: Path
    origin: Origin
    program: str
    presence: Callable[[], Presence | None]  # as of the moment of asking
    longest_line: int  # bytes; a longer one in the transcript is passed over

    @property
    def folder(self) -> Path | None:
        return Path(self.info.cwd) if self.info.cwd and Path(self.info.cwd).is_dir() else None


class ForkRequest(NamedTuple):
    prompt: str  # empty for a priming call, which ends with the lead-in
    edit: Edit
    model: str | None
    stop: StopConditions
    led_in: bool = False  # The lead-in comes before the prompt, as a message of its own.


class Fork(ABC):
    snapshot: Snapshot

    def __init__(self, site: Site, scratch: Path) -> None:
        self.site, self.scratch = site, scratch
        self.cwd = site.folder or scratch
        self.program = site.program

    def why_not(self) -> str | None:
        """Why this session cannot be asked, where the reason is particular to its CLI."""
        return None

    def needs_priming(self, model: str | None) -> bool:
        """Whether one question would leave nothing in the prompt cache for the next."""
        return False

    @abstractmethod
    def ask(self, asking: ForkRequest, scratch: Path) -> Reply:
        """One run of the CLI. `scratch` is this call's own folder."""


class Controls(ABC):
    """Nothing here is cached: each method looks at the session as it is now."""

    def __init__(self, site: Site, read: Callable[[], Snapshot]) -> None:
        self.site, self.read = site, read

    def steerable(self) -> bool:
        """Whether its compaction can be given instructions."""
        return False

    @abstractmethod
    def paste(self, instructions: str) -> str:
        """What a user would enter to compact it."""

    @abstractmethod
    def busy(self) -> str | None:
        """Why the session cannot be called idle, or None. One that has ended is idle."""

    @abstractmethod
    def check_compact(self) -> None:
        """Raises Unavailable unless `compact` can go ahead."""

    @abstractmethod
    def compact(self, instructions: str) -> None:
        """Sets it going, without waiting."""

    @abstractmethod
    def ready_pane(self) -> Pane:
        """Its pane, if that is at an empty prompt. Raises Unavailable."""

    @abstractmethod
    def tell(self, message: str) -> None:
        """Enters it as a prompt, without waiting."""

    @abstractmethod
    def successor(self, brief: str) -> list[str]:
        """The arguments that start a new session from the brief, with no wider permissions."""

    @abstractmethod
    def neighbours(self) -> dict[str, Path]:
        """The sessions among which a successor will appear, and their transcripts."""

    def pane(self) -> Pane:
        presence = self.site.presence()
        return Pane.of(presence.pid if presence else None)


class Driver(NamedTuple):
    snapshot: Callable[[Path, str, int], Snapshot]  # from a transcript, a session's id and the longest line
    fork: type[Fork]
    controls: type[Controls]
