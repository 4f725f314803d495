"""The shim while it is switched on: its parts, and the way out for what they record."""

import logging
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from opentelemetry.context import Context
from opentelemetry.trace import Span

from ...conversation.attribution import Labels
from ...conversation.data import Json
from ...conversation.forms.base import Answer, Form
from ...core.records import Call, Event, Prompt
from ...core.subject import Reply
from .. import attributes as names
from . import lapses, scope
from .backend import Backend
from .backlog import backlog
from .clients import Library
from .context import RequestSettings
from .lines import Line, Sender
from .monitor_link import Item, MonitorLink, shape_of
from .options import Options
from .outbox import Outbox
from .outgoing import Outgoing
from .providers import Providers
from .rewriting import Request
from .safety import Shield, log
from .tracker import Tracker
from .turns import Turns

Middleware = Callable[[Request], None]
Listener = Callable[[Event], None]
_IDS_KEPT = 2048
_LARGEST_SHARED_SETTINGS = 2**19  # bytes
_exporting, _listening = Shield("exporting a span"), Shield("calling a listener")


class Hooks:
    """What an app has registered. It outlasts `instrument`, so the order of the two does not matter."""

    def __init__(self) -> None:
        self.labels = Labels()
        self.middleware: list[Middleware] = []
        self.listeners: list[Listener] = []


class Shim:
    def __init__(self, options: Options, providers: Providers, hooks: Hooks) -> None:
        self.options, self.providers = options, providers
        self.labels, self.middleware, self._listeners = hooks.labels, hooks.middleware, hooks.listeners
        self._backend, self._on = Backend(providers, options), True
        self._recent_ids: OrderedDict[str, None] = OrderedDict()
        self._settings: RequestSettings | None = None
        self.labels.tools = options.tool_sources
        self.unseen: set[str] = set()  # the clients that the user has been told of
        self.start()
        with _exporting:
            providers.prepare()

    def start(self) -> None:
        """Also after a fork, which keeps no thread and may copy a held lock."""
        self.tracker = Tracker(self.labels, self.options.most_bytes)
        self.turns = Turns(self._start_turn)
        self.outbox = Outbox(MonitorLink(self.providers.resource, self.options.shares_folder))

    def stop(self, timeout: float) -> None:
        self._on = False
        backlog.clear()  # Here, so that all of the time allowed goes to sending.
        self.turns.end_all()
        with self.tracker.lock:
            changed = [line for line in self.tracker.lines() if line.rewriter.ordered]
        for line in changed:
            if any(not order.adopted for order in line.rewriter.orders):
                self.lapse(line, lapses.NEVER_SENT)
            elif line.scope.name:  # It may go on in another process, which knows nothing of the change.
                self.lapse(line, lapses.EXITED)
        self.outbox.flush(self.providers.close, timeout, stop=True)

    def watching(self) -> bool:
        return self._on and not scope.current.get().unwatched

    def settings_of(self, form: Form, params: Json, line: Line) -> RequestSettings:
        """Tool definitions are large and seldom change, so the last reading is reused."""
        for known in (line.latest.settings if line.latest else None, self._settings):
            if known and known.form is form and known.raw == params:
                return known
        settings = RequestSettings(form, params)
        if settings.size <= _LARGEST_SHARED_SETTINGS:
            self._settings = settings
        return settings

    def sender(self, client: object, library: Library, send: Callable[..., Any]) -> Sender:
        """The means to ask later through this client, or through one like it."""
        with self.tracker.lock:
            return Sender(self.tracker.clients.handle(client, library), send)

    def settle(self, line: Line) -> None:
        """To call whenever a line has grown, without the tracker's lock."""
        with self.tracker.lock:
            forgotten = self.tracker.settle(line)
        for one in forgotten:
            if one.rewriter.ordered:
                self.lapse(one, lapses.FORGOTTEN)

    def lapse(self, line: Line, lapse: lapses.Lapse) -> None:
        """Tells the user, in the monitor and in the app's log, once for each order."""
        with self.tracker.lock:
            if lapse.undoes and line.session != line.first_session:
                self.tracker.rename(line, line.first_session)
            told, line.told = line.told, lapse
        if told != lapse:
            finding = lapse.finding(line.session, time.time())
            level = logging.WARNING if lapse.next_step else logging.INFO
            log.log(
                level,
                "Session %r: %s. %s. %s",
                line.session,
                finding.statement,
                lapse.reason,
                lapse.next_step,
            )
            self.emit(finding)

    def is_new(self, response_id: str) -> bool:
        with self.tracker.lock:
            new = response_id not in self._recent_ids
            self._recent_ids[response_id] = None
            if len(self._recent_ids) > _IDS_KEPT:
                self._recent_ids.popitem(last=False)
            return new

    def export(self, event: Event) -> None:
        """Sends the backend a record that the local store has already."""
        with _exporting:
            self._backend.write(shape_of(event, self.options.export_paths), event.time, event.time, None)

    def emit(
        self, event: Event, parent: Context | None = None, ended: float | None = None, traced: bool = False
    ) -> None:
        """`traced`: another instrumentation makes its span, so only the monitor is told."""
        span, ended = None, max(ended or 0, event.time)
        if not traced:
            with _exporting:
                shape = shape_of(event, self.options.export_paths)
                span = self._backend.write(shape, event.time, ended, parent)
        self.outbox.put(Item(event, {}, ended, _ids_of(span)))
        self._tell(event)

    def soon(self, record: Callable[[], None], size: int, exchange: Outgoing) -> None:
        """Makes a call's record, at once wherever the app could tell the difference."""
        awaited = self._listeners or exchange.other_span or self.options.content_in_events or not self._on
        if not awaited and backlog.may_delay(self.providers.tracers()) and backlog.add(record, size):
            self.outbox.wake()
        else:
            record()

    def measure(self, exchange: Outgoing, reply: Reply, seconds: float) -> None:
        with _exporting:
            self._backend.measure(exchange, reply, seconds)

    def emit_call(self, call: Call, extra: names.Attributes, exchange: Outgoing, answer: Answer) -> None:
        span = None
        with _exporting:
            span = self._backend.write_call(call, extra, exchange, answer)
        self.outbox.put(Item(call, extra, call.time + (call.duration or 0), _ids_of(span)))
        if self._listeners and names.PROMPT_ID in extra:
            self._tell(Prompt(session=call.session, id=str(extra[names.PROMPT_ID]), time=call.time))
        self._tell(call)

    def _start_turn(self, session: str, started: float) -> Span | None:
        with _exporting:
            shape = names.Shape(names.TURN_SPAN, False, {names.CONVERSATION: session})
            return self._backend.start(shape, started, None)
        return None

    def _tell(self, event: Event) -> None:
        for listener in self._listeners:
            with _listening:
                listener(event)


def _ids_of(span: Span | None) -> tuple[int, int] | None:
    identity = span.get_span_context() if span else None
    return (identity.trace_id, identity.span_id) if identity and identity.is_valid else None
