"""What a screen is handed: the sessions in order, who is running, and what needs someone."""

from collections.abc import Callable
from operator import attrgetter
from typing import Literal, NamedTuple

from msgspec import Struct

from ...audit.trends.standing import ModelCurve, Standing, standing_of
from ...core.records import SAVED, Finding, Presence
from ...core.spend import Spend
from ..summaries.rows import SEVERITY_RANK, Row
from .activity import activity_of, activity_since
from .wording import state_label

Order = Literal["recent", "attention", "context", "project"]
ORDERS: tuple[Order, ...] = ("recent", "attention", "context", "project")
# An ended session can be resumed, but after this long its findings are history.
_ATTENTION_SECONDS = 3600
_BLOCKED = max(SEVERITY_RANK.values()) + 1  # Nothing happens in it until someone comes.
_ASKED = 0.5
_RESTING = ("waiting", "idle")


class ListedSession(NamedTuple):
    row: Row
    presence: Presence | None
    alert: Finding | None  # its most severe finding, if that needs someone now
    urgency: float  # above zero when it needs someone: for an alert, or to answer the agent
    place: tuple[int, float, str]  # in the usual order
    standing: Standing | None = None  # on its model's curve, while it runs

    @property
    def has_findings(self) -> bool:
        """More than notes, even if they are snoozed or old."""
        return any(finding.severity != "info" for finding in self.row.findings)

    @property
    def is_blocked(self) -> bool:
        return self.urgency == _BLOCKED


class Snapshot(Struct, frozen=True, kw_only=True):
    time: float
    entries: dict[str, ListedSession]
    role: Literal["collecting", "viewing", "read-only", "starting", "no collector"]
    running: int = 0
    problems: tuple[str, ...] = ()
    reading: str = ""
    skipped: int = 0
    revision: int = 0  # grows whenever a row has changed
    has_trends: bool = False
    spend_today: Spend = Spend()

    @property
    def is_looking(self) -> bool:
        """It is too soon to say that there are no sessions."""
        return self.role == "starting" or bool(self.reading and not self.entries)


def entry(row: Row, presence: Presence | None, now: float, curve: ModelCurve | None = None) -> ListedSession:
    # Nothing goes on in a saved conversation, and whoever tested it has had the result.
    alerts = row.alerts(now) if row.findings and row.agent != SAVED else []
    if presence is None:
        alerts = [alert for alert in alerts if now - max(row.updated, alert.time) < _ATTENTION_SECONDS]
    urgency = _urgency(row, presence, alerts, now)
    # Running sessions go by when they began, so that their rows do not trade places at every call.
    place = (0, row.started, row.id) if presence else (1, -row.updated, row.id)
    standing = standing_of(curve, row.context_tokens) if presence else None
    return ListedSession(row, presence, alerts[0] if alerts else None, urgency, place, standing)


def _urgency(row: Row, presence: Presence | None, alerts: list[Finding], now: float) -> float:
    if presence and presence.status == "waiting":
        return _BLOCKED
    if alerts:
        return SEVERITY_RANK[alerts[0].severity]
    # Many replies end with an offer that the user is content to leave unanswered.
    if presence and presence.asks and now - activity_since(row, presence) < _ATTENTION_SECONDS:
        return _ASKED
    return 0


def arrange(
    snapshot: Snapshot, order: Order, words: str = "", only_attention: bool = False
) -> list[ListedSession]:
    """The entries that match every word, running sessions first unless sorted otherwise."""
    entries = list(snapshot.entries.values())
    if only_attention:
        entries = [item for item in entries if item.urgency or _has_old_findings(item)]
    if wanted := words.lower().replace("-", "").split():
        entries = [item for item in entries if _matches(item, wanted)]
    entries.sort(key=attrgetter("place"))
    if order in _SORT_KEYS:
        entries.sort(key=_SORT_KEYS[order])
    return entries


def needing_attention(snapshot: Snapshot) -> list[ListedSession]:
    """The most urgent first, and of those that are blocked, the one that has waited longest."""
    urgent = [item for item in snapshot.entries.values() if item.urgency]
    return sorted(urgent, key=lambda item: (-item.urgency, _waits_since(item), item.place))


def waiting(snapshot: Snapshot) -> list[ListedSession]:
    """Those that are blocked or have asked something, or if there are none, those that have finished."""
    resting = [
        item for item in snapshot.entries.values() if item.presence and item.presence.status in _RESTING
    ]
    asking = [item for item in resting if activity_of(item.presence) != "done"]
    return sorted(asking or resting, key=lambda item: (not item.is_blocked, _waits_since(item), item.place))


def with_alerts(snapshot: Snapshot) -> list[ListedSession]:
    """Those whose alert asks for someone now come first, the gravest first. Then those of the past."""
    found = [item for item in snapshot.entries.values() if item.has_findings]
    return sorted(found, key=lambda item: (item.alert is None, _by_attention(item)[1], item.place))


def _waits_since(item: ListedSession) -> float:
    return (item.presence and item.presence.since) or 0


def _has_old_findings(item: ListedSession) -> bool:
    return item.presence is None and item.has_findings


def _matches(item: ListedSession, words: list[str]) -> bool:
    row = item.row
    activity = f"running {item.presence.status} {activity_of(item.presence)}" if item.presence else "ended"
    fields = (
        row.id,
        row.title,
        row.branch,
        row.cwd,
        row.agent,
        row.model,
        row.state,
        state_label(row),
        row.build,
        row.trace_id,
        activity,
    )
    # Without dashes, because an exported session's trace id is its own id written that way.
    text = " ".join(field for field in fields if field).lower().replace("-", "")
    return all(word in text for word in words)


def _by_attention(item: ListedSession) -> tuple[float, int]:
    """Findings that no longer ask for anyone still come before sessions that have none."""
    findings = item.row.findings
    return -item.urgency, -SEVERITY_RANK[findings[0].severity] if findings else 0


_SORT_KEYS: dict[Order, Callable[[ListedSession], tuple[float, int] | float | str]] = {
    "attention": _by_attention,
    "context": lambda e: -(e.row.context_tokens or -1),
    "project": lambda e: (e.row.project or e.row.agent or e.row.id).lower(),
}
