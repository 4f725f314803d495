"""`driftscope probes [SET]`: lists the probe sets, or shows one."""

import argparse

from ...core.errors import Exit
from ...probes.domains import catalog
from ...probes.probe import Probe
from ...probes.sets import all_sets, open_set, user_folder
from ...probes.settings import HARDEST, ProbeSettings
from ..output import add_json_flag, print_json, print_table, say


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "set", metavar="SET", nargs="?", help="a set's name or file, or a generated probe's id"
    )
    parser.add_argument("--difficulty", type=int, choices=range(1, HARDEST + 1), help="of generated probes")
    parser.add_argument("--seed", metavar="N", type=_seed, default=0, help="which instances to generate")
    parser.add_argument("--traces", action="store_true", help="show the worked solutions too")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if args.set is None:
        _list(args.json)
        return Exit.OK
    one = catalog.find(args.set)
    if one and one.id == args.set:
        probes = [one]
    else:
        probes = open_set(args.set).probes(
            args.difficulty or args.settings.table(ProbeSettings).difficulty, args.seed
        )
    if args.json:
        print_json({"domain": probes[0].domain, "probes": probes})
    else:
        say("\n\n".join(_describe(probe, args.traces or len(probes) == 1) for probe in probes))
    return Exit.OK


def _seed(text: str) -> int:
    if not text.isdecimal() or len(text) > 9:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of up to 9 digits")
    return int(text)


def _list(as_json: bool) -> None:
    rows = [(s.name, s.domain, len(s.fixed or catalog.names(s.domain)), s.path) for s in all_sets()]
    if as_json:
        print_json(
            {"sets": [dict(zip(("name", "domain", "probes", "path"), row, strict=True)) for row in rows]}
        )
        return
    print_table(
        ("SET", "DOMAIN", "PROBES", "FROM"), ((*row[:3], row[3] or "generated") for row in rows), right=(2,)
    )
    say(f"\nYour own sets go in {user_folder()}. `driftscope probes SET` shows one.")


def _describe(probe: Probe, with_trace: bool) -> str:
    lines = [f"== {probe.id}", probe.prompt, f"Answer: {probe.key_text}"]
    if probe.difficulty is None and (reading := probe.reading) not in ("", probe.answer):
        lines.append(f"Read as: {reading}")
    if probe.self_check:
        lines.append(f"Expected self-check: {probe.self_check}")
    if with_trace and probe.trace:
        lines += ["Worked solution:", *(f"  {line}" for line in probe.trace.split("\n"))]
    return "\n".join(lines)
