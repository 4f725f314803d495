"""The incident log: read it, open an incident's session, acknowledge, annotate and resolve."""

import textwrap
import time
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Input

from ..audit.incidents.log import LONGEST_NOTE
from ..audit.incidents.record import Action, Incident, State
from ..core.errors import DriftscopeError
from ..core.text import short_duration
from .cells import bar_key, fit, lines, plain
from .dialogs import Notice
from .services import AppServices
from .widgets.drawn import Drawn
from .widgets.table import ScrollingTable

_POLL_SECONDS = 1.0
_STATES: dict[State, tuple[str, str]] = {
    "open": ("▼ open", "bold red"),
    "acknowledged": ("! acked", "yellow"),
    "resolved": ("✓ resolved", "green"),
}
_WIDTHS = (13, 11, 5, 13)


class IncidentsScreen(Screen[None]):
    AUTO_FOCUS = "#incidents"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "view", "Read the whole incident"),
        Binding("a", "acknowledge", "Acknowledge"),
        Binding("m", "write('noted')", "Add a note"),
        Binding("r", "write('resolved')", "Resolve, with a reason"),
        Binding("y", "copy", "Copy the incident"),
        Binding("escape", "back", "Back"),
    ]

    def __init__(self, services: AppServices) -> None:
        super().__init__()
        self.services = services
        self._table = ScrollingTable[Incident](
            lambda i: i.id, _header, _line, lambda i: (i, _age(i)), id="incidents"
        )
        self._detail = Drawn(id="incident", classes="panel")
        self._keys = Drawn(id="keys")
        self._input = Input(compact=True, max_length=LONGEST_NOTE)
        self._input.display = False
        self._writing: tuple[str, Action] | None = None

    def compose(self) -> ComposeResult:
        yield from (self._table, self._detail, self._input, self._keys)

    def on_mount(self) -> None:
        self._table.border_title = "incidents"
        self._keys.show(lambda width, _: fit(_key_bar(self.services.monitor.read_only), width))
        self._load()
        self.set_interval(_POLL_SECONDS, self._load)

    def on_scrolling_table_moved(self) -> None:
        incident = self._table.selected
        self._detail.show(lambda width, height: _detail(incident, width, height))

    def on_scrolling_table_chosen(self) -> None:
        from .session_screen import SessionScreen

        incident = self._table.selected
        if incident and incident.session and incident.session in self.services.snapshot.entries:
            self.services.push(SessionScreen(self.services, incident.session))
        else:
            self.action_view()

    def on_input_submitted(self) -> None:
        if self._writing:
            self._act(*self._writing, self._input.value)
        self._stop_writing()

    def action_view(self) -> None:
        if incident := self._table.selected:
            self.services.push(Notice(incident.id, incident.lines(), self.services.copy))

    def action_copy(self) -> None:
        if incident := self._table.selected:
            self.services.copy("\n".join(incident.lines()))

    def action_acknowledge(self) -> None:
        if incident := self._changeable():
            self._act(incident.id, "acknowledged", "")

    def action_write(self, action: Action) -> None:
        if incident := self._changeable():
            self._writing = incident.id, action
            what = "A note on" if action == "noted" else "Why resolve"
            self._input.placeholder = f"{what} {incident.id} (Enter saves, Escape cancels)"
            self._input.display = True
            self._input.focus()

    def action_back(self) -> None:
        if self._writing:
            self._stop_writing()
        else:
            self.dismiss()

    def _load(self) -> None:
        try:
            self._table.show(self.services.monitor.incidents())
            self._table.border_subtitle = ""
        except DriftscopeError as error:
            self._table.border_subtitle = plain(str(error), "yellow")
        self.on_scrolling_table_moved()

    def _changeable(self) -> Incident | None:
        if self.services.monitor.read_only:
            self.services.tell(
                "The monitor is read-only. Run `driftscope incidents` as the user who collects."
            )
            return None
        return self._table.selected

    def _act(self, id: str, action: Action, text: str) -> None:
        try:
            self.services.monitor.act_on_incident(id, action, text)
        except DriftscopeError as error:
            self.services.tell(str(error), problem=True)
        self._load()

    def _stop_writing(self) -> None:
        self._writing = None
        self._input.value = ""
        self._input.display = False
        self._table.focus()


def _detail(incident: Incident | None, width: int, height: int) -> Text:
    """What does not fit is left to `v`, but the next step always shows."""
    if incident is None:
        return Text("No incidents. One opens when a confirmed drop goes untreated.")
    shown = _wrapped(incident.lines(), width)
    if len(shown) > height:
        ending = _wrapped(["… v shows all of it", f"Next: {incident.next_step}"], width)
        shown = [*shown[: max(height - len(ending), 0)], *ending]
    return lines([plain(line) for line in shown])


def _wrapped(paragraphs: list[str], width: int) -> list[str]:
    return [line for each in paragraphs for line in textwrap.wrap(each, width, subsequent_indent="    ")]


def _age(incident: Incident) -> str:
    return short_duration(time.time() - incident.opened)


def _cells(cells: tuple[Text | str, ...], width: int) -> Text:
    widths = (*_WIDTHS, width - sum(_WIDTHS) - len(_WIDTHS))
    return Text(" ").join(fit(cell, size) for cell, size in zip(cells, widths, strict=True))


def _header(width: int) -> Text:
    return _cells(("INCIDENT", "STATE", "AGE", "PROJECT", "WHAT"), width)


def _line(incident: Incident, width: int) -> Text:
    state = Text(*_STATES[incident.state])
    return _cells((incident.id, state, _age(incident), incident.project or "?", incident.title), width)


def _key_bar(read_only: bool) -> Text:
    keys = (("↵", "session"), ("v", "view"), ("a", "ack"), ("m", "note"), ("r", "resolve"), ("y", "copy"))
    keys += (("esc", "back"), ("?", "help"), ("q", "quit"))
    disabled = ("a", "m", "r") if read_only else ()
    return Text.assemble(*(bar_key(key, label, key not in disabled) for key, label in keys))
