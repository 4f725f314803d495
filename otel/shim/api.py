"""The functions that an app calls. `driftscope.otel` exports them."""

import atexit
import os
import time
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Literal, TypeVar

from opentelemetry.metrics import MeterProvider
from opentelemetry.trace import TracerProvider

from ...conversation.data import obj, plain
from ...conversation.forms.base import Answer, Part
from ...conversation.forms.catalog import form_of_reply
from ...conversation.model import Conversation
from ...core.errors import Unavailable
from ...core.records import Event
from ...core.subject import Reply, Subject
from . import scope
from .backlog import backlog
from .exchange import Exchange
from .installation import Installation
from .lines import Destination
from .local import local_subject
from .options import SOURCE_OF_KIND, Options, options_of, switched_on
from .providers import Providers
from .rewriting import Request as Request
from .runtime import Hooks, Listener, Middleware, Shim
from .safety import Shield

T = TypeVar("T")
Kind = Literal["document", "subagent", "notes", "reminder", "tool"]
_EXIT_SECONDS = 2.0
_BY_HAND = "this session's calls were recorded by hand, so there is no client to go through"
_hooks = Hooks()
_on: Installation | None = None


def instrument(
    *,
    attach: bool | None = None,
    middleware: Sequence[Middleware] = (),
    tracer_provider: TracerProvider | None = None,
    meter_provider: MeterProvider | None = None,
    capture_content: bool | None = None,
    export_paths: bool | None = None,
    digest: bool | None = None,
    memory_megabytes: float | None = None,
    probe_headers: Mapping[str, str] | None = None,
    tool_sources: Mapping[str, Kind] | None = None,
) -> None:
    """Records every call made with openai, anthropic, google-genai, boto3 or LiteLLM from now on.

    `attach` lets this user's monitor probe, compact and hand off the app's sessions. Calling again with
    other arguments starts over with those.
    """
    global _on
    _hooks.middleware += [one for one in middleware if one not in _hooks.middleware]
    with Shield("starting"):
        options = options_of(
            attach, capture_content, export_paths, digest, memory_megabytes, probe_headers, tool_sources
        )
        if _on and _on.shim.options == options and not (tracer_provider or meter_provider):
            return
        _stop()
        if not switched_on("OTEL_SDK_DISABLED"):
            _on = Installation(Shim(options, Providers(tracer_provider, meter_provider), _hooks))


@contextmanager
def running(options: Options, middleware: Sequence[Middleware], service: str) -> Generator[Shim]:
    """The shim, for a caller that brings the calls to it itself."""
    global _on
    _stop()
    _hooks.middleware += middleware
    _on = Installation(Shim(options, Providers(None, None, service), _hooks))
    try:
        yield _on.shim
    finally:
        uninstrument()


def uninstrument() -> None:
    """Sends what is waiting, puts the SDKs back as they were, and drops all middleware and listeners."""
    _stop()
    _hooks.middleware.clear()
    _hooks.listeners.clear()


def flush(timeout: float = 5.0) -> bool:
    """Sends what is waiting, but for what the app's own provider holds. False if time ran out."""
    return _on is None or _on.shim.outbox.flush(_on.shim.providers.flush, timeout)


@contextmanager
def session(id: object, *, thread: str = "") -> Generator[None]:
    """Names the session of the calls made inside. `thread` names a sub-agent or side task within it."""
    with scope.entered(scope.current.get()._replace(session=str(id), thread=thread, started_by="")):
        yield


def hard(domain: str = "") -> AbstractContextManager[None]:
    """Flags the calls made inside as hard problems, for prompt rules and routing to act on."""
    return scope.entered(scope.current.get()._replace(hard=domain))


def label(text: str, kind: Kind) -> str:
    """Says what a text is, wherever it later appears in a message. Returns it unchanged."""
    if kind not in SOURCE_OF_KIND:
        raise ValueError(f"unknown kind {kind!r}; use one of {', '.join(SOURCE_OF_KIND)}")
    with Shield("labelling a text"):
        _hooks.labels.add(text, SOURCE_OF_KIND[kind])
    return text


def record(request: Any, response: Any, *, provider: str = "unknown", duration: float = 0.0) -> None:
    """Records a call made with another client.

    `request` is its body or its messages. `response` is the reply in one of the providers' forms, or
    a `driftscope.core.subject.Reply`.
    """
    if _on is None:
        return
    with Shield("recording a call"):
        body = None if isinstance(response, Reply) else obj(plain(response))
        given = Conversation.of(plain(request), form_of_reply(body or {}))
        exchange = Exchange(
            _on.shim, Destination(given.form, provider), given.params, given.messages, _BY_HAND, sent=True
        )
        exchange.started -= duration
        if isinstance(response, Reply):
            parts = [Part("assistant", "text", response.text)] if response.text else []
            answer = Answer(
                messages=given.form.build(parts), parts=parts, finish="", model=response.model or ""
            )
            exchange.finish(answer, response, time.time())
        else:
            exchange.end(body)


def add_middleware(middleware: Middleware) -> Callable[[], None]:
    """It sees, and may change, each request before it is sent. Returns a function that removes it."""
    return _added(_hooks.middleware, middleware)


def add_listener(listener: Listener) -> Callable[[], None]:
    """It hears each record, on the thread that made it, so it must be quick. Returns its remover."""
    return _added(_hooks.listeners, listener)


def subject(session_id: str) -> Subject | None:
    """A session of this process as it stands now, to ask through the app's own client."""
    with suppress(Unavailable):
        return local_subject(_on.shim, session_id) if _on else None
    return None


def service_name() -> str | None:
    return _on.shim.providers.service() if _on else None


def is_named(session_id: str) -> bool:
    """Whether the app named this session, so that other processes may serve it too."""
    if _on is None:
        return False
    with _on.shim.tracker.lock:
        return _on.shim.tracker.is_named(session_id)


def report(events: Iterable[Event]) -> None:
    """Sends records made in this process, such as probe results, to the backend and the monitor."""
    for event in events:
        if _on:
            _on.shim.emit(event)


def _added(registered: list[T], item: T) -> Callable[[], None]:
    def remove() -> None:
        with suppress(ValueError):
            registered.remove(item)

    registered.append(item)
    return remove


def _stop() -> None:
    global _on
    running, _on = _on, None
    if running:
        with Shield("stopping"):
            running.remove(_EXIT_SECONDS)


def _after_fork() -> None:
    _hooks.labels.after_fork()
    backlog.reset()
    if _on:
        _on.after_fork()


atexit.register(_stop)
os.register_at_fork(after_in_child=_after_fork)
