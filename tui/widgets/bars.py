"""The lines at the top and bottom of every screen: the headline, the status and the keys."""

from functools import lru_cache
from itertools import zip_longest

from rich.text import Text

from ...core.text import one_line, plural
from ...monitor.actions.registry import ACTIONS
from ...monitor.views.activity import ACTIVITY_MEANING, activity_of, activity_since, age, session_name
from ...monitor.views.snapshot import ListedSession, Snapshot, needing_attention
from ..cells import FAINT, SEVERITIES, bar_key, fit, plain, spread
from ..columns import ACTIVITY_LOOKS

Keys = tuple[tuple[str, str], ...]  # each key and its label
_NAME_WIDTH = 26
_DIVIDER = " │ $"


def headline(snapshot: Snapshot, width: int) -> Text:
    """Answers "does anything need me?"."""
    urgent = needing_attention(snapshot)
    if urgent:
        text = _most_urgent(urgent, snapshot.time)
    elif snapshot.role == "no collector":
        text = Text(" ? Cannot tell: nothing is collecting, so this may be out of date", "bold yellow")
    elif snapshot.is_looking:
        text = Text(" … Looking for sessions", "bold")
    else:
        text = Text.assemble(
            (" ✓ Nothing needs you", "bold green"),
            f"  {snapshot.running} running, {len(snapshot.entries) - snapshot.running:,} ended",
        )
    name = Text("driftscope ", "bold blue")
    return spread(text, name, width) if text.cell_len + name.cell_len < width else fit(text, width)


def _most_urgent(urgent: list[ListedSession], now: float) -> Text:
    first = urgent[0]
    if first.alert and not first.is_blocked:
        glyph, style = SEVERITIES[first.alert.severity]
        what = f": {one_line(first.alert.statement)}"
    else:
        activity = activity_of(first.presence)
        glyph, style = ACTIVITY_LOOKS[activity]
        what = f" {ACTIVITY_MEANING[activity]}, {age(now - activity_since(first.row, first.presence))}"
    need = "1 session needs" if len(urgent) == 1 else f"{len(urgent)} sessions need"
    name = one_line(session_name(first.row), _NAME_WIDTH)
    return Text.assemble((f" {glyph} {need} you  ", f"bold {style}"), (name, "bold"), what)


def status(snapshot: Snapshot, activity: str, banner: str, width: int) -> Text:
    if activity:
        left = Text.assemble((" ● ", "green"), one_line(activity), ("  x cancels", FAINT))
    elif snapshot.problems:
        more = f" (and {len(snapshot.problems) - 1} more: press !)" if len(snapshot.problems) > 1 else ""
        left = plain(f" ! {one_line(min(snapshot.problems), 400)}{more}", "yellow")
    elif banner:
        left = plain(f" {banner}", "magenta")
    elif snapshot.reading:
        left = plain(f" … {snapshot.reading}", FAINT)
    else:
        left = Text(
            f" {plural(snapshot.skipped, 'line')} skipped: press !" if snapshot.skipped else "", FAINT
        )
    today = f"{snapshot.spend_today} today · " if snapshot.spend_today.priced else ""
    return spread(left, Text.assemble(today, (f"{snapshot.role} ", FAINT)), width)


@lru_cache(maxsize=8)
def key_bar(first: Keys, last: Keys, usable: bool, width: int) -> Text:
    """Free keys come first. Those that may spend tokens follow, struck through where they cannot work."""
    ending = Text.assemble(bar_key("?", "help"), bar_key("q", "quit"))
    free = [bar_key(key, label) for key, label in (*first, *last)]
    paid = [bar_key(action.key, action.name, usable) for action in ACTIONS]
    # Room goes to the first keys, the first action, and then to free and paid keys in turn.
    others = zip_longest(paid, free[len(first) :])
    by_worth = [*free[: len(first)], *(key for pair in others for key in pair if key)]
    room = width - ending.cell_len - len(_DIVIDER)
    kept: list[Text] = []
    for key in by_worth:
        if key.cell_len <= room:
            kept.append(key)
            room -= key.cell_len
    return Text.assemble(
        *(key for key in free if key in kept),
        ending,
        (_DIVIDER, FAINT),
        *(key for key in paid if key in kept),
    )
