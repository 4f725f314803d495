"""Check the route: does it think, does the count arrive, is the cache read, and is the cost as planned?"""

from dataclasses import dataclass, replace

from ...core.control import Control
from ...probes.cost import raise_if_down
from ...probes.route_check import RouteReport, check_route, estimate_of
from .plan import Plan
from .probing import ProbingOptions, run_on, setup_for
from .targets import Target


@dataclass(frozen=True)
class CheckedRoute:
    report: RouteReport
    notes: list[str]  # They may name a host, and so are no part of the report.


def prepare(target: Target, options: ProbingOptions) -> Plan[CheckedRoute]:
    setup = setup_for(target, options)

    def run(control: Control) -> CheckedRoute:
        probing = run_on(setup, replace(control, ask=_go_on), "check-route")
        report = check_route(probing)
        raise_if_down(probing.runner.stopped, measured=bool(report.calls))
        return CheckedRoute(report, probing.runner.notes())

    return Plan(title="Check the route", lines=estimate_of(setup).lines(), run=run)


def _go_on(_question: str) -> bool:
    """A cache that is not read is one of its findings, and no reason to stop."""
    return True
