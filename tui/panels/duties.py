"""The ledger of duties: a timeline, compliance, and what is still owed."""

from collections import defaultdict

from rich.text import Text

from ...discipline.findings import describe_plan
from ...discipline.ledger import Duty
from ...monitor.views.detail import Detail
from ..cells import FAINT, MARKERS, fit, lines, plain, spread
from ..plots import Glyph, draw

_NO_RULES = "No rules apply here. `driftscope obligations --init` proposes some for the project."
_NAME, _COUNT = 14, 9
_LATEST = 5
# From best to worst; a cell that covers several turns shows its worst.
_GLYPHS: dict[str, Glyph] = {
    "none due": ("·", FAINT),
    "met": ("✓", "green"),
    "excused": ("-", FAINT),
    "unknown": ("?", FAINT),
    "open": ("○", "cyan"),
    "made good": ("+", "yellow"),
    "missed": ("✗", "bold red"),
}
_WORSE = list(_GLYPHS)
_MARKS = _GLYPHS | {"compaction": MARKERS["compaction"]}


def timeline(detail: Detail, width: int, _height: int) -> Text:
    ledger, turns = detail.discipline, max(detail.row.turns, 1)
    if not ledger.obligations:
        return Text(_NO_RULES, FAINT)
    # The turn of the first call after each compaction.
    compacted = {
        next((turn for _, turn, call in detail.main_calls if call.time > mark.time), turns + 1)
        for _, mark in detail.marks
        if mark.marker == "compaction"
    }
    room = max(width - _NAME - _COUNT, 4)
    cells = min(turns, max(room - len(compacted), room // 2))
    cuts = {_cell(turn, turns, cells) for turn in compacted}
    rows: list[Text] = []
    for obligation in ledger.obligations:
        duties = ledger.of(obligation)
        count = f"{sum(d.state == 'met' for d in duties)}/{sum(d.judged for d in duties)}"
        track = fit(_track(duties, turns, cells, cuts), room)
        rows.append(Text.assemble(fit(obligation.id, _NAME - 1), " ", track, fit(count, _COUNT, right=True)))
    axis = spread(Text("turn 1", FAINT), Text(str(turns), FAINT), max(cells + len(cuts), 10))
    drawn = "".join(row.plain for row in rows)
    marks = {name: mark for name, mark in _MARKS.items() if mark[0] in drawn}
    legend = Text("  ").join(Text.assemble(glyph, f" {name}") for name, glyph in marks.items())
    return lines([*rows, Text(" " * _NAME) + axis, legend])


def compliance(detail: Detail, _width: int, _height: int) -> Text:
    kept = detail.discipline.compliance
    if not kept.overall.of:
        return Text("No duty has been settled yet.", FAINT)
    rows = [f"By thirds of the session: {', '.join(map(str, kept.by_position))}"]
    rows += [
        f"Compaction in turn {c.turn}: {c.before} before, {c.after} after" for c in kept.compactions[-5:]
    ]
    rows.append(f"In rapid fix-and-test cycles: {kept.in_rapid_cycles}; outside: {kept.outside_rapid_cycles}")
    return lines([Text(row) for row in rows])


def owed(detail: Detail, _width: int, _height: int) -> Text:
    ledger = detail.discipline
    rows = [plain(line, "yellow") for line in ledger.outstanding] + [plain(line) for line in ledger.in_doubt]
    rows = rows or [Text("Nothing is owed.")]
    rows += [plain(f"Turn {b.turn} {b.act}, against '{b.id}'", "yellow") for b in ledger.breaches[-_LATEST:]]
    rows += [plain(describe_plan(plan)) for plan in ledger.plans[-_LATEST:]]
    rules = (*ledger.obligations, *ledger.prohibitions)
    rows += [plain(f"Rule {rule.id}: {rule.describe()}", FAINT) for rule in rules]
    return lines(rows)


def _cell(turn: int, turns: int, cells: int) -> int:
    return max(turn - 1, 0) * cells // turns


def _track(duties: list[Duty], turns: int, cells: int, cuts: set[int]) -> Text:
    worst: defaultdict[int, int] = defaultdict(int)
    for duty in duties:
        name = "made good" if duty.state == "missed" and duty.made_good is not None else duty.state
        cell = _cell(duty.turn, turns, cells)
        worst[cell] = max(worst[cell], _WORSE.index(name))
    glyphs: list[Glyph] = []
    for cell in range(cells):
        glyphs += [MARKERS["compaction"]] * (cell in cuts) + [_GLYPHS[_WORSE[worst[cell]]]]
    return draw(glyphs)
