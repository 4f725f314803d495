"""A streamed reply put together into the body that the same call would have had without streaming."""

from abc import ABC, abstractmethod
from contextlib import suppress

import msgspec

from ..data import Json, obj, string

_decode = msgspec.json.Decoder().decode


class Assembler(ABC):
    def __init__(self) -> None:
        self.ended = False  # by the API's own last event
        self.error: str | None = None
        self._head: Json = {}
        self._unfinished_line: list[bytes] = []

    def feed(self, chunk: bytes) -> None:
        """Takes server-sent events, cut anywhere."""
        self._unfinished_line.append(chunk)
        if b"\n" not in chunk:
            return
        *lines, rest = b"".join(self._unfinished_line).split(b"\n")
        self._unfinished_line = [rest]
        for line in lines:
            if line.startswith(b"data:"):
                self.ended |= line[5:16].strip() == b"[DONE]"
                with suppress(msgspec.DecodeError):
                    self.add(obj(_decode(line[5:])))

    def add(self, event: Json) -> None:
        if event.get("error") or event.get("type") == "error":
            error = obj(event.get("error")) or event
            self.error, self.ended = string(error.get("code") or error.get("type")) or "stream_error", True
        else:
            self._add(event)

    @abstractmethod
    def _add(self, event: Json) -> None: ...

    @abstractmethod
    def body(self) -> Json: ...
