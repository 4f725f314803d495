"""Tries the remedies in order until the session has recovered.

Each is measured on forks, and deployed only if it gains there and the caller approves.
"""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import NamedTuple

from ..core.errors import Unavailable
from ..core.findings import current_probe, describe
from ..core.records import Measurement, Mitigation, ProbeResult
from ..core.settings import Thresholds
from ..probes.drift import run_probes
from ..probes.run import ProbeRun, ProbeSetup
from ..probes.runner import Arm
from .log import ACTIONS, MitigationLog
from .remedies import REMEDIES, Remedy
from .settings import MitigationSettings
from .trial import Trial, attempt, measured


@dataclass(frozen=True)
class EscalationOptions:
    approve: Callable[[int, str], bool]  # Given a tier and what to tell the user: may it be deployed?
    hooked: bool = False  # the session calls driftscope's hooks
    automatic: bool = False  # nobody asked for this


class TierResult(NamedTuple):
    tier: int
    event: Mitigation | None  # None for a tier that was not tried
    message: str
    paste: str = ""  # for the user to enter in the session


@dataclass
class EscalationResult:
    before: Measurement
    after: Measurement  # with what was deployed
    recovered: bool = False
    steps: list[TierResult] = field(default_factory=list[TierResult])
    # What was deployed and is not in the Subject's copy, such as all that a saved conversation is to get.
    remedies: Arm = field(default_factory=Arm)
    notes: list[str] = field(default_factory=list[str])


def describe_escalation(setup: ProbeSetup) -> tuple[str, ...]:
    """What to say before the user agrees: the likely cost, and the probes."""
    count = setup.probing.count
    estimate = setup.estimate(in_context_calls=11 * count, clean_calls=8 * count, uncached_calls=4)
    return (
        *estimate.lines(),
        *setup.describe(),
        "Each tier is tried on forks, and deployed only if it gains.",
    )


def escalate(run: ProbeRun, options: EscalationOptions) -> EscalationResult:
    """Probes first, unless drift is confirmed already. Without confirmed drift no remedy is tried."""
    probe = current_probe(run.setup.session)
    if probe is None or probe.length.verdict != "drift":
        probe = run_probes(run).result
    if probe.length.verdict != "drift":
        steady = probe.length.verdict == "steady"
        return EscalationResult(probe.length, probe.length, recovered=steady, notes=list(probe.notes))
    with ExitStack() as opened:
        return _Escalation(run, options, probe, opened).try_remedies()


def is_cured(left: Measurement, thresholds: Thresholds) -> bool:
    """Whether what a deployed remedy has left is steady, or a drop that is neither confirmed nor large."""
    if left.verdict == "steady":
        return True
    return left.verdict != "drift" and (left.ratio or 0) > 1 - thresholds.drift


class _Escalation:
    def __init__(
        self, run: ProbeRun, options: EscalationOptions, probe: ProbeResult, opened: ExitStack
    ) -> None:
        self._run = run  # replaced when the session is opened again
        self._options = options
        self._probe = probe
        self._opened = opened
        self._rounds = run.setup.settings.table(MitigationSettings).rounds
        self._result = EscalationResult(probe.length, probe.length)

    def try_remedies(self) -> EscalationResult:
        result = self._result
        for kind in REMEDIES:
            if result.recovered or self._run.runner.stopped:
                break
            remedy = kind(
                setup=self._run.setup,
                probe=self._probe,
                left=result.after,
                in_force=result.remedies,
                hooked=self._options.hooked,
            )
            result.steps.append(self._try(remedy))
        result.notes += self._run.runner.notes()
        return result

    def _try(self, remedy: Remedy) -> TierResult:
        """Measures it on forks, asks, and deploys it, stopping at the first of these that fails."""
        tier = remedy.tier
        if reason := remedy.why_not():
            return _not_tried(tier, reason)
        arm = remedy.arm()
        stage = f"trying tier {tier}, {ACTIONS[tier]}"
        try:
            trial = attempt(self._run, remedy.in_force, arm, self._rounds, stage)
        except Unavailable as error:
            return _not_tried(tier, str(error))
        if not trial.after.samples and (stopped := self._run.runner.stopped):
            return _not_tried(tier, stopped.reason)

        setup = self._run.setup
        log = MitigationLog(setup.store, setup.session.id, self._options.automatic, trial.before, trial.after)
        if not trial.gained:
            detail = _why_no_gain(trial)
            return TierResult(tier, log.add(tier, "no_gain", detail=detail), f"Not deployed: {detail}.")
        question = remedy.question()
        if not self._approved(tier, trial, question):
            message = f"It gains, and is proposed: {question.splitlines()[-1]}"
            return TierResult(tier, log.add(tier, "proposed"), message)

        deployment = remedy.deploy(log)
        if deployment.event.outcome == "applied":
            if deployment.measure_again:
                self._measure_session()
            else:
                self._result.remedies = arm
                self._result.after = trial.after
            self._result.recovered = is_cured(self._result.after, setup.thresholds)
        return TierResult(tier, deployment.event, deployment.message, deployment.paste)

    def _approved(self, tier: int, trial: Trial, question: str) -> bool:
        if self._run.control.cancel.is_set():
            return False
        gain = f"from {describe(trial.before)}, to {describe(trial.after)}"
        return self._options.approve(
            tier, f"Tier {tier} ({ACTIONS[tier]}) gains on forks: {gain}.\n{question}"
        )

    def _measure_session(self) -> None:
        """Opens the changed session, probes it, and goes on with that copy."""
        result = self._result
        setup = self._run.setup
        subject = self._opened.enter_context(closing(setup.subject.reopened()))
        session = setup.store.session(setup.session.id) or setup.session
        self._run = self._run.continued_on(subject, session)
        if result.remedies.rules and not subject.supports("rules"):
            # The rules come through hooks. A fork runs none, so it has to be given them.
            result.after = measured(self._run, result.remedies, self._rounds)
        else:
            result.after = run_probes(self._run).result.length
            result.remedies = Arm()
        result.notes.append(f"The session itself, after compaction: {describe(result.after)}.")


def _not_tried(tier: int, reason: str) -> TierResult:
    return TierResult(tier, None, f"Not tried: {reason}.")


def _why_no_gain(trial: Trial) -> str:
    if trial.lengthens_all:
        return "it lengthens clean reasoning too, and no narrowing of the gap was measured"
    if trial.gained is None:
        return "no gain could be shown with these samples"
    return "no gain"
