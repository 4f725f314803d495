"""Silences: while one stands, what it matches starts no alert."""

import uuid

from msgspec import Struct

from ...core.errors import InputError
from ...core.store import Store
from .alert import Alert
from .routes import matches

_KIND = "alert-silence"


class Silence(Struct, frozen=True, kw_only=True):
    id: str
    until: float
    by: str
    reason: str = ""
    session: str = ""  # an id or its prefix
    project: str = "*"
    kind: str = "*"

    def covers(self, alert: Alert) -> bool:
        return (
            (alert.session or "").startswith(self.session)
            and matches(alert.project, (self.project,))
            and matches(alert.kind, (self.kind,))
        )


def new_id() -> str:
    return f"sil-{uuid.uuid4().hex[:6]}"


def standing(store: Store, now: float) -> list[Silence]:
    return [silence for silence in store.documents.list(_KIND, Silence).values() if silence.until > now]


def add(store: Store, silence: Silence, now: float) -> None:
    with store.transaction():
        for id, old in store.documents.list(_KIND, Silence).items():
            if old.until <= now:
                store.documents.delete(_KIND, id)
        store.documents.put(_KIND, silence.id, silence)


def lift(store: Store, id: str) -> None:
    if store.documents.get(_KIND, id, Silence) is None:
        raise InputError(f"no silence {id!r}; `driftscope alerts` lists them")
    store.documents.delete(_KIND, id)
