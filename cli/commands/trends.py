"""`driftscope trends [PATH…]`."""

import argparse
import gc
import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import msgspec

from ...audit.trends import wording
from ...audit.trends.results import CohortKey, Comparison, Trends
from ...audit.trends.sums import Sums
from ...core.errors import Exit, InputError
from ...core.records import Skipped
from ...core.text import one_line, plural
from ..options import add_paths, add_stores, past_moment
from ..output import NO_SESSIONS, Progress, add_json_flag, note, print_json, print_table, report_skipped, say
from ..output_files import check_output, write_private

if TYPE_CHECKING:
    from ...audit.trends.history import History

_EXITS = {"drift": Exit.PROBLEM, "steady": Exit.OK, "inconclusive": Exit.INCONCLUSIVE}
_KEYS: tuple[CohortKey, ...] = get_args(CohortKey)


def configure(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument(
        "--since", metavar="WHEN", type=past_moment, default=0, help="an age such as 30d, or a date"
    )
    parser.add_argument("--agent", metavar="NAME", help="only this agent CLI or service")
    parser.add_argument(
        "--compare",
        nargs=2,
        metavar=("KEY=OLD", "KEY=NEW"),
        help=f"judge two cohorts by {', '.join(_KEYS)}; exits 1 if the new thinks less, 3 if it cannot tell",
    )
    parser.add_argument(
        "-o", "--output", "--html", metavar="FILE", type=Path, help="also write a page, without names or text"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="add efforts, compactions and outcomes")
    add_stores(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    from ...audit.trends.analysis import trends_of
    from ...audit.trends.cohorts import compare
    from ...audit.trends.probed import with_probes
    from ...monitor.monitor import open_read_only

    cohorts = _cohorts(*args.compare) if args.compare else None
    if args.paths and args.store:
        raise InputError("give paths or --store, not both")
    if cohorts and args.output:
        raise InputError("--compare writes no page; leave out -o")
    output = args.output and check_output(args.output, [*args.paths, *args.store])
    skipped: list[Skipped] = []
    history = _history(args, skipped)
    report_skipped(skipped)
    allowance = args.settings.thresholds.false_alarm
    if cohorts:
        comparison = compare(history, *cohorts, allowance)
        _print_comparison(comparison, args.json)
        return _EXITS[comparison.verdict]
    trends = trends_of(history, allowance)
    if not args.paths:
        with ExitStack() as cleanup:
            stores = [cleanup.enter_context(store) for store in open_read_only(args.store)]
            trends = with_probes(trends, stores, args.settings.thresholds)
    if args.json:
        _print_json(trends, skipped)
    else:
        _print_trends(trends, args.verbose)
    if output:
        from ...audit.trends.page import as_html

        write_private(output, as_html(trends).encode())
        note(f"Wrote {output}")
    return Exit.PROBLEM if trends.has_a_confirmed_fall else Exit.OK


def _cohorts(old: str, new: str) -> tuple[CohortKey, str, str]:
    old_key, _, old_value = old.partition("=")
    new_key, _, new_value = new.partition("=")
    key = old_key.strip().lower()
    if key not in _KEYS or key != new_key.strip().lower() or not (old_value and new_value):
        raise InputError(f"--compare takes KEY=OLD KEY=NEW, with one KEY of {', '.join(_KEYS)}")
    if old_value == new_value:
        raise InputError("--compare needs two different values")
    return key, old_value, new_value


def _history(args: argparse.Namespace, skipped: list[Skipped]) -> "History":
    from ...audit.trends.history import history_of

    gc.disable()  # Reading makes millions of objects and no cycles.
    try:
        with ExitStack() as cleanup, Progress() as progress:
            sums = (
                _from_files(args, progress, skipped) if args.paths else _from_stores(args, progress, cleanup)
            )
            history = history_of(sums, args.since)
    finally:
        gc.enable()
    return history if args.agent is None else _of_agent(history, args.agent)


def _of_agent(history: "History", agent: str) -> "History":
    if agent not in history.names["agent"]:
        seen = ", ".join(one_line(name, 60) for name in history.names["agent"][:20] if name)
        raise InputError(f"no session is of the agent {agent!r}; seen: {seen or 'none'}")
    return history.where(history.has("agent", agent))


def _from_files(args: argparse.Namespace, progress: Progress, skipped: list[Skipped]) -> Iterator[Sums]:
    from ...agents.context import without_sources
    from ...agents.reasoning import measuring_last
    from ...audit.trends.sums import sums_of
    from ...discipline.state import discipline
    from ...monitor.sources.files import read_all

    with measuring_last(0), without_sources():
        sessions, unread = read_all(args.paths, progress, args.settings.limits)
    skipped += unread
    while sessions:
        _, session = sessions.popitem()
        yield sums_of(session, discipline(session).duties)


def _from_stores(args: argparse.Namespace, progress: Progress, cleanup: ExitStack) -> Iterator[Sums]:
    from ...audit.trends.stored import read_sums
    from ..stores import open_stores

    return read_sums(open_stores(args, progress, cleanup), args.since)


def _print_json(trends: Trends, skipped: list[Skipped]) -> None:
    fields = msgspec.to_builtins(trends)
    for curve, its_fields in zip(trends.curves, fields["curves"], strict=True):
        its_fields["statement"] = wording.curve_sentence(curve)
    for change, its_fields in zip(trends.changes, fields["changes"], strict=True):
        its_fields["statement"] = wording.change_sentence(change)
    print_json(fields | {"skipped": skipped})


def _print_trends(trends: Trends, verbose: bool) -> None:
    if not trends.sessions:
        note(NO_SESSIONS)
        return
    say(f"Against context size, from {plural(trends.sessions, 'session')} and {plural(trends.calls, 'call')}")
    for curve, sentence in wording.curve_sentences(trends):
        _say_wrapped(sentence, 2)
        for line in wording.curve_details(curve, only_notable=not verbose) if curve else ():
            _say_wrapped(line, 6)
    headings, rows = wording.curves_table(trends)
    if rows:
        say("\nFor a context four times as large, with 95% intervals")
        print_table([heading.upper() for heading in headings], rows, right=[1])
    say("\nOver time")
    changes = [wording.change_sentence(change) for change in trends.changes]
    for sentence in changes or [wording.no_change(trends.timelines)]:
        _say_wrapped(sentence, 2)
    say()
    _say_wrapped(wording.LIMITS, 0)


def _print_comparison(comparison: Comparison, as_json: bool) -> None:
    sentence = wording.comparison_sentence(comparison)
    if as_json:
        print_json(msgspec.to_builtins(comparison) | {"statement": sentence})
        return
    _say_wrapped(f"{comparison.verdict}: {sentence}", 0)
    for line in wording.difference_details(comparison.difference):
        _say_wrapped(line, 2)
    if others := [cause for cause in comparison.difference.causes if cause.kind != comparison.key]:
        _say_wrapped(f"They also differ in: {'; '.join(map(wording.cause_text, others))}.", 2)


def _say_wrapped(text: str, indent: int) -> None:
    """Wrapped only on a terminal, so that a pipe gets one statement a line."""
    line = one_line(text, 2000)
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    say(textwrap.fill(line, width, initial_indent=" " * indent, subsequent_indent=" " * (indent + 2)))
