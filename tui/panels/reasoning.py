"""Reasoning against turn and against context size, and the depth proxies."""

from bisect import bisect_left

from rich.text import Text

from ...monitor.detail import Detail
from ..cells import BLOCKS, FAINT, MARKERS, fit, lines
from ..plots import Glyph, bars, scatter

_NO_COUNT = "No call in this session reports its reasoning, so there is nothing to plot."
_PROXIES = ("hypotheses", "self-checks", "abandoned", "references")


def turn_marks(detail: Detail) -> dict[int, Glyph]:
    """Markers by position among the plotted turns."""
    times = [point.time for point in detail.turns]
    return {min(bisect_left(times, m.time), len(times) - 1): MARKERS[m.marker] for _, m in detail.marks}


def turn_labels(detail: Detail) -> tuple[str, str]:
    return f"turn {detail.turns[0].turn}", str(detail.turns[-1].turn) if len(detail.turns) > 1 else ""


def by_turn(detail: Detail, width: int, height: int) -> Text:
    values = [point.reply_tokens for point in detail.turns]
    if all(value is None for value in values):
        return _nothing(detail)
    return bars(values, turn_labels(detail), turn_marks(detail), width, height)


def by_context(detail: Detail, width: int, height: int) -> Text:
    points = [
        (call.input_tokens, call.reasoning_tokens, glyph)
        for kind, glyph in (("step", ("·", "blue")), ("reply", ("•", "cyan")))
        for _, call in detail.calls
        if call.kind == kind and not call.thread and call.input_tokens and call.reasoning_tokens is not None
    ]
    return scatter(points, width, height) if points else _nothing(detail)


def depth(detail: Detail, width: int, _height: int) -> Text:
    points = [point.depth for point in detail.turns]
    known = [point for point in points if point]
    if not known:
        return Text("Unknown: the text of the reasoning is hidden.", FAINT)
    room, half = max(width - 34, 4), max(len(known) // 2, 1)
    top = max(max(point) for point in known[-room:]) or 1
    rows: list[Text] = []
    for slot, name in enumerate(_PROXIES):
        early, late = (sum(point[slot] for point in part) / half for part in (known[:half], known[-half:]))
        chart = Text.assemble(*(_depth_cell(p[slot] if p else None, top) for p in points[-room:]))
        rows.append(
            Text.assemble(f"{name:<12}", fit(chart, room), (f" {early:5.1f} → {late:4.1f} a call", ""))
        )
    source = "the provider's summaries, which are not the reasoning"
    note = f"first half → second half of {len(known)} turns"
    return lines([*rows, fit(f"From {source}" if detail.row.visibility == "summary" else note, width, FAINT)])


def _depth_cell(value: float | None, top: float) -> Glyph:
    if value is None:
        return "·", FAINT
    return (BLOCKS[min(int(value / top * 8), 7)], "green") if value else ("_", FAINT)


def _nothing(detail: Detail) -> Text:
    unknown = detail.row.reasoning_basis == "unknown" and detail.calls
    return Text(_NO_COUNT if unknown else "No replies yet.", FAINT)
