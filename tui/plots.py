"""Charts drawn with block characters, which every terminal font has."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter

from rich.text import Text

from ..core.text import short_count
from .cells import BLOCKS, FAINT, fit, lines

Glyph = tuple[str, str]
CALM = "dim cyan"  # so that an alert's colour stands out
AXIS_WIDTH = 6
_BLANK: Glyph = (" ", "")


def columns_in(width: int) -> int:
    """How many values a chart of this width can show."""
    return max(width - AXIS_WIDTH, 1)


def bars(
    values: Sequence[float | None],
    top: tuple[float, str],
    labels: tuple[str, str],
    marks: Mapping[int, Glyph],
    width: int,
    height: int,
) -> Text:
    """One bar a value, up to the height and label of `top`. Unknown is a dot, and zero a flat line."""
    columns = columns_in(width)
    rows = max(height - 2, 1)
    shown = _spread(len(values), columns)
    grid = [[_bar_cell(values[n], top[0], row, rows) for n in shown] for row in reversed(range(rows))]
    return _frame(grid, (top[1], "0"), labels, _axis_marks(shown, marks), columns)


def bar_rows(
    values: Sequence[float | None],
    colours: Sequence[str],
    top: tuple[float, str],
    cursor: int,
    width: int,
    height: int,
) -> list[Text]:
    """Bars with no axis beneath, a colour for each value, and a cursor on the value at this position."""
    shown = _spread(len(values), columns_in(width))
    at = _cursor_column(shown, cursor)
    rows: list[Text] = []
    for row in reversed(range(height)):
        cells = [_bar_cell(values[n], top[0], row, height, colours[n]) for n in shown]
        cells[at] = ("│", "bold") if cells[at] == _BLANK else (cells[at][0], "bold")
        label = f"{top[1]:>5}┤" if row == height - 1 else "     │"
        rows.append(Text.assemble((label, FAINT), draw(cells)))
    return rows


def axis(count: int, edges: tuple[str, str], marks: Mapping[int, Glyph], cursor: int, width: int) -> Text:
    """The axis beneath `bar_rows`. Its labels move inwards, to leave the marks and the cursor in view."""
    columns = columns_in(width)
    shown = _spread(count, columns)
    placed = _axis_marks(shown, marks) | {_cursor_column(shown, cursor): ("▲", "bold")}
    first = f" {edges[0]} "
    last = f" {edges[1]} "
    for label, starts in (
        (first, range(columns // 4)),
        (last, range(columns - len(last), columns * 2 // 3, -1)),
    ):
        free = (start for start in starts if placed.keys().isdisjoint(range(start, start + len(label))))
        if (start := next(free, None)) is not None:
            placed |= {start + offset: (letter, FAINT) for offset, letter in enumerate(label)}
    return Text.assemble(("     └", FAINT), draw([placed.get(n, ("─", FAINT)) for n in range(columns)]))


def value_at(x: int, count: int, width: int) -> int:
    """Which of this many values is drawn at this cell of a line."""
    columns = columns_in(width)
    return count * min(max(x - AXIS_WIDTH, 0), columns - 1) // columns


def stacks(
    values: Sequence[Sequence[int]],
    glyphs: Sequence[Glyph],
    labels: tuple[str, str],
    marks: Mapping[int, Glyph],
    width: int,
    height: int,
) -> Text:
    """One stacked bar a value, its parts from the bottom up."""
    columns = columns_in(width)
    rows = max(height - 2, 1)
    shown = _spread(len(values), columns)
    top = max((sum(parts) for parts in values), default=0) or 1
    built = [share_out(values[n], glyphs, round(sum(values[n]) / top * rows)) for n in shown]
    grid = [[bar[row] if row < len(bar) else _BLANK for bar in built] for row in reversed(range(rows))]
    return _frame(grid, (short_count(top), "0"), labels, _axis_marks(shown, marks), columns)


def share_out(parts: Sequence[int], glyphs: Sequence[Glyph], cells: int) -> list[Glyph]:
    """`cells` glyphs, in proportion to the parts."""
    total, running = sum(parts), 0
    shared: list[Glyph] = []
    for part, glyph in zip(parts, glyphs, strict=True):
        running += part
        shared += [glyph] * ((round(running / total * cells) if total else 0) - len(shared))
    return shared


def draw(glyphs: Sequence[Glyph]) -> Text:
    runs = groupby(glyphs, key=itemgetter(1))
    return Text.assemble(*(("".join(glyph for glyph, _ in run), style) for style, run in runs))


def _spread(count: int, columns: int) -> list[int]:
    """Which value each column shows. Few values get wider bars."""
    return [count * column // columns for column in range(columns)] if count else []


def _cursor_column(shown: list[int], cursor: int) -> int:
    """The middle one of those that show this value."""
    return min((bisect_left(shown, cursor) + bisect_left(shown, cursor + 1)) // 2, len(shown) - 1)


def _bar_cell(value: float | None, top: float, row: int, rows: int, colour: str = CALM) -> Glyph:
    if value is None:
        return ("·", FAINT) if row == 0 else _BLANK
    if value == 0 and row == 0:
        return "_", colour
    eighths = max(round(value / top * rows * 8), 1 if value > 0 else 0) - row * 8
    return (BLOCKS[min(eighths, 8) - 1], colour) if eighths > 0 else _BLANK


def _axis_marks(shown: list[int], marks: Mapping[int, Glyph]) -> dict[int, Glyph]:
    return {bisect_left(shown, position): glyph for position, glyph in marks.items()}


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
    below = Text.assemble(" " * AXIS_WIDTH, fit(edges[0], columns - len(edges[1]), FAINT), (edges[1], FAINT))
    return lines([*body, axis, below])
