"""`driftscope probe TARGET`: has this session's reasoning drifted?"""

import argparse
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from ...core.errors import Exit
from ...core.findings import next_step_with_commands, probe_evidence, with_interval
from ...core.text import short_count
from ..acting import add_probing, carry_out, positive_int, probing_arguments
from ..output import print_json, print_table, say
from ..targets import add_endpoint, add_target, open_target

if TYPE_CHECKING:
    from ...monitor.actions.sweep import SweepResult
    from ...probes.drift_report import DriftReport


def configure(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    parser.add_argument(
        "--quick", action="store_true", help="a third of the cost; rules out a drop of 30%%, not 20%%"
    )
    parser.add_argument(
        "--max-samples",
        metavar="N",
        type=positive_int,
        help="the most probes to ask in context, or at each size",
    )
    parser.add_argument(
        "--sweep",
        action="store_true",
        help="probe several sizes, to estimate the effective reasoning context",
    )
    add_probing(parser)
    add_endpoint(parser)


def run(args: argparse.Namespace) -> int:
    from ...monitor.actions import probe

    if args.sweep:
        return _sweep(args)
    options = probe.ProbeOptions(**probing_arguments(args), max_samples=args.max_samples, quick=args.quick)
    with open_target(args) as target:
        report = carry_out(probe.prepare(target, options), args)
    if args.json:
        _print_json(report)
    else:
        _print_text(report)
    length = report.result.length
    if length.verdict == "drift" or report.findings:
        return Exit.PROBLEM
    return Exit.OK if length.verdict == "steady" else Exit.INCONCLUSIVE


def _print_json(report: "DriftReport") -> None:
    fields = asdict(report.result)
    for internal in ("claim", "length", "origin", "simulated", "floor", "growth", "calls", "dollars"):
        del fields[internal]
    floor = report.result.floor
    growth = report.result.growth
    print_json(
        {
            **asdict(report.result.length),
            **fields,
            "floor": floor and asdict(floor),
            "growth": growth and asdict(growth),
            "collapse": report.collapse,
            "findings": report.findings,
            "stopped": report.stopped and report.stopped.reason,
            "spent": report.spent,
        }
    )


def _print_text(report: "DriftReport") -> None:
    result = report.result
    say(report.headline)
    for line in probe_evidence(result) if result.length.samples else result.notes:
        say(f"  {line}")
    for finding in report.findings:
        say(f"{finding.statement.rstrip('.')}. {next_step_with_commands(finding)}")
    say(f"Spent: {report.spent}")


def _sweep(args: argparse.Namespace) -> int:
    from ...monitor.actions import sweep
    from ...monitor.actions.probing import ProbingOptions
    from ...probes.settings import ProbeSettings

    with open_target(args) as target:
        if args.max_samples:
            probing = replace(target.settings.table(ProbeSettings), max_samples=args.max_samples)
            target.settings = target.settings.overriding(probing)
        result = carry_out(sweep.prepare(target, ProbingOptions(**probing_arguments(args))), args)
    if args.json:
        print_json({**asdict(result.horizon), "notes": result.notes, "spent": result.spent})
    else:
        _print_sweep(result)
    if result.horizon.at_most:
        return Exit.PROBLEM
    return Exit.OK if result.horizon.at_least else Exit.INCONCLUSIVE


def _print_sweep(result: "SweepResult") -> None:
    found = result.horizon
    points = sorted(found.points, key=lambda point: point.context_tokens)
    rows = ((p.context_tokens, with_interval(p.growth), p.growth.samples, p.growth.verdict) for p in points)
    print_table(("CONTEXT", "AGAINST A SHORT CONTEXT", "PROBES", "VERDICT"), rows, right=(0, 2))
    say(f"Floor, a short context against a clean one: {with_interval(found.floor) if found.floor else '?'}")
    say(
        f"Effective reasoning context of {found.model} on {found.domain}: "
        f"~{short_count(found.effective_context)} tokens (steady at {short_count(found.at_least)}, "
        f"drift at {short_count(found.at_most)})"
    )
    for line in (*result.notes, f"Spent: {result.spent}"):
        say(line)
