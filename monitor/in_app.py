"""The probe schedule inside an instrumented app. Verdicts leave it over OTLP, like its other telemetry."""

import logging
import queue
import threading
from collections import OrderedDict, deque
from contextlib import closing, suppress
from dataclasses import dataclass, field

from .. import otel
from ..core.errors import InputError
from ..core.records import Call, Compaction, Event, Prompt
from ..core.session import Session
from ..core.signals import passive_findings
from ..core.store import Store
from ..probes.drift import run_probes
from ..probes.lab import Lab
from ..probes.runner import Unattended
from ..probes.schedule import DailyMeter, Position, Schedule, claim_if_due, schedule_settings

_MOST_SESSIONS, _MOST_EVENTS, _MOST_WAITING = 1000, 400, 10_000
_log = logging.getLogger("driftscope")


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
        self._schedule, self._probes, self._domain = schedule or schedule_settings(), probes, domain
        if not self._schedule.enabled:
            raise InputError("the schedule needs every_turns, every_tokens or on_suspect")
        self._store = Store.open()
        self._heard: queue.Queue[Event] = queue.Queue(_MOST_WAITING)
        self._sessions: OrderedDict[str, _Recent] = OrderedDict()
        self._stopping, self._cancel = threading.Event(), threading.Event()
        self._remove = otel.add_listener(self._hear)
        self._thread = threading.Thread(target=self._run, name="driftscope-probes", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Cancels a run in progress."""
        self._remove()
        self._stopping.set()
        self._cancel.set()
        self._thread.join(10)

    def _hear(self, event: Event) -> None:
        if isinstance(event, Call | Prompt | Compaction):
            with suppress(queue.Full):
                self._heard.put_nowait(event)

    def _run(self) -> None:
        while not self._stopping.is_set():
            for session_id in self._take_events():
                try:
                    self._probe_if_due(session_id)
                except Exception as error:
                    _log.warning("scheduled probes of %s failed: %s", session_id, error)

    def _take_events(self) -> list[str]:
        """The sessions that have made a call since the last look."""
        called: dict[str, None] = {}
        with suppress(queue.Empty):
            for _ in range(_MOST_WAITING):
                event = self._heard.get(block=not called, timeout=0.2)
                recent = self._sessions.setdefault(event.session, _Recent())
                self._sessions.move_to_end(event.session)
                recent.events.append(event)
                if isinstance(event, Call) and not event.thread:
                    recent.turns += event.kind == "reply"
                    called[event.session] = None
        while len(self._sessions) > _MOST_SESSIONS:
            called.pop(self._sessions.popitem(last=False)[0], None)
        return list(called)

    def _probe_if_due(self, session_id: str) -> None:
        schedule, recent = self._schedule, self._sessions[session_id]
        session, meter = Session(session_id, recent.events), DailyMeter(self._store, schedule)
        suspect = schedule.on_suspect and any(f.severity == "suspect" for f in passive_findings(session))
        position = Position(recent.turns, session.context_tokens or 0, suspect)
        self._cancel = threading.Event()
        if (
            self._stopping.is_set()
            or meter.exhausted()
            or not claim_if_due(self._store, schedule, session_id, position)
        ):
            return
        if (subject := otel.subject(session_id)) is None:
            _log.warning("scheduled probes of %s: the shim does not hold its conversation", session_id)
            return
        with closing(subject):
            lab = Lab(
                subject,
                self._store,
                session,
                Unattended(cancel=self._cancel),
                self._probes,
                self._domain,
                meter,
            )
            report = run_probes(lab, schedule.samples_a_run)
        otel.report(report.stored)
        if not report.stored:
            _log.warning("scheduled probes of %s: %s", session_id, " ".join(report.result.notes))
