"""A streamed reply, put together. Each event is an object whose one key is its kind."""

import json
import re
import struct
from collections import defaultdict

from ...data import Json, array, as_object, count, obj, string
from ..assembler import Assembler

# A frame is its length, that of its headers and a checksum; the headers; a payload; and another checksum.
_PRELUDE = struct.Struct(">II4x")
_CHECKSUM_BYTES = 4
_KIND_HEADER = re.compile(rb":(?:event|exception)-type\x07(..)", re.DOTALL)  # The value's length follows.


class Stream(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self._unread = bytearray()
        self._blocks: defaultdict[int | None, _Block] = defaultdict(_Block)

    def feed(self, chunk: bytes) -> None:
        """Takes AWS's binary event stream, cut anywhere."""
        self._unread += chunk
        while len(self._unread) >= _PRELUDE.size:
            length, headers_length = _PRELUDE.unpack_from(self._unread)
            if len(self._unread) < length:
                return
            frame = bytes(self._unread[_PRELUDE.size : length - _CHECKSUM_BYTES])
            del self._unread[: max(length, _PRELUDE.size)]
            if found := _KIND_HEADER.search(frame, 0, headers_length):
                kind = frame[found.end() : found.end() + int.from_bytes(found[1])].decode()
                self.add({kind: json.loads(frame[headers_length:])})

    def _add(self, event: Json) -> None:
        for kind, given in event.items():
            fields = obj(given)
            if kind == "contentBlockStart":
                self._blocks[count(fields.get("contentBlockIndex"))].start = obj(fields.get("start"))
            elif kind == "contentBlockDelta":
                self._blocks[count(fields.get("contentBlockIndex"))].add(obj(fields.get("delta")))
            elif kind in ("messageStop", "metadata"):
                self._head |= fields
            elif kind.endswith("Exception"):
                self.error = kind
        self.ended = bool(self.error) or ("usage" in self._head and "stopReason" in self._head)

    def body(self) -> Json:
        content = [whole for block in self._blocks.values() if (whole := block.whole())]
        return self._head | {"output": {"message": {"role": "assistant", "content": content}}}


class _Block:
    def __init__(self) -> None:
        self.start: Json = {}
        self._texts: list[str] = []
        self._results: list[Json] = []
        self._reasoning: Json | None = None  # its signature, or its redacted content

    def add(self, delta: Json) -> None:
        if "reasoningContent" in delta:
            delta = obj(delta["reasoningContent"])
            self._reasoning = (self._reasoning or {}) | delta
        self._results += array(delta.get("toolResult"))
        self._texts.append(string(delta.get("text") or obj(delta.get("toolUse")).get("input")))

    def whole(self) -> Json:
        text = "".join(self._texts)
        if "toolUse" in self.start:
            return {"toolUse": obj(self.start["toolUse"]) | {"input": as_object(text)}}
        if "toolResult" in self.start:
            return {"toolResult": obj(self.start["toolResult"]) | {"content": self._results}}
        if self._reasoning is None:
            return {"text": text} if text else {}
        if redacted := self._reasoning.get("redactedContent"):
            return {"reasoningContent": {"redactedContent": redacted}}
        return {"reasoningContent": {"reasoningText": self._reasoning | {"text": text}}}
