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
    suggested: str | None = None  # an id for the session, if the call turns out to start one
    run: str = ""  # a framework's id for one run of an agent
    started_by: str = ""  # in a sub-agent: the run that it is part of, or the id of the tool call
    credential: int = 0  # stands for the key that it came with, where one process serves many
    provisional: bool = False  # An agent CLI's transcript has these calls too, under ids of its own.


current = ContextVar("driftscope.scope", default=Scope())  # noqa: B039 - a tuple cannot be changed


@contextmanager
def entered(scope: Scope) -> Generator[None]:
    token = current.set(scope)
    try:
        yield
    finally:
        current.reset(token)
