"""Giving rows their titles and branches, which a stored row never holds."""

from collections.abc import Sequence
from pathlib import PurePath

from msgspec.structs import replace

from ...core.records import SAVED, Label, SessionInfo
from ...core.store import Store
from .rows import Row


def info_of(row: Row) -> SessionInfo:
    """Enough to find its transcript and its process."""
    return SessionInfo(
        session=row.id,
        id=row.id,
        time=row.updated,
        agent=row.agent,
        origin=row.origin,
        cwd=row.cwd,
        path=row.path,
    )


def with_label(row: Row, label: Label) -> Row:
    return replace(row, title=label.title, branch=label.branch)


def with_stored_labels(rows: Sequence[Row], store: Store) -> list[Row]:
    labels = store.titles.of(row.id for row in rows)
    return [with_label(row, labels[row.id]) if row.id in labels else row for row in rows]


def read_label(info: SessionInfo, known: Label) -> Label:
    """Fills in from the transcript what is not known. Without a title, the first prompt stands for one."""
    if known.title or not info.path:
        return known
    if info.agent == SAVED:
        return Label(PurePath(info.path).name, None)
    from ...agents import glance

    found = glance.label_of(info)
    return Label(found.title or glance.first_prompt(info), found.branch or known.branch)


def with_read_label(row: Row) -> Row:
    return with_label(row, read_label(info_of(row), Label(row.title, row.branch)))


def labelled(rows: Sequence[Row], store: Store) -> list[Row]:
    """With all that this user may know of their titles."""
    rows = with_stored_labels(rows, store)
    return [with_read_label(row) for row in rows] if store.is_own else rows
