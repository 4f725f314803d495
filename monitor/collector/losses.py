"""The collector's job of saying what each compaction lost, as soon as it has happened."""

import time

from ...conversation.loss_finding import LOST_RULES
from ...core.errors import Unavailable
from ...core.settings import Limits
from ...core.store import Store
from ...discipline.hooks.notes import heard_from
from ...discipline.losses import finding_of, losses_of
from ..jobs import Job, JobContext
from ..summaries.rows import Row, RowFeed

_RECENT_SECONDS = 86400  # An older compaction is history, which `show` reads when asked.
_CANDIDATES = 200


def is_recently_compacted(row: Row) -> bool:
    return bool(row.path and row.last_compaction and time.time() - row.last_compaction < _RECENT_SECONDS)


def review_losses(store: Store, session_id: str, limits: Limits) -> None:
    """Stores a finding, if there is anything new to say."""
    session = store.session(session_id)
    if session is None or not session.compactions:
        return
    try:
        losses = losses_of(session, limits)
    except Unavailable:
        return
    said = [finding.statement for finding in session.findings if finding.kind == LOST_RULES]
    finding = finding_of(session, losses, heard_from(session_id), time.time())
    if (losses or said) and said[-1:] != [finding.statement]:
        store.add([finding])


class LossJob(Job):
    interval = 1.0

    def __init__(self, context: JobContext) -> None:
        super().__init__(context)
        self._feed = RowFeed(self.store, _CANDIDATES)
        self._reviewed: dict[str, object] = {}  # each session's stage at its last review

    def tick(self) -> None:
        for row in filter(is_recently_compacted, self._feed.changed()):
            # A review reads the whole transcript. So it is made at the compaction, at the next call, and
            # then at each prompt only while something is missing.
            is_missing = any(finding.kind == LOST_RULES and finding.next_step for finding in row.findings)
            stage = (row.last_compaction, row.context_estimated, row.turns if is_missing else None)
            if self._reviewed.get(row.id) != stage:
                self._reviewed[row.id] = stage
                with self.apart("losses", row.id):
                    review_losses(self.store, row.id, self.context.settings.limits)
