"""What a screen talks to: snapshots and details out, intents in. It views stores, and collects if it may."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..audit.incidents import log as incident_log
from ..audit.incidents.record import Action, Incident
from ..core.database import StoreError
from ..core.document_kinds import REPLACED, Kind
from ..core.errors import Unavailable
from ..core.leftovers import Scratch
from ..core.records import Presence, Skipped, Snooze
from ..core.session import Session
from ..core.settings import Settings
from ..core.store import Store
from .actions.naming import find_session
from .actions.registry import READ_ONLY
from .actions.targets import (
    NO_ENDPOINT,
    Endpoint,
    Target,
    scratch_target,
    stored_target,
)
from .collector.collector import ALL_JOBS, READING_JOBS, Collector, Maker
from .config.reloading import SettingsKeeper
from .jobs import JobContext
from .summaries.labels import info_of
from .summaries.rows import CollectorStatus, collector_status
from .views.session_list import SessionList
from .views.snapshot import ListedSession, Snapshot

if TYPE_CHECKING:
    from ..agents.observer import Step
    from ..audit.trends.results import Trends
    from ..conversation.texts import Texts
    from .timeline.reading import TimelineReader
    from .views.contents_across import Across
    from .views.detail import Detail

_SILENT_SECONDS = 30
_TRENDS_SHOWN = Kind("trends", float, REPLACED, only_key="shown")  # when they first were


class Monitor:
    """Nothing is read until `collect` is called, so that a screen can paint first."""

    def __init__(self, stores: Sequence[Store], collector: Collector | None, read_only: bool = False) -> None:
        self.stores = stores
        self.read_only = read_only
        self.open_target: Callable[[Store, str, Settings], Target] = stored_target
        # The words of a session that has no transcript, where they are known otherwise, as in the demo.
        self.given_texts: Callable[[Session], Texts | None] = lambda _: None
        self.given_step: Callable[[str], Step | None] = lambda _: None
        self.banner = ""  # a standing notice, such as that the data are simulated
        self.is_first_run = False  # It is on the user's own store, whose trends have never been shown.
        self._cleanup = ExitStack()
        self._collector = collector
        self._settings = collector.context.settings_keeper if collector else SettingsKeeper()
        self._list = SessionList(stores)

    @classmethod
    def start(
        cls,
        paths: Sequence[Path] = (),
        read_only: bool = False,
        stores: Sequence[Path] = (),
        otlp_grpc: str | None = None,
        otlp_http: str | None = None,
        endpoint: Endpoint = NO_ENDPOINT,
    ) -> "Monitor":
        """On `paths` with a store that is thrown away, on other `stores` read-only, or on the user's own."""
        if paths:
            monitor = cls.on_scratch_store(READING_JOBS, paths, read_only)
            monitor.open_target = partial(scratch_target, endpoint=endpoint)
            return monitor
        if stores or read_only:
            return cls(open_read_only(stores), None, read_only=True)
        store = Store.open()
        context = JobContext(store, otlp_grpc=otlp_grpc, otlp_http=otlp_http)
        store.share_as_set(context.settings)
        monitor = cls([store], Collector(context, ALL_JOBS))
        monitor.is_first_run = store.documents.get(_TRENDS_SHOWN) is None
        return monitor

    @classmethod
    def on_scratch_store(
        cls, jobs: Mapping[str, str | Maker], paths: Sequence[Path] = (), read_only: bool = False
    ) -> "Monitor":
        scratch = Scratch()
        store = Store.open(scratch.path / "store.db")
        context = JobContext(store, paths=tuple(path.absolute() for path in paths))
        monitor = cls([store], Collector(context, jobs), read_only)
        monitor._cleanup.callback(scratch.remove)
        return monitor

    def __enter__(self) -> "Monitor":
        return self

    def __exit__(self, *_: object) -> None:
        if self._collector:
            self._collector.stop()
        for store in self.stores:
            store.close()
        self._cleanup.close()

    @property
    def settings(self) -> Settings:
        """Those in force now."""
        return self._settings.current

    def collect(self) -> None:
        if self._collector:
            self._collector.start()

    def snapshot(self) -> Snapshot:
        now = time.time()
        statuses = [s for store in self.stores if (s := live_status(store, now))]
        running: dict[str, Presence] = {id: p for status in statuses for id, p in status.running.items()}
        problems = {name: problem for status in statuses for name, problem in status.problems.items()}
        reading = next((status.reading for status in statuses if status.reading), "")
        if self._collector and self._collector.collecting.is_set():
            # Known first hand, even when the disk is too full to say so.
            problems = dict(self._collector.context.problems)
            reading = self._collector.context.progress.get("reading", "looking for sessions")
            role = "read-only" if self.read_only else "collecting"
        elif len(statuses) == len(self.stores):
            role = "read-only" if self.read_only else "viewing"
        else:
            role = "starting" if self._collector else "no collector"
            problems |= self._collector.context.problems if self._collector else {}
        if role not in ("collecting", "starting") and (fault := self._settings.follow()):
            problems["settings"] = fault
        entries = self._list.entries(running, now)
        return Snapshot(
            time=now,
            entries=entries,
            running=sum(id in entries for id in running),
            role=role,
            problems=tuple(f"{name}: {problem}" for name, problem in sorted(problems.items())),
            reading=reading,
            skipped=sum(store.count_skipped() for store in self.stores),
            revision=sum(store.rows.revision() for store in self.stores),
            has_trends=bool(self._list.curves),
            spend_today=self._list.spend_today,
        )

    def anything_runs(self, snapshot: Snapshot) -> bool:
        """Looks for itself, as the collector's word on who runs lags a moment behind new rows."""
        from .collector.status import running_now

        return bool(running_now([entry.row for entry in snapshot.entries.values()]))

    def trends(self) -> "Trends":
        """Over all the stores. It may take seconds, so a screen calls it on a worker."""
        from ..audit.trends.analysis import trends_of
        from ..audit.trends.history import history_of
        from ..audit.trends.probed import with_probes
        from ..audit.trends.stored import read_sums

        # A collector keeps the sums current, and would only be raced.
        collected = self._collector or all(live_status(store, time.time()) for store in self.stores)
        history = history_of(read_sums(self.stores, catch_up=not collected))
        limits = self.settings.thresholds
        return with_probes(trends_of(history, limits.false_alarm), self.stores, limits)

    def note_trends_shown(self) -> None:
        """After this, later runs open on the sessions."""
        if self.is_first_run:
            self.is_first_run = False
            with suppress(StoreError):
                self.stores[0].documents.put_only(_TRENDS_SHOWN, time.time())

    def detail(self, session_id: str, turn: int | None = None) -> "Detail | None":
        """The session now, or as it stood at the end of an earlier turn."""
        from .views.detail import detail_of

        session = self._store_of(session_id).session(session_id)
        if session and turn is not None and turn < session.turns:
            session = session.until(session.turn_starts[turn] - 1e-6)
        return detail_of(session, self.settings.thresholds) if session else None

    def session(self, session_id: str) -> Session:
        session = self._store_of(session_id).session(session_id)
        if session is None:
            raise Unavailable("it is no longer in the store")
        return session

    def contents_this_week(self) -> "Across":
        """It loads each of the week's sessions, so a screen calls it on a worker."""
        from .views.contents_across import WEEK, across, sessions_since

        since = time.time() - WEEK
        return across(sessions_since(self.stores, since), since)

    def timeline_reader(self) -> "TimelineReader":
        """Whoever only views stores, as those on call do, is given no text."""
        from .timeline.reading import TimelineReader

        return TimelineReader(self.settings.limits, self._collector is not None, given=self.given_texts)

    def find(self, name: str) -> str:
        """The id of the session that this name stands for."""
        return find_session(self.stores, name)[1]

    def last_step(self, entry: ListedSession, whole: bool = False) -> str:
        """What it is doing or last said, from its transcript. Empty for a viewer."""
        from ..agents import glance

        step = self.given_step(entry.row.id)
        if step is None and entry.row.path and self._store_of(entry.row.id).is_own:
            step = glance.last_step(info_of(entry.row))
        if step is None:
            return ""
        return glance.step_text(step) if whole else glance.step_summary(step, entry.row.cwd)

    def go_to_pane(self, entry: ListedSession) -> None:
        """Brings its tmux pane into view. Raises Unavailable."""
        from ..agents.tmux import Pane

        if not (entry.row.path and self._store_of(entry.row.id).is_own):
            raise Unavailable("it is not an agent CLI of yours on this machine")
        Pane.of(entry.presence.pid if entry.presence else None).go_to()

    def target(self, session_id: str) -> Target:
        self._require_writable()
        return self.open_target(self._store_of(session_id), session_id, self.settings)

    def snooze(self, session_id: str, kind: str, seconds: float) -> None:
        self._require_writable()
        now = time.time()
        snooze = Snooze(
            session=session_id, id=f"{session_id}/{now}", time=now, kind=kind, until=now + seconds
        )
        self._store_of(session_id).add([snooze])

    def incidents(self) -> list[Incident]:
        return incident_log.incidents(self.stores)

    def act_on_incident(self, incident_id: str, action: Action, text: str) -> None:
        """Acknowledges, annotates or resolves it, in the name of the user who runs this process."""
        self._require_writable()
        incident_log.act(self.stores[0], incident_id, action, text)

    def skipped(self) -> list[Skipped]:
        return [skip for store in self.stores for skip in store.skipped()]

    def places(self) -> list[str]:
        """Where sessions are looked for."""
        if self._collector is None:
            return [str(store.path) for store in self.stores]
        if self._collector.context.paths:
            return [str(path) for path in self._collector.context.paths]
        from ..agents import catalog

        return [
            f"{place.agent:<12} {place.path}{'' if place.exists else '  (not there)'}"
            for place in catalog.locations()
        ]

    def _require_writable(self) -> None:
        if self.read_only:
            raise Unavailable(READ_ONLY)

    def _store_of(self, session_id: str) -> Store:
        if len(self.stores) == 1:
            return self.stores[0]
        return next((s for s in self.stores if session_id in s.session_ids(session_id)), self.stores[0])


def open_read_only(paths: Sequence[Path]) -> list[Store]:
    """Each path is a store's file or its folder. With none, the user's own store."""
    files = [path / "store.db" if path.is_dir() else path for path in paths]
    return [Store.open(file, read_only=True) for file in files or [None]]


def live_status(store: Store, now: float) -> CollectorStatus | None:
    status = collector_status(store)
    return status if status and abs(now - status.time) < _SILENT_SECONDS else None
