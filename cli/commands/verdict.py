"""`driftscope verdict FILE`: the probe statistics on a user's own measurements."""

import argparse
from pathlib import Path

from ...core.errors import Exit
from ...core.text import one_line
from ..output import Progress, add_json_flag, print_json, print_table, report_skipped, say

_SKIPS_SHOWN = 50


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        type=Path,
        help="CSV or JSONL in time order, with session, probe, condition (clean or context), "
        "reasoning_tokens and optionally correct",
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    from ...probes.measurements import read_measurements
    from ...probes.review import Review, review

    sessions, skipped = read_measurements(args.file)
    limits = args.settings.thresholds
    reviews: list[Review] = []
    with Progress() as progress:
        for session, series in sessions.items():
            progress(f"session {len(reviews) + 1:,} of {len(sessions):,}")
            reviews.append(review(session, series, limits))
    report_skipped(skipped, _SKIPS_SHOWN, listed_by="--json")
    if args.json:
        print_json({"sessions": reviews, "skipped": skipped})
    else:
        header = ("SESSION", "VERDICT", "RATIO", "95% INTERVAL", "SAMPLES", "CLEAN", "ALERT AT", "ACCURACY")
        rows = (
            (
                r.id,
                r.verdict,
                None if r.ratio is None else f"{r.ratio:.2f}",
                r.interval and "{:.2f} to {:.2f}".format(*r.interval),
                r.samples,
                r.clean_samples,
                r.alert_at or "-",
                r.accuracy and "{:.0%} to {:.0%}".format(*r.accuracy),
            )
            for r in reviews
        )
        print_table(header, rows, right=(2, 4, 5, 6))
        for r in reviews:
            for remark in r.notes:
                say(f"{one_line(r.id, 60)}: {remark}")
    if any(r.verdict == "drift" or r.accuracy_fell for r in reviews):
        return Exit.PROBLEM
    return Exit.INCONCLUSIVE if any(r.verdict == "inconclusive" for r in reviews) else Exit.OK
