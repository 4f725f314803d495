"""`driftscope spent`: what driftscope's own model calls have cost."""

import argparse
import time

from ...core import own_spending
from ...core.errors import Exit
from ...core.paths import store_file
from ...core.store import Store
from ...core.text import short_count
from ..options import past_moment
from ..output import add_json_flag, note, print_json, print_table, say


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--since", metavar="WHEN", type=past_moment, default=0, help="an age such as 7d, or a date"
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    runs: list[own_spending.Spending] = []
    if store_file().exists():
        with Store.open(read_only=True) as store:
            runs = own_spending.runs(store, since=args.since)
    total = own_spending.total(runs)
    if args.json:
        print_json({"runs": runs, "calls": total.calls, "dollars": total.dollars})
    elif runs:
        header = ("WHEN", "ACTION", "SESSION", "MODEL", "CALLS", "TOKENS", "DOLLARS")
        print_table(header, map(_row, runs), right=(4, 5, 6))
        say(f"In all: {total}")
    else:
        note("driftscope has made no model call in that time.")
    return Exit.OK


def _row(spending: own_spending.Spending) -> tuple[object, ...]:
    mark = "~" if spending.price_assumed else ""
    return (
        time.strftime("%Y-%m-%d %H:%M", time.localtime(spending.time)),
        spending.action,
        spending.session[:8] or "-",
        spending.model or "?",
        spending.calls,
        short_count(spending.input_tokens + spending.output_tokens),
        "?" if spending.dollars is None else f"{mark}{spending.dollars:.2f}",
    )
