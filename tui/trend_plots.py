"""Plots of points with their intervals: against context size, and over time."""

from collections.abc import Sequence

from rich.text import Text

from ..audit.trends import axes
from ..audit.trends.results import Change, Measure, Point, Timeline
from ..core.text import short_count
from ..core.thinking import percent
from .cells import FAINT, lines
from .plots import AXIS_WIDTH, Glyph, columns_in, draw

_WIDEST_BAND = 3
_EVENT: Glyph = ("◆", "blue")
_CHANGES: dict[str, Glyph] = {"falls": ("▼", "bold red"), "rises": ("▲", "bold green")}
LEGEND = Text.assemble(
    ("●", "bold cyan"), " mean ", ("░", "cyan"), " 95% ", _EVENT, " new version, build or effort "
)


def against_context(points: Sequence[Point], measure: Measure, width: int, height: int) -> Text:
    if not points:
        return Text("\n Too few long sessions to plot.", FAINT)
    places = [axes.context_place(point.x) for point in points]
    ticks = axes.context_ticks(points, max((width - AXIS_WIDTH) // 6, 1))
    return _plot(points, places, ticks, [], measure, width, height)


def over_time(
    timeline: Timeline, changes: Sequence[Change], measure: Measure, width: int, height: int
) -> Text:
    points = timeline.points[measure]
    if not points:
        return Text("\n No thinking was seen.", FAINT)
    marks = [(axes.time_place(timeline, time), _EVENT) for time, _ in timeline.events]
    marks += [(axes.time_place(timeline, change.time), _CHANGES[change.verdict]) for change in changes]
    label_width = len(axes.time_ticks(timeline, points, 1)[0][1])
    ticks = axes.time_ticks(timeline, points, max((width - AXIS_WIDTH) // (label_width + 4), 1))
    return _plot(
        points, [point.x / timeline.period for point in points], ticks, marks, measure, width, height
    )


def _plot(
    points: Sequence[Point],
    places: Sequence[float],
    ticks: Sequence[tuple[float, str]],
    marks: Sequence[tuple[float, Glyph]],
    measure: Measure,
    width: int,
    height: int,
) -> Text:
    """Neighbouring places are at least one unit apart. Where they share a column, the most sessions win."""
    columns = columns_in(width)
    rows = max(height - 2, 1)
    top = axes.top_of(points)
    units = places[-1] - places[0] + 1
    reach = (min(int(columns / units) - 1, _WIDEST_BAND) - 1) // 2 if columns >= 2 * units else 0

    def column_of(place: float) -> int:
        return min(max(int((place - places[0] + 0.5) / units * columns), 0), columns - 1)

    def row_of(value: float) -> int:
        return min(round(value / top * (rows - 1)), rows - 1)

    grid: list[list[Glyph]] = [[(" ", "")] * columns for _ in range(rows)]
    by_size = sorted(zip(places, points, strict=True), key=lambda pair: pair[1].sessions)
    for column, point in {column_of(place): point for place, point in by_size}.items():
        if point.interval:
            for row in grid[row_of(point.interval[0]) : row_of(point.interval[1]) + 1]:
                for beside in range(max(column - reach, 0), min(column + reach + 1, columns)):
                    row[beside] = ("░", "cyan")
        grid[row_of(point.value)][column] = ("●", "bold cyan") if point.interval else ("○", FAINT)
    axis: list[Glyph] = [("─", FAINT)] * columns
    labels = ""
    for place, label in ticks:
        start = min(max(AXIS_WIDTH + column_of(place) - len(label) // 2, 0), width - len(label))
        if start > len(labels):
            axis[column_of(place)] = ("┬", FAINT)
            labels = labels.ljust(start) + label
    for place, glyph in marks:
        axis[column_of(place)] = glyph
    show = percent if measure == "share" else short_count
    heights = {row: show(top * row / max(rows - 1, 1)) for row in (0, (rows - 1) // 2, rows - 1)}
    body = [
        Text.assemble((f"{heights.get(row, ''):>5}{'┤' if row in heights else '│'}", FAINT), draw(grid[row]))
        for row in reversed(range(rows))
    ]
    return lines([*body, Text.assemble(("     └", FAINT), draw(axis)), Text(labels, FAINT)])
