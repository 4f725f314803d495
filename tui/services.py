"""What all screens share: the monitor, its latest snapshot, the running actions, and telling the user."""

import time
from typing import Any, Protocol

from msgspec.structs import replace
from textual.app import App
from textual.screen import Screen

from ..core.errors import DriftscopeError
from ..core.paths import copied_file, private_dir
from ..core.redaction import redact
from ..core.text import printable
from ..core.userfiles import write_atomic
from ..monitor.monitor import Monitor
from ..monitor.summaries.rows import Row
from ..monitor.views.snapshot import Snapshot
from ..monitor.views.wording import summary_lines
from .runs import RunningActions

_SNOOZE_SECONDS = 3600


class Screens(Protocol):
    """Those that any screen may lead to, and that lead to each other."""

    def open_timeline(self, session_id: str, at: float | None = None) -> None:
        """On the step at `at`, such as a call's `time` or a finding's `step_time`; else on the last."""

    def open_contents(self, session_id: str) -> None: ...


class AppServices:
    def __init__(self, app: App[Any], screens: Screens, monitor: Monitor) -> None:
        self._app = app
        self.screens = screens
        self.monitor = monitor
        self.runs = RunningActions(app, monitor, self.tell, self.copy)
        self.snapshot = Snapshot(time=time.time(), entries={}, role="starting")

    def poll(self) -> None:
        try:
            self.snapshot = self.monitor.snapshot()
        except DriftscopeError as error:
            self.snapshot = replace(self.snapshot, problems=(str(error),))

    def push(self, screen: Screen[Any]) -> None:
        self._app.push_screen(screen)

    def leave_for_demo(self) -> None:
        self._app.exit("demo")

    def tell(self, message: str, problem: bool = False) -> None:
        severity = "warning" if problem else "information"
        self._app.notify(printable(message), severity=severity, timeout=10 if problem else 6, markup=False)

    def snooze(self, row: Row) -> None:
        now = time.time()
        alerts = row.alerts(now)
        asleep = [kind for kind, until in row.snoozed if until > now]
        try:
            if alerts:
                self.monitor.snooze(row.id, alerts[0].kind, _SNOOZE_SECONDS)
                self.tell(f"Snoozed for an hour: {alerts[0].statement}")
                return
            for kind in asleep:
                self.monitor.snooze(row.id, kind, 0)
            self.tell("Snoozed findings are back." if asleep else "This session has no alert to snooze.")
        except DriftscopeError as error:
            self.tell(f"Cannot snooze: {error}", problem=True)

    def copy_summary(self, row: Row) -> None:
        self.copy("\n".join(summary_lines(row)))

    def copy(self, text: str) -> None:
        """The terminal gives no sign of whether it took the text, so it also goes to a file."""
        text = printable(text)
        self._app.copy_to_clipboard(text)  # With no newline at its end, which would enter it when pasted.
        path = copied_file()
        try:
            private_dir(path.parent)
            write_atomic(path, f"{redact(text)}\n".encode(), 0o600)
        except (OSError, DriftscopeError) as error:
            self.tell(f"Sent to the clipboard, but not saved: {error}", problem=True)
        else:
            self.tell(f"Sent to the clipboard and saved as {path}")
