"""One thread stores for all requests, so that those which arrive together share a commit and a disk flush.

The largest cost is the index of call ids: they are random, so a commit rewrites nearly a page for each.
"""

import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from ...core.records import Event

Sink = Callable[[list[Event]], None]
_LONGEST_WAIT = 0.25


class Committer:
    """`sink` returns only once the events are committed, and raises if they are not."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._thread = ThreadPoolExecutor(1, "otlp-store")
        self._gathering = threading.Condition()
        self._events: list[Event] = []
        self._expected = 0
        self._next: Future[None] | None = None  # the commit that has not begun

    @contextmanager
    def adding(self) -> Generator[list[Event]]:
        """Yields a list to fill. It ends, or raises, as the commit that holds these events does."""
        events: list[Event] = []
        commit = None
        with self._gathering:
            self._expected += 1
        try:
            yield events
        finally:
            with self._gathering:
                self._expected -= 1
                if events:
                    self._events += events
                    commit = self._next = self._next or self._thread.submit(self._commit)
                self._gathering.notify()
        if commit:
            commit.result()

    def _commit(self) -> None:
        with self._gathering:
            self._gathering.wait_for(lambda: not self._expected, _LONGEST_WAIT)
            events, self._events = self._events, []
            self._next = None
        self._sink(events)
