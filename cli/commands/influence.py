"""`driftscope influence TARGET`: would this conclusion survive other inputs?"""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...conversation.data import Json, obj
from ...conversation.saved_json import json_values
from ...core.errors import Exit, InputError, Unavailable
from ...core.settings import Limits
from ...core.text import plural
from ...core.userfiles import read_text
from ...monitor.actions.plan import Plan
from ...monitor.actions.targets import Target
from ..acting import add_output, add_spending, carry_out, positive_float, positive_int
from ..output import note, print_json, say
from ..output_files import checked_output, write_private
from ..targets import add_endpoint, add_target, open_target

if TYPE_CHECKING:
    from ...influence import Receipts
    from ...monitor.actions.influence import InfluenceResult

_MOST_SAMPLES = 200
# Where a conversation quotes a receipt, these quotes are escaped.
_RECEIPT_MARK = re.compile(r'"receipt"\s*:\s*"reasoning-input-manifest-receipt"')


def configure(parser: argparse.ArgumentParser) -> None:
    add_target(parser, optional=True)
    add = parser.add_argument
    add("--turn", metavar="N", type=positive_int, help="test the last reply of this turn, from 1")
    add("--critical", action="store_true", help="HALT unless counterfactuals decide")
    add("--variants", metavar="N", type=_whole, help="the most variants to replay (8); 0 needs no model")
    add("--samples", metavar="N", type=_samples, help="the most replays of one variant (30)")
    add("--tolerance", metavar="SHARE", type=_share, help="numbers this close are one conclusion (0.02)")
    add(
        "--anchor",
        metavar="TEXT",
        dest="anchors",
        action="append",
        help="a value or phrase that should not sway it",
    )
    add(
        "--fact",
        metavar="TEXT",
        dest="facts",
        action="append",
        help="one that the question needs; it is not tested",
    )
    add(
        "--vary",
        metavar=("MODE", "OLD", "NEW"),
        nargs=3,
        action="append",
        help="a variant of your own, for order, framing, anchoring or attention",
    )
    add("--follow-up", action="store_true", help=argparse.SUPPRESS)  # That variant is always made.
    add("--timestamp", metavar="URL", help="have this RFC 3161 authority date the signature")
    add_output(parser, "also write the receipts here, as JSON")
    add_spending(parser)
    add = parser.add_argument_group("checking receipts").add_argument
    add(
        "--verify",
        metavar="FILE",
        nargs="?",
        const="",
        help="check this file's receipts, or those stored for TARGET",
    )
    add("--key", metavar="HEX", help="the signer's public key, if it is not yours")
    add("--authority", metavar="PEM", type=Path, help="certificates that the timestamp must chain to")
    add_endpoint(parser)


def _whole(text: str) -> int:
    return 0 if text == "0" else positive_int(text)


def _samples(text: str) -> int:
    if (count := positive_int(text)) > _MOST_SAMPLES:
        raise argparse.ArgumentTypeError(f"at most {_MOST_SAMPLES}")
    return count


def _share(text: str) -> float:
    if text in ("0", "0.0"):
        return 0.0
    share = positive_float(text.removesuffix("%"))
    if text.endswith("%"):
        share /= 100
    if share >= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share such as 0.05 or 5%")
    return share


def run(args: argparse.Namespace) -> int:
    from ...influence import Directive, summary

    if args.verify is not None:
        return _verify(args)
    if not args.target:
        raise InputError("name a TARGET: a session id, a transcript or a conversation file")
    with open_target(args) as target:
        output = checked_output(args.output, target)
        plan = _plan(target, args)
        result = carry_out(plan, args)
    receipts = result.receipts
    if result.why_undated:
        note(f"No timestamp: {result.why_undated}")
    if args.json:
        print_json(receipts)
    else:
        headline = f"{receipts.verdict}, {receipts.directive}: {summary.statement(receipts)}"
        lines = (headline, *summary.evidence(receipts), summary.next_step(receipts))
        for line in filter(None, lines):
            say(line)
    if plan.needs_consent:
        note(f"Spent: {result.spent}")
    if output:
        _write(receipts, output)
    if receipts.directive in (Directive.HALT, Directive.FLAG):
        return Exit.PROBLEM
    return Exit.COULD_NOT_RUN if result.why_undated else Exit.OK


def _plan(target: Target, args: argparse.Namespace) -> "Plan[InfluenceResult]":
    from ...monitor.actions import influence

    names = (
        "turn",
        "critical",
        "variants",
        "samples",
        "tolerance",
        "anchors",
        "facts",
        "vary",
        "timestamp",
        "max_calls",
        "max_dollars",
    )
    given: dict[str, Any] = {name: value for name in names if (value := getattr(args, name)) is not None}
    target.subject.require("blocks")
    try:
        return influence.prepare(target, influence.InfluenceOptions(**given, require_variants=True))
    except Unavailable as error:
        raise Unavailable(f"{error}. With --variants 0 no model is needed.") from error


def _write(receipts: "Receipts", path: Path) -> None:
    import msgspec

    write_private(path, msgspec.json.format(msgspec.json.encode(receipts)) + b"\n")


def _verify(args: argparse.Namespace) -> int:
    from ...influence import summary, verify

    written = _receipts_in(args.verify, args.settings.limits)
    if written is None and args.verify and args.target:
        raise InputError("not a file of influence receipts", args.verify)
    if written is None:
        args.target = args.target or args.verify
        written = _receipts_in(args.target, args.settings.limits)
        args.target = None if written else args.target
    if not written and not args.target:
        raise InputError("name a file of receipts, a TARGET, or both")
    if args.authority and not args.authority.is_file():
        raise InputError("no such file", args.authority)
    checked, blocks = [written] if written else [], None
    if args.target:
        with open_target(args) as target:
            checked = checked or summary.stored(target.store, target.session.id, target.file)
            if not checked:
                raise InputError(
                    f"no receipts are stored for {args.target}; run `driftscope influence` on it first"
                )
            blocks = target.subject.blocks()
    # Older receipts may rightly be of a context that has since been compacted.
    contexts = [*[None] * (len(checked) - 1), blocks]
    found = (
        p
        for one, now in zip(checked, contexts, strict=True)
        for p in verify(one, now, args.key, args.authority)
    )
    problems = list(dict.fromkeys(found))
    if args.json:
        print_json({"valid": not problems, "receipts": len(checked), "problems": problems})
    else:
        against = (
            "signature and inputs match" if args.target else "the signature matches; inputs were not compared"
        )
        say(
            "\n".join(f"Not valid: {p}" for p in problems)
            or f"Valid: {plural(len(checked), 'receipt')}; {against}."
        )
    return Exit.PROBLEM if problems else Exit.OK


def _receipts_in(name: str | None, limits: Limits) -> Json | None:
    """None if this names anything else, which may then be a TARGET."""
    path = Path(name or ".").expanduser()
    if not path.is_file() or path.stat().st_size > 64 * 2**20 or path.suffix == ".db":
        return None
    text = read_text(path)
    try:
        values = json_values(text, path, limits)
    except InputError:
        if _RECEIPT_MARK.search(text):
            raise
        return None
    value = obj(values[0][1]) if len(values) == 1 else {}
    return value if value.keys() & {"seal", "manifest", "directive"} else None
