"""Test influence: would this conclusion survive other inputs?"""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core.control import Control
from ...core.errors import Unavailable
from ...core.own_spending import Spent, booked
from ...influence import InfluencePolicy, Receipts, Study, summary
from ...influence.counterfactuals import LOOKS
from ...influence.sealing import timestamped
from ...influence.study import DEFAULT_TOLERANCE, DEFAULT_VARIANTS
from ...probes.settings import ProbeSettings
from .plan import Message, Plan
from .targets import Target


@dataclass(frozen=True, kw_only=True)
class InfluenceOptions:
    """See `Study` for those that it shares."""

    turn: int | None = None
    critical: bool = False
    variants: int = DEFAULT_VARIANTS
    samples: int = LOOKS[-1]
    tolerance: float = DEFAULT_TOLERANCE
    anchors: Sequence[str] = ()
    facts: Sequence[str] = ()
    vary: Sequence[tuple[str, str, str]] = ()
    max_calls: int | None = None
    max_dollars: float | None = None
    timestamp: str | None = None  # the address of an authority that is to date the signature
    # Where the context cannot be varied: fail, in place of reading only the manifest and attention.
    require_variants: bool = False


@dataclass(frozen=True)
class InfluenceResult:
    receipts: Receipts  # stored, unless it was cancelled
    spent: Spent
    cancelled: bool = False
    why_undated: str = ""


def prepare(target: Target, options: InfluenceOptions | None = None) -> Plan[InfluenceResult]:
    options = options or InfluenceOptions()
    obstacle = None if options.require_variants else target.subject.why_not("edit")
    study = Study(
        target.subject,
        turn=options.turn,
        policy=InfluencePolicy(options.critical),
        variants=0 if obstacle else options.variants,
        samples=options.samples,
        tolerance=options.tolerance,
        anchors=options.anchors,
        facts=options.facts,
        vary=options.vary,
        caps=target.settings.table(ProbeSettings).caps.overridden(options.max_calls, options.max_dollars),
        settings=target.settings,
    )
    lines = study.plan()
    if obstacle:
        lines += (f"No counterfactuals: {obstacle}.",)

    def run(control: Control) -> InfluenceResult:
        receipts = study.run(booked(control, target.store, "influence", target.session.id))
        if control.cancel.is_set():
            return InfluenceResult(receipts, study.spent, cancelled=True)
        why_undated = ""
        if options.timestamp:
            try:
                receipts = timestamped(receipts, options.timestamp)
            except Unavailable as error:
                why_undated = str(error)  # What was measured is kept even if the authority is down.
        summary.save(target.store, receipts, target.session.info, target.file)
        return InfluenceResult(receipts, study.spent, why_undated=why_undated)

    return Plan(title="Test the last conclusion", lines=lines, run=run, needs_consent=bool(study.variants))


def message(result: InfluenceResult) -> Message:
    if result.cancelled:
        return Message(f"Cancelled. Spent {result.spent}.")
    receipts = result.receipts
    headline = f"{summary.statement(receipts)}. Spent {result.spent}."
    return Message(headline, tuple(summary.evidence(receipts)), summary.next_step(receipts))
