"""The app's SDK clients, for asking questions later, without keeping them all alive.

A client holds sockets and about a megabyte, and many apps make one for each request.
"""

import time
import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

MOST_KEPT = 8
# A client that outlives its call is freed only by the garbage collector's rare full pass, so places
# change hands seldom.
_IDLE_SECONDS = 60


class Library(NamedTuple):
    """What differs between the SDKs."""

    likeness: Callable[[Any], Hashable]  # equal for clients of one server, key and configuration
    is_closed: Callable[[Any], bool]


def never_closed(_client: Any) -> bool:
    return False


class _Kept:
    def __init__(self, client: Any) -> None:
        self.client = client
        self.used = time.monotonic()


class Handle(NamedTuple):
    own: "weakref.ref[Any]"
    likeness: Hashable
    library: Library
    kept: dict[Hashable, _Kept]

    def client(self) -> Any:
        """The very client that made the call, or else an open one just like it, or else None."""
        spare = self.kept.get(self.likeness)
        for client in (self.own(), spare and spare.client):
            if client is not None and not self.library.is_closed(client):
                return client
        return None


class Clients:
    """Callers hold the tracker's lock."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, _Kept] = {}
        self._last: Handle | None = None

    def handle(self, client: Any, library: Library) -> Handle:
        handle = self._last
        if handle is None or handle.own() is not client:
            handle = Handle(weakref.ref(client), library.likeness(client), library, self._kept)
            self._last = handle
        kept = self._kept.get(handle.likeness)
        if kept and (kept.client is client or not library.is_closed(kept.client)):
            kept.used = time.monotonic()
        elif kept or self._has_room():
            self._kept[handle.likeness] = _Kept(client)
        return handle

    def _has_room(self) -> bool:
        if len(self._kept) < MOST_KEPT:
            return True
        likeness, idlest = min(self._kept.items(), key=lambda entry: entry[1].used)
        if time.monotonic() - idlest.used < _IDLE_SECONDS:
            return False
        del self._kept[likeness]
        return True
