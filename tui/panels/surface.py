"""The drift surface: what fills the context."""

from rich.text import Text

from ...core.sources import SLOT, Source
from ...core.surface import HANDLING, SourceRow, call_sources
from ...core.text import short_count
from ...monitor.summaries.sparkline import stretches
from ...monitor.views.detail import Detail
from ..cells import FAINT, fit, lines
from ..plots import Glyph, columns_in, stacks
from .reasoning import call_labels, call_marks

# Neighbours differ in texture too, for terminals without colour. Amber and red are kept for alerts.
_GLYPHS: dict[Source, Glyph] = {
    Source.FIXED: ("▒", FAINT),
    Source.USER: ("█", "green"),
    Source.AGENT: ("▓", "cyan"),
    Source.TOOL: ("█", "bright_blue"),
    Source.DOCUMENT: ("▒", "blue"),
    Source.SUBAGENT: ("▓", "magenta"),
    Source.NOTES: ("█", "bright_green"),
    Source.REMINDER: ("▓", "bright_magenta"),
    Source.THINKING: ("▒", "bright_cyan"),
    Source.UNATTRIBUTED: ("░", FAINT),
}
_UNKNOWN = Text("Unknown: no call has reported its input size.", FAINT)


def history(detail: Detail, width: int, height: int) -> Text:
    calls = [listed.call for listed in detail.main_calls if listed.call.input_tokens]
    groups = [calls[part] for part in stretches(len(calls), columns_in(width), fewest=1)]
    values = [[call_sources(group[-1])[SLOT[source]] for source in _GLYPHS] for group in groups]
    if not any(map(any, values)):
        return _UNKNOWN
    marks = call_marks(detail, groups)
    return stacks(values, list(_GLYPHS.values()), call_labels(detail), marks, width, height)


def table(detail: Detail, width: int, _height: int) -> Text:
    head = f"  {'SOURCE':<18}{'NOW':>6}{'A TURN':>8}{'PEAK':>7}  {'COMPACT':<8}{'REFETCH':<8}KEEP"
    return lines([fit(Text(head, "bold"), width), *(fit(_row(row), width) for row in detail.surface)])


def advice(detail: Detail, _width: int, _height: int) -> Text:
    if not detail.top:
        return Text("Unknown: no source has been seen to grow.", FAINT)
    return lines(
        [
            Text.assemble(
                _GLYPHS[row.source],
                (f" {HANDLING[row.source].label:<18}", "bold"),
                f"{'~' + short_count(row.growth_per_turn):>6}  {row.advice}",
            )
            for row in detail.top
        ]
    )


def _row(row: SourceRow) -> Text:
    now, growth, peak = map(short_count, (row.tokens, row.growth_per_turn, row.peak_tokens))
    refetch = {True: "yes", False: "no", None: "-"}[row.reversible]
    return Text.assemble(
        _GLYPHS[row.source],
        (
            f" {HANDLING[row.source].label:<18}{now:>6}{growth:>8}{peak:>7}  "
            f"{row.compactable:<8}{refetch:<8}{row.retention}",
            "" if row.peak_tokens else FAINT,
        ),
    )
