"""Probe: has this session's reasoning drifted?"""

from dataclasses import dataclass, replace

from ...core.control import Control
from ...probes.cost import Meter, raise_if_down
from ...probes.drift import plan_probes, run_probes
from ...probes.drift_report import DriftReport
from .plan import Choice, Message, Plan
from .probing import ProbingOptions, cancelled, run_on, setup_for
from .targets import Target


@dataclass(frozen=True, kw_only=True)
class ProbeOptions(ProbingOptions):
    max_samples: int | None = None  # in context
    budget: Meter | None = None  # to draw on in place of the caps, as a schedule does
    action: str = "probe"  # what its spending is stored as
    quick: bool = False


def prepare(target: Target, options: ProbeOptions | None = None) -> Plan[DriftReport]:
    """Without options, as from a key, it offers the quick test, and the full one as the other choice."""
    if options is None:
        full = Choice("f", "full test", lambda: prepare(target, ProbeOptions()))
        return replace(prepare(target, ProbeOptions(quick=True)), other=full)
    setup = setup_for(target, options)

    def run(control: Control) -> DriftReport:
        report = run_probes(
            run_on(setup, control, options.action, options.budget), options.max_samples, options.quick
        )
        raise_if_down(report.stopped, measured=report.result.length.samples > 0)
        return report

    title = "Probe this session: the quick test" if options.quick else "Probe this session"
    return Plan(title=title, lines=plan_probes(setup, options.quick), run=run)


def message(report: DriftReport) -> Message:
    stopped = report.stopped
    if stopped and stopped.kind == "cancelled":
        return cancelled(report.spent)
    if not report.result.length.samples:
        return Message(" ".join(report.result.notes), failed=True)
    early = f" Stopped early: {stopped.reason}." if stopped else ""
    return Message(f"{report.headline}. Spent {report.spent}.{early}")
