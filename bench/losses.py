"""What compactions lost in real sessions, and how much of that is reported and given back.

python -m bench.losses FOLDER [--labels FILE]

Without labels it lists what is found. Labels are JSONL, made without sight of that list. A line is a standing
rule: its `session`, a `quote` of it, whether the last compaction `lost` it, and how `sure` it is that this is
a rule (`clear` or `borderline`).
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from driftscope.conversation.standing import is_reported, reminder
from driftscope.core.errors import Unavailable
from driftscope.core.session import Session
from driftscope.core.settings import DEFAULT_LIMITS
from driftscope.core.text import one_line
from driftscope.discipline.losses import losses_in, said_and_context
from driftscope.discipline.standing import standing
from driftscope.monitor.sources.files import read_all


def _plain(text: str) -> str:
    return " ".join(text.lower().replace("*", "").split())


def _same(statement: str, quote: str) -> bool:
    return _plain(statement) in _plain(quote) or _plain(quote) in _plain(statement)


def count(session: Session, labels: list[dict], totals: Counter[str], listing: bool) -> None:
    said, context = said_and_context(session.info, DEFAULT_LIMITS)
    stands = standing(session.id, said)
    by_hook = [each for each in stands if each.text in reminder(stands)]
    reported = [loss for loss in losses_in(session, said, context) if is_reported(loss.kind)]
    totals["compacted sessions"] += 1
    totals["compactions"] += len(session.compactions)
    totals["characters given back"] += len(reminder(stands))
    totals["sessions with a rule"] += bool(labels)
    totals["sessions that lost a rule"] += any(label["lost"] for label in labels)
    for label in labels:
        for group in (f"{label['sure']} rules", *(["lost rules"] if label["lost"] else [])):
            totals[group] += 1
            matching = [each for each in by_hook if _same(each.text, label["quote"])]
            totals[f"{group}, given back"] += bool(matching)
            totals[f"{group}, known as such"] += any(is_reported(each.kind) for each in matching)
        totals["lost rules, reported"] += label["lost"] and any(
            _same(e.text, label["quote"]) for e in reported
        )
    for loss in reported:
        totals[f"reported as {loss.kind}"] += 1
        is_true = any(label["lost"] and _same(loss.text, label["quote"]) for label in labels)
        totals[f"reported as {loss.kind}, a lost rule"] += is_true
        if listing:
            print(f"{session.id[:8]} {loss.kind:<8} {one_line(loss.text, 160)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--labels", type=Path)
    args = parser.parse_args()
    labels = [json.loads(line) for line in args.labels.read_text().splitlines()] if args.labels else []
    totals: Counter[str] = Counter()
    for id, session in sorted(read_all([args.folder])[0].items()):
        try:
            if session.compactions:
                count(session, [each for each in labels if each["session"] == id], totals, not labels)
        except Unavailable:
            totals["unreadable"] += 1
    for name, total in sorted(totals.items()):
        if labels or "rule" not in name.removeprefix("reported as rule"):
            print(f"{total:8,}  {name}")


if __name__ == "__main__":
    main()
