"""`driftscope handoff TARGET`: write a brief, and continue from it in a fresh session."""

import argparse
from pathlib import Path

from ...core import editor
from ...core.errors import Exit, Unavailable
from ...core.userfiles import read_text
from ..acting import add_changing, carry_out
from ..output import note, print_json, say
from ..output_files import checked_output, write_private
from ..targets import open_target

_EXITS = {"proposed": Exit.COULD_NOT_RUN, "tried": Exit.INCONCLUSIVE}


def configure(parser: argparse.ArgumentParser) -> None:
    add_changing(parser, "the brief")
    parser.add_argument("--edit", action="store_true", help="open the brief in $EDITOR first")
    parser.add_argument("--note", action="store_true", help="have the agent add a note; spends one call")


def run(args: argparse.Namespace) -> int:
    from ...mitigation.handoff import tokens_after
    from ...monitor.actions import handoff

    with open_target(args) as target:
        output = checked_output(args.output, target)
        options = handoff.HandoffOptions(
            preview=args.read_only or bool(output),
            note=args.note and not args.read_only,
            edit=_edit if args.edit else None,
        )
        result = carry_out(handoff.prepare(target, options), args)
        brief = result.brief
        if output:
            write_private(output, brief.encode())
            if args.edit:
                _edit(output)
                brief = read_text(output)
        sizes = {
            "before": target.subject.profile().context_tokens,
            "after": tokens_after(target.subject, brief),
        }
    if result.event:
        outcome = result.event.outcome
        message = result.summary
    elif output:
        outcome = "written"
        message = f"The brief is in {output}"
    else:
        outcome = "preview"
        message = brief.rstrip()
    if args.json:
        successor = result.event and result.event.successor
        path = output or result.path
        print_json(sizes | {"outcome": outcome, "successor": successor, "output": path, "brief": brief})
        if path:
            note(message)
    else:
        say(message)
    return _EXITS.get(outcome, Exit.OK)


def _edit(path: Path) -> None:
    from ...mitigation import brief_files

    if failure := editor.edit(path):
        brief_files.keep(path)
        raise Unavailable(f"{failure}, so nothing was started; the brief is in {path}")
