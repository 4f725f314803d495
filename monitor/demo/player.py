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
from .past import simulated_past
from .simulation import SimulatedSession
from .stories import STORIES
from .subject import SimulatedSubject
from .tape import ORDERS, REVIEWS, SETTINGS
from .taped import TapedSession, TapedSubject

BANNER = "DEMO: smollm3 is a real model, recorded; sim-… models are simulated"
_SECONDS_A_TURN = 100
_LIVE_TURNS = 20
LABELS = {story.id: story.label for story in STORIES} | {
    "recorded-smollm3": Label("Six failing tests"),
    "recorded-toolbot": Label("What is owed on an order"),
}


def history(now: float) -> tuple[dict[str, SimulatedSession], dict[str, TapedSession], list[Event]]:
    simulations: dict[str, SimulatedSession] = {}
    recorded = {each.id: each for each in (TapedSession("smollm3", REVIEWS), TapedSession("toolbot", ORDERS))}
    events = [event for each in recorded.values() for event in each.history(now - 60)]
    for story in STORIES:
        ended_ago = 0 if story.running else 3 * 3600
        simulation = simulations[story.id] = SimulatedSession(
            story, now - ended_ago - (story.turns + 1) * _SECONDS_A_TURN
        )
        events.append(simulation.info())
        for _ in range(story.turns):
            events += simulation.next_turn()
    return simulations, recorded, events


class _Player(Job):
    interval = 2.0

    def __init__(
        self, simulations: dict[str, SimulatedSession], recorded: dict[str, TapedSession], context: JobContext
    ) -> None:
        super().__init__(context)
        self._simulations = simulations
        self._recorded = recorded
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
        for session in self._recorded.values():
            if events := session.next_events(time.time()):
                self.store.add(events)
            running[session.id] = Presence("busy" if events else "idle")
        status = CollectorStatus(time=time.time(), pid=os.getpid(), running=running, problems={})
        self.store.documents.put_only(COLLECTOR_STATUS, status)
        self.context.progress["reading"] = ""


def _presence(simulation: SimulatedSession, is_working: bool) -> Presence:
    if is_working:
        return Presence("busy")
    asks = simulation.story.asks
    return Presence("waiting" if asks == "approval" else "idle", asks=asks, since=simulation.clock)


def demo_monitor() -> Monitor:
    simulations, recorded, events = history(time.time())
    monitor = Monitor.on_scratch_store(
        {name: READING_JOBS[name] for name in ("summaries", "incidents", "trends")}
        | {"demo": partial(_Player, simulations, recorded)}
    )
    monitor.stores[0].titles.put(LABELS)
    monitor.stores[0].add(events)
    monitor.stores[0].sums.write(list(simulated_past(time.time())))

    def open_target(store: Store, session_id: str, settings: Settings) -> Target:
        target = stored_target(store, session_id, settings)
        if session_id in recorded:
            target.open_subject = partial(TapedSubject, recorded[session_id], store)
            for table in SETTINGS:
                target.settings = target.settings.overriding(table)
        else:
            target.open_subject = partial(SimulatedSubject, simulations, session_id, store)
        return target

    def texts_of(session: Session) -> Texts:
        return (recorded.get(session.id) or simulations[session.id]).texts

    monitor.open_target = open_target
    monitor.given_texts = texts_of
    monitor.given_step = lambda id: simulations[id].last_step if id in simulations else None
    monitor.banner = BANNER
    return monitor
