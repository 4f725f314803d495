"""Reading transcripts into the store, once or as the collector's job."""

import math
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from ...agents import catalog
from ...core.settings import Settings
from ...core.store import Store
from ..jobs import Job, JobContext
from ..summaries.analysis import broken_rules, outdate_rows
from ..summaries.refresh import Refresher
from .follower import ACTIVE_SECONDS, Follower, unread_files, written_lately
from .watch import FolderWatch

_BUSY_SECONDS = 0.6  # Any longer, and a new line can take over a second to reach the screen.
_WORKING_SECONDS = 10
_MANY_WORKING = 8
_PLACES_SECONDS = 0.6
_RULES_SECONDS = 10
_SWEEP_SECONDS = 300  # for what the watch may have missed
_SWEEP_SECONDS_UNWATCHED = 2


def catch_up(store: Store, settings: Settings, progress: Callable[[str], None] = lambda _: None) -> None:
    """Reads all that is new and brings every row up to date. Safe beside a running collector."""
    follower = Follower(store)
    total = len(follower.check(follower.scan()))
    while follower.backlog:
        progress(f"Reading file {total - follower.backlog + 1:,} of {total:,}")
        follower.read(seconds=0.2, limits=settings.limits)
    outdate_rows(store, settings.thresholds)
    # Bounded, because a busy collector's sessions never all stand still.
    for _ in range(store.rows.count_due()):
        progress("Analysing sessions")
        if Refresher(store).refresh(settings.thresholds, seconds=0.2):
            break


class TranscriptJob(Job):
    interval = 0.35

    def __init__(self, context: JobContext) -> None:
        super().__init__(context)
        self._follower = Follower(self.store, context.paths)
        self._watch = FolderWatch()
        self._hot: dict[str, float] = {}
        self._roots: list[Path] = []
        self._swept = self._placed = self._rules_checked = -math.inf

    def tick(self) -> None:
        now = time.monotonic()
        for path in self._follower.check(self._candidates(now)):
            if written_lately(path):
                self._hot[path] = now
        self._hot = {path: seen for path, seen in self._hot.items() if now - seen < ACTIVE_SECONDS}
        # With many agents at work, each commit and repaint may as well serve several.
        working = sum(now - seen < _WORKING_SECONDS for seen in self._hot.values())
        self.interval = _BUSY_SECONDS if working >= _MANY_WORKING else TranscriptJob.interval
        if self._follower.backlog:
            self._follower.read(seconds=0.2, limits=self.context.settings.limits)
            self.context.lines_read.set()
        left = self._follower.backlog
        self.context.progress["reading"] = f"reading history, {left:,} files to go" if left else ""
        if now - self._rules_checked > _RULES_SECONDS:
            self._rules_checked = now
            # Only once all is read: a new analysis of an old reading could raise an alert that neither would.
            if not left:
                outdate_rows(self.store, self.context.settings.thresholds)
            self.context.set_problem("rules", broken_rules(self.store.rows.folders()))
            self.context.set_problem("unread", unread_files(self.store))

    def _candidates(self, now: float) -> Iterable[str]:
        """The files that may have changed."""
        follower, moved = self._follower, False
        touched = self._watch.take()
        if now - self._placed > _PLACES_SECONDS:
            places = self.context.paths or [location.path for location in catalog.locations()]
            roots = [place for place in places if place.exists()]
            self._roots, self._placed, moved = roots, now, roots != self._roots
            self._watch.cover([root for root in roots if root.is_dir()])
            # Polled as well as watched: on macOS, a file that is held open raises no event.
            touched.update(path for path in self._hot if path in follower.inputs)
        if moved or now - self._swept > (_SWEEP_SECONDS if self._watch.works else _SWEEP_SECONDS_UNWATCHED):
            self._swept = now
            follower.scan()
            return follower.inputs
        if not touched <= follower.inputs.keys():
            touched.update(follower.scan(), map(str, self._roots))
        return touched.union(str(root) for root in self._roots if root.is_file())

    def wait(self) -> None:
        if not self._follower.backlog:
            super().wait()

    def stop(self) -> None:
        self._watch.close()
