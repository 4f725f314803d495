"""`driftscope gate CANDIDATE --reference REFERENCE`: does a build still reason like the one before?"""

import argparse
import re
from pathlib import Path

from ...core.errors import Exit, InputError
from ...core.store import Store
from ...core.userfiles import write_atomic
from ..acting import add_probing, agree, at_terminal
from ..output import print_json, print_table, say
from ..output_files import check_output

_EXITS = {"pass": Exit.OK, "fail": Exit.PROBLEM, "inconclusive": Exit.INCONCLUSIVE}
_MOST_CHECKPOINTS = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("candidate", metavar="CANDIDATE", type=Path, help="the build file to test")
    parser.add_argument(
        "--reference", metavar="REFERENCE", type=Path, required=True, help="the build to match"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--turns", metavar="N,N", type=_counts, help="the checkpoints; by default 0,50,200")
    where.add_argument(
        "--tokens", metavar="N,N", type=_counts, help="checkpoints by context size, as in 0,20k,100k"
    )
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="of the generated context")
    parser.add_argument(
        "--saved-reference",
        metavar="FILE",
        type=Path,
        help="reuse the reference's samples from here, and save them here",
    )
    parser.add_argument(
        "--quick", action="store_true", help="fail only on a drop of 30%%, at a fraction of the cost"
    )
    parser.add_argument("--fresh", action="store_true", help="use no samples from an earlier run")
    parser.add_argument("--junit", metavar="FILE", type=Path, help="write JUnit XML")
    parser.add_argument("--markdown", metavar="FILE", type=Path, help="write Markdown for a pull request")
    add_probing(parser)


def run(args: argparse.Namespace) -> int:
    from ...audit.gate import contexts, formats
    from ...audit.gate.builds import read_build
    from ...audit.gate.gate import Gate, GateOptions
    from ...audit.gate.settings import GateSettings
    from ...probes.cost import raise_if_down

    if max(args.turns or [0]) > contexts.MOST_TURNS or max(args.tokens or [0]) > contexts.MOST_TOKENS:
        raise InputError(
            f"a checkpoint is at most {contexts.MOST_TURNS:,} turns or {contexts.MOST_TOKENS:,} tokens"
        )
    builds = [read_build(path, args.settings.limits) for path in (args.candidate, args.reference)]
    inputs = [args.probes, *(path for build in builds for path in (build.path, *build.named_files))]
    for path in filter(None, (args.junit, args.markdown, args.saved_reference)):
        check_output(path, inputs)
    options = GateOptions(
        turns=args.turns or contexts.TURNS,
        tokens=args.tokens or (),
        seed=args.seed,
        probes=args.probes,
        domain=args.domain,
        saved_reference=args.saved_reference,
        fresh=args.fresh,
        quick=args.quick,
        caps=args.settings.table(GateSettings)
        .caps_for(args.quick)
        .overridden(args.max_calls, args.max_dollars),
    )
    with Gate(builds[0], builds[1], Store.open(), args.settings, options) as gate:
        agree(gate.plan(), args)
        with at_terminal(args) as control:
            result = gate.run(control)
    if args.junit:
        write_atomic(args.junit, formats.as_junit(result))
    if args.markdown:
        write_atomic(args.markdown, formats.as_markdown(result).encode())
    if args.json:
        print_json(formats.as_json(result))
    else:
        say(formats.headline(result))
        print_table([name.upper() for name in formats.HEADER], formats.rows(result), right=(0, 1, 2))
        for line in (formats.LEGEND, *formats.details(result)):
            say(line)
    raise_if_down(result.stopped, result.judgement.result != "inconclusive")
    return _EXITS[result.judgement.result]


def _counts(text: str) -> list[int]:
    found = [re.fullmatch(r"(0|[1-9]\d{0,8})(k?)", part.strip().lower()) for part in text.split(",")]
    if not all(found) or len(found) > _MOST_CHECKPOINTS:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a list of up to {_MOST_CHECKPOINTS} counts, such as 0,50,200"
        )
    return [int(match[1]) * (1000 if match[2] else 1) for match in found if match]
