"""Following files into the store: history first by recency, and whatever changes ahead of that."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ..agents import catalog
from ..core.database import StoreError
from ..core.records import Batch, Skipped
from ..core.store import Store
from .files import Input, find_inputs, transcript_input
from .jobs import Job, JobContext, describe
from .refresh import Refresher
from .watch import FolderWatch

_HOT_SECONDS = 600
_PLACES_SECONDS = 0.6
_SWEEP_SECONDS = 60
_SWEEP_SECONDS_UNWATCHED = 2


class Follower:
    """Reads what is new in the agents' own folders, or else in `paths`."""

    def __init__(self, store: Store, paths: Sequence[Path] = ()) -> None:
        self._store, self._paths = store, paths
        self._stamps = store.stamps()
        self._backlog: dict[str, Input] = {}  # taken from the end
        self._reading: dict[str, Iterator[None]] = {}
        self._pending: list[tuple[str, str, Batch]] = []
        self.inputs: dict[str, Input] = {}

    @property
    def backlog(self) -> int:
        return len(self._backlog)

    def scan(self) -> list[str]:
        """Looks for files, and returns those that were not known."""
        found = find_inputs(self._paths, []) if self._paths else map(transcript_input, catalog.discover())
        known, self.inputs = self.inputs, {str(item.path): item for item in found}
        return [path for path in self.inputs if path not in known]

    def check(self, paths: Iterable[str]) -> list[str]:
        """Puts those of these files that have changed at the head of the queue, and returns them."""
        changed: list[tuple[float, str]] = []
        for path in paths:
            try:
                if (item := self.inputs.get(path)) and item.stamp() != self._stamps.get(path):
                    changed.append((item.path.stat().st_mtime, path))
            except OSError:
                continue  # Gone since the scan; what was read of it stays.
        for _, path in sorted(changed):
            self._backlog.pop(path, None)
            self._backlog[path] = self.inputs[path]
        return [path for _, path in changed]

    def read(self, seconds: float) -> None:
        """Works on the queue for about this long, as one commit."""
        deadline = time.monotonic() + seconds
        while self._backlog and time.monotonic() < deadline:
            path = next(reversed(self._backlog))
            if path not in self._reading:
                self._reading[path] = self._read(self._backlog[path])
            if next(self._reading[path], "done") == "done":
                del self._reading[path], self._backlog[path]
        pending, self._pending = self._pending, []
        try:
            with self._store.transaction():
                for path, stamp, batch in pending:
                    self._store.add_batch(path, stamp, batch)
        except StoreError:
            # Nothing was kept, so go back to the stored cursors.
            self._reading.clear()
            self._backlog.update((path, self.inputs[path]) for path, _, _ in pending if path in self.inputs)
            raise
        self._stamps.update((path, stamp) for path, stamp, _ in pending)

    def _read(self, item: Input) -> Iterator[None]:
        path, stamp = str(item.path), ""
        cursor, skipped = self._store.cursor(path), list[Skipped]()
        try:
            # Taken first: what is written during the read makes it differ, and is read next time.
            stamp = item.stamp()
            for batch in item.read(cursor, False):
                cursor = batch.cursor
                self._pending.append((path, "", batch))
                yield
        except Exception as error:  # One bad file must not stop the others.
            skipped.append(Skipped(path, None, describe(error)))
        self._pending.append((path, stamp, Batch([], skipped, cursor)))


def catch_up(store: Store, progress: Callable[[str], None] = lambda _: None) -> None:
    """Reads all that is new and brings every row up to date. Safe beside a running collector."""
    follower = Follower(store)
    total = len(follower.check(follower.scan()))
    while follower.backlog:
        progress(f"Reading file {total - follower.backlog + 1:,} of {total:,}")
        follower.read(seconds=0.2)
    # Bounded, because a busy collector's sessions never all stand still.
    for _ in range(store.database.query("SELECT count(*) FROM sessions WHERE changes > 0")[0][0]):
        progress("Analysing sessions")
        if Refresher(store).refresh(seconds=0.2):
            break


class TranscriptJob(Job):
    interval = 0.35

    def __init__(self, context: JobContext) -> None:
        super().__init__(context)
        self._follower = Follower(self.store, context.paths)
        self._watch = FolderWatch()
        self._hot: dict[str, float] = {}
        self._roots: list[Path] = []
        self._swept = self._placed = -math.inf

    def tick(self) -> None:
        now = time.monotonic()
        for path in self._follower.check(self._candidates(now)):
            if _written_lately(path):
                self._hot[path] = now
        self._hot = {path: seen for path, seen in self._hot.items() if now - seen < _HOT_SECONDS}
        if self._follower.backlog:
            self._follower.read(seconds=0.2)
            self.context.lines_read.set()
        left = self._follower.backlog
        self.context.progress["reading"] = f"reading history, {left:,} files to go" if left else ""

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


def _written_lately(path: str) -> bool:
    try:
        return time.time() - Path(path).stat().st_mtime < _HOT_SECONDS
    except OSError:
        return False
