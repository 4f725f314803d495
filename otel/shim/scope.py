"""What the app has said about the calls it is making now. It follows threads and tasks."""

from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Scope(NamedTuple):
    session: str | None = None
    thread: str = ""
    hard: str | None = None
    unwatched: bool = False  # our own questions, which are no part of any session


current = ContextVar("driftscope.scope", default=Scope())  # noqa: B039 - a tuple cannot be changed


@contextmanager
def entered(scope: Scope) -> Generator[None]:
    token = current.set(scope)
    try:
        yield
    finally:
        current.reset(token)
