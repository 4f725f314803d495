"""What a row depends on besides its session's events, so that it is worked out again when that changes."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import version

import msgspec

from ...core.errors import describe_error
from ...core.readings import READING
from ...core.settings import Thresholds
from ...core.store import Store
from ...core.text import digest, plural
from ...discipline.project import find_project


def analysis_for(folder: str | None, thresholds: Thresholds) -> str:
    """Stands for the release, the thresholds and the rules that hold in this folder."""
    try:
        rules = _as_text(find_project(folder))
    except Exception as error:  # `broken_rules` reports it.
        rules = describe_error(error)
    return digest(_as_text((_release(), READING, thresholds)), rules)


def outdate_rows(store: Store, thresholds: Thresholds) -> None:
    """Makes due the rows that were worked out under anything else."""
    for folder, analysis in store.rows.analyses():
        if analysis != analysis_for(folder, thresholds):
            store.rows.outdate_analysis(folder, analysis)


def broken_rules(folders: Iterable[str | None]) -> str | None:
    """Says which of these folders' rules files cannot be read, if any."""
    faults: set[str] = set()
    for folder in set(folders):
        try:
            find_project(folder)
        except Exception as error:  # Analysing the folder's sessions logs it, if it is unforeseen.
            faults.add(describe_error(error))
    return f"{plural(len(faults), 'rules file')} not read, such as {min(faults)}" if faults else None


def _as_text(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=repr, order="deterministic").decode()


@cache
def _release() -> str:
    return version("driftscope")
