"""A running estimate of what is in one model context, by source, and the tool calls still waiting."""

from typing import Literal

from msgspec import Struct, field

from ..conversation.tools import Request, Status, settle
from ..core.records import ToolUse
from ..core.sources import SLOT, SOURCES, Source, apportion

USER, AGENT, TOOL, DOCUMENT, SUBAGENT, NOTES, REMINDER, THINKING, FIXED = (SLOT[s] for s in SOURCES[:9])
Stop = Literal["end", "tool", "length", "error", "abandoned"]
IMAGE_TOKENS = 1500  # Providers charge by area, which a log does not give; this is about a screenshot.


class Context(Struct, array_like=True):
    sizes: list[int] = field(default_factory=lambda: [0] * len(SOURCES))
    prompted: bool = True  # The next call answers a prompt.
    unexplained: int | None = None  # the last reported input less the estimates

    def add(self, source: Source, tokens: int) -> None:
        self.sizes[SLOT[source]] += tokens

    def fit(self, total: int | None, sizes: list[int] | None = None) -> tuple[int, ...] | None:
        """The sources of a call with this input size. `sizes` is a copy taken when the call began."""
        if not total:
            return None
        sizes = sizes or self.sizes
        thinking = sizes[THINKING]
        # Some models are sent their earlier thinking and some are not. The reported size tells which.
        if self.unexplained is not None and total - sum(sizes) < self.unexplained - thinking * 0.75:
            self.sizes[THINKING] = max(self.sizes[THINKING] - thinking, 0)
            sizes[THINKING] = 0
        self.unexplained = total - sum(sizes)
        return apportion(sizes, total)

    def compact(self) -> None:
        self.sizes = [size if slot == FIXED else 0 for slot, size in enumerate(self.sizes)]
        self.unexplained = None


class Waiting(Struct, array_like=True):
    """A tool call that has been asked for."""

    request: Request
    session: str
    id: str
    time: float
    thread: str = ""
    claim: float = 0

    def use(self, status: Status, output: str = "", created: bool = False) -> ToolUse:
        return settle(
            self.request,
            self.session,
            self.id,
            self.time,
            status,
            self.thread,
            output=output,
            created=created,
            claim=self.claim,
        )
