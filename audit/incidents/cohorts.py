"""Incidents for changes in the thinking of real traffic."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...core.store import Store
from ...core.text import digest
from ..trends import wording
from ..trends.results import Change
from .log import INCIDENTS, incidents
from .record import AUTOMATIC, HistoryItem, Incident, Kind, when

_DAY = 86400
# History that is read for the first time is no news, unless the change is recent and still in use.
_RECENT_SECONDS = 30 * _DAY
_IN_USE_SECONDS = 7 * _DAY


def review_changes(store: Store, changes: Sequence[Change], now: float) -> None:
    """Opens, updates and resolves these changes' incidents. Running it again changes nothing."""
    if not changes:
        return
    with store.transaction():
        known = _known_incidents(incidents([store]), changes)
        for position, change in enumerate(changes):
            old = known.get(position)
            incident = _followed(old, change, now) if old else _opened(change, now)
            if incident and incident != old:
                store.documents.put(INCIDENTS, incident.id, incident)


def _kind(change: Change) -> Kind:
    return "cohort" if change.verdict == "falls" else "cohort_rise"


def _known_incidents(stored: Sequence[Incident], changes: Sequence[Change]) -> dict[int, Incident]:
    """By the position of the change that each stands for: the nearest, as a date moves with new data."""
    known: dict[int, Incident] = {}
    for incident in stored:
        distances = [
            (abs(change.time - incident.since), position)
            for position, change in enumerate(changes)
            if (_kind(change), change.agent, (change.model,))
            == (incident.kind, incident.agent, incident.related)
            and change.since <= incident.since
        ]
        if distances:
            known.setdefault(min(distances)[1], incident)
    return known


def _opened(change: Change, now: float) -> Incident | None:
    is_news = now - change.time < _RECENT_SECONDS and now - change.latest < _IN_USE_SECONDS
    if is_news and change.confirmed and not (change.over or change.recovery):
        return _incident(change, now)
    return None


def _followed(old: Incident, change: Change, now: float) -> Incident:
    """One that has been resolved stays so."""
    if old.state == "resolved":
        return old
    if change.over:
        ending = HistoryItem(now, AUTOMATIC, "resolved", "Later sessions are back at the earlier level")
        return replace(old, state="resolved", history=(*old.history, ending))
    return replace(_incident(change, old.opened), id=old.id, state=old.state, history=old.history)


def _incident(change: Change, opened: float) -> Incident:
    build = change.cause("build")
    title = wording.change_title(change)
    next_step = "See `driftscope trends`, and check that the work itself has not changed."
    if build and build.after:
        title += f" since build {build.after}"
    elif change.causes:
        title += f" with {wording.cause_text(change.causes[0])}"
    if build and build.before and change.verdict == "falls":
        next_step = f"Unless it was meant, roll back to {build.before}. `driftscope gate` can confirm it."
    return Incident(
        id=f"inc-{digest(_kind(change), change.agent or '', change.model, repr(change.time), length=8)}",
        kind=_kind(change),
        opened=opened,
        since=change.time,
        title=title,
        project=change.agent,
        agent=change.agent,
        build=build.after if build else None,
        related=(change.model,),
        evidence=(
            f"From {when(change.time)}. {wording.what_changed(change)}",
            *wording.difference_details(change),
            *(f"It rests on {reason}." for reason in change.rests_on),
            "Observed in use, not in a trial: the sessions may differ in other ways.",
        ),
        samples=sum(change.sessions),
        next_step=next_step,
        simulated=change.simulated,
    )
