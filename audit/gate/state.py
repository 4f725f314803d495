"""What a gate keeps: an undecided run in the store, and a reference's samples in a file."""

import time
from pathlib import Path

import msgspec
from msgspec import Struct

from ...core.errors import InputError
from ...core.store import Store
from ...core.userfiles import read_text, write_atomic
from ...probes.probe import Probe
from .judging import Cell, Side

_KIND = "gate-run"
_KEPT_SECONDS = 7 * 24 * 3600


class State(Struct, kw_only=True):
    reference: str  # digest of the reference build, the contexts and the probe set
    started: float
    probes: list[Probe]
    cells: list[Cell]


def undecided(store: Store, key: str) -> State | None:
    state = store.documents.get(_KIND, key, State)
    return state if state and time.time() - state.started < _KEPT_SECONDS else None


def keep(store: Store, key: str, state: State) -> None:
    store.documents.put(_KIND, key, state)


def forget(store: Store, key: str) -> None:
    """A decided run is never resumed: the next candidate may live at the same address."""
    for name, state in store.documents.list(_KIND, State).items():
        if name == key or time.time() - state.started >= _KEPT_SECONDS:
            store.documents.delete(_KIND, name)


def read_reference(path: Path) -> State | None:
    if not path.exists():
        return None
    try:
        state = msgspec.json.decode(read_text(path), type=State)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"not a reference saved by `driftscope gate`: {error}", path) from error
    return state if state.probes else None


def write_reference(path: Path, state: State) -> None:
    cells = [msgspec.structs.replace(cell, candidate=Side()) for cell in state.cells]
    write_atomic(path, msgspec.json.encode(msgspec.structs.replace(state, cells=cells)))
