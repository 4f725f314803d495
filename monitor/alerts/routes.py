"""The `[alerts]` table: who is told of what."""

import re
from fnmatch import fnmatchcase
from typing import Annotated, Literal
from urllib.parse import quote

from msgspec import Meta

from ...core.settings import ConfigTable, Table
from ...core.text import digest
from ..summaries.rows import SEVERITY_RANK
from .alert import Alert

Seconds = Annotated[float, Meta(ge=0, le=10**7)]
_PLACEHOLDERS = ("trace_id", "session", "service", "environment", "start", "end")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_SECONDS_BEFORE = 86400  # in which a backend that needs a time should look for the trace


class AlertRoute(Table, frozen=True):
    to: Annotated[str, Meta(min_length=1)]  # bell, desktop, a webhook's http(s) URL, or an Apprise URL
    name: str = ""
    severity: Literal["suspect", "warning", "critical"] = "warning"  # and above
    projects: tuple[str, ...] = ("*",)
    kinds: tuple[str, ...] = ("*",)
    recovery: bool = True
    headers: dict[str, str] = {}  # noqa: RUF012 - msgspec copies it. For a webhook.

    @property
    def channel(self) -> str:
        """What kind of place it is, without the address, which may hold a key."""
        scheme, is_url, _ = self.to.partition("://")
        if not is_url:
            return self.to if self.to in ("bell", "desktop") else "url"
        return "webhook" if scheme.lower() in ("http", "https") else scheme.lower()

    @property
    def label(self) -> str:
        return self.name or f"{self.channel}-{digest(self.to, length=4)}"

    def takes(self, alert: Alert) -> bool:
        return (
            SEVERITY_RANK[alert.severity] >= SEVERITY_RANK[self.severity]
            and matches(alert.project, self.projects)
            and matches(alert.kind, self.kinds)
        )


class AlertSettings(ConfigTable, frozen=True):
    table_name = "alerts"

    route: tuple[AlertRoute, ...] = ()
    recover_seconds: Seconds = 60  # how long a finding stays away before its episode is over
    retry_seconds: Seconds = 5  # doubled after each failure
    give_up_seconds: Seconds = 86400
    trace_url: str = ""  # a trace's page in the backend, with any of _PLACEHOLDERS in braces

    def link_to(self, alert: Alert) -> str | None:
        if not (self.trace_url and alert.trace_id):
            return None
        start = round(alert.time - _SECONDS_BEFORE)
        values = alert.trace_id, alert.session, alert.agent, alert.environment, start, round(alert.time) + 1
        by_name: dict[str, object] = dict(zip(_PLACEHOLDERS, values, strict=True))
        return _PLACEHOLDER.sub(lambda found: quote(str(by_name[found[1]] or ""), safe=""), self.trace_url)

    def __post_init__(self) -> None:
        if self.trace_url and not re.fullmatch(r"https?://[^\s/{]+/\S*", self.trace_url):
            raise ValueError("trace_url is a URL such as https://jaeger.example.com/trace/{trace_id}")
        if unknown := set(_PLACEHOLDER.findall(self.trace_url)) - set(_PLACEHOLDERS):
            raise ValueError(f"trace_url has {{{min(unknown)}}}; it takes {', '.join(_PLACEHOLDERS)}")
        destinations: dict[str, str] = {}
        for route in self.route:
            if destinations.setdefault(route.label, route.to) != route.to:
                raise ValueError(f"two routes to different places are named {route.label!r}")


def matches(value: str | None, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase((value or "").lower(), pattern.lower()) for pattern in patterns)
