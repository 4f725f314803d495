"""Reading along while the app reads an HTTP response that has not arrived yet.

The SDK's stream objects are left alone, so every helper and raw form behaves as it does without the shim.
"""

import weakref
from collections.abc import AsyncIterator, Iterator
from functools import cache
from typing import Any

import msgspec

from ...conversation.data import Json, obj
from .exchange import Exchange
from .safety import Shield

_reading = Shield("reading a stream")


def json_of(content: bytes) -> Json:
    try:
        return obj(msgspec.json.decode(content))
    except msgspec.DecodeError:
        return {}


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

    def end(self, error: BaseException | None = None) -> None:
        self._exchange.end((json_of(b"".join(self._whole)) or None) if self._whole else None, error)


def attach(response: Any, exchange: Exchange, events: bool) -> None:
    """By a subclass, since methods set on the object would keep a dropped stream's connection open."""
    tap = response.driftscope_tap = Tap(exchange, events)
    response.__class__ = _tapped(response.__class__)
    weakref.finalize(response, tap.end)


@cache
def _tapped(base: Any) -> Any:
    def iter_bytes(self: Any, *args: Any, **kwargs: Any) -> Iterator[bytes]:
        tap: Tap = self.driftscope_tap
        try:
            tap.reading = True
            for chunk in base.iter_bytes(self, *args, **kwargs):
                tap.feed(chunk)
                tap.reading = False
                yield chunk
                tap.reading = True
        except BaseException as error:
            tap.end(error)
            raise
        tap.end()

    async def aiter_bytes(self: Any, *args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
        tap: Tap = self.driftscope_tap
        chunks = base.aiter_bytes(self, *args, **kwargs)
        try:
            tap.reading = True
            async for chunk in chunks:
                tap.feed(chunk)
                tap.reading = False
                yield chunk
                tap.reading = True
        except BaseException as error:
            tap.end(error)
            raise
        finally:
            await chunks.aclose()
        tap.end()

    # A response closes itself at the end of its body, or on an error, before the reader hears of either.
    def close(self: Any) -> None:
        if not self.driftscope_tap.reading:
            self.driftscope_tap.end()
        base.close(self)

    async def aclose(self: Any) -> None:
        if not self.driftscope_tap.reading:
            self.driftscope_tap.end()
        await base.aclose(self)

    methods = {method.__name__: method for method in (iter_bytes, aiter_bytes, close, aclose)}
    return type(base.__name__, (base,), methods | {"__module__": base.__module__})
