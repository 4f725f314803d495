"""Records on their way to the local monitor, sent from a thread of their own."""

import pickle
import threading
import time
from collections import deque
from collections.abc import Callable

from .backlog import backlog
from .monitor_link import Item, MonitorLink
from .safety import Shield, log

MOST_WAITING = 10_000
_BATCH = 500
_GATHER_SECONDS = 0.25
_SECONDS_BETWEEN = 1.0  # A request to the monitor costs as much CPU as many records.
_sending = Shield("sending to the monitor")


class _Shelf:
    """Records that found no monitor. They may wait for good, and packed they take far less memory."""

    def __init__(self) -> None:
        self._packs: deque[tuple[int, bytes]] = deque()  # oldest first, each with its number of records
        self.count = 0

    def add(self, items: list[Item]) -> None:
        self._packs.append((len(items), pickle.dumps(items)))
        self.count += len(items)
        while self.count - self._packs[0][0] >= MOST_WAITING:
            self.count -= self._packs.popleft()[0]

    def take_oldest(self) -> list[Item]:
        items: list[Item] = []
        while self._packs and len(items) + self._packs[0][0] <= _BATCH:
            items += pickle.loads(self._packs.popleft()[1])
        self.count -= len(items)
        return items

    def put_back(self, items: list[Item]) -> None:
        self._packs.appendleft((len(items), pickle.dumps(items)))
        self.count += len(items)


class Outbox:
    """With no monitor running, the latest records wait for one, so that it shows a session from its start."""

    def __init__(self, link: MonitorLink) -> None:
        self._link = link
        self._items: deque[Item] = deque(maxlen=MOST_WAITING)
        self._shelf = _Shelf()  # older than those
        self._tasks: deque[Callable[[], None]] = deque()
        self._work, self._hurry = threading.Event(), threading.Event()
        self._stopped = False
        threading.Thread(target=self._run, name="driftscope-outbox", daemon=True).start()

    def put(self, item: Item) -> None:
        self._items.append(item)
        self.wake()

    def wake(self) -> None:
        if not self._work.is_set():
            self._work.set()

    def later(self, task: Callable[[], None]) -> None:
        """Takes no lock, so the garbage collector may call it."""
        self._tasks.append(task)

    def flush(self, then: Callable[[], None], timeout: float, stop: bool = False) -> bool:
        """Whether what was waiting has been offered to the monitor, and `then` has run, within the time."""
        done = threading.Event()

        def finish() -> None:
            try:
                backlog.clear()
                self._send()
                then()
            finally:
                self._stopped |= stop
                done.set()

        self._tasks.append(finish)
        self._hurry.set()
        self._work.set()
        return done.wait(timeout)

    def _run(self) -> None:
        last_round = -_SECONDS_BETWEEN
        while not self._stopped:
            self._work.wait(_SECONDS_BETWEEN)
            self._hurry.wait(max(_GATHER_SECONDS, last_round + _SECONDS_BETWEEN - time.monotonic()))
            self._work.clear()
            self._hurry.clear()
            while self._tasks:
                with _sending:
                    self._tasks.popleft()()
            backlog.clear()
            if self._items or self._shelf.count:
                last_round = time.monotonic()
                with _sending:
                    self._send()

    def _send(self) -> None:
        while (self._items or self._shelf.count) and self._link.find():
            batch = self._shelf.take_oldest() or self._take_fresh()
            try:
                self._link.send(batch)
            except OSError as error:
                log.debug("The monitor did not take %d records: %s", len(batch), error)
                self._shelf.put_back(batch)
                break
        while self._items:
            self._shelf.add(self._take_fresh())

    def _take_fresh(self) -> list[Item]:
        return [self._items.popleft() for _ in range(min(len(self._items), _BATCH))]
