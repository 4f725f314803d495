"""The HTTP responses of httpx and its kin: reading along while the app reads one, and reading our own.

The SDK's stream objects are left alone, so every helper and raw form behaves as it does without the shim.
"""

from collections.abc import AsyncIterator, Generator, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from ..exchange import Exchange
from ..lines import Answered
from ..sending import is_of_kind
from ..tap import Tap, holds_events, json_of, subclass_with


def receive(exchange: Exchange, response: Any, events: bool = False) -> None:
    """Of a call that succeeded. `events`: it is a stream, whatever its content type says."""
    if response.is_closed and not events and (body := json_of(response.content)):
        exchange.end(body)  # The usual case, which needs no reading along.
        return
    tap = Tap(exchange, events or holds_events(response.headers.get("content-type", "")))
    if response.is_closed:
        tap.feed(response.content + b"\n")
        tap.end()
    else:
        tap.attach(response, _tapped)


def answered(response: Any) -> Answered:
    return response.status_code, dict(response.headers), json_of(response.content) or response.text


@contextmanager
def transport_errors() -> Generator[None]:
    """Raises those of httpx, whichever edition it is, as ConnectionError."""
    try:
        yield
    except Exception as error:
        if is_of_kind(error, "TransportError"):
            raise ConnectionError(str(error)) from error
        raise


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

    return subclass_with(base, iter_bytes, aiter_bytes, close, aclose)
