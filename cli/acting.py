"""What the commands that spend or change a session share: their arguments, and asking first."""

import argparse
import math
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core.control import Control
from ..core.errors import Unavailable
from ..core.userfiles import read_text
from ..monitor.actions.plan import Plan, Result
from .output import Progress, add_json_flag, add_yes_flag, confirm, note
from .targets import add_endpoint, add_target


def carry_out(plan: Plan[Result], args: argparse.Namespace) -> Result:
    """Shows the plan and asks, unless it is free and changes nothing. Then runs it."""
    if plan.needs_consent:
        try:
            draft = [read_text(plan.draft)] if plan.draft else []
            agree([*draft, *plan.lines], args)
        except BaseException:
            plan.decline()
            raise
    with at_terminal(args) as control:
        return plan.run(control)


def add_changing(parser: argparse.ArgumentParser, writes: str) -> None:
    """The arguments of a command that changes a session, or with `-o` writes a file instead."""
    add_target(parser)
    add_output(parser, f"write {writes} to this file and change nothing; needs no model")
    parser.add_argument("--read-only", action="store_true", help="only show the preview")
    add_yes_flag(parser)
    add_json_flag(parser)
    add_endpoint(parser)


def add_output(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, help=meaning)


def add_probing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--probes",
        metavar="FILE",
        help="a probe set's name, or its TOML or CSV file; overrides the inferred domain",
    )
    add("--domain", metavar="NAME", help="what the session is about, such as code or medical,legal")
    add_spending(parser)


def add_spending(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--max-calls", metavar="N", type=positive_int, help="stop after this many model calls")
    add("--max-dollars", metavar="X", type=positive_float, help="stop at this cost, at list price")
    add_yes_flag(parser)
    add_json_flag(parser)


def probing_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """Those of `add_probing`, as the fields of a ProbingOptions."""
    return {name: getattr(args, name) for name in ("probes", "domain", "max_calls", "max_dollars")}


def positive_int(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def positive_float(text: str) -> float:
    try:
        value = float(text.lstrip("$"))
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return value


def agree(plan: Iterable[str], args: argparse.Namespace) -> None:
    """Shows the plan, and returns only if the user agrees to it."""
    for line in plan:
        note(line)
    if not confirm("Go ahead?", args.yes):
        raise Unavailable("nothing was run")


@contextmanager
def at_terminal(args: argparse.Namespace) -> Generator[Control]:
    def ask(question: str) -> bool:
        progress.clear()
        if args.yes:
            note(f"{question} Yes, by --yes.")
        return confirm(question, args.yes)

    with Progress() as progress:
        control = Control(progress, ask, absorbs_interrupt=True)
        yield control
    args.interrupted = control.cancel.is_set()
