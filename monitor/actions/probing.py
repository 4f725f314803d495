"""What the actions that ask probes share."""

from dataclasses import dataclass

from ...core.control import Control
from ...core.own_spending import Spent, booked
from ...probes.cost import Caps, Meter
from ...probes.run import ProbeRun, ProbeSetup
from ...probes.settings import ProbeSettings
from .plan import Message
from .targets import Target


@dataclass(frozen=True, kw_only=True)
class ProbingOptions:
    """Each that is None is left to the settings."""

    probes: str | None = None  # a probe set's file or name
    domain: str | None = None
    max_calls: int | None = None
    max_dollars: float | None = None


def setup_for(target: Target, options: ProbingOptions, usual_caps: Caps | None = None) -> ProbeSetup:
    """`usual_caps` are the action's own, where it does not use those of `[probes]`."""
    caps = usual_caps or target.settings.table(ProbeSettings).caps
    return ProbeSetup.of(
        target.subject,
        target.store,
        target.settings,
        target.session,
        probes=options.probes,
        domain=options.domain,
        caps=caps.overridden(options.max_calls, options.max_dollars),
    )


def run_on(setup: ProbeSetup, control: Control, action: str, budget: Meter | None = None) -> ProbeRun:
    """A run whose every call is stored as spending."""
    return ProbeRun(setup, booked(control, setup.store, action, setup.session.id), budget)


def cancelled(spent: Spent) -> Message:
    return Message(f"Cancelled; what was measured is kept. Spent {spent}.")
