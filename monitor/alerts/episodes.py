"""One alert for each episode and route, and one message when it ends. Both are queued in one commit."""

import socket
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ...audit.incidents.log import incidents
from ...core.document_kinds import Kind, WithSession
from ...core.store import Store
from ...core.text import one_line
from ..summaries.rows import Row, RowFeed
from . import outbox, silences
from .alert import Alert, of_finding, of_incident
from .routes import AlertRoute, AlertSettings

# History that is read for the first time is no news.
_FINDING_NEWS_SECONDS, _INCIDENT_NEWS_SECONDS = 3600, 86400


class Episode(Struct, frozen=True):
    alert: Alert
    told: tuple[str, ...]  # routes
    clear_since: float | None = None


EPISODES = Kind("alert-episode", Episode, WithSession(or_until="its incident is resolved"))


class _RaisedAlert(NamedTuple):
    alert: Alert
    wanted: bool  # news, and neither snoozed nor acknowledged
    told_in: Alert | None = None  # another alert that holds this one: a route that takes both gets only that

    def goes_to(self, route: AlertRoute) -> bool:
        return route.takes(self.alert) and not (self.told_in and route.takes(self.told_in))


class Watcher:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._feed = RowFeed(store)
        self._rows: dict[str, Row] = {}

    def watch(self, settings: AlertSettings, now: float) -> None:
        episodes = self._store.documents.list(EPISODES)
        raised, endings = self._conditions(episodes, now)
        quiet = silences.standing(self._store, now)
        for key, each in raised.items():
            alert = each.alert
            known = episodes.get(key)
            episode = Episode(replace(alert, id=known.alert.id), known.told) if known else Episode(alert, ())
            routes = {route.label for route in settings.route if each.goes_to(route)} - set(episode.told)
            if routes and each.wanted and not any(silence.covers(alert) for silence in quiet):
                told = replace(episode, told=(*episode.told, *sorted(routes)))
                self._commit(
                    key, told, routes, replace(episode.alert, trace_url=settings.link_to(alert)), now
                )
            elif known and known.clear_since is not None:
                self._keep(key, episode)
        for key in episodes.keys() - raised.keys():
            self._wind_down(key, episodes[key], endings.get(key), settings, now)

    def _conditions(
        self, episodes: dict[str, Episode], now: float
    ) -> tuple[dict[str, _RaisedAlert], dict[str, str]]:
        """What is raised now, and how what is no longer raised has ended."""
        followed = {episode.alert.session for episode in episodes.values()}
        self._rows.update((row.id, row) for row in self._feed.changed())
        self._rows = {id: row for id, row in self._rows.items() if id in followed or _has_news(row, now)}
        raised: dict[str, _RaisedAlert] = {}
        endings = {key: "No longer seen." for key, e in episodes.items() if e.alert.session in self._rows}
        for row in self._rows.values():
            raised |= _raised_by(row, now)
            for finding in row.findings:
                if finding.severity == "info":
                    endings[f"{row.id}/{finding.kind}"] = one_line(finding.statement, 300)
        for incident in incidents([self._store]):
            if incident.state == "resolved":
                entry = next(entry for entry in incident.history if entry.action == "resolved")
                endings[incident.id] = one_line(f"Resolved by {entry.by}. {entry.text}", 300)
            elif not incident.simulated:
                wanted = incident.state == "open" and now - incident.opened < _INCIDENT_NEWS_SECONDS
                raised[incident.id] = _RaisedAlert(of_incident(incident), wanted)
        return raised, endings

    def _wind_down(
        self, key: str, episode: Episode, ending: str | None, settings: AlertSettings, now: float
    ) -> None:
        if ending is None:  # Its session was pruned, which is no recovery.
            self._store.documents.delete(EPISODES, key)
        elif episode.alert.incident or now - (episode.clear_since or now) >= settings.recover_seconds:
            routes = {route.label for route in settings.route if route.recovery} & set(episode.told)
            over = replace(episode.alert, status="resolved", time=now, resolution=ending, next_step="")
            self._commit(key, None, routes, replace(over, trace_url=settings.link_to(episode.alert)), now)
        elif episode.clear_since is None:
            self._keep(key, replace(episode, clear_since=now))

    def _keep(self, key: str, episode: Episode) -> None:
        # An incident outlives its session.
        owner = None if episode.alert.incident else episode.alert.session
        self._store.documents.put(EPISODES, key, episode, owner)

    def _commit(self, key: str, episode: Episode | None, routes: set[str], alert: Alert, now: float) -> None:
        with self._store.transaction():
            if episode:
                self._keep(key, episode)
            else:
                self._store.documents.delete(EPISODES, key)
            placed = replace(alert, host=socket.gethostname(), store=str(self._store.path.parent))
            for route in routes:
                outbox.queue(self._store, route, placed, now)


def _raised_by(row: Row, now: float) -> dict[str, _RaisedAlert]:
    """One run of probes is one alert: what else it found is told as evidence for the drift."""
    awake = row.alerts(now) if _has_news(row, now) else []
    # A rollback's incident tells of it.
    findings = [each for each in row.findings if each.severity != "info" and each.kind != "rollback"]
    raised = {each.kind: _RaisedAlert(of_finding(row, each), each in awake) for each in findings}
    if drift := next((each for each in awake if each.kind == "drift"), None):
        same_run = [each for each in findings if each is not drift and each.time == drift.time]
        evidence = (*(each.statement for each in same_run), *drift.evidence)
        together = of_finding(row, replace(drift, evidence=evidence))
        raised["drift"] = _RaisedAlert(together, wanted=True)
        for each in same_run:
            raised[each.kind] = raised[each.kind]._replace(told_in=together)
    return {f"{row.id}/{kind}": alert for kind, alert in raised.items()}


def _has_news(row: Row, now: float) -> bool:
    times = [max(finding.time, row.updated) for finding in row.findings if finding.severity != "info"]
    return not row.simulated and bool(times) and now - max(times) < _FINDING_NEWS_SECONDS
