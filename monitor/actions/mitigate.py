"""Mitigate: try each tier on forks, and deploy those that are measured to gain."""

from dataclasses import dataclass

from ...core.control import Control
from ...core.findings import describe, with_interval
from ...core.own_spending import Spent
from ...core.records import SIMULATED_PREFIX, Measurement
from ...core.session import Session
from ...core.treatment import ACTIONS, TreatmentName
from ...discipline.hooks.install import installed
from ...discipline.hooks.notes import heard_from
from ...mitigation.escalation import EscalationOptions, EscalationResult, describe_escalation, escalate
from ...mitigation.settings import MitigationSettings
from ...probes.cost import Caps, raise_if_down
from .plan import Message, Plan
from .probing import ProbingOptions, run_on, setup_for
from .targets import Target

NO_DRIFT = "No drift is confirmed, so no tier was tried."
_ROUTING_TIER = 4


@dataclass(frozen=True, kw_only=True)
class MitigateOptions(ProbingOptions):
    dry_run: bool = False  # Deploy no tier.
    automatic: bool = False  # Ask nobody, and deploy the tiers that the settings allow.
    only: tuple[str, ...] = ()
    shortening: bool = False


@dataclass(frozen=True)
class MitigateResult:
    escalation: EscalationResult
    spent: Spent
    simulated: bool


def prepare(target: Target, options: MitigateOptions | None = None) -> Plan[MitigateResult]:
    options = options or MitigateOptions()
    settings = target.settings.table(MitigationSettings)
    setup = setup_for(target, options, Caps(settings.max_calls, settings.max_dollars))
    simulated = target.session.id.startswith(SIMULATED_PREFIX)

    def run(control: Control) -> MitigateResult:
        def approve(tier: int | TreatmentName, question: str) -> bool:
            # A routing rule goes in the user's own settings, where the demo must leave nothing.
            if options.dry_run or (simulated and tier == _ROUTING_TIER):
                return False
            if options.automatic:
                return tier in settings.automatic
            return control.ask(question)

        probing = run_on(setup, control, "mitigate")
        escalation = escalate(
            probing,
            EscalationOptions(
                approve=approve,
                hooked=has_hooks(target.session),
                automatic=options.automatic,
                only=options.only,
                shortening=options.shortening,
            ),
        )
        raise_if_down(
            probing.runner.stopped, measured=escalation.before.samples > 0 or bool(escalation.skipping)
        )
        return MitigateResult(escalation, probing.runner.meter.spent, simulated)

    return Plan(title="Mitigate this session", lines=describe_escalation(setup), run=run)


def message(result: MitigateResult) -> Message:
    """Before and after come first, as the tiers may not fit on the screen."""
    escalation = result.escalation
    details = [f"Before: {before_in_words(escalation)}"]
    if escalation.steps:
        details += [f"After:  {after_in_words(escalation)}", "", *tier_lines(escalation)]
    details += [*escalation.notes, f"Spent: {result.spent}"]
    headline = _headline(escalation)
    return Message(f"{headline} (simulated)" if result.simulated else headline, tuple(details))


def before_in_words(escalation: EscalationResult) -> str:
    if escalation.skipping:
        return f"on its own last steps, {escalation.skipping}"
    return in_words(escalation.before)


def after_in_words(escalation: EscalationResult) -> str:
    if not escalation.skipping:
        return in_words(escalation.after) + (", by a higher effort" if escalation.compensated else "")
    if not escalation.thinks_again:
        return "no remedy is in force"
    return f"{escalation.thinks_again}; length against clean {with_interval(escalation.after)}"


def in_words(measurement: Measurement) -> str:
    return f"{with_interval(measurement)}, {describe(measurement)}"


def tier_lines(escalation: EscalationResult) -> list[str]:
    """What came of each remedy, with what its trial measured and any text to paste."""
    lines: list[str] = []
    for step in escalation.steps:
        name = step.treatment.capitalize() if step.treatment else f"Tier {step.tier}, {ACTIONS[step.tier]}"
        lines += f"{name}: {step.message}".splitlines()
        if step.event and step.event.before and step.event.after and not escalation.skipping:
            lines.append(f"  without: {in_words(step.event.before)}")
            lines.append(f"  with:    {in_words(step.event.after)}")
        lines += step.paste.splitlines()
    return lines


def has_hooks(session: Session) -> bool:
    """Being installed is not enough: a CLI that was already running, or has not trusted them, calls none."""
    info = session.info
    return info.origin == "transcript" and installed(info.agent or "", info.cwd) and heard_from(session.id)


def _headline(escalation: EscalationResult) -> str:
    if not escalation.steps and escalation.before.verdict != "drift":
        return NO_DRIFT
    if escalation.compensated:
        return "A higher effort makes up for the loss. Its cause remains."
    if escalation.recovered and escalation.thinks_again:
        return "The model thinks again, for about as long as when clean."
    if escalation.recovered:
        return "The session has recovered."
    if escalation.thinks_again:
        return "The model thinks again, but is not shown to think as long."
    if escalation.skipping:
        return "The model still skips its thinking."
    if escalation.after.verdict == "drift":
        return "The session still drifts."
    return "Whether the session has recovered is unsettled."
