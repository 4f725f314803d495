"""The probe set that the user chose for a project, and the sets that there are to choose from."""

from contextlib import suppress
from pathlib import Path

from ..core.document_kinds import Kind, Until
from ..core.errors import InputError
from ..core.session import Session
from ..core.store import Store
from .baseline import stored_baselines
from .sets import ProbeSet, all_sets, read_set

_CHOSEN = Kind("probe-set", str, Until("the user chooses another"))  # its address, by project
_MOST_FROM_BASELINES = 20


def chosen_for(store: Store, session: Session) -> str | None:
    return store.documents.get(_CHOSEN, _project(session))


def choose(store: Store, session: Session, probe_set: ProbeSet | None) -> None:
    """None leaves it to be inferred again."""
    if probe_set:
        store.documents.put(_CHOSEN, _project(session), probe_set.address)
    else:
        store.documents.delete(_CHOSEN, _project(session))


def on_offer(store: Store) -> list[ProbeSet]:
    """The files that a baseline was made from, newest first, then the installed and built-in sets."""
    paths = dict.fromkeys(baseline.set_path for baseline in stored_baselines(store) if baseline.set_path)
    sets: list[ProbeSet] = []
    for path in list(paths)[:_MOST_FROM_BASELINES]:
        with suppress(InputError):  # It has been moved or spoilt since.
            sets.append(read_set(Path(path)))
    return list({each.address: each for each in (*sets, *all_sets())}.values())


def _project(session: Session) -> str:
    info = session.info
    return info.cwd or info.path or info.agent or session.id
