"""Every action, tried or taken, becomes an event: stored, exported, and marked on the sparkline."""

import time
import uuid
from dataclasses import dataclass
from typing import Literal, TypedDict, Unpack

from ..core.records import Measurement, Mitigation
from ..core.store import Store
from ..core.treatment import ACTIONS

MitigationOutcome = Literal["tried", "applied", "no_gain", "proposed", "failed", "removed"]


class EventFields(TypedDict, total=False):
    before: Measurement | None
    after: Measurement | None
    tokens_before: int | None
    tokens_after: int | None
    successor: str | None
    automatic: bool
    detail: str


def event(
    session: str, tier: int, outcome: MitigationOutcome, action: str = "", **fields: Unpack[EventFields]
) -> Mitigation:
    """A treatment is of tier 1, as it takes nothing out of the context. Its `action` is its own name."""
    return Mitigation(
        session=session,
        id=uuid.uuid4().hex,
        time=time.time(),
        tier=tier,
        action=action or ACTIONS[tier],
        outcome=outcome,
        **fields,
    )


@dataclass(frozen=True)
class MitigationLog:
    """Writes one session's actions, with what a trial on a fork measured, if there was one."""

    store: Store
    session: str
    automatic: bool = False
    before: Measurement | None = None
    after: Measurement | None = None
    action: str = ""  # where it is not the tier's own

    def add(self, tier: int, outcome: MitigationOutcome, **fields: Unpack[EventFields]) -> Mitigation:
        known = EventFields(automatic=self.automatic, before=self.before, after=self.after)
        known.update(fields)
        made = event(self.session, tier, outcome, self.action, **known)
        self.store.add([made])
        return made
