"""The trends screen: a sentence for each model, and the chosen one's plots and figures."""

import time
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen
from textual.worker import Worker, WorkerState

from ..audit.trends import wording
from ..audit.trends.results import Curve, Measure, Timeline, Trends
from ..core.errors import describe_error
from ..core.text import one_line, plural
from . import trend_plots
from .cells import FAINT, bar_key, fit, lines, model_name, plain, spread
from .dialogs import Notice
from .services import AppServices
from .widgets.drawn import Drawn

_POLL_SECONDS = 1.0
# It waits this many times as long as the last look took: less while sessions are still coming in.
_REST = 50
_REST_WHILE_GROWING = 4
_SENTENCES_PART = 0.35  # of the screen's height, at most
_MARKS = {"falls": ("▼", "yellow"), "rises": ("▲", "green"), "flat": ("✓", "green"), "unknown": ("·", FAINT)}
_KEYS = (("↑↓", "model"), ("↵", "all figures"), ("s", "share/tokens"), ("a", "agent"), ("esc", "sessions"))


class TrendsScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", "Next model", show=False),
        Binding("up,k", "move(-1)", "Previous model", show=False),
        Binding("enter,v", "view", "Read all of the model's figures"),
        Binding("s", "switch_measure", "Plot the share of calls that think, or their tokens"),
        Binding("a", "next_agent", "Plot the next agent that uses the model"),
        Binding("escape", "dismiss", "Go to the sessions"),
    ]

    def __init__(self, services: AppServices, model: str | None = None) -> None:
        super().__init__()
        self.services = services
        self._model = model  # At first that of the session in view.
        self._measure: Measure | None = None  # None follows the model's verdict
        self._agent_number = 0
        self._trends = Trends()
        self._is_loaded = False
        self._worker: Worker[Trends] | None = None
        self._loaded_revision: object = None
        self._began = 0.0
        self._rest_until = 0.0

    def compose(self) -> ComposeResult:
        yield Drawn(id="headline")
        yield Drawn("models", id="models", classes="panel")
        plots = (Drawn(id=id, classes="panel") for id in ("by-context", "by-time"))
        yield Horizontal(*plots, classes="charts")
        yield Drawn(id="figures", classes="panel")
        yield Drawn(id="keys")

    def on_mount(self) -> None:
        self._show()
        self._load()
        self.set_interval(_POLL_SECONDS, self._load)

    def on_worker_state_changed(self, event: Worker.StateChanged) -> None:
        if self._worker is None or event.state not in (WorkerState.ERROR, WorkerState.SUCCESS):
            return
        rest = _REST
        if event.state == WorkerState.ERROR and self._worker.error:
            self.services.tell(f"Cannot work out trends: {describe_error(self._worker.error)}", problem=True)
        elif trends := self._worker.result:
            if trends.sessions > 1.01 * self._trends.sessions:
                rest = _REST_WHILE_GROWING
            self._take(trends)
        self._rest_until = time.monotonic() + rest * (time.monotonic() - self._began)

    def on_resize(self) -> None:
        self._show()

    def action_move(self, step: int) -> None:
        if curve := self._curve():
            curves = self._trends.curves
            self._model = curves[min(max(curves.index(curve) + step, 0), len(curves) - 1)].model
            self._agent_number = 0
            self._show()

    def action_switch_measure(self) -> None:
        self._measure = "thinking" if self._plotted() == "share" else "share"
        self._show()

    def action_next_agent(self) -> None:
        self._agent_number += 1
        self._show()

    def action_view(self) -> None:
        if curve := self._curve():
            text = [wording.curve_sentence(curve), "", *self._figures(curve), "", wording.LIMITS]
            self.services.push(Notice(one_line(curve.model), text, self.services.copy))

    def _load(self) -> None:
        self._drawn("headline").show(lambda width, _: self._headline(width))
        revision = self.services.snapshot.revision
        busy = self._worker is not None and not self._worker.is_finished
        if busy or revision == self._loaded_revision or time.monotonic() < self._rest_until:
            return
        self._loaded_revision = revision
        self._began = time.monotonic()
        self._worker = self.run_worker(self.services.monitor.trends, thread=True, exit_on_error=False)

    def _take(self, trends: Trends) -> None:
        plotted = [curve.model for curve in trends.curves if curve.points["thinking"]]
        if not self._is_loaded and self._model not in plotted:
            self._model = None
        self._trends = trends
        self._is_loaded = True
        self._show()

    def _curve(self) -> Curve | None:
        curves = self._trends.curves
        return next((curve for curve in curves if curve.model == self._model), curves[0] if curves else None)

    def _timelines(self, curve: Curve) -> list[Timeline]:
        return [each for each in self._trends.timelines if each.model == curve.model]

    def _timeline(self, curve: Curve) -> Timeline | None:
        timelines = self._timelines(curve)
        return timelines[self._agent_number % len(timelines)] if timelines else None

    def _plotted(self) -> Measure:
        curve = self._curve()
        return self._measure or ("share" if curve and curve.measure == "share" else "thinking")

    def _figures(self, curve: Curve) -> list[str]:
        """Changes first, the latest on top."""
        changes = [change for change in reversed(self._trends.changes) if change.model == curve.model]
        sentences = [wording.change_sentence(change) for change in changes]
        return [*(sentences or [wording.no_change(self._timelines(curve))]), *wording.curve_details(curve)]

    def _drawn(self, id: str) -> Drawn:
        return self.query_one(f"#{id}", Drawn)

    def _show(self) -> None:
        self._drawn("headline").show(lambda width, _: self._headline(width))
        self._drawn("keys").show(lambda width, _: _key_bar(width))
        self._drawn("models").show(self._sentences)
        trends = self._trends
        curve = self._curve()
        if curve is None:
            return
        measure = self._plotted()
        what = "calls that think" if measure == "share" else f"{'~' if curve.estimated else ''}tokens a call"
        self._drawn("by-context").retitle(f"{what}, by context")
        self._drawn("by-context").show(
            lambda w, h: trend_plots.against_context(curve.points[measure], measure, w, h)
        )
        timeline = self._timeline(curve)
        by_time = self._drawn("by-time")
        by_time.retitle(f"over time, in {timeline.agent}" if timeline and timeline.agent else "over time")
        by_time.show(
            lambda w, h: (
                trend_plots.over_time(timeline, trends.changes_in(timeline), measure, w, h)
                if timeline
                else Text("\n Too few sessions to plot.", FAINT)
            )
        )
        figures = self._drawn("figures")
        figures.retitle(curve.model)
        figures.border_subtitle = trend_plots.LEGEND
        figures.show(
            lambda _width, _height: lines([plain(one_line(line, 2000)) for line in self._figures(curve)])
        )

    def _headline(self, width: int) -> Text:
        left = Text(" Trends: is it the model, the context or me?", "bold")
        if self.services.snapshot.reading:
            right = Text("still reading… ", FAINT)
        elif self._trends.simulated:
            right = Text("SIMULATED ", "bold magenta")
        else:
            right = Text(f"{plural(self._trends.sessions, 'session')} " if self._is_loaded else "", FAINT)
        return spread(left, right, width)

    def _sentences(self, width: int, _height: int) -> Text:
        """As many models as fit, the chosen one among them."""
        chosen = self._curve()
        if chosen is None:
            return Text("No session has called a model yet." if self._is_loaded else "Working it out…", FAINT)
        console = self.app.console  # pyright: ignore[reportUnknownMemberType]
        height = max(int(self.size.height * _SENTENCES_PART), 2)
        shown: list[Text] = []
        chosen_end = 0
        for curve in self._trends.curves:
            style = "" if curve.verdict != "unknown" or curve is chosen else FAINT
            name = (one_line(model_name(curve.model), 40), "bold reverse" if curve is chosen else "bold")
            sentence = Text.assemble(name, "  ", (wording.curve_sentence(curve), style))
            if lasting := self._trends.lasting_change(curve.model):
                sentence.append(f" {wording.brief_change(lasting)}", _MARKS[lasting.verdict][1])
            first, *rest = sentence.wrap(console, max(width - 2, 1))
            shown += [Text.assemble(_MARKS[curve.verdict], " ", first), *(Text("  ") + line for line in rest)]
            if curve is chosen:
                chosen_end = len(shown)
        start = max(chosen_end - height, 0)
        more = len(shown) > start + height
        self._drawn("models").border_subtitle = (
            f"↓ {plural(len(self._trends.curves), 'model')}" if more else ""
        )
        return lines([fit(line, width) for line in shown[start : start + height]])


def _key_bar(width: int) -> Text:
    keys = (*_KEYS, ("?", "help"), ("q", "quit"))
    return fit(Text.assemble(*(bar_key(key, label) for key, label in keys)), width)
