"""Bringing the stored rows up to date with their sessions' events.

A row is made in one of two ways. An *analysis* loads the whole session and works out everything. A *count*
adds only the new events to the numbers of the last analysis, and leaves its state and findings as they are.
A short session is analysed at each change. A long one is counted until the pause that `core.pacing` sets is
over, and its row stays due meanwhile, so that the analysis is made even if this process ends.
"""

import time
from collections.abc import Sequence

import msgspec

from ...agents.glance import label_of
from ...audit.trends.stored import for_the_store
from ...core.database import StoreError
from ...core.document_kinds import Kind, WithSession
from ...core.failure_log import log_failure
from ...core.pacing import seconds_between_folds
from ...core.records import Label
from ...core.row_table import Due, Summary
from ...core.session import Session
from ...core.settings import Thresholds
from ...core.store import DAMAGED, Store
from ...core.text import one_line, plural
from ...discipline.state import discipline
from .analysis import analysis_for
from .rows import Row, unanalysed
from .summary import summarise
from .tally import Tally

_FAILURES = Kind("failed-analysis", str, WithSession())  # why a session could not be analysed whole
_DUE_A_QUERY = 2000


class _Pause:
    """The time after a long session's analysis, in which its changes are only counted."""

    def __init__(self, session: Session, row: Row, summary: Summary, seq: int, now: float) -> None:
        self.summary = summary._replace(sums=None)  # as analysed
        self.tally = Tally(session, row)
        self.seq = seq  # the last change that the tally has
        self.counted_revision: int | None = None  # of the row that the last count wrote
        self.end = now + seconds_between_folds(row.calls)
        self.end_in_mid_turn = now + seconds_between_folds(row.calls, in_mid_turn=True)  # never earlier

    def is_over(self, now: float) -> bool:
        if self.tally.in_mid_turn:
            return now >= self.end_in_mid_turn
        return now >= self.end

    def has_counted(self, due: Due) -> bool:
        """Whether the row is this pause's last count, and due by nothing but the change that it left."""
        if self.counted_revision is None:
            return False
        return due.revision == self.counted_revision and due.changes == 1


class Refresher:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._pauses: dict[str, _Pause] = {}  # by session
        self._labels: dict[str, Label] = {}  # of the sessions analysed since the last commit

    def refresh(self, thresholds: Thresholds, seconds: float) -> bool:
        """Works on the due rows for about this long, live sessions first. True if none is left to do now."""
        due_rows = self._store.rows.due(_DUE_A_QUERY)
        finished = self._write_rows(due_rows, thresholds, seconds)
        return finished and len(due_rows) < _DUE_A_QUERY

    def refresh_longest_due(self, thresholds: Thresholds, seconds: float) -> None:
        """Works for about this long on the rows that have waited longest."""
        self._write_rows(self._store.rows.longest_due(_DUE_A_QUERY), thresholds, seconds)

    def _write_rows(self, due_rows: Sequence[Due], thresholds: Thresholds, seconds: float) -> bool:
        """Makes at least one of these rows, and stores them in one commit. True if there was time for all."""
        now = time.monotonic()
        self._pauses = {id: pause for id, pause in self._pauses.items() if now < pause.end_in_mid_turn}
        to_do = [due for due in due_rows if not self._awaits_analysis(due, now)]
        summaries: list[Summary] = []
        counted: list[_Pause] = []
        for due in to_do:
            pause = self._pauses.get(due.id)
            if pause and (summary := self._count(due, pause, now)):
                counted.append(pause)
            else:
                summary = self._analyse(due, thresholds, now)
            summaries.append(summary)
            if time.monotonic() > now + seconds:
                break
        if summaries:
            self._store.titles.put(self._labels)  # First, as a viewer looks for it when the row changes.
            self._labels = {}
            revision = self._store.rows.write(summaries)
            for pause in counted:
                pause.counted_revision = revision
        return len(summaries) == len(to_do)

    def _awaits_analysis(self, due: Due, now: float) -> bool:
        """Whether the row's counts are current, and it is too soon for the rest."""
        pause = self._pauses.get(due.id)
        return pause is not None and not pause.is_over(now) and pause.has_counted(due)

    def _count(self, due: Due, pause: _Pause, now: float) -> Summary | None:
        """The row with the new events counted in, or None if the session has to be analysed."""
        if due.analysis != pause.summary.analysis:
            return None  # The thresholds or the rules have changed.
        changes = self._store.changes_in(due.id, pause.seq)
        only_counts_changed = pause.tally.add(change.event for change in changes)
        if not only_counts_changed or pause.is_over(now):
            return None
        if changes:
            pause.seq = changes[-1].seq
        body = msgspec.json.encode(pause.tally.row())
        return pause.summary._replace(body=body, changes=due.changes - 1)  # The one left keeps it due.

    def _analyse(self, due: Due, thresholds: Thresholds, now: float) -> Summary:
        """The row from the whole session. One that cannot be analysed gets a row that says why."""
        self._pauses.pop(due.id, None)
        seq = self._store.last_seq()
        folder = None
        analysis = analysis_for(folder, thresholds)
        try:
            session = self._store.session(due.id) or Session(due.id, ())
            folder = session.info.local_folder
            # Taken first: rules that change during the analysis then make it differ.
            analysis = analysis_for(folder, thresholds)
            ledger = discipline(session)
            row = summarise(session, thresholds, ledger)
            self._labels[due.id] = label_of(session.info)
            sums = for_the_store(session, ledger)
            summary = Summary(due.id, msgspec.json.encode(row), due.changes, folder, analysis, sums)
        except StoreError:
            raise
        except Exception as error:  # One session must not stop the others.
            reason = one_line(log_failure(error, f"analysing session {due.id}"), 300)
            self._store.documents.put(_FAILURES, due.id, reason, owner=due.id)
            body = msgspec.json.encode(unanalysed(due.id, due.updated, reason))
            return Summary(due.id, body, due.changes, folder, analysis)
        self._note_damage(session)
        if seconds_between_folds(row.calls, in_mid_turn=True) > 0:
            self._pauses[due.id] = _Pause(session, row, summary, seq, now)
        return summary

    def _note_damage(self, session: Session) -> None:
        """Lists the session as failed if it has lost stored events, and otherwise takes it off that list."""
        documents = self._store.documents
        damage = [finding for finding in session.findings if finding.kind == DAMAGED]
        if damage:
            documents.put(_FAILURES, session.id, damage[0].statement, owner=session.id)
        elif documents.get(_FAILURES, session.id) is not None:  # Deleting would take the write lock.
            documents.delete(_FAILURES, session.id)


def failed_analyses(store: Store) -> str | None:
    """Says which sessions could not be analysed, if any."""
    failures = store.documents.list(_FAILURES)
    if not failures:
        return None
    id, reason = max(failures.items())
    return f"{plural(len(failures), 'session')} could not be analysed, such as {one_line(id)}: {reason}"
