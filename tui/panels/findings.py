"""Findings: one sentence and one action each, with the evidence folded beneath."""

import time

from msgspec.structs import replace
from rich.cells import cell_len, chop_cells
from rich.text import Text

from ...core.findings import describe
from ...core.records import Finding, Mitigation
from ...core.superseded import as_one_alert, is_set_aside
from ...core.text import one_line, short_count, short_duration
from ...monitor.summaries.rows import Row
from ...monitor.views.detail import Detail
from ...monitor.views.wording import sample_size, sentence, state_note, top_alert
from ..cells import FAINT, SEVERITIES, fit, key_hints, lines, plain
from ..help import action_keys

_OWN_PANEL = ("influence",)
_LONGEST_TEXT = 2000


def standing(row: Row) -> list[Finding]:
    """Those that no new context has outdated, the most pressing first."""
    return [finding for finding in as_one_alert(row.findings) if not is_set_aside(finding)]


def brief(row: Row, width: int, height: int) -> Text:
    """The top alert and its action, whole, and a line for each other finding while there is room."""
    findings = standing(row)
    rows = _wrapped(state_note(row), width, FAINT)
    if findings and (top_alert(row) or not rows):
        first = findings.pop(0)
        rows = [*_statement(first, row, width), *_action(first, width)]
        if len(rows) < height:
            rows.append(fit(_footing(first, row, []), width))
        else:  # The sample size has to share a line.
            sized = replace(first, statement=first.statement + _in_brackets(first))
            rows = [*_statement(sized, row, width), *_action(first, width)]
    rows += [_collapsed(finding, row, width) for finding in findings]
    return lines(rows[: max(height, 1)])


def chooser(row: Row, chosen: Finding | None, width: int, most_lines: int, unfolded: bool) -> Text:
    """The chosen finding whole, among one line for each of its neighbours."""
    findings = standing(row)
    rows: list[Text] = []
    if chosen is not None and chosen in findings:
        position = findings.index(chosen)
        rows = [Text.assemble(("▌", "bold blue"), line) for line in _opened(chosen, row, width - 1, unfolded)]
        room = max(most_lines - len(rows), 0)
        above = findings[max(position - room, 0) : position]
        below = findings[position + 1 :][: room - len(above)]
        rows = [
            *(Text(" ") + _collapsed(finding, row, width - 1) for finding in above),
            *rows,
            *(Text(" ") + _collapsed(finding, row, width - 1) for finding in below),
        ]
    note = _wrapped(state_note(row), width - 1, "", " ", " ")
    return lines([*note, *rows])


def chooser_title(row: Row, chosen: Finding | None) -> str:
    findings = standing(row)
    parts = ["findings" if top_alert(row) else "nothing needs you"]
    if chosen is not None and chosen in findings and len(findings) > 1:
        parts.append(f"{findings.index(chosen) + 1} of {len(findings)} (↑↓)")
    if aside := len(row.findings) - len(findings):
        parts.append(f"{aside} set aside")
    return " · ".join(parts)


def evidence(detail: Detail, width: int, _height: int) -> Text:
    row = detail.row
    shown = [finding for finding in as_one_alert(row.findings) if finding.kind not in _OWN_PANEL]
    parts = [with_evidence(finding, row, width) for finding in shown]
    if note := state_note(row):
        parts.insert(0, plain(note))
    if not detail.probes:
        parts.append(Text("Not probed. Only probes can confirm a drift: p shows their cost.", FAINT))
    return Text("\n\n").join(parts)


def influence(detail: Detail, width: int, _height: int) -> Text:
    found = [with_evidence(f, detail.row, width) for f in detail.row.findings if f.kind == "influence"]
    untested = (
        "Not tested. Press i to ask again with varied inputs, to see what the last conclusion depends on."
    )
    return lines(found) if found else Text(untested, FAINT)


def with_evidence(finding: Finding, row: Row, width: int) -> Text:
    rows = [*_statement(finding, row, width), *_action(finding, width)]
    if (footing := _footing(finding, row, [])).plain.strip():
        rows.append(footing)
    return lines([*rows, *_evidence(finding, width)])


def history(detail: Detail, _width: int, _height: int) -> Text:
    entries = [(m.time, f"turn {turn}: {m.text}") for turn, m in detail.marks if m.marker != "mitigation"]
    entries += [(p.time, f"probed: thinking {describe(p.length)}") for p in detail.probes]
    entries += [(m.time, _mitigation(m)) for m in detail.mitigations]
    rows = [
        Text.assemble((time.strftime("%b %d %H:%M  ", time.localtime(when)), FAINT), plain(text))
        for when, text in sorted(entries)[-50:]
    ]
    return lines(rows) if rows else Text("No compaction, probe or change of model yet.", FAINT)


def _mitigation(m: Mitigation) -> str:
    parts = [f"{m.action}: {m.outcome.replace('_', ' ')}{' (automatic)' if m.automatic else ''}"]
    if m.tokens_before and m.tokens_after:
        parts.append(f"~{short_count(m.tokens_before)} to ~{short_count(m.tokens_after)} tokens")
    parts += [f"{name} {describe(x)}" for name, x in (("before:", m.before), ("after:", m.after)) if x]
    return "; ".join(filter(None, [*parts, m.successor and f"continues in {m.successor}", m.detail]))


def _opened(finding: Finding, row: Row, width: int, unfolded: bool) -> list[Text]:
    free_keys = [("↵", "read the step")] if row.calls else []
    if finding.evidence and not unfolded:
        free_keys.append(("e", "evidence"))
    rows = [*_statement(finding, row, width), *_action(finding, width)]
    footing = _footing(finding, row, free_keys)
    if footing.cell_len <= width:
        rows.append(footing)
    else:
        rows += [fit(_footing(finding, row, free_keys, actions=False), width)]
        rows += [fit(Text("  ") + key_hints(action_keys(finding.actions)), width)] if finding.actions else []
    return [*rows, *_evidence(finding, width)] if unfolded else rows


def _statement(finding: Finding, row: Row, width: int) -> list[Text]:
    glyph, style = _look(finding, row)
    return _wrapped(sentence(finding.statement), width, style, f"{glyph} ", "  ")


def _action(finding: Finding, width: int) -> list[Text]:
    return _wrapped(finding.next_step, width, "", "→ ", "  ")


def _evidence(finding: Finding, width: int) -> list[Text]:
    rows: list[Text] = []
    for line in finding.evidence:
        indent = " " * min(4 + len(line) - len(line.lstrip(" ")), 8)
        rows += _wrapped(line, width, "", indent, f"{indent}  ")
    return rows


def _footing(finding: Finding, row: Row, free_keys: list[tuple[str, str]], actions: bool = True) -> Text:
    """The sample size comes first, since a line is cut from its end."""
    size = sample_size(finding)
    left = _snoozed_for(finding, row)
    facts = [f"Based on {size}" if size else "", f"snoozed {short_duration(left)}" if left > 0 else ""]
    keys = key_hints([*free_keys, *(action_keys(finding.actions) if actions else ())])
    parts = [*(Text(fact, FAINT) for fact in facts), keys]
    return Text("  ") + Text("  ").join(part for part in parts if part)


def _collapsed(finding: Finding, row: Row, width: int) -> Text:
    """It is the words that are cut to fit, since a cut sample size would read as another number."""
    glyph, style = _look(finding, row)
    ending = Text(_in_brackets(finding), FAINT)
    words = Text(f"{glyph} {one_line(finding.statement, 400)}", style)
    words.truncate(max(width - ending.cell_len, 1), overflow="ellipsis")
    return Text.assemble(words, ending)


def _in_brackets(finding: Finding) -> str:
    return f" ({sample_size(finding)})" if finding.samples else ""


def _look(finding: Finding, row: Row) -> tuple[str, str]:
    glyph, style = SEVERITIES[finding.severity]
    return glyph, FAINT if _snoozed_for(finding, row) > 0 or is_set_aside(finding) else style


def _snoozed_for(finding: Finding, row: Row) -> float:
    return dict(row.snoozed).get(finding.kind, 0) - time.time()


def _wrapped(text: str, width: int, style: str, first: str = "", rest: str = "") -> list[Text]:
    """Wrapped by cell width, with `first` before the first line and `rest` before the others."""
    room = max(width - len(rest), 2)
    rows: list[str] = []
    for word in one_line(text, _LONGEST_TEXT).split():
        if rows and cell_len(f"{rows[-1]} {word}") <= room:
            rows[-1] += f" {word}"
        else:
            rows += chop_cells(word, room)
    return [Text(f"{rest if number else first}{row}", style) for number, row in enumerate(rows)]
