"""Tries the remedies in order until the session has recovered.

Each is measured on forks, and deployed only if it gains there and the caller approves.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from ..core.errors import Unavailable
from ..core.findings import current_probe, describe
from ..core.records import Measurement, Mitigation, ProbeResult
from ..core.settings import Thresholds
from ..core.treatment import TreatmentName
from ..probes.diagnosis import skipping
from ..probes.drift import run_probes
from ..probes.run import ProbeRun, ProbeSetup
from ..probes.runner import Arm
from .log import MitigationLog
from .own_trial import attempt_on_own_steps
from .remedies import CompactionRemedy, HandoffRemedy, Remedy, RoutingRemedy, RulesRemedy
from .settings import MitigationSettings
from .treatments import TREATMENTS, form_of
from .trial import Trial, attempt, measured

# The least disruptive first.
_REMEDIES: tuple[type[Remedy], ...] = (
    RulesRemedy,
    *TREATMENTS,
    CompactionRemedy,
    HandoffRemedy,
    RoutingRemedy,
)


@dataclass(frozen=True)
class EscalationOptions:
    # Given a tier or a treatment, and what to tell the user: may it be deployed?
    approve: Callable[[int | TreatmentName, str], bool]
    hooked: bool = False  # the session calls driftscope's hooks
    automatic: bool = False  # nobody asked for this
    only: tuple[str, ...] = ()  # the names of the remedies to try, if not all
    shortening: bool = False  # Treat shorter thinking, even if the model also skips it.


class TierResult(NamedTuple):
    tier: int
    event: Mitigation | None  # None for a remedy that was not tried
    message: str
    paste: str = ""  # for the user to enter in the session
    treatment: TreatmentName | None = None  # for a remedy that is not the tier's own


@dataclass
class EscalationResult:
    before: Measurement
    after: Measurement  # with what was deployed
    recovered: bool = False
    steps: list[TierResult] = field(default_factory=list[TierResult])
    # What was deployed and is not in the Subject's copy, such as all that a saved conversation is to get.
    remedies: Arm = field(default_factory=Arm)
    notes: list[str] = field(default_factory=list[str])
    skipping: str = ""  # If that is what was treated, how often it thinks. The lengths are then of its steps.
    thinks_again: str = ""  # and how often with the remedy, if one was deployed

    @property
    def compensated(self) -> bool:
        """Its thinking is back only by a higher effort."""
        return self.recovered and bool(self.remedies.treatment.effort)


def describe_escalation(setup: ProbeSetup) -> tuple[str, ...]:
    """What to say before the user agrees: the likely cost, and the probes."""
    count = setup.probing.count
    estimate = setup.estimate(in_context_calls=11 * count, clean_calls=8 * count, uncached_calls=4)
    return (
        *estimate.lines(),
        *skipping.plan_lines(setup),
        *setup.describe(),
        "Each remedy is tried on forks, and deployed only if it gains.",
    )


def escalate(run: ProbeRun, options: EscalationOptions) -> EscalationResult:
    """Skipped thinking is treated first, as the worse failure. Without it or drift, no remedy is tried."""
    skipped = None if options.automatic or options.shortening else skipping.check_skipping(run)
    probe = current_probe(run.setup.session)
    has_drifted = probe is not None and probe.length.verdict == "drift"
    with ExitStack() as opened:
        if skipped and skipped.confirmed:
            result = _treat_skipping(run, options, skipped, opened)
            if result.thinks_again or not has_drifted:
                return result
        if probe is None or not has_drifted:
            probe = run_probes(run).result
        if probe.length.verdict != "drift":
            steady = probe.length.verdict == "steady"
            return EscalationResult(probe.length, probe.length, recovered=steady, notes=list(probe.notes))
        return _Escalation(run, options, probe, opened).try_remedies(_REMEDIES)


def _treat_skipping(
    run: ProbeRun, options: EscalationOptions, skipped: skipping.Skipping, opened: ExitStack
) -> EscalationResult:
    finding = skipping.finding_of(run.setup, skipped)
    run.setup.record([finding])
    result = _Escalation(run, options, None, opened, skipped).try_remedies(TREATMENTS)
    result.skipping = skipped.counts
    if result.thinks_again:
        statement = f"The model thinks again: {result.thinks_again}"
        cleared = replace(finding, severity="info", statement=statement, next_step="", actions=())
        run.setup.record([replace(cleared, id=f"{finding.id}/treated", time=time.time())])
    return result


def is_cured(left: Measurement, thresholds: Thresholds) -> bool:
    """Whether what a deployed remedy has left is steady, or a drop that is neither confirmed nor large."""
    if left.verdict == "steady":
        return True
    return left.verdict != "drift" and (left.ratio or 0) > 1 - thresholds.drift


class _Escalation:
    """Remedies are judged on the probes, or on the session's own steps if it `skipped` thinking there."""

    def __init__(
        self,
        run: ProbeRun,
        options: EscalationOptions,
        probe: ProbeResult | None,
        opened: ExitStack,
        skipped: skipping.Skipping | None = None,
    ) -> None:
        self._run = run  # replaced when the session is opened again
        self._options = options
        self._probe = probe
        self._opened = opened
        self._skipped = skipped
        self._rounds = run.setup.settings.table(MitigationSettings).rounds
        length = probe.length if probe else Measurement()
        self._result = EscalationResult(length, length)

    def try_remedies(self, kinds: Sequence[type[Remedy]]) -> EscalationResult:
        result = self._result
        for kind in kinds:
            if result.recovered or result.thinks_again or self._run.runner.stopped:
                break
            if self._options.only and kind.name not in self._options.only:
                continue
            remedy = kind(
                setup=self._run.setup,
                probe=self._probe,
                left=result.after,
                in_force=result.remedies,
                hooked=self._options.hooked,
            )
            result.steps.append(self._try(remedy)._replace(treatment=remedy.treatment_name))
        result.notes += self._run.runner.notes()
        return result

    def _try(self, remedy: Remedy) -> TierResult:
        """Measures it on forks, asks, and deploys it, stopping at the first of these that fails."""
        tier = remedy.tier
        if reason := remedy.why_not():
            return _not_tried(tier, reason)
        try:
            arm, trial = self._first_to_gain(remedy)
        except Unavailable as error:
            return _not_tried(tier, str(error))
        if not trial.after.samples and (stopped := self._run.runner.stopped):
            return _not_tried(tier, stopped.reason)

        setup = self._run.setup
        before, after = (trial.before, trial.after) if trial.after.samples else (None, None)
        log = MitigationLog(
            setup.store, setup.session.id, self._options.automatic, before, after, remedy.name
        )
        if self._skipped and before:
            self._result.before = self._result.after = before
        if not trial.gained:
            detail = _why_no_gain(trial)
            return TierResult(tier, log.add(tier, "no_gain", detail=detail), f"Not deployed: {detail}.")
        question = remedy.question(arm)
        if not self._approved(remedy, trial, question):
            message = f"It gains, and is proposed: {question.splitlines()[-1]}"
            return TierResult(tier, log.add(tier, "proposed"), message)

        deployment = remedy.deploy(arm, log)
        if deployment.event.outcome == "applied":
            if deployment.measure_again:
                self._measure_session()
            else:
                self._result.remedies = arm
                self._result.after = trial.after
            self._result.thinks_again = trial.counts
            self._result.recovered = is_cured(self._result.after, setup.thresholds)
        cost = f" {trial.cost}" if remedy.treatment_name and trial.cost else ""
        return TierResult(tier, deployment.event, deployment.message + cost, deployment.paste)

    def _first_to_gain(self, remedy: Remedy) -> tuple[Arm, Trial]:
        """Of the remedy's forms; or the last, if none gains."""
        stage = (
            f"trying {remedy.name}" if remedy.treatment_name else f"trying tier {remedy.tier}, {remedy.name}"
        )
        reasons: list[str] = []
        *others, last = remedy.arms()
        for arm in others:
            trial = self._attempt(remedy.in_force, arm, stage)
            if trial.gained or self._run.runner.stopped:
                return arm, trial
            reasons.append(f"{form_of(arm.treatment, remedy.name)}, {_why_no_gain(trial)}")
        trial = self._attempt(remedy.in_force, last, stage)
        if reasons:
            reasons.append(f"{form_of(last.treatment, remedy.name)}, {_why_no_gain(trial)}")
        return last, trial._replace(why_not="; ".join(reasons) or trial.why_not)

    def _attempt(self, current: Arm, arm: Arm, stage: str) -> Trial:
        if self._skipped:
            return attempt_on_own_steps(self._run, self._skipped, current, arm, self._rounds, stage)
        return attempt(self._run, current, arm, self._rounds, stage)

    def _approved(self, remedy: Remedy, trial: Trial, question: str) -> bool:
        if self._run.control.cancel.is_set():
            return False
        name = f"`{remedy.name}`" if remedy.treatment_name else f"Tier {remedy.tier} ({remedy.name})"
        gain = trial.counts or f"from {describe(trial.before)}, to {describe(trial.after)}"
        lines = (f"{name} gains on forks: {gain}.", trial.cost if remedy.treatment_name else "", question)
        return self._options.approve(remedy.treatment_name or remedy.tier, "\n".join(filter(None, lines)))

    def _measure_session(self) -> None:
        """Opens the changed session, probes it, and goes on with that copy."""
        result = self._result
        setup = self._run.setup
        subject = self._opened.enter_context(closing(setup.subject.reopened()))
        session = setup.store.session(setup.session.id) or setup.session
        self._run = self._run.continued_on(subject, session)
        if (result.remedies.rules or result.remedies.treatment) and not subject.supports("rules"):
            # They come through hooks. A fork runs none, so it has to be given them.
            result.after = measured(self._run, result.remedies, self._rounds)
        else:
            result.after = run_probes(self._run).result.length
            result.remedies = Arm()
        result.notes.append(f"The session itself, after compaction: {describe(result.after)}.")


def _not_tried(tier: int, reason: str) -> TierResult:
    return TierResult(tier, None, f"Not tried: {reason}.")


def _why_no_gain(trial: Trial) -> str:
    if trial.why_not:
        return trial.why_not
    return "no gain" if trial.gained is False else "no gain could be shown with these samples"
