"""Small pieces of styled text. Outside text enters the screen only through `plain` and `fit`."""

import re
from collections.abc import Iterable, Sequence

from rich.text import Text

from ..agents.registry import ADAPTERS
from ..audit.trends.standing import Standing
from ..core.records import Severity
from ..core.text import one_line, printable
from ..monitor.summaries.rows import SEVERITY_RANK, Marker, Row, SparkPoint
from ..monitor.views.wording import context, state_label, top_alert

FAINT = "bright_black"
BLOCKS = "▁▂▃▄▅▆▇█"
NAME_WIDTH = 40  # of a session's title in a caption
SEVERITIES: dict[Severity, tuple[str, str]] = {
    "critical": ("▼", "bold red"),
    "warning": ("!", "red"),
    "suspect": ("?", "yellow"),
    "info": ("·", ""),
}
MARKERS: dict[Marker, tuple[str, str]] = {
    "compaction": ("│", ""),
    "change": ("◆", ""),
    "mitigation": ("+", ""),
}
_AGENT_NAMES = {name: adapter.program for name, adapter in ADAPTERS.items()}


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text).expandtabs(4), style)


def fit(content: Text | str, width: int, style: str = "", right: bool = False) -> Text:
    """One line of exactly this many cells."""
    text = Text(one_line(content, 400), style) if isinstance(content, str) else content.copy()
    text.truncate(max(width, 0), overflow="ellipsis" if width > 0 else "crop")
    text.align("right" if right else "left", max(width, 0))
    return text


def tail(name: str, width: int) -> str:
    """On one line. Of a path that is too long the end is kept, as that tells most."""
    name = one_line(name, 400)
    return name if len(name) <= width or "/" not in name else "…" + name[1 - max(width, 2) :]


def spread(left: Text, right: Text, width: int) -> Text:
    return Text.assemble(fit(left, width - right.cell_len - 1), " ", right)


def lines(parts: Sequence[Text]) -> Text:
    return Text("\n").join(parts)


def key_hints(keys: Iterable[tuple[str, str]]) -> Text:
    return Text("  ").join(Text.assemble((key, "bold blue"), f" {label}") for key, label in keys)


def bar_key(key: str, label: str, usable: bool = True) -> Text:
    """One key in the bar at the foot of a screen."""
    if not usable:
        return Text.assemble(" ", (f"{key} {label}", f"strike {FAINT}"))
    return Text.assemble(" ", (key, "bold blue"), f" {label}")


def state(row: Row) -> tuple[str, str]:
    """Its label and style. Only an alert has a colour, or probes that found it steady."""
    label = state_label(row) + ("*" if row.old_reading else "")
    if alert := top_alert(row):
        glyph, style = SEVERITIES[alert.severity]
        return f"{glyph} {label}", style
    if row.state == "steady":
        return f"✓ {label}", "green"
    return label, "" if row.state == "quiet" else FAINT


def agent_name(row: Row) -> str:
    return _AGENT_NAMES.get(row.agent or "", row.agent or "?")


def project_name(row: Row) -> str:
    return one_line(row.project or row.agent or row.id, 60)


def model_name(model: str | None) -> str:
    """Without the maker's prefix, date and stage, which cost width and tell sessions apart least."""
    return re.sub(r"^(.*/)?(claude-)?|-\d{8}$|-preview$", "", model or "?")


def context_size(row: Row, with_share: bool) -> str:
    size = context(row)
    if not with_share:
        return size
    known = row.context_tokens is not None and row.context_window
    share = f"{(row.context_tokens or 0) / (row.context_window or 1):.0%}" if known else ""
    return f"{size} {share:>4}"


def standing(place: Standing) -> Text:
    return Text(" · ".join(place.parts()), "yellow" if place.advises_compaction else "")


def sparkline(points: Sequence[SparkPoint], width: int, estimated: bool = False) -> Text:
    """Every sparkline has one scale: the fifth block is the baseline. The full block would join rows."""
    text = Text("~" if estimated else "", FAINT)
    room = width - len(text)
    groups = min(len(points), room)
    while len(cells := _spark_cells(points, groups)) > room and groups > 1:
        groups -= 1
    for glyph, style in cells[-room:] if room > 0 else ():
        text.append(glyph, style)
    return text


def _spark_cells(points: Sequence[SparkPoint], groups: int) -> list[tuple[str, str]]:
    cells: list[tuple[str, str]] = []
    for n in range(groups):
        group = points[len(points) * n // groups : len(points) * (n + 1) // groups]
        markers = [MARKERS[point.marker] for point in group if point.marker]
        cells += markers[-1:]
        if known := [point.ratio for point in group if point.ratio is not None]:
            ratio = sum(known) / len(known)
            block = BLOCKS[min(max(round(ratio * 5) - 1, 0), 6)] if ratio else "_"
            gravest = max(group, key=lambda point: SEVERITY_RANK[point.alert])
            cells.append((block, plot_colour(gravest.alert)))
        elif not markers:
            cells.append(("·", FAINT))
    return cells


def plot_colour(alert: Severity) -> str:
    """Only the calls that an alert concerns have a colour."""
    return FAINT if alert == "info" else SEVERITIES[alert][1].removeprefix("bold ")


def row_sparkline(row: Row, width: int) -> Text:
    return sparkline(row.spark, width, estimated=row.reasoning_basis in ("estimated", "mixed"))
