"""Printing: results to stdout, progress and questions to stderr. All text passes `printable`."""

import argparse
import sys
import time
import unicodedata
from collections.abc import Collection, Iterable, Sequence

import msgspec

from ..core.errors import InputError
from ..core.records import Skipped
from ..core.text import one_line, printable

NO_SESSIONS = "No sessions found. `driftscope doctor` shows where it looked; `driftscope demo` has examples."


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_yes_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help="go ahead without asking")


def say(text: str = "") -> None:
    print(printable(text))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_json(value: object) -> None:
    """Escaped to ASCII, so that no control character reaches a terminal and any locale can print it."""
    import json

    print(json.dumps(msgspec.to_builtins(value, enc_hook=str), indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Collection[int] = ()) -> None:
    """Aligned columns; those numbered in `right` are right-aligned. None prints as a question mark."""
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(_width(row[column]) for row in cells) for column in range(len(header))]
    for row in cells:
        padded = (
            " " * (width - _width(text)) + text if column in right else text + " " * (width - _width(text))
            for column, (text, width) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(padded).rstrip())


def report_skipped(
    skipped: Sequence[Skipped], most: int = 10, listed_by: str = "`driftscope sessions --json`"
) -> None:
    for skip in skipped[:most]:
        note(f"skipped {skip.path}{'' if skip.line is None else f':{skip.line}'}: {skip.reason}")
    if len(skipped) > most:
        note(f"skipped {len(skipped) - most:,} more; {listed_by} lists them")


def confirm(question: str, yes: bool) -> bool:
    """Asks before something is spent or changed. With no terminal to ask on, only `--yes` agrees."""
    if yes:
        return True
    if not sys.stdin.isatty():
        raise InputError(f"{question} There is no terminal to ask on; pass --yes to agree.")
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


class Progress:
    """One line on stderr, once work has taken a moment: redrawn on a terminal, now and then in a log."""

    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty()
        self._next = time.monotonic() + (0.5 if self._terminal else 5)
        self._drawn = False

    def __call__(self, text: str) -> None:
        if time.monotonic() < self._next:
            return
        self._next = time.monotonic() + (0.1 if self._terminal else 10)
        if self._terminal:
            print(f"\r\x1b[K{one_line(text, 78)}", end="", file=sys.stderr, flush=True)
            self._drawn = True
        else:
            note(text)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def clear(self) -> None:
        """Takes the line away, so that other text starts on an empty one."""
        if self._drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._drawn = False


def _cell(value: object) -> str:
    if value is None:
        return "?"
    return f"{value:,}" if type(value) is int else one_line(str(value))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
