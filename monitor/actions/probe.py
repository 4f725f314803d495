"""Probe: has this session's reasoning drifted?"""

from dataclasses import dataclass, replace

from ...core.control import Control
from ...core.text import plural
from ...probes import chosen_sets
from ...probes.cost import Meter, raise_if_down
from ...probes.drift import plan_probes, run_probes
from ...probes.drift_report import DriftReport
from ...probes.matching import domains_of
from ...probes.sets import ProbeSet
from .plan import Choice, Menu, Message, Plan
from .probing import ProbingOptions, cancelled, run_on, setup_for
from .targets import Target


@dataclass(frozen=True, kw_only=True)
class ProbeOptions(ProbingOptions):
    max_samples: int | None = None  # in context
    budget: Meter | None = None  # to draw on in place of the caps, as a schedule does
    action: str = "probe"  # what its spending is stored as
    quick: bool = False


def prepare(target: Target, options: ProbeOptions | None = None) -> Plan[DriftReport]:
    """Without options, as from a key, it offers the quick test. Its other choices lead on."""
    if options is None:
        return _with_choices(target, quick=True)
    setup = setup_for(target, options)

    def run(control: Control) -> DriftReport:
        report = run_probes(
            run_on(setup, control, options.action, options.budget), options.max_samples, options.quick
        )
        raise_if_down(report.stopped, measured=report.result.length.samples > 0)
        return report

    title = "Probe this session: the quick test" if options.quick else "Probe this session"
    return Plan(title=title, lines=plan_probes(setup, options.quick), run=run)


def _with_choices(target: Target, quick: bool) -> Plan[DriftReport]:
    other_test = Choice("f", "full test" if quick else "quick test", lambda: _with_choices(target, not quick))
    other_set = Choice("s", "probe set", lambda: _sets_menu(target, quick))
    return replace(prepare(target, ProbeOptions(quick=quick)), others=(other_test, other_set))


def _sets_menu(target: Target, quick: bool) -> Menu[DriftReport]:
    offered = chosen_sets.on_offer(target.store)
    domains = domains_of(target.subject, offered)
    sets = [None, *sorted(offered, key=lambda each: each.domain not in domains)]
    addresses = [each and each.address for each in sets]
    chosen = chosen_sets.chosen_for(target.store, target.session)

    def describe(probe_set: ProbeSet | None) -> str:
        if probe_set is None:
            return "Whichever fits the session"
        origin = (
            f"{plural(len(probe_set.fixed), 'probe')} in {probe_set.path}" if probe_set.path else "built in"
        )
        fits = "fits this session; " if probe_set.domain in domains else ""
        return f"{probe_set.name} ({fits}{origin})"

    def pick(place: int) -> Plan[DriftReport]:
        chosen_sets.choose(target.store, target.session, sets[place])
        return _with_choices(target, quick)

    current = addresses.index(chosen) if chosen in addresses else 0
    return Menu("The probe set for this project", tuple(map(describe, sets)), current, pick)


def message(report: DriftReport) -> Message:
    stopped = report.stopped
    if stopped and stopped.kind == "cancelled":
        return cancelled(report.spent)
    if not report.result.length.samples:
        return Message(" ".join(report.result.notes), failed=True)
    early = f" Stopped early: {stopped.reason}." if stopped else ""
    return Message(f"{report.headline}. Spent {report.spent}.{early}")
