"""One session, in tabs."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, NamedTuple

from msgspec.structs import replace
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import ContentSwitcher
from textual.worker import Worker, WorkerState

from ..core.errors import describe_error
from ..core.pacing import UNHURRIED, seconds_between_folds
from ..core.text import one_line
from ..monitor.summaries.rows import Row
from ..monitor.views.activity import session_name
from ..monitor.views.detail import Detail, ListedCall
from ..monitor.views.snapshot import Snapshot
from ..monitor.views.wording import identity, thinking, totals
from .base_screen import MonitorScreen
from .cells import FAINT, NAME_WIDTH, fit, lines, plain, spread, state
from .dialogs import Notice
from .overview import Overview
from .panels import calls, duties, findings, reasoning, surface
from .services import AppServices
from .widgets.drawn import Drawn
from .widgets.table import ScrollingTable


class Panel(NamedTuple):
    id: str
    title: str
    draw: Callable[[Detail, int, int], Text]
    chart: bool = False  # takes the height that is left over


_TABS: dict[str, list[Panel]] = {
    "overview": [],  # a widget of its own
    "context": [
        Panel("stacks", "context by call", surface.history, chart=True),
        Panel("advice", "fastest growers, in tokens a turn (u shows them by name)", surface.advice),
        Panel("sources", "sources (estimated tokens, adding up to the reported input)", surface.table),
    ],
    "calls": [Panel("depth", "what its thoughts hold, by call", reasoning.depth)],
    "evidence": [
        Panel("all-findings", "findings and their evidence", findings.evidence),
        Panel("by-context", "thinking a call, by context size", reasoning.by_context, chart=True),
        Panel("log", "history", findings.history),
    ],
    "duties": [
        Panel("timeline", "duties by turn", duties.timeline),
        Panel("compliance", "duties met", duties.compliance),
        Panel("owed", "outstanding", duties.owed),
    ],
    "influence": [Panel("receipts", "influence", findings.influence)],
}
_NAMES = list(_TABS)


class SessionScreen(MonitorScreen):
    AUTO_FOCUS = "#overview"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Back to the list"),
        Binding("tab", "step_tab(1)", "Next tab", priority=True),
        Binding("shift+tab", "step_tab(-1)", "Previous tab", priority=True),
        *(Binding(str(n), f"tab('{name}')", f"Show the {name} tab") for n, name in enumerate(_NAMES, 1)),
        Binding("left_square_bracket", "step_turn(-1)", "Step back a turn in the session's history"),
        Binding("right_square_bracket", "step_turn(1)", "Step forward a turn"),
        Binding("left_curly_bracket", "step_turn(-10)", "Step back ten turns"),
        Binding("right_curly_bracket", "step_turn(10)", "Step forward ten turns"),
    ]
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012
    FIRST_KEYS: ClassVar[Sequence[tuple[str, str]]] = (("esc", "back"), ("↵", "read"), ("u", "context"))
    LAST_KEYS: ClassVar[Sequence[tuple[str, str]]] = (
        ("←→", "call"),
        ("e", "evidence"),
        ("[ ]", "turn"),
        ("y", "copy"),
        ("z", "snooze"),
    )

    def __init__(self, services: AppServices, session_id: str) -> None:
        super().__init__(services)
        self._session_id = session_id
        self._tab = _NAMES[0]
        self._turn: int | None = None  # None follows the session
        self._last_turn = 0
        self._loaded: tuple[Row | None, int | None] | None = None
        self._loaded_at = 0.0
        self._worker: Worker[Detail | None] | None = None
        self._detail: Detail | None = None
        self._overview = Overview(id="overview")
        self._calls = ScrollingTable[ListedCall](
            lambda item: item.call.id, calls.header, calls.line, id="table"
        )
        self._calls.border_title = "calls, newest first"

    def compose_body(self) -> ComposeResult:
        yield Drawn(id="facts")
        with ContentSwitcher(initial=self._tab):
            yield self._overview
            for name, panels in list(_TABS.items())[1:]:
                with VerticalScroll(id=name):
                    for panel in panels:
                        drawn = Drawn(panel.title, id=panel.id, classes="panel")
                        yield Horizontal(drawn, classes="charts") if panel.chart else drawn
                    if name == "calls":
                        yield self._calls

    def current_row(self) -> Row | None:
        return self._detail.row if self._detail else self._listed()

    def show_body(self, snapshot: Snapshot) -> None:
        wanted = (self._listed(), self._turn)
        if wanted != self._loaded and self._may_load(*wanted):
            self._loaded = wanted
            self._loaded_at = time.monotonic()
            load = partial(self.services.monitor.detail, self._session_id, self._turn)
            self._worker = self.run_worker(load, thread=True, exit_on_error=False)
        self.drawn("facts").show(self._facts)

    def on_worker_state_changed(self, event: Worker.StateChanged) -> None:
        if self._worker is None or not self._worker.is_finished:
            return
        if event.state == WorkerState.ERROR and self._worker.error:
            self.services.tell(
                f"Cannot load this session: {describe_error(self._worker.error)}", problem=True
            )
        elif event.state == WorkerState.SUCCESS and (detail := self._worker.result):
            self._detail = self._titled(detail)
            self._last_turn = max(self._last_turn, detail.row.turns)
            self._show_tab()

    def on_overview_read(self, event: Overview.Read) -> None:
        self.services.screens.open_timeline(self._session_id, event.time)

    def on_overview_unfolded(self, event: Overview.Unfolded) -> None:
        self.services.push(Notice("evidence", event.evidence, self.services.copy))

    def on_scrolling_table_chosen(self) -> None:
        if listed := self._calls.selected:
            self.services.screens.open_timeline(self._session_id, listed.call.time)

    def action_tab(self, name: str) -> None:
        self._tab = self.query_one(ContentSwitcher).current = name
        self.query_one("#table" if name == "calls" else f"#{name}").focus()
        self._show_tab()

    def action_step_tab(self, step: int) -> None:
        self.action_tab(_NAMES[(_NAMES.index(self._tab) + step) % len(_NAMES)])

    def action_step_turn(self, step: int) -> None:
        turn = max((self._turn or self._last_turn) + step, 1)
        self._turn = turn if turn < self._last_turn else None
        self.show()

    def _may_load(self, row: Row | None, turn: int | None) -> bool:
        """A long session is loaded again for new calls only now and then."""
        if self._worker and not self._worker.is_finished:
            return False
        shown, shown_turn = self._loaded or (None, None)
        if row is None or shown is None or turn != shown_turn or _verdict(row) != _verdict(shown):
            return True
        return time.monotonic() - self._loaded_at >= UNHURRIED * seconds_between_folds(row.calls)

    def _listed(self) -> Row | None:
        entry = self.services.snapshot.entries.get(self._session_id)
        return entry.row if entry else None

    def _titled(self, detail: Detail) -> Detail:
        listed = self._listed()
        if listed is None:
            return detail
        return replace(detail, row=replace(detail.row, title=listed.title, branch=listed.branch))

    def _show_tab(self) -> None:
        if detail := self._detail:
            for panel in _TABS[self._tab]:
                self.drawn(panel.id).show(partial(panel.draw, detail))
            if self._tab == "overview":
                self._overview.show(detail)
            if self._tab == "calls":
                self._calls.border_subtitle = "> too low: a placeholder" if detail.row.output_partial else ""
                self._calls.show(detail.calls[::-1])
        self.show()

    def _facts(self, width: int, _height: int) -> Text:
        row = self.current_row()
        tabs = Text.assemble(
            *(
                (f" {n} {name} ", "bold reverse blue" if name == self._tab else "")
                for n, name in enumerate(_NAMES, 1)
            )
        )
        if row is None:
            return lines([Text("Loading…", FAINT), Text(), tabs])
        name = Text.assemble(
            " ", (one_line(session_name(row), NAME_WIDTH), "bold"), "  ", plain(identity(row), FAINT)
        )
        past = Text(f"as of turn {self._turn} of {self._last_turn} " if self._turn else "", "bold magenta")
        label, style = state(row)
        counted = row if self._turn else self._listed() or row  # The list's counts follow every call.
        figures = f" {totals(counted)}"
        for part in thinking(row).split(" · "):
            if len(f"{figures} · {part}") + past.cell_len >= width:
                break
            figures += f" · {part}"
        return lines(
            [
                spread(name, Text(f"{label} ", style), width),
                spread(plain(figures), past, width),
                fit(tabs, width),
            ]
        )


def _verdict(row: Row) -> object:
    return row.state, row.probe, [(finding.kind, finding.severity) for finding in row.findings]
