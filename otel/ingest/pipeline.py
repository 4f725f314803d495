"""One request's spans as core events."""

import time
from typing import Any, NamedTuple

from ...core.failure_log import log_failure
from ...core.merge import key
from ...core.readings import RECEIVED
from ...core.records import Call, Event, SessionInfo, ToolUse
from .. import attributes as names
from .. import verdicts
from . import dialects, evaluations
from .agent_clis import AgentReader, agent_of
from .linking import Linker
from .own_spans import events_of
from .running_totals import RunningTotals
from .services import Owner, Services, service_of
from .values import LONGEST_NAME, bounded, count, text
from .wire import Span

_LATEST = 2.0**32  # the year 2106
_REASONS_KEPT = 3
_OWN_USAGE = frozenset(verdicts.OWN_USAGE_NAMES.values())


class IngestResult(NamedTuple):
    events: list[Event]
    rejected: int
    reason: str
    warning: str = ""  # of spans that were read in part, or look like calls and were not understood


class _Request:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.sightings: list[dialects.Sighting] = []
        self.others: list[Span] = []
        self.evaluations: list[Span] = []
        self.calls: list[tuple[Call, dict[str, Any]]] = []
        self.infos: dict[str, SessionInfo] = {}
        self.warnings: list[str] = []

    def warn(self, span: Span, faults: list[str]) -> None:
        if faults:
            self.warnings.append(f"{span.name[:60]!r}: {faults[0]}")


class Ingest:
    """Remembers recent calls, to join sightings that arrive apart. For one thread at a time."""

    def __init__(self, store_id: str | None = None, owner: Owner | None = None) -> None:
        self._store_id = store_id
        self._services = Services(owner)
        self._linker, self._agents = Linker(), AgentReader()
        self._running_totals = RunningTotals()
        self._evaluations = evaluations.Evaluations(self._linker)

    def read(self, spans: list[Span]) -> IngestResult:
        request = _Request()
        reasons: list[str] = []
        failure = ""
        for span in spans:
            if span.is_log:
                self._agents.note_spawn(span)
        resource, scope, agent, echo = None, None, None, False
        for span in spans:
            if span.resource is not resource or span.scope != scope:
                resource, scope, agent = span.resource, span.scope, agent_of(span)
                echo = self._store_id is not None and resource.get(verdicts.STORE_ID) == self._store_id
            try:
                if not echo:
                    self._read(span, agent, request)
            except ValueError as error:
                reasons.append(f"{span.name[:60]!r}: {error}")
            except Exception as error:  # A fault of ours must not cost the request's other spans.
                if not failure:
                    log_failure(error, f"reading the span {span.name[:60]!r}")
                failure = f"{span.name[:60]!r}: it could not be read ({type(error).__name__})"
                reasons.append(failure)
        self._finish(request)
        return IngestResult(
            request.events, len(reasons), _some_of(reasons), failure or _some_of(request.warnings)
        )

    def _read(self, span: Span, agent: str | None, request: _Request) -> None:
        if evaluations.NAME in span.attributes and names.RECORD not in span.attributes:
            request.evaluations.append(_checked(span))
        if names.RECORD in span.attributes:
            self._read_own(_checked(span), request)
        elif agent:
            for event in self._agents.events(agent, _checked(span)):
                _add(request, event)
            request.warn(span, self._agents.faults)
        elif dialects.is_call(span):
            faults: list[str] = []
            seen = dialects.sighting(_checked(span), faults)
            if faults:
                request.warn(span, faults)
            if not seen.call.session:
                seen.call.session = text(span.resource, ("service.instance.id", "service.name")) or "unknown"
            elif seen.call.claim == RECEIVED:
                seen.call.session = self._services.claim(seen.call.session, span.resource)
            request.sightings.append(seen)
            if seen.call.claim == RECEIVED and span.trace_id:
                request.calls += self._linker.name_trace(span.trace_id, seen.call.session)
        elif span.trace_id and not span.is_log and 0 < span.start < _LATEST:
            if session := text(span.attributes, dialects.SESSION):
                request.calls += self._linker.name_trace(
                    span.trace_id, self._services.find(session, span.resource)
                )
            if reason := dialects.why_unread(span):
                request.warn(span, [reason])
            request.others.append(span)

    def _read_own(self, span: Span, request: _Request) -> None:
        attributes = span.attributes
        if attributes[names.RECORD] in verdicts.RECORDS:
            events: list[Event] = [verdicts.verdict_of(attributes)]
            if not 0 < events[0].time < _LATEST:
                events[0].time = span.start
        else:
            if not _OWN_USAGE.isdisjoint(attributes):
                attributes |= {
                    name: count(attributes, (own,)) for name, own in verdicts.OWN_USAGE_NAMES.items()
                }
            events = events_of(attributes, span.start, span.end, span.trace_id, span.span_id)
        for event in map(_as_received, events):
            self._keep_apart(event, span.resource)
            if type(event) is Call and event.origin == "shim":
                response_id = text(attributes, (names.RESPONSE_ID,))
                request.sightings.append(
                    dialects.Sighting(
                        event, response_id, span.scope, span.parent_id, span.end, span.resource, True
                    )
                )
                if not span.scope.startswith(
                    "driftscope"
                ):  # A framework's span, with its tools in the trace.
                    request.calls += self._linker.name_trace(span.trace_id, event.session)
                continue
            if type(event) is SessionInfo:
                event.agent = event.agent or service_of(span.resource)
                event.build = event.build or text(span.resource, ("service.version",))
            elif event.session not in request.infos:
                request.infos[event.session] = _info(event, span.resource)
            _add(request, event)

    def _keep_apart(self, event: Event, resource: dict[str, Any]) -> None:
        event.session = self._services.claim(event.session, resource)
        if type(event) is SessionInfo:
            event.id = event.session
            event.continues = event.continues and self._services.find(event.continues, resource)

    def _finish(self, request: _Request) -> None:
        calls = [*request.calls, *self._linker.link(request.sightings)]
        request.events += [call for call, _ in calls]
        request.events += self._running_totals.corrections(request.sightings, request.others)
        # A session is described by its last call, and by the shim's if it has any.
        by_shim = [pair for pair in calls if pair[0].origin == "shim"]
        for call, resource in {pair[0].session: pair for pair in (*calls, *by_shim)}.values():
            request.infos[call.session] = _info(call, resource)
        for span in request.others:
            named = text(span.attributes, dialects.SESSION)
            named = named and self._services.find(named, span.resource)
            owner = (named, RECEIVED) if named else self._linker.session_of_trace(span.trace_id)
            if owner and (use := dialects.tool_use(span, *owner)):
                request.events.append(use)
        request.events += self._evaluations.waiting_for(call for call, _ in calls)
        for span in request.evaluations:
            named = text(span.attributes, dialects.SESSION)
            if evaluation := self._evaluations.of(span, named and self._services.find(named, span.resource)):
                request.events.append(evaluation)
        request.events += request.infos.values()


def _some_of(reasons: list[str]) -> str:
    return "; ".join(list(dict.fromkeys(reasons))[:_REASONS_KEPT])


def _add(request: _Request, event: Event) -> None:
    if type(event) is SessionInfo:
        request.infos[key(event)] = event
    else:
        request.events.append(event)


def _checked(span: Span) -> Span:
    if not span.is_log and not (span.trace_id and span.span_id):
        raise ValueError("a trace id is 16 bytes and a span id 8, in JSON as hex, and neither is zero")
    if 0 < span.start <= span.end < _LATEST:
        return span
    if not (0 <= span.start < _LATEST and 0 <= span.end < _LATEST):
        raise ValueError("its time is not in nanoseconds between 1970 and 2106")
    span.start = span.start or span.end or time.time()
    span.end = max(span.end, span.start)
    return span


def _as_received(event: Event) -> Event:
    """Whoever can reach the port wrote this, so it names no path or command on this machine."""
    event.claim = RECEIVED
    for name in ("session", "id", "model", "provider", "effort", "thread", "name", "agent", "build", "kind"):
        if len(value := getattr(event, name, None) or "") > LONGEST_NAME:
            setattr(event, name, bounded(value))
    if type(event) is SessionInfo:
        event.cwd = event.path = None
    elif type(event) is ToolUse:
        event.read = event.edited = event.created = event.commands = ()
    return event


def _info(event: Event, resource: dict[str, Any]) -> SessionInfo:
    return SessionInfo(
        session=event.session,
        id=event.session,
        time=event.time,
        claim=RECEIVED,
        agent=service_of(resource),
        origin="shim" if type(event) is Call and event.origin == "shim" else "otlp",
        build=text(resource, ("service.version",)),
        host=text(resource, (names.HOST,)),
        pod=text(resource, (names.POD,)),
        environment=text(resource, names.ENVIRONMENTS),
    )
