"""Playing the demo: history at once, then a new turn every few seconds."""

import os
import time
from functools import partial

from ...conversation.texts import Texts
from ...core.records import Event, Label, Presence
from ...core.session import Session
from ...core.settings import Settings
from ...core.store import Store
from ..actions.targets import Target, stored_target
from ..collector.collector import READING_JOBS
from ..jobs import Job, JobContext
from ..monitor import Monitor
from ..summaries.rows import COLLECTOR_STATUS, CollectorStatus
from . import taped
from .past import simulated_past
from .recorded import SESSION, RecordedSubject, Replays
from .recording import PROBING, takes
from .simulation import SimulatedSession
from .stories import STORIES
from .subject import SimulatedSubject
from .tape import read_tape

BANNER = "DEMO: smollm3 is a real model, recorded; sim-… models are simulated"
_SECONDS_A_TURN = 100
_SECONDS_A_BLOCK = 120
_LIVE_TURNS = 20
LABELS = {story.id: story.label for story in STORIES} | {
    SESSION: Label("Eight small coding tasks"),
    taped.SESSION: Label("An app that finds faults"),
}


def history(now: float) -> tuple[dict[str, SimulatedSession], Replays, list[Event]]:
    simulations: dict[str, SimulatedSession] = {}
    replays = Replays(takes())
    events = replays.sessions[SESSION].events(now, seconds_a_block=_SECONDS_A_BLOCK)
    for story in STORIES:
        ended_ago = 0 if story.running else 3 * 3600
        simulation = simulations[story.id] = SimulatedSession(
            story, now - ended_ago - (story.turns + 1) * _SECONDS_A_TURN
        )
        events.append(simulation.info())
        for _ in range(story.turns):
            events += simulation.next_turn()
    return simulations, replays, events


class _Player(Job):
    interval = 2.0

    def __init__(
        self, simulations: dict[str, SimulatedSession], replays: Replays, context: JobContext
    ) -> None:
        super().__init__(context)
        self._simulations = simulations
        self._replays = replays
        self._ticks = 0

    def tick(self) -> None:
        self._ticks += 1
        live = [simulation for simulation in list(self._simulations.values()) if simulation.story.running]
        free = [simulation for simulation in live if not simulation.story.asks]
        simulation = free[self._ticks % len(free)]
        # A session that someone has begun to work on waits for them, as it would at its prompt.
        playing = not simulation.held and simulation.turn < simulation.story.turns + _LIVE_TURNS
        if playing:
            simulation.clock = time.time() - 1
            simulation.pace = 0.01
            self.store.add(simulation.next_turn())
        running = {each.story.id: _presence(each, playing and each is simulation) for each in live}
        running |= dict.fromkeys((*self._replays.sessions, taped.SESSION), Presence("idle"))
        status = CollectorStatus(time=time.time(), pid=os.getpid(), running=running, problems={})
        self.store.documents.put_only(COLLECTOR_STATUS, status)
        self.context.progress["reading"] = ""


def _presence(simulation: SimulatedSession, is_working: bool) -> Presence:
    if is_working:
        return Presence("busy")
    asks = simulation.story.asks
    return Presence("waiting" if asks == "approval" else "idle", asks=asks, since=simulation.clock)


def demo_monitor() -> Monitor:
    simulations, replays, events = history(time.time())
    app = taped.TapedApp(read_tape())
    events += app.history(time.time() - 60)
    monitor = Monitor.on_scratch_store(
        {name: READING_JOBS[name] for name in ("summaries", "incidents", "trends")}
        | {"demo": partial(_Player, simulations, replays)}
    )
    monitor.stores[0].titles.put(LABELS)
    monitor.stores[0].add(events)
    monitor.stores[0].sums.write(list(simulated_past(time.time())))

    def open_target(store: Store, session_id: str, settings: Settings) -> Target:
        target = stored_target(store, session_id, settings)
        if session_id in replays.sessions:
            target.open_subject = partial(RecordedSubject, replays, session_id, store)
            target.settings = settings.overriding(PROBING)
        elif session_id == taped.SESSION:
            target.open_subject = partial(taped.TapedSubject, app)
            target.settings = settings.overriding(taped.PROBING)
        else:
            target.open_subject = partial(SimulatedSubject, simulations, session_id, store)
        return target

    def texts_of(session: Session) -> Texts:
        if session.id == taped.SESSION:
            return app.texts
        return (replays.sessions.get(session.id) or simulations[session.id]).texts

    monitor.open_target = open_target
    monitor.given_texts = texts_of
    monitor.given_step = lambda id: simulations[id].last_step if id in simulations else None
    monitor.banner = BANNER
    return monitor
