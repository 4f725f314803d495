"""Reading along while a reply's bytes go to the app."""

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


class Tap:
    def __init__(self, exchange: Exchange, events: bool) -> None:
        self._exchange = exchange
        self._whole: list[bytes] | None = None if events else []
        self.reading = False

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
