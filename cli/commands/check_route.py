"""`driftscope check-route TARGET`: whether probes will work on this model and route, in four calls."""

import argparse
from importlib.metadata import version
from typing import TYPE_CHECKING

from msgspec.structs import astuple

from ...core.errors import Exit
from ...core.markdown import plain
from ..acting import add_output, add_probing, carry_out, probing_arguments
from ..output import note, print_json, say
from ..output_files import checked_output, write_private
from ..targets import add_endpoint, add_target, open_target

if TYPE_CHECKING:
    from ...probes.route_check import RouteReport

_COUNTS = ("Context", "Status", "Input", "Cache read", "Cache write", "Output", "Thinking", "Count")


def configure(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    add_output(parser, "write the report, which holds no text, names or hosts, as Markdown")
    add_probing(parser)
    add_endpoint(parser)


def run(args: argparse.Namespace) -> int:
    from ...monitor.actions import check_route
    from ...monitor.actions.probing import ProbingOptions

    with open_target(args) as target:
        output = checked_output(args.output, target)
        checked = carry_out(check_route.prepare(target, ProbingOptions(**probing_arguments(args))), args)
    report = checked.report
    if args.json:
        print_json(report)
    else:
        for check in report.checks:
            say(f"{check.result:<8} {check.name:<8} {check.detail}")
        say(f"Spent: {report.spent}")
    for line in checked.notes:
        note(line)
    if output:
        write_private(output, _as_markdown(report).encode())
        note(f"The report is in {output}")
    return Exit.PROBLEM if any(check.result == "fails" for check in report.checks) else Exit.OK


def _as_markdown(report: "RouteReport") -> str:
    route = f"{report.model} ({report.provider or 'provider unknown'}), effort {report.effort or 'not set'}"
    lines = [
        "# driftscope route check",
        "",
        plain(f"driftscope {version('driftscope')}, {report.kind}: {route}"),
        "",
    ]
    lines += [f"- **{check.name}: {check.result}.** {plain(check.detail)}" for check in report.checks]
    counts = [["?" if cell is None else plain(str(cell)) for cell in astuple(call)] for call in report.calls]
    table = [_COUNTS, ["---"] * len(_COUNTS), *counts]
    return "\n".join(
        [*lines, "", *(f"| {' | '.join(row)} |" for row in table), "", f"Spent: {report.spent}", ""]
    )
