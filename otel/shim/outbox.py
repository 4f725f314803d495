"""Records on their way to the local monitor, sent from a thread of their own."""

import threading
from collections import deque
from collections.abc import Callable

from .monitor_link import Item, MonitorLink
from .safety import Shield, log

MOST_WAITING = 10_000
_BATCH = 500
_GATHER_SECONDS = 0.25
_RETRY_SECONDS = 1.0
_sending = Shield("sending to the monitor")


class Outbox:
    """With no monitor running, the latest records wait for one, so that it shows a session from its start."""

    def __init__(self, link: MonitorLink) -> None:
        self._link = link
        self._items: deque[Item] = deque(maxlen=MOST_WAITING)
        self._tasks: deque[Callable[[], None]] = deque()
        self._work, self._hurry = threading.Event(), threading.Event()
        self._stopped = False
        threading.Thread(target=self._run, name="driftscope-outbox", daemon=True).start()

    def put(self, item: Item) -> None:
        self._items.append(item)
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
        delivered = True
        while not self._stopped:
            self._work.wait(_RETRY_SECONDS)
            self._hurry.wait(_GATHER_SECONDS if delivered else _RETRY_SECONDS)
            self._work.clear()
            self._hurry.clear()
            while self._tasks:
                with _sending:
                    self._tasks.popleft()()
            with _sending:
                delivered = self._send()

    def _send(self) -> bool:
        while self._items:
            if not self._link.find():
                return False
            batch = [self._items.popleft() for _ in range(min(len(self._items), _BATCH))]
            try:
                self._link.send(batch)
            except OSError as error:
                log.debug("The monitor did not take %d records: %s", len(batch), error)
                room = MOST_WAITING - len(self._items)
                self._items.extendleft(reversed(batch[-room:] if room else []))
                return False
        return True
