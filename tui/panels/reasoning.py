"""Thinking against context size, and what the thoughts hold."""

from bisect import bisect_left
from collections.abc import Sequence

from rich.text import Text

from ...core.records import Call
from ...core.text import plural, short_count
from ...monitor.summaries.smoothing import Reading, smoothed
from ...monitor.summaries.sparkline import stretches
from ...monitor.views.detail import Detail, mean_depth, thinking_by_context
from ..cells import BLOCKS, FAINT, MARKERS, fit, lines
from ..plots import Glyph, bars, columns_in

_PROXIES = ("ideas", "self-checks", "dead ends", "looks back")


def call_marks(detail: Detail, groups: Sequence[Sequence[Call]]) -> dict[int, Glyph]:
    """Markers by position among the plotted groups of calls."""
    ends = [group[-1].time for group in groups]
    return {min(bisect_left(ends, m.time), len(ends) - 1): MARKERS[m.marker] for _, m in detail.marks}


def call_labels(detail: Detail) -> tuple[str, str]:
    calls = detail.main_calls
    return f"call {calls[0].number}", f"{calls[-1].number:,}" if len(calls) > 1 else ""


def by_context(detail: Detail, width: int, height: int) -> Text:
    points = thinking_by_context([listed.call for listed in detail.main_calls])
    if not any(tokens for _, tokens in points):
        return _nothing(detail)
    parts = stretches(len(points), columns_in(width), fewest=1)
    means = smoothed([Reading(tokens) for _, tokens in points], parts)
    labels = (short_count(points[0][0]), short_count(points[-1][0]))
    return bars(means, _tallest(detail, means), labels, {}, width, height)


def depth(detail: Detail, width: int, _height: int) -> Text:
    visibility = detail.row.visibility
    if visibility == "summary":
        return Text("Unknown: only summaries or progress notes were seen, not the reasoning.", FAINT)
    seen = [call for _, _, call in detail.main_calls if call.depth and call.visibility == visibility]
    half = max(len(seen) // 2, 1)
    early = mean_depth(seen[:half], visibility)
    late = mean_depth(seen[-half:], visibility)
    if early is None or late is None:
        if visibility == "full":
            return Text("Unknown: there are no phrases for the language that it thinks in.", FAINT)
        return Text("Unknown: no text of the reasoning was seen.", FAINT)
    room = max(width - 34, 4)
    points = [mean_depth(group, visibility) for group in _grouped(detail, room)]
    top = max(max(point) for point in points if point) or 1
    rows: list[Text] = []
    for slot, name in enumerate(_PROXIES):
        chart = Text.assemble(*(_depth_cell(point[slot] if point else None, top) for point in points))
        change = f" {early[slot]:5.1f} → {late[slot]:4.1f} a call"
        rows.append(Text.assemble(f"{name:<12}", fit(chart, room), change))
    note = f"First half → second half of {plural(len(seen), 'thought')}"
    return lines([*rows, fit(note, width, FAINT)])


def _grouped(detail: Detail, most: int) -> list[list[Call]]:
    calls = [listed.call for listed in detail.main_calls]
    return [calls[part] for part in stretches(len(calls), most)]


def _tallest(detail: Detail, values: Sequence[float | None]) -> tuple[float, str]:
    top = max(filter(None, values), default=1)
    mark = "" if detail.row.reasoning_basis == "reported" else "~"
    return top, f"{mark}{short_count(top)}"


def _depth_cell(value: float | None, top: float) -> Glyph:
    if value is None:
        return "·", FAINT
    return (BLOCKS[min(int(value / top * 8), 7)], "cyan") if value else ("_", FAINT)


def _nothing(detail: Detail) -> Text:
    if not detail.main_calls:
        return Text("No replies yet.", FAINT)
    if detail.row.thinking_share == 0:
        return Text("No call has thought.", FAINT)
    if detail.row.thinking_share is None:
        return Text("Unknown: no call reports its reasoning.", FAINT)
    return Text("Unknown: no call reports its input size.", FAINT)
