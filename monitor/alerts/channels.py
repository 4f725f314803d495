"""Delivering one alert to one place."""

import logging
import os
import re
import subprocess
import sys
from typing import Any
from urllib.parse import urlsplit

import httpx
import msgspec

from ...core.errors import DriftscopeError, Unavailable
from ...core.text import one_line
from ...otel.secrets import expand
from .alert import Alert
from .routes import AlertRoute

_SECONDS = 10
_TERMINAL = "/dev/tty"
# Chat services obey mentions, links and markup in plain text, so the characters for them become look-alikes.
_LOOK_ALIKES = str.maketrans("<>&@`*[]", "‹›＆＠ˋ∗［］")
_LINK = re.compile(r"(?<=:)(?=//)|(?<=\bwww)(?=\.)", re.IGNORECASE)
_APPLESCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")
# Apprise logs addresses, which hold keys, and would print them over the screen.
logging.getLogger("apprise").addHandler(logging.NullHandler())


class NotDelivered(Unavailable):
    """Its message never holds the route's address."""


def deliver(route: AlertRoute, alert: Alert) -> None:
    try:
        address = expand(route.to, "its address")
        headers = {name: expand(value, f"its header {name}") for name, value in route.headers.items()}
    except DriftscopeError as error:
        raise NotDelivered(str(error)) from error
    if address == "bell":
        _ring()
    elif address == "desktop":
        _notify_desktop(alert)
    elif address.lower().startswith(("http://", "https://")) and not _is_chat_webhook(address):
        _post(address, headers, alert)
    else:
        _through_apprise(address, alert)


def inert(text: str) -> str:
    return _LINK.sub("\u200b", one_line(text, 700).translate(_LOOK_ALIKES))


def _heading_and_body(alert: Alert) -> tuple[str, str]:
    word, _, rest = alert.heading.partition(" ")
    lines = [*map(inert, alert.lines())]
    if alert.trace_url:  # The one link that stays whole: it is the user's own, with our values escaped.
        lines.insert(-1, f"Trace: {alert.trace_url}")
    return f"driftscope {word} {inert(rest)}", "\n".join(lines) or inert(alert.title)


def _is_chat_webhook(address: str) -> bool:
    return re.match(r"https://(hooks\.slack\.com|discord(app)?\.com)/", address) is not None


def _post(address: str, headers: dict[str, str], alert: Alert) -> None:
    # Many tools show a `text` field as it comes.
    body = msgspec.to_builtins(alert) | {"text": "\n".join(_heading_and_body(alert))}
    headers = {"content-type": "application/json", "idempotency-key": f"{alert.id}-{alert.status}"} | headers
    try:
        reply = httpx.post(address, content=msgspec.json.encode(body), headers=headers, timeout=_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise NotDelivered(f"the webhook could not be reached ({type(error).__name__})") from error
    if not reply.is_success:
        raise NotDelivered(f"the webhook answered {reply.status_code}")


def _through_apprise(address: str, alert: Alert) -> None:
    import apprise

    library: Any = apprise
    if address.lower().startswith("pagerduty://"):
        # So that the recovery resolves this page, instead of raising another.
        address += f"{'&' if urlsplit(address).query else '?'}action=map&dedup=driftscope-{alert.id}"
    notifier = library.Apprise()
    if not notifier.add(address):
        raise NotDelivered("its address is not bell, desktop, an http(s) URL or a URL that Apprise knows")
    title, body = _heading_and_body(alert)
    if "overflow=" not in address:
        title, body = _within_limit(alert, notifier[0].body_maxlen)
    kind = (
        "success" if alert.status == "resolved" else "failure" if alert.severity == "critical" else "warning"
    )
    if not notifier.notify(body, title, kind, body_format=library.NotifyFormat.TEXT):
        raise NotDelivered("the service could not be reached, or refused the message")


def _within_limit(alert: Alert, limit: int) -> tuple[str, str]:
    """Apprise sends a long message as it is. Evidence goes first, so that the way to the session stays."""
    title, body = _heading_and_body(alert)
    room = max(limit - len(title) - 2, 1)  # A service without titles gets both as one text.
    if len(body) > room and alert.evidence:
        return _within_limit(msgspec.structs.replace(alert, evidence=alert.evidence[:-1]), limit)
    return title, body[:room]


def _ring() -> None:
    try:
        terminal = os.open(_TERMINAL, os.O_WRONLY | os.O_NOCTTY)
        try:
            os.write(terminal, b"\a")
        finally:
            os.close(terminal)
    except OSError as error:
        raise NotDelivered("there is no terminal to ring") from error


def _notify_desktop(alert: Alert) -> None:
    if sys.platform == "darwin":
        command = ["osascript", *(word for line in _APPLESCRIPT for word in ("-e", line))]
    else:
        command = ["notify-send", "--app-name=driftscope", "--"]
    try:
        subprocess.run(
            [*command, *_heading_and_body(alert)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise NotDelivered(f"{command[0]} is missing, or found no desktop") from error
