"""Charts drawn with block characters, which every terminal font has."""

from collections.abc import Mapping, Sequence
from math import log
from statistics import median

from rich.text import Text

from ..core.text import short_count
from .cells import BLOCKS, FAINT, fit, lines

Glyph = tuple[str, str]
_AXIS = 6
_BLANK: Glyph = (" ", "")


def bars(
    values: Sequence[float | None],
    labels: tuple[str, str],
    marks: Mapping[int, Glyph],
    width: int,
    height: int,
) -> Text:
    """One bar a value, or their medians where they do not fit. Unknown is a dot, and zero a flat line."""
    columns, rows = max(width - _AXIS, 1), max(height - 2, 1)
    spans = _spans(len(values), columns)
    heights = [_median([values[n] for n in span]) for span in spans]
    top = max((value for value in heights if value), default=1)
    grid = [[_bar_cell(value, top, row, rows) for value in heights] for row in reversed(range(rows))]
    return _frame(grid, (short_count(top), "0"), labels, _axis_marks(spans, marks), columns)


def stacks(
    values: Sequence[Sequence[int]],
    glyphs: Sequence[Glyph],
    labels: tuple[str, str],
    marks: Mapping[int, Glyph],
    width: int,
    height: int,
) -> Text:
    """One stacked bar a value, its parts from the bottom up."""
    columns, rows = max(width - _AXIS, 1), max(height - 2, 1)
    spans = _spans(len(values), columns)
    top = max((sum(parts) for parts in values), default=0) or 1
    built = [
        share_out(values[span[-1]], glyphs, round(sum(values[span[-1]]) / top * rows)) if span else []
        for span in spans
    ]
    grid = [[bar[row] if row < len(bar) else _BLANK for bar in built] for row in reversed(range(rows))]
    return _frame(grid, (short_count(top), "0"), labels, _axis_marks(spans, marks), columns)


def scatter(points: Sequence[tuple[float, float, Glyph]], width: int, height: int) -> Text:
    """The height is logarithmic, as lengths spread over orders of magnitude. Later points cover earlier."""
    columns, rows = max(width - _AXIS, 1), max(height - 2, 1)
    xs, ys = [x for x, _, _ in points] or [0], [y for _, y, _ in points] or [0]
    low, high = min((y for y in ys if y), default=1) / (2 if 0 in ys else 1), max(max(ys), 1)
    left, right = min(xs), max(xs)
    grid = [[_BLANK] * columns for _ in range(rows)]
    for x, y, glyph in points:
        level = _scale(log(max(y, low)), log(low), log(high), rows)
        grid[rows - 1 - level][_scale(x, left, right, columns)] = glyph
    edges = (short_count(left), short_count(right))
    return _frame(grid, (short_count(max(ys)), short_count(min(ys))), edges, {}, columns)


def share_out(parts: Sequence[int], glyphs: Sequence[Glyph], cells: int) -> list[Glyph]:
    """`cells` glyphs, in proportion to the parts."""
    total, running = sum(parts), 0
    shared: list[Glyph] = []
    for part, glyph in zip(parts, glyphs, strict=True):
        running += part
        shared += [glyph] * ((round(running / total * cells) if total else 0) - len(shared))
    return shared


def draw(glyphs: Sequence[Glyph]) -> Text:
    return Text.assemble(*glyphs)


def _spans(count: int, columns: int) -> list[range]:
    """Which values each column shows. Few values get wider bars, with a gap between them."""
    if count > columns:
        return [range(count * n // columns, count * (n + 1) // columns) for n in range(columns)]
    room = min(columns // max(count, 1), 4)
    gap = 1 if room > 2 else 0
    return [range(n, n + (cell < room - gap)) for n in range(count) for cell in range(room)]


def _median(values: list[float | None]) -> float | None:
    """None is an unknown value, and -1 a gap between bars."""
    known = [value for value in values if value is not None]
    return median(known) if known else None if values else -1


def _bar_cell(value: float | None, top: float, row: int, rows: int) -> Glyph:
    if value is None:
        return ("·", FAINT) if row == 0 else _BLANK
    if value == 0 and row == 0:
        return "_", "red"
    eighths = max(round(value / top * rows * 8), 1 if value > 0 else 0) - row * 8
    return (BLOCKS[min(eighths, 8) - 1], "cyan") if eighths > 0 else _BLANK


def _axis_marks(spans: list[range], marks: Mapping[int, Glyph]) -> dict[int, Glyph]:
    first_column = {n: column for column, span in reversed(list(enumerate(spans))) for n in span}
    return {first_column[n]: glyph for n, glyph in marks.items() if n in first_column}


def _scale(value: float, low: float, high: float, steps: int) -> int:
    return steps // 2 if high <= low else min(int((value - low) / (high - low) * steps), steps - 1)


def _frame(
    grid: list[list[Glyph]],
    heights: tuple[str, str],
    edges: tuple[str, str],
    marks: Mapping[int, Glyph],
    columns: int,
) -> Text:
    labels = {len(grid) - 1: heights[1], 0: heights[0]}
    body = [
        Text.assemble((f"{labels.get(n, ''):>5}{'┤' if n in labels else '│'}", FAINT), draw(row))
        for n, row in enumerate(grid)
    ]
    axis = Text.assemble(("     └", FAINT), draw([marks.get(n, ("─", FAINT)) for n in range(columns)]))
    used = max(len(grid[0]), min(len(edges[0]) + len(edges[1]) + 1, columns))
    below = Text.assemble(" " * _AXIS, fit(edges[0], used - len(edges[1]), FAINT), (edges[1], FAINT))
    return lines([*body, axis, below])
