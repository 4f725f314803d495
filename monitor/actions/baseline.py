"""Baseline: how long does this model think about hard probes in a clean context?"""

from dataclasses import dataclass

from ...core.control import Control
from ...core.own_spending import Spent
from ...probes.baseline import Baseline
from ...probes.cost import raise_if_down
from ...probes.probe import lengths
from ...probes.stats.verdict import ZERO_VARIANCE, has_zero_variance
from .plan import Plan
from .probing import ProbingOptions, run_on, setup_for
from .targets import Target


@dataclass(frozen=True, kw_only=True)
class BaselineOptions(ProbingOptions):
    fresh: bool = False  # Replace the cached baseline.


@dataclass(frozen=True)
class BaselineResult:
    baseline: Baseline
    notes: list[str]
    spent: Spent


def prepare(target: Target, options: BaselineOptions) -> Plan[BaselineResult]:
    setup = setup_for(target, options)
    estimate = setup.estimate(0, fresh=options.fresh)
    lines = estimate.lines()
    if not options.fresh:
        lines += setup.describe()

    def run(control: Control) -> BaselineResult:
        probing = run_on(setup, control, "baseline")
        baseline = probing.baseline(options.fresh)
        raise_if_down(probing.runner.stopped, measured=baseline.usable)
        notes = [*_caveats(baseline), *probing.runner.notes()]
        return BaselineResult(baseline, notes, probing.runner.meter.spent)

    return Plan(title="Make a baseline", lines=lines, run=run, needs_consent=estimate.clean_calls > 0)


def _caveats(baseline: Baseline) -> list[str]:
    notes = [] if baseline.usable else [baseline.shortfall()]
    notes += filter(None, [baseline.why_unverified()])
    if baseline.never_right:
        notes.append(
            "A gate does not pass on this set until those keys are mended or their probes taken out."
        )
    if has_zero_variance(lengths(baseline.samples)):
        notes.append(ZERO_VARIANCE)
    return notes
