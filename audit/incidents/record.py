"""An incident, and the policy that opens one."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from ...core.settings import ConfigTable, Positive, Share

Kind = Literal["drift", "harness_review", "regular_review", "rollback", "cohort", "cohort_rise"]
State = Literal["open", "acknowledged", "resolved"]
Action = Literal["acknowledged", "noted", "resolved"]
AUTOMATIC = "driftscope"


class IncidentSettings(ConfigTable, frozen=True):
    """The `[incidents]` table. A drop must outlast the turns or the minutes, whichever end first."""

    table_name = "incidents"

    grace_turns: Annotated[int, Meta(ge=0)] = 3
    grace_minutes: Annotated[float, Meta(ge=0, le=10**6)] = 10
    review_after: Annotated[int, Meta(ge=2)] = 3
    review_days: Positive = 7
    review_every_days: Annotated[int, Meta(ge=0, le=10**4)] = 7  # 0 for no regular review
    rollback_margin: Share = 0.15
    rollback_sessions: Annotated[int, Meta(ge=2)] = 3


class HistoryItem(Struct, frozen=True):
    time: float
    by: str
    action: Action
    text: str = ""

    def __str__(self) -> str:
        done = f"{when(self.time)} {self.by} {self.action}"
        return f"{done}: {self.text}" if self.text else done


class Incident(Struct, kw_only=True):
    id: str
    kind: Kind
    state: State = "open"
    opened: float
    since: float  # when its first evidence was measured
    title: str
    project: str | None = None
    agent: str | None = None
    build: str | None = None
    session: str | None = None
    trace_id: str | None = None
    # A review's incidents; a rollback's builds, the earlier first; a cohort's model
    related: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()
    samples: int = 0
    next_step: str = ""
    simulated: bool = False
    history: tuple[HistoryItem, ...] = ()
    host: str | None = None  # These three say where its session runs.
    pod: str | None = None
    environment: str | None = None

    def lines(self) -> list[str]:
        """As text to paste into a ticket."""
        facts = {
            "Project": self.project,
            "Build": self.build,
            "Environment": self.environment,
            "Host": self.host,
            "Pod": self.pod,
            "Session": self.session,
            "Trace": self.trace_id,
        }
        return [
            f"{self.id} [{self.state}] {self.title}",
            f"Opened {when(self.opened)}",
            *(f"{name} {value}" for name, value in facts.items() if value),
            *(f"  {line}" for line in self.evidence),
            f"Next: {self.next_step}",
            *(str(entry) for entry in self.history),
        ]


def when(time: float) -> str:
    return datetime.fromtimestamp(min(max(time, 0), 2**33), UTC).strftime("%Y-%m-%d %H:%M UTC")
