"""The probe schedule inside an instrumented app. Verdicts leave it over OTLP, like its other telemetry."""

import logging
import os
import queue
import threading
from collections import OrderedDict, deque
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from ... import otel
from ...core import services
from ...core.control import Control
from ...core.errors import InputError
from ...core.records import Call, Compaction, Event, Prompt
from ...core.session import Session
from ...core.settings import load_settings
from ...core.signals import passive_findings
from ...core.store import Store
from ...otel.shim import api
from ...probes.schedule import DailyMeter, Position, Schedule, add_turns, claim_if_due
from ..actions import probe
from ..actions.targets import Target

_MOST_SESSIONS = 1000
_MOST_EVENTS = 400
_MOST_WAITING = 10_000
_MOST_EVENTS_IN_ALL = 10_000
_log = logging.getLogger("driftscope")
_running: "set[ScheduledProbes]" = set()


@dataclass
class _Recent:
    turns: int = 0
    events: deque[Event] = field(default_factory=lambda: deque[Event](maxlen=_MOST_EVENTS))


class ScheduledProbes:
    """Probes this process's sessions on a background thread, through the app's own client.

    Without a `schedule` it follows the `[schedule]` table of config.toml. No failure reaches the app.
    """

    def __init__(
        self, schedule: Schedule | None = None, probes: str | None = None, domain: str | None = None
    ) -> None:
        self._settings = load_settings()
        self._schedule = schedule or self._settings.table(Schedule)
        self._probes = probes
        self._domain = domain
        if not self._schedule.enabled:
            raise InputError("the schedule needs every_turns, every_tokens or on_suspect")
        # Opened here only to fail early. A connection must not be carried across a fork.
        Store.open_in_app().close()
        self._stopping = threading.Event()
        self._reset()
        self._remove = otel.add_listener(self._hear)
        _running.add(self)

    def stop(self) -> None:
        """Cancels a run in progress."""
        self._remove()
        _running.discard(self)
        self._stopping.set()
        self._cancel.set()
        if self._thread:
            self._thread.join(10)

    def _reset(self) -> None:
        """Also after a fork, which keeps no thread and may copy a held lock."""
        self._heard: queue.Queue[Event] = queue.Queue(_MOST_WAITING)
        self._sessions: OrderedDict[str, _Recent] = OrderedDict()
        self._events_kept = 0
        self._cancel = threading.Event()
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None

    @staticmethod
    def after_fork() -> None:
        for scheduled in _running:
            scheduled._stopping = threading.Event()
            scheduled._reset()

    def _hear(self, event: Event) -> None:
        if not isinstance(event, Call | Prompt | Compaction):
            return
        with suppress(queue.Full):
            self._heard.put_nowait(event)
        with self._starting:
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="driftscope-probes", daemon=True)
                self._thread.start()

    def _run(self) -> None:
        while not self._stopping.is_set():
            if called := self._take_events():
                try:
                    with Store.open_in_app() as store:
                        for name in called:
                            self._attend(store, name)
                except Exception as error:
                    _log.warning("scheduled probes failed: %s", error)

    def _attend(self, store: Store, name: str) -> None:
        try:
            self._probe_if_due(store, name)
        except Exception as error:
            _log.warning("scheduled probes of %s failed: %s", name, error)

    def _take_events(self) -> list[str]:
        """The sessions that have made a call since the last look."""
        called: dict[str, None] = {}
        with suppress(queue.Empty):
            for _ in range(_MOST_WAITING):
                event = self._heard.get(block=not called, timeout=0.2)
                recent = self._sessions.setdefault(event.session, _Recent())
                self._sessions.move_to_end(event.session)
                if len(recent.events) < _MOST_EVENTS:
                    self._events_kept += 1
                recent.events.append(event)
                if isinstance(event, Call) and not event.thread:
                    if event.kind == "reply":
                        recent.turns += 1
                    called[event.session] = None
        while len(self._sessions) > _MOST_SESSIONS or self._events_kept > _MOST_EVENTS_IN_ALL:
            name, idlest = self._sessions.popitem(last=False)
            self._events_kept -= len(idlest.events)
            called.pop(name, None)
        return list(called)

    def _probe_if_due(self, store: Store, name: str) -> None:
        schedule = self._schedule
        recent = self._sessions[name]
        service = api.service_name()
        session_id = name
        turns = recent.turns
        if service and api.is_named(name):
            # Other workers serve it too, so its turns are added up in the store.
            session_id = services.claim(store, name, service)
            turns = add_turns(store, session_id, recent.turns)
            recent.turns = 0
        events = (replace(event, session=session_id) for event in recent.events)
        session = Session(session_id, events)
        meter = DailyMeter(store, schedule)
        suspect = schedule.on_suspect and any(f.severity == "suspect" for f in passive_findings(session))
        position = Position(turns, session.context_tokens or 0, suspect)
        self._cancel = threading.Event()
        if (
            self._stopping.is_set()
            or meter.exhausted()
            or not claim_if_due(store, schedule, session_id, position)
        ):
            return
        if (subject := otel.subject(name)) is None:
            _log.warning("scheduled probes of %s: the shim does not hold its conversation", session_id)
            return
        options = probe.ProbeOptions(
            probes=self._probes,
            domain=self._domain,
            max_samples=schedule.samples_a_run,
            budget=meter,
            action="schedule",
        )
        with Target(session, self._settings, lambda: subject, lambda: store) as target:
            report = probe.prepare(target, options).run(Control(cancel=self._cancel))
        otel.report(replace(event, session=name) for event in report.stored)
        if not report.stored:
            _log.warning("scheduled probes of %s: %s", session_id, " ".join(report.result.notes))


os.register_at_fork(after_in_child=ScheduledProbes.after_fork)
