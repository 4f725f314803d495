"""Reading along while a reply's bytes go to the app."""

import weakref
from collections.abc import Callable
from typing import Any

import msgspec

from ...conversation.data import Json, obj, objs
from .exchange import Exchange
from .safety import Shield

_reading = Shield("reading a stream")


def json_of(content: bytes) -> Json:
    return obj(_decoded(content))


def _decoded(content: bytes) -> object:
    try:
        return msgspec.json.decode(content)
    except (ValueError, RecursionError):
        return None


def holds_events(content_type: str) -> bool:
    return "event-stream" in content_type or "eventstream" in content_type


def subclass_with(base: Any, *methods: Callable[..., Any]) -> Any:
    """It has the name and module of `base`, so the app sees no difference."""
    by_name = {method.__name__: method for method in methods}
    return type(base.__name__, (base,), by_name | {"__module__": base.__module__})


class Tap:
    def __init__(self, exchange: Exchange, events: bool) -> None:
        self._exchange = exchange
        self._whole: list[bytes] | None = None if events else []
        self.reading = False

    def attach(self, stream: Any, tapped: Callable[[Any], Any]) -> None:
        """Gives the stream the class that `tapped` makes of its own. Dropping the stream ends the call.

        Methods set on the object itself would keep a dropped stream's connection open.
        """
        stream.driftscope_tap = self
        stream.__class__ = tapped(stream.__class__)
        weakref.finalize(stream, self.end)

    def feed(self, chunk: bytes) -> None:
        with _reading:
            if self._whole is not None:
                self._whole.append(chunk)
                return
            self._exchange.assembler.feed(chunk)
            if self._exchange.assembler.ended:
                self._exchange.end()

    def add(self, event: Json) -> None:
        """For a library that has read the event itself."""
        with _reading:
            self._exchange.assembler.add(event)
            if self._exchange.assembler.ended:
                self._exchange.end()

    def end(self, error: BaseException | None = None) -> None:
        body = _decoded(b"".join(self._whole)) if self._whole else None
        for event in objs(body):  # Unless it is asked for events, Gemini streams one list of them.
            self.add(event)
        self._exchange.end(obj(body) or None, error)
