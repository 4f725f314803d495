"""The first screen: one row a session."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input

from ..core.errors import DriftscopeError
from ..core.text import one_line
from ..monitor.summaries.rows import Row
from ..monitor.views.activity import session_name
from ..monitor.views.snapshot import ORDERS, ListedSession, Order, Snapshot, arrange, waiting, with_alerts
from . import columns
from .base_screen import MonitorScreen
from .cells import FAINT, lines, plain
from .panels import preview as previews
from .services import AppServices
from .widgets.drawn import Drawn
from .widgets.table import ScrollingTable


class ListScreen(MonitorScreen):
    AUTO_FOCUS = "#sessions"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012 - as Textual declares them
    VERTICAL_BREAKPOINTS = [(0, "-low"), (32, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        # Handled before the keys that follow it, or a word typed fast would run them as actions.
        Binding("slash", "filter", "Filter, or jump to a session or trace id", priority=True),
        Binding("w", "next_waiting", "Select the next session that waits for you"),
        Binding("f", "next_finding", "Select the next session with an alert"),
        Binding("s", "sort", "Change the sort order"),
        Binding("a", "attention", "Show only sessions that wait or have findings"),
        Binding("space", "pause", "Pause the list"),
        Binding("D", "demo", "Open the demo"),
        Binding("escape", "clear", "Clear the filter", show=False),
    ]
    FIRST_KEYS: ClassVar[Sequence[tuple[str, str]]] = (
        ("↵", "open"),
        ("w", "waiting"),
        ("o", "pane"),
        ("l", "read"),
        ("u", "context"),
    )
    LAST_KEYS: ClassVar[Sequence[tuple[str, str]]] = (
        ("/", "find"),
        ("f", "alert"),
        ("T", "trends"),
        ("s", "sort"),
        ("z", "snooze"),
        ("n", "incidents"),
    )

    def __init__(self, services: AppServices) -> None:
        super().__init__(services)
        self._order: Order = "recent"
        self._only_attention = False
        self._paused = False
        self._caption = ""
        self._shown_entries: object = None
        self._shown_choices: object = None
        self._previewed: object = None
        self._last_visited = ""  # the session that `w` or `f` last chose
        self._hidden = frozenset[str]()  # columns
        self._filter = Input(placeholder="title, branch, project, agent, model, state or id", compact=True)
        self._filter.display = False
        self.table = ScrollingTable[ListedSession](
            key=lambda entry: entry.row.id,
            header=lambda width: columns.header(width, self._hidden),
            line=self._line,
            look=lambda entry: columns.look(entry, services.snapshot.time),
            id="sessions",
        )

    def compose_body(self) -> ComposeResult:
        yield self.table
        with Horizontal(id="below"):
            yield Drawn(id="preview")
            yield Drawn(id="step")
        yield self._filter

    @property
    def is_untouched(self) -> bool:
        arranged = self._paused or self._only_attention or self._order != "recent"
        return not (self.table.moved or arranged or self._filter.display or self._filter.value)

    def current_row(self) -> Row | None:
        return self.table.selected.row if self.table.selected else None

    def show_body(self, snapshot: Snapshot) -> None:
        choices = (self._order, self._filter.value, self._only_attention, self._paused, snapshot.is_looking)
        # Ages are shown in minutes, and the entries are renewed far more often than that.
        if snapshot.entries is self._shown_entries and choices == self._shown_choices:
            return
        self._shown_entries = snapshot.entries
        self._shown_choices = choices
        if not self._paused:
            # History comes in no order, and the session that was read first is nobody's choice.
            stay_on_top = bool(snapshot.reading) and not self.table.moved
            entries = arrange(snapshot, self._order, self._filter.value, self._only_attention)
            self._choose_columns(entries)
            self.table.show(entries, from_top=stay_on_top)
        self._show_caption()
        self._show_preview()

    def on_scrolling_table_moved(self) -> None:
        self._show_preview()
        self.show_foot()

    def on_scrolling_table_chosen(self) -> None:
        if row := self.current_row():
            self.open_session(row.id)

    def open_session(self, session_id: str) -> None:
        from .session_screen import SessionScreen

        self.table.select(session_id)
        self.services.push(SessionScreen(self.services, session_id))

    def on_input_changed(self) -> None:
        self._rearrange()

    def on_input_submitted(self) -> None:
        words = self._filter.value.strip()
        self._filter.display = False
        self.table.focus()
        if words and self.table.selected is None:
            try:
                self.open_session(self.services.monitor.find(words))
            except DriftscopeError:
                return
            self._filter.value = ""

    def action_filter(self) -> None:
        if self.focused is self._filter:
            raise SkipAction  # A slash within the filter is part of a path.
        self._filter.display = True
        self.set_focus(self._filter)

    def action_clear(self) -> None:
        self._filter.value = ""
        self._filter.display = False
        self._only_attention = False
        self.table.focus()
        self._rearrange()

    def action_next_waiting(self) -> None:
        """The first press goes to the one that has been blocked longest."""
        self._visit_next(waiting(self.services.snapshot), "No session waits for you.")

    def action_next_finding(self) -> None:
        self._visit_next(with_alerts(self.services.snapshot), "No session has an alert.")

    def _visit_next(self, entries: list[ListedSession], if_none: str) -> None:
        ids = [entry.row.id for entry in entries]
        if not ids:
            self.services.tell(if_none)
            return
        row = self.current_row()
        goes_on = row is not None and row.id == self._last_visited and row.id in ids
        self._last_visited = ids[(ids.index(self._last_visited) + 1) % len(ids)] if goes_on else ids[0]
        if not self.table.holds(self._last_visited):
            self.action_clear()
        self.table.select(self._last_visited)

    def action_sort(self) -> None:
        self._order = ORDERS[(ORDERS.index(self._order) + 1) % len(ORDERS)]
        self._rearrange()
        self.table.action_move(-len(self.services.snapshot.entries))

    def action_attention(self) -> None:
        self._only_attention = not self._only_attention
        self._rearrange()

    def action_pause(self) -> None:
        self._paused = not self._paused
        self.show()

    def action_demo(self) -> None:
        self.services.leave_for_demo()

    def _rearrange(self) -> None:
        self._paused = False
        chosen = self.current_row()
        self.show()
        if chosen and (now := self.current_row()) and now.id != chosen.id:
            self.table.action_move(-len(self.services.snapshot.entries))

    def _line(self, entry: ListedSession, width: int) -> Text:
        line = columns.Line(entry, self.services.snapshot.time, self.services.monitor.last_step)
        return columns.draw(line, width, self._hidden)

    def _choose_columns(self, entries: list[ListedSession]) -> None:
        if (hidden := columns.unneeded(entries)) != self._hidden:
            self._hidden = hidden
            self.table.redraw()

    def _show_caption(self) -> None:
        row = self.current_row()
        parts = (
            "sessions",
            f"in {one_line(row.project or '')}" if row and columns.PROJECT in self._hidden else "",
            "PAUSED (space)" if self._paused else "",
            "needing attention" if self._only_attention else "",
            f"/{self._filter.value}" if self._filter.value else "",
            f"by {self._order}" if self._order != "recent" else "",
        )
        if (caption := " · ".join(filter(None, parts))) != self._caption:
            self._caption, self.table.border_title = caption, plain(caption)

    def _show_preview(self) -> None:
        selected = self.table.selected
        step = self.services.monitor.last_step(selected) if selected else ""
        if selected and (selected, step) == self._previewed:
            return
        self._previewed = (selected, step)
        preview = self.drawn("preview")
        self.set_class(not self.services.snapshot.entries, "-empty")
        preview.retitle(session_name(selected.row) if selected else "")
        self._show_step()
        if selected:
            preview.show(lambda width, height: previews.session(selected, step, width, height))
        elif self.services.snapshot.entries:
            preview.show(lambda _width, _height: Text("No session matches. Escape shows them all.", FAINT))
        else:
            preview.show(lambda _width, _height: self._empty())

    def _show_step(self) -> None:
        selected = self.table.selected
        panel = self.drawn("step")
        panel.retitle(previews.step_title(selected) if selected else "")
        if selected:
            monitor = self.services.monitor
            panel.show(lambda _width, _height: previews.whole_step(monitor.last_step(selected, whole=True)))
        else:
            panel.show(lambda _width, _height: Text())

    def _empty(self) -> Text:
        if self.services.snapshot.is_looking:
            return Text("Looking for sessions…", FAINT)
        return lines(
            [
                Text("No sessions yet. One will appear here as soon as an agent writes to:\n", "bold"),
                *(plain(f"  {place}") for place in self.services.monitor.places()),
                Text("\nA Python app appears once it calls driftscope.otel.instrument().\n"),
                Text.assemble("Press ", ("D", "bold blue"), " for the demo, or run `driftscope demo`."),
            ]
        )
