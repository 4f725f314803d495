"""`driftscope show TARGET`."""

import argparse
import time
from typing import Any

from msgspec import to_builtins
from msgspec.structs import asdict, replace

from ...core import own_spending
from ...core.errors import Exit, Unavailable
from ...core.redaction import redact
from ...core.session import Session
from ...core.settings import Limits
from ...core.sources import SOURCES
from ...core.surface import HANDLING
from ...core.text import one_line, short_count
from ...discipline.losses import Loss, losses_of
from ...monitor.collector.status import running_now
from ...monitor.timeline.reading import TimelineReader
from ...monitor.views import contents
from ...monitor.views.detail import Detail, ListedCall, detail_of
from ...monitor.views.wording import (
    PARTIAL_OUTPUT,
    call_depth,
    call_kind,
    output_count,
    reasoning_count,
    summary_lines,
)
from ..output import add_json_flag, print_json, print_table, say
from ..session_list import session_json
from ..targets import add_target, open_target
from ..turn_view import print_turn

_LAST_CALLS = 20
_LARGEST_ITEMS = 10
_ADVISED_ITEMS = 3
_INNER_FIELDS = ("claim", "trust", "basis", "pieces")


def configure(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    parser.add_argument("--turn", metavar="N", type=int, help="print this turn: its prompt, steps and reply")
    parser.add_argument(
        "--all", action="store_true", help="list every item and call; with --turn, all thinking and output"
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    with open_target(args) as target:
        if args.turn is not None:
            timeline = TimelineReader(args.settings.limits, whole_texts=True).read(target.session)
            print_turn(timeline, args.turn, args.all, args.json)
            return Exit.OK
        detail = detail_of(target.session, args.settings.thresholds)
        detail = replace(detail, row=target.labelled(detail.row))
        store = target.existing_store
        spent = own_spending.runs(store, target.session.id) if store else []
    losses = _losses(detail.session, args.settings.limits)
    if args.json:
        print_json(_as_json(detail) | {"losses": losses, "own_spending": spent, "skipped": target.skipped})
        return Exit.OK
    say("\n".join(summary_lines(detail.row)))
    if spent:
        say(f"driftscope's own calls for it: {own_spending.total(spent)}")
    _print_losses(losses or [])
    _print_items(detail, args.all)
    _print_surface(detail)
    _print_calls(detail.calls if args.all else detail.calls[-_LAST_CALLS:], len(detail.calls))
    return Exit.OK


def _losses(session: Session, limits: Limits) -> list[Loss] | None:
    """None where that is not known."""
    try:
        return [replace(loss, text=redact(loss.text)) for loss in losses_of(session, limits)]
    except Unavailable:
        return None


def _print_losses(losses: list[Loss]) -> None:
    if losses:
        say(f"\nLeft out of the context since the compaction in turn {losses[0].turn}")
    for loss in losses:
        say(f"  {one_line(loss.text, 400)}{' (given back)' if loss.given_back else ''}")


def _as_json(detail: Detail) -> dict[str, Any]:
    return session_json(detail.row, running_now([detail.row]).get(detail.row.id)) | {
        "calls": [_call_json(listed) for listed in detail.calls],
        "items": [
            to_builtins(item) | {"advice": contents.advice(item, detail.row.agent)} for item in detail.items
        ],
        "surface": detail.surface,
        "top_sources": [row.source for row in detail.top],
        "markers": [{"turn": turn, "kind": m.marker, "text": m.text} for turn, m in detail.marks],
    }


def _call_json(listed: ListedCall) -> dict[str, Any]:
    call = listed.call
    fields = {name: value for name, value in asdict(call).items() if name not in _INNER_FIELDS}
    return fields | {
        "number": listed.number,
        "turn": listed.turn,
        "reasoning_basis": call.basis,
        "depth": call.depth and asdict(call.depth),
        "sources": call.sources and dict(zip(map(str, SOURCES), call.sources, strict=False)),
    }


def _print_items(detail: Detail, every_one: bool) -> None:
    if not detail.items:
        return
    items = detail.items if every_one else detail.items[:_LARGEST_ITEMS]
    total = sum(item.tokens for item in detail.items)
    say(f"\nWhat fills the context (estimated; the largest {len(items):,} of {len(detail.items):,})")
    rows = (
        (
            f"~{short_count(item.tokens)}",
            contents.share(item.tokens, total),
            contents.KIND_LABELS[item.kind],
            item.name,
            contents.remark(item),
        )
        for item in items
    )
    print_table(("TOKENS", "SHARE", "KIND", "NAME", "NOTE"), rows, right=(0, 1))
    for item in items[:_ADVISED_ITEMS]:
        if advice := contents.advice(item, detail.row.agent):
            say(f"  {one_line(item.name)}: {one_line(advice, 400)}")


def _print_surface(detail: Detail) -> None:
    say("\nContext by source (estimated, fitted to the reported input)")
    print_table(
        ("SOURCE", "NOW", "A TURN", "PEAK", "COMPACT", "REFETCH", "KEEP"),
        (
            (
                HANDLING[row.source].label,
                row.tokens,
                short_count(row.growth_per_turn),
                row.peak_tokens,
                row.compactable,
                {True: "yes", False: "no", None: "-"}[row.reversible],
                row.retention,
            )
            for row in detail.surface
        ),
        right=(1, 2, 3),
    )
    if detail.top:
        say("\nFastest growers")
    for row in detail.top:
        say(f"  {HANDLING[row.source].label}, ~{short_count(row.growth_per_turn)} a turn: {row.advice}")


def _print_calls(calls: list[ListedCall], total: int) -> None:
    say(f"\nCalls (the last {len(calls)} of {total:,}; --all lists all)" if len(calls) < total else "\nCalls")
    print_table(
        ("CALL", "TURN", "TIME", "KIND", "INPUT", "OUTPUT", "REASONING", "CHECKS", "MODEL"),
        (
            (
                number,
                turn,
                time.strftime("%H:%M:%S", time.localtime(call.time)),
                call_kind(call),
                call.input_tokens,
                output_count(call.output_tokens, call.output_partial),
                reasoning_count(call.reasoning_tokens, call.basis),
                call_depth(call),
                call.model,
            )
            for number, turn, call in calls
        ),
        right=(0, 1, 4, 5, 6, 7),
    )
    if any(listed.call.output_partial for listed in calls):
        say(PARTIAL_OUTPUT)
