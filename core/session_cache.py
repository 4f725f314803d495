"""Loading the same live sessions again and again, cheaply."""

import msgspec

from .records import Event
from .session import Session
from .store import Store

_decode = msgspec.json.Decoder(Event).decode


class SessionCache:
    """Keeps the events of the sessions last asked for, so that only what is new is decoded."""

    def __init__(self, store: Store, most_events: int = 30_000) -> None:
        self._database, self._most = store.database, most_events
        self._kept: dict[str, tuple[int, dict[str, Event]]] = {}  # least recently used first
        self._size = 0

    def session(self, id: str) -> Session:
        seq, events = self._kept.pop(id, (0, dict[str, Event]()))
        self._size -= len(events)
        seq = self._read(id, seq, events)
        # Fewer are stored when another session has claimed some, or they were pruned.
        if len(events) != self._database.query("SELECT count(*) FROM events WHERE session = ?", (id,))[0][0]:
            events.clear()
            seq = self._read(id, 0, events)
        self._kept[id] = seq, events
        self._size += len(events)
        while self._size > self._most:
            self._size -= len(self._kept.pop(next(iter(self._kept)))[1])
        return Session(id, events.values())

    def _read(self, id: str, after: int, events: dict[str, Event]) -> int:
        sql = "SELECT seq, key, body FROM events WHERE session = ? AND seq > ? ORDER BY seq"
        rows = self._database.query(sql, (id, after))
        events.update((identity, _decode(body)) for _, identity, body in rows)
        return rows[-1][0] if rows else after
