"""Taking an action key through plan, consent and a background run, one run a session at a time."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from textual.app import App
from textual.screen import ModalScreen

from ..core.control import Control
from ..core.errors import Unavailable
from ..core.failure_log import log_failure
from ..core.userfiles import read_text
from ..monitor.actions import registry
from ..monitor.actions.plan import Message, Plan
from ..monitor.monitor import Monitor
from ..monitor.summaries.rows import Row
from .cells import project_name
from .dialogs import Confirm, Notice, Picker
from .help import keys_hint

Answer = TypeVar("Answer")


@dataclass
class _Running:
    name: str
    label: str
    progress: str = "preparing"
    cancel: threading.Event = field(default_factory=threading.Event)
    thread: threading.Thread | None = None


class RunningActions:
    def __init__(
        self,
        app: App[Any],
        monitor: Monitor,
        tell: Callable[[str, bool], None],
        copy: Callable[[str], None],
    ) -> None:
        self._app = app
        self._monitor = monitor
        self._tell = tell
        self._copy = copy
        self._runs: dict[str, _Running] = {}
        self._closing = False

    def begin(self, name: str, row: Row) -> None:
        """The session is bound here, when the key is pressed, whatever the list does afterwards."""
        busy = self._runs.get(row.id)
        reason = (
            f"{busy.name} is running; x cancels it"
            if busy
            else registry.why_not(row, self._monitor.read_only)
        )
        if reason:
            self._tell(f"{name.capitalize()} unavailable: {reason}", True)
            return
        run = self._runs[row.id] = _Running(name, f"{name} {project_name(row)}")
        run.thread = threading.Thread(target=self._work, args=(run, row.id), name=name, daemon=True)
        run.thread.start()

    def activity(self, session_id: str | None) -> str:
        run = self._nearest(session_id)
        if run is None:
            return ""
        doing = "cancelling" if run.cancel.is_set() else run.progress
        more = f" (+{len(self._runs) - 1} more)" if len(self._runs) > 1 else ""
        return f"{run.label}: {doing}{more}"

    def cancel(self, session_id: str | None) -> None:
        if run := self._nearest(session_id):
            run.cancel.set()
        else:
            self._tell("Nothing is running.", False)

    def close(self) -> None:
        """Stops every run and waits a little, so that no fork goes on spending after the monitor has gone."""
        self._closing = True
        runs = list(self._runs.values())
        for run in runs:
            run.cancel.set()
        for run in runs:
            if run.thread:
                run.thread.join(5)

    def _nearest(self, session_id: str | None) -> _Running | None:
        return self._runs.get(session_id or "") or next(iter(list(self._runs.values())), None)

    def _work(self, run: _Running, session_id: str) -> None:
        """The whole of one action, on its own thread."""
        failed = "unavailable"
        try:
            action = registry.load(run.name)
            with self._monitor.target(session_id) as target:
                plan = action.prepare(target)
                if plan.pointless:
                    raise Unavailable(plan.pointless)
                while isinstance(agreed := self._answer_to(run, plan), str):
                    plan = self._other_plan(run, plan, agreed)
                if not agreed:
                    plan.decline()
                    return
                run.progress = "starting"
                failed = "stopped"
                control = Control(
                    progress=lambda text: setattr(run, "progress", text),
                    ask=lambda question: bool(
                        self._answer(run, lambda: Confirm(plan.title, question.splitlines()))
                    ),
                    cancel=run.cancel,
                )
                result = action.message(plan.run(control))
            self._on_screen(lambda: self._show(run, result))
        except Exception as error:  # A failing action must not end the monitor.
            reason = log_failure(error, f"the action {run.name!r}")
            message = f"{run.name.capitalize()} {failed}: {reason}"
            self._on_screen(lambda: self._tell(message, True))
        finally:
            del self._runs[session_id]

    def _answer_to(self, run: _Running, plan: Plan[Any]) -> bool | str | None:
        """Whether it is agreed to, or the key of one of its other choices."""
        lines = list(plan.lines)
        if plan.draft:
            lines += ["", *read_text(plan.draft).splitlines()]
        others = [(choice.key, choice.label) for choice in plan.others]
        return self._answer(run, lambda: Confirm(plan.title, lines, plan.draft, others))

    def _other_plan(self, run: _Running, plan: Plan[Any], key: str) -> Plan[Any]:
        other = next(choice for choice in plan.others if choice.key == key).prepare()
        if isinstance(other, Plan):
            return other
        place = self._answer(run, lambda: Picker(other.title, other.entries, other.current))
        return plan if place is None else other.pick(place)

    def _answer(self, run: _Running, dialog: Callable[[], ModalScreen[Answer]]) -> Answer | None:
        """Shows the dialog, and blocks until it is answered or the run is cancelled."""
        answer: Future[Answer | None] = Future()
        run.progress = "waiting for your answer"
        if not run.cancel.is_set():
            self._on_screen(lambda: self._app.push_screen(dialog(), answer.set_result))
        while not run.cancel.is_set():
            with suppress(TimeoutError):
                return answer.result(timeout=0.1)
        return None

    def _show(self, run: _Running, message: Message) -> None:
        lead = [message.summary]
        if hint := keys_hint(message.actions):
            lead.append(message.next_step.rstrip(".") + hint)
        elif message.next_step:
            lead.append(message.next_step)
        if message.to_paste:
            self._copy(message.to_paste)
        if message.details:
            body = [*lead, "", *message.details]
            self._app.push_screen(Notice(run.label, body, lambda all: self._copy(message.to_paste or all)))
        else:
            self._tell(f"{run.label}: {' '.join(lead)}", message.failed)

    def _on_screen(self, show: Callable[[], object]) -> None:
        def call() -> None:
            show()  # Its result is dropped: Textual would wait for one that can be awaited.

        if not self._closing:
            with suppress(RuntimeError, CancelledError):  # The app has just ended.
                self._app.call_from_thread(call)
