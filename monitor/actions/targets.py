"""From a TARGET (a session's name, a transcript, a conversation file) to its Session and Subject."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...core.database import Database, StoreError
from ...core.errors import InputError, Unavailable
from ...core.paths import store_file
from ...core.readings import RECEIVED
from ...core.records import SAVED, Event, SessionInfo, Skipped
from ...core.session import Session
from ...core.settings import Settings
from ...core.store import Store
from ...core.subject import Subject
from ..summaries.labels import labelled, with_read_label
from ..summaries.rows import Row
from .behind_proxy import BehindProxySubject
from .naming import find_session

_CHANGES_AT_ONCE = 2000
_FILE_SUFFIXES = (".json", ".jsonl", ".db", ".pb", ".zst")
NO_SUBJECT = (
    "this session is seen only through telemetry, so it cannot be asked or changed; "
    "start a Python app with instrument(attach=True), or the proxy with --attach"
)


@dataclass(frozen=True)
class Endpoint:
    """Where a saved conversation is sent."""

    url: str | None = None
    model: str | None = None
    provider: str | None = None


NO_ENDPOINT = Endpoint()


@dataclass
class Target:
    """Close it, or use it in `with`, to release its Subject."""

    session: Session
    settings: Settings
    open_subject: Callable[[], Subject]
    open_store: Callable[[], Store] = Store.open
    file: Path | None = None  # when the target was named by a file
    skipped: tuple[Skipped, ...] = ()

    @cached_property
    def subject(self) -> Subject:
        """Opened at first use. Raises Unavailable, with the reason, if the session has none."""
        return self.open_subject()

    @cached_property
    def store(self) -> Store:
        """Where baselines and results are kept. Opened at first use, so that a report leaves no trace."""
        store = self.open_store()
        self._stored_before = store.last_seq()
        return store

    @property
    def subject_opened(self) -> bool:
        return "subject" in self.__dict__

    @property
    def existing_store(self) -> Store | None:
        """For a preview, which reads diagnoses but makes no store just to find that there are none."""
        return self.store if self.file is None or store_file().exists() else None

    def labelled(self, row: Row) -> Row:
        """Its row, with the title and branch."""
        return with_read_label(row) if self.file else labelled([row], self.store)[0]

    def close(self) -> None:
        if not self.subject_opened:
            return
        try:
            if self.session.info.origin == "shim" and "store" in self.__dict__:
                # A team's `serve` hears of the session through the app alone.
                self.subject.report(self._newly_stored())
        finally:
            self.subject.close()

    def _newly_stored(self) -> list[Event]:
        found: list[Event] = []
        with suppress(StoreError):
            while changes := self.store.changes(self._stored_before, _CHANGES_AT_ONCE):
                self._stored_before = changes[-1].seq
                events = (change.event for change in changes)
                found += [
                    event for event in events if event.session == self.session.id and event.claim < RECEIVED
                ]
        return found

    def __enter__(self) -> "Target":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def stored_target(store: Store, session_id: str, settings: Settings) -> Target:
    session = store.session(session_id)
    if session is None:
        raise InputError(f"no session {session_id} in the store")
    return live_target(store, session, settings)


def live_target(store: Store, session: Session, settings: Settings) -> Target:
    return Target(session, settings, lambda: live_subject(session, settings), lambda: store)


def model_target(endpoint: Endpoint, settings: Settings) -> Target:
    """A model with an empty context, of which only a baseline can be made."""
    from ...conversation.model import Conversation
    from ...probes.endpoint import open_subject

    subject = open_subject(Conversation.of([]), endpoint.url, endpoint.model, endpoint.provider)
    return Target(Session(subject.profile().session, ()), settings, lambda: subject)


def scratch_target(scratch: Store, session_id: str, settings: Settings, endpoint: Endpoint) -> Target:
    """A session of a store that is thrown away. What an action makes or pays for is kept in the user's."""
    target = stored_target(scratch, session_id, settings)
    target.open_subject = lambda: live_subject(target.session, settings, endpoint)
    target.open_store = lambda: _ShownIn(Database(store_file()), scratch)
    return target


class _ShownIn(Store):
    """A store whose new events also go to the one that the screen shows."""

    def __init__(self, database: Database, shown: Store) -> None:
        super().__init__(database)
        self._shown = shown

    def add(self, events: Iterable[Event]) -> None:
        events = list(events)
        super().add(events)
        self._shown.add(events)


def live_subject(session: Session, settings: Settings, endpoint: Endpoint = NO_ENDPOINT) -> Subject:
    """A copy of the session's context, from its file or its attached app. Raises Unavailable."""
    info = session.info
    if info.path and info.agent == SAVED:
        from ...probes.endpoint import open_subject

        return open_subject(Path(info.path), endpoint.url, endpoint.model, endpoint.provider, settings.limits)
    from ...otel import attached

    if info.path and info.origin == "transcript":
        from ...agents import catalog, subjects

        def open_cli() -> Subject:
            presence = catalog.running([info]).get(info.session)
            return subjects.open_subject(info, presence, settings.limits.line_bytes)

        proxy = _proxy_of(session.id)
        return BehindProxySubject(proxy, open_cli) if proxy else open_cli()
    if subject := attached.open_subject(session.id, info.agent):
        return subject
    raise Unavailable(NO_SUBJECT)


def _proxy_of(session_id: str) -> Subject | None:
    """The attached proxy that an agent CLI's calls go through, if it can ask in the CLI's place."""
    from ...otel import attached

    with suppress(Unavailable):
        if proxy := attached.open_subject(session_id):
            if not proxy.why_not("edit"):
                return proxy
            proxy.close()
    return None


def resolve(name: str, settings: Settings, endpoint: Endpoint = NO_ENDPOINT) -> Target:
    path = Path(name).expanduser()
    if path.exists() and not path.is_dir():
        return _file_target(path, settings, endpoint)
    is_folder = "/" in name and path.is_dir()
    like_a_file = is_folder or name.startswith(("/", "./", "../", "~/")) or path.suffix in _FILE_SUFFIXES
    if like_a_file and not _starts_a_stored_id(name):
        raise InputError("a folder; name one session's file" if path.is_dir() else "no such file", path)
    from ..sources.transcripts import catch_up

    store = Store.open()
    catch_up(store, settings)
    if not store.session_ids(name):
        _store_if_attached(store, name)
    return stored_target(*find_session([store], name), settings)


def _store_if_attached(store: Store, name: str) -> None:
    """An app's host may have no monitor, its telemetry going to the team's. So the app itself is asked."""
    from ...otel import attached

    service = name.rpartition("@")[2] if "@" in name else None
    subject = attached.open_subject(name) or (service and attached.open_subject(name, service))
    if subject:
        subject.close()
        info = SessionInfo(
            session=name, id=name, time=time.time(), claim=RECEIVED, agent=subject.service, origin="shim"
        )
        store.add([info])


def _starts_a_stored_id(name: str) -> bool:
    if not store_file().exists():
        return False
    with Store.open(read_only=True) as store:
        return bool(store.session_ids(name))


def _file_target(path: Path, settings: Settings, endpoint: Endpoint) -> Target:
    from ..sources.files import read_session

    session, skipped = read_session(path, settings.limits)
    return Target(
        session, settings, lambda: live_subject(session, settings, endpoint), file=path, skipped=skipped
    )
