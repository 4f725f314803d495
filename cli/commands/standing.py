"""`driftscope standing TARGET`: what still binds in a session, and the user's corrections to that."""

import argparse
from pathlib import Path

from ...agents.registry import ADAPTERS
from ...conversation.standing import MOST_CHARACTERS, Statement
from ...core.errors import Exit, InputError
from ...core.records import SessionInfo
from ...core.redaction import redact
from ...core.text import one_line, plural, printable
from ...discipline.hooks import pins
from ...discipline.losses import said_and_context
from ...discipline.project import find_project
from ...discipline.standing import standing
from ..acting import positive_int
from ..output import add_json_flag, note, print_json, say
from ..targets import add_target, open_target


def configure(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    change = parser.add_mutually_exclusive_group()
    change.add_argument("--pin", metavar="TEXT", help="add a rule, or keep one whatever is said later")
    change.add_argument("--drop", metavar="N", type=positive_int, help="this one no longer stands")
    change.add_argument(
        "--promote", metavar="N", type=positive_int, help="add this one to the project's instructions"
    )
    parser.add_argument("--all", action="store_true", help="also list what may or may not be a rule")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    with open_target(args) as target:
        info = target.session.info
    said, _ = said_and_context(info, args.settings.limits)

    def numbered() -> list[Statement]:
        """The unsure come last, so that no number depends on whether they are shown."""
        return sorted(standing(info.id, said), key=lambda statement: statement.kind == "unsure")

    if args.pin is not None:
        pins.save(info.id, pins.load(info.id).pinning(_as_pin(args.pin)))
    elif args.drop:
        pins.save(info.id, pins.load(info.id).dropping(_text_of(numbered(), args.drop)))
    elif args.promote:
        note(f"Added to {_promote(info, _text_of(numbered(), args.promote))}.")
    found = numbered()
    listed = [Statement(kind, redact(text)) for kind, text in found if args.all or kind != "unsure"]
    if args.json:
        print_json({"standing": [statement._asdict() for statement in listed]})
        return Exit.OK
    for number, (kind, text) in enumerate(listed, 1):
        say(f"{number:>3}  {kind:<8}  {one_line(text, 400)}")
    if not listed:
        note("Nothing that you typed reads like a rule or a decision. --pin adds one.")
    if unsure := len(found) - len(listed):
        note(
            f"--all lists {plural(unsure, 'more sentence')} that may hold a rule, given back as room allows."
        )
    return Exit.OK


def _as_pin(text: str) -> str:
    line = " ".join(redact(printable(text)).split())
    if not 0 < len(line) <= MOST_CHARACTERS:
        raise InputError(f"a pin holds 1 to {MOST_CHARACTERS:,} characters")
    return line


def _text_of(statements: list[Statement], number: int) -> str:
    if number > len(statements):
        raise InputError(f"there is no number {number}; {len(statements)} stand")
    return statements[number - 1].text


def _promote(info: SessionInfo, text: str) -> Path:
    """To the file that this CLI reads at every start."""
    if not (info.cwd and Path(info.cwd).is_dir()):
        raise InputError("the session's folder is not on this machine")
    adapter = ADAPTERS.get(info.agent or "")
    path = find_project(info.cwd).inside(adapter.instruction_files[0] if adapter else "AGENTS.md")
    before = path.read_bytes() if path.exists() else b""
    ending = b"\r\n" if b"\r\n" in before else b"\n"
    line = f"- {redact(text)}".encode()
    if line not in before:
        with path.open("ab") as file:
            file.write((ending if before and not before.endswith(b"\n") else b"") + line + ending)
    return path
