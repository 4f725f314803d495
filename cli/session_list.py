"""Printing sessions as a table or as JSON."""

import shutil
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import asdict

from ..core.records import Finding, Presence, Skipped
from ..core.spend import Spend, combined, day_of
from ..core.text import one_line
from ..core.thinking import percent
from ..monitor.summaries.rows import Row
from ..monitor.views.activity import activity_label, activity_since
from ..monitor.views.short_ids import short_ids
from ..monitor.views.wording import (
    COST_MEANING,
    OLD_READING,
    PARTIAL_OUTPUT,
    exact_count,
    output_count,
    reasoning_count,
    state_label,
    state_meaning,
    thinks_seldom,
)
from .output import NO_SESSIONS, note, print_json, print_table

_SCREEN_ONLY = ("spark", "spark_from_probes", "snoozed", "duties", "spend_by_day")
_NUMBERS = ("TURNS", "CALLS", "INPUT", "OUTPUT", "REASONING", "THINKS", "CONTEXT", "COST")
# Left out in this order, until the table fits the terminal.
_OPTIONAL = (
    *("COULD SEE", "INPUT", "OUTPUT", "TURNS", "REASONING", "BRANCH", "CALLS", "MODEL", "COST"),
    *("THINKS", "AGENT", "CONTEXT", "PROJECT"),
)
_TITLE_WIDTH = 30


def session_json(row: Row, presence: Presence | None) -> dict[str, Any]:
    fields = {name: value for name, value in asdict(row).items() if name not in _SCREEN_ONLY}
    return fields | {
        "dollars": row.spend.known,
        "dollars_partial": bool(row.spend.short),
        "state_meaning": state_meaning(row),
        "thinks_seldom": thinks_seldom(row),
        "probe": row.probe and asdict(row.probe),
        "findings": [_finding_json(finding) for finding in row.findings],
        "duties_met": row.duties and row.duties[0],
        "duties_settled": row.duties and row.duties[1],
        "running": presence is not None,
        "activity": presence.status if presence else "ended",
        "activity_since": activity_since(row, presence),
        "asks": presence.asks if presence else None,
        "pane": presence.pane if presence else None,
    }


def print_sessions(
    rows: Sequence[Row], running: Mapping[str, Presence], skipped: Sequence[Skipped], as_json: bool
) -> None:
    rows = sorted(
        (row for row in rows if not row.empty), key=lambda r: (r.id not in running, -r.updated, r.id)
    )
    if as_json:
        print_json({"sessions": [session_json(row, running.get(row.id)) for row in rows], "skipped": skipped})
        return
    if not rows:
        note(NO_SESSIONS)
        return
    short = short_ids(row.id for row in rows)
    table = [_cells(row, short[row.id], running.get(row.id)) for row in rows]
    titles = _titles_that_fit(table) if sys.stdout.isatty() else list(table[0])
    right = [position for position, title in enumerate(titles) if title in _NUMBERS]
    print_table(titles, ([cells[title] for title in titles] for cells in table), right)
    if "OUTPUT" in titles and any(row.output_partial for row in rows):
        note(PARTIAL_OUTPUT)
    if "COST" in titles and any(row.spend.short for row in rows):
        note(COST_MEANING)
    if any(row.old_reading for row in rows):
        note(f"* {OLD_READING}")
    if hidden := [title for title in table[0] if title not in titles]:
        note(f"No room for {', '.join(hidden)}; a pipe or --json gets all.")


def print_days(rows: Sequence[Row], skipped: Sequence[Skipped], since: float, as_json: bool) -> None:
    first = day_of(since) if since else ""
    days = {day: spend for day, spend in combined(row.spend_by_day for row in rows).items() if day >= first}
    sessions = Counter(day for row in rows for day in row.spend_by_day)
    if as_json:
        listed = [
            {"date": day, "sessions": sessions[day], "dollars": s.known, "dollars_partial": bool(s.short)}
            for day, s in days.items()
        ]
        print_json({"days": listed, "skipped": skipped})
        return
    table = [(day, sessions[day], str(spend)) for day, spend in days.items()]
    total = ("in all", sum(not days.keys().isdisjoint(row.spend_by_day) for row in rows))
    print_table(("DAY", "SESSIONS", "COST"), [*table, (*total, str(sum(days.values(), Spend())))], (1, 2))
    note(COST_MEANING)


def _titles_that_fit(table: list[dict[str, str]]) -> list[str]:
    widths = {title: max(len(title), *(len(cells[title]) for cells in table)) for title in table[0]}
    room = shutil.get_terminal_size().columns
    for title in _OPTIONAL:
        if sum(widths.values()) + 2 * (len(widths) - 1) > room:
            del widths[title]
    return list(widths)


def _finding_json(finding: Finding) -> dict[str, Any]:
    names = ("kind", "severity", "statement", "evidence", "samples", "next_step", "actions", "time")
    return {name: getattr(finding, name) for name in names} | {"data": dict(finding.data)}


def _cells(row: Row, id: str, presence: Presence | None) -> dict[str, str]:
    return {
        "ID": id,
        "PROJECT": one_line(row.project or "-", 16),
        "TITLE": one_line(row.title or "-", _TITLE_WIDTH),
        "BRANCH": one_line(row.branch or "-", 20),
        "AGENT": row.agent or "?",
        "MODEL": row.model or "?",
        "STATE": f"{state_label(row)}*" if row.old_reading else state_label(row),
        "STATUS": activity_label(row, presence, time.time()),
        "TURNS": exact_count(row.turns),
        "CALLS": exact_count(row.calls),
        "INPUT": exact_count(row.input_tokens),
        "OUTPUT": output_count(row.output_tokens, row.output_partial),
        "REASONING": reasoning_count(row.reasoning_tokens, row.reasoning_basis),
        "THINKS": percent(row.thinking_share),
        "CONTEXT": exact_count(row.context_tokens),
        "COST": str(row.spend),
        "COULD SEE": _could_see(row),
    }


def _could_see(row: Row) -> str:
    falls = {"fewer": row.detectable_share_fall, "shorter": row.detectable_length_fall}
    seen = [f"{fall:.0%} {word}" for word, fall in falls.items() if fall and row.state == "quiet"]
    return ", ".join(seen) or "-"
