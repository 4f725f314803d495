"""Sweep: at what size of context does this model's reasoning drift?"""

from dataclasses import dataclass

from ...core.control import Control
from ...core.own_spending import Spent
from ...probes.cost import raise_if_down
from ...probes.horizon import Horizon
from ...probes.sweep import plan_sweep, sweep
from .plan import Plan
from .probing import ProbingOptions, run_on, setup_for
from .targets import Target


@dataclass(frozen=True)
class SweepResult:
    horizon: Horizon
    notes: list[str]
    spent: Spent


def prepare(target: Target, options: ProbingOptions) -> Plan[SweepResult]:
    setup = setup_for(target, options)

    def run(control: Control) -> SweepResult:
        probing = run_on(setup, control, "sweep")
        horizon = sweep(probing)
        raise_if_down(probing.runner.stopped, measured=bool(horizon.points))
        return SweepResult(horizon, probing.runner.notes(), probing.runner.meter.spent)

    return Plan(title="Probe several sizes of this session", lines=plan_sweep(setup), run=run)
