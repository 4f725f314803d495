"""Putting a question of ours through the app's client, from a thread of ours."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from . import scope

T = TypeVar("T")
_OURS = scope.Scope(unwatched=True)
_GRACE_SECONDS = 5


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def unwatched(call: Callable[[], T]) -> T:
    with scope.entered(_OURS):
        return call()


def on_loop(
    loop: asyncio.AbstractEventLoop | None, call: Callable[[], Coroutine[Any, Any, T]], timeout: float
) -> T:
    """An async client's connections belong to the loop that it runs on."""

    async def run() -> T:
        with scope.entered(_OURS):
            return await call()

    if loop is None or not loop.is_running():
        return asyncio.run(run())
    if running_loop() is loop:
        raise RuntimeError("ask from another thread than the event loop's, as with asyncio.to_thread")
    future = asyncio.run_coroutine_threadsafe(run(), loop)
    try:
        return future.result(timeout + _GRACE_SECONDS)
    finally:
        future.cancel()


def is_of_kind(error: BaseException, *names: str) -> bool:
    """By the names of its classes, since the library that defines them is not imported here."""
    return any(kind.__name__ in names for kind in type(error).__mro__)
