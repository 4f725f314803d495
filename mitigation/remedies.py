"""Each tier as a Remedy: when it is worth trying, what is tried on forks, and how it is deployed.

`escalation.py` measures and asks in the same way for all of them. To add one, subclass Remedy and put it
in the list there.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

from msgspec.structs import replace

from ..core.findings import describe
from ..core.records import Measurement, Mitigation, ProbeResult
from ..core.treatment import ACTIONS, TreatmentName
from ..probes.horizon import horizons
from ..probes.run import ProbeSetup
from ..probes.runner import Arm
from . import brief_files, compactor, handoff, routing, rules
from .compaction_plan import CompactionPlan
from .log import MitigationLog
from .routing import RoutingRule
from .settings import MitigationSettings


class Deployment(NamedTuple):
    event: Mitigation
    message: str
    paste: str = ""  # for the user to enter in the session
    measure_again: bool = False  # What was deployed may differ from what was tried.


@dataclass
class Remedy(ABC):
    """One tier for one session, as the earlier tiers have left it.

    A saved conversation has no session to change. There `deploy` only logs the remedy as applied, and the
    caller may export the conversation with it.
    """

    tier: ClassVar[int]
    name: ClassVar[str]
    treatment_name: ClassVar[TreatmentName | None] = None

    setup: ProbeSetup
    probe: ProbeResult | None  # the one that confirmed the drift; None for skipped thinking
    left: Measurement  # the drop that the earlier tiers have left
    in_force: Arm  # the earlier tiers' remedies, where a fork has to be given them
    hooked: bool  # the session calls driftscope's hooks

    def why_not(self) -> str | None:
        """Why it is not worth trying, or None."""
        return None

    def __init_subclass__(cls) -> None:
        cls.name = cls.treatment_name or ACTIONS[cls.tier]

    @abstractmethod
    def arms(self) -> list[Arm]:
        """What to try on forks, until one gains: the remedies in force, and a form of this one."""

    @abstractmethod
    def question(self, arm: Arm) -> str:
        """What to ask the user once it has gained. The last line is the question itself."""

    @abstractmethod
    def deploy(self, arm: Arm, log: MitigationLog) -> Deployment:
        """Makes the change, and logs how that went."""


class RulesRemedy(Remedy):
    tier = 1

    def arms(self) -> list[Arm]:
        return [replace(self.in_force, rules=rules.RULES)]

    def question(self, arm: Arm) -> str:
        return "Add the prompt rules to this session?"

    def deploy(self, arm: Arm, log: MitigationLog) -> Deployment:
        subject = self.setup.subject
        if subject.supports("rules"):
            subject.set_rules(rules.RULES)
            if reason := subject.shortfall():
                event = log.add(self.tier, "tried", detail=reason)
                return Deployment(event, f"The rules are not in force: {reason}.")
        elif self.hooked:
            rules.set_for_hooks(log.store, log.session, wanted=True)
        elif subject.has_session():
            reason = "run `driftscope hooks install` and restart the CLI, or `driftscope rules add --file`"
            event = log.add(self.tier, "proposed", detail=reason)
            return Deployment(event, f"It gains, but has no way in: {reason}.")
        return Deployment(log.add(self.tier, "applied"), "The rules were added.")


class CompactionRemedy(Remedy):
    tier = 2

    @cached_property
    def _plan(self) -> CompactionPlan:
        setup = self.setup
        return compactor.plan_for(setup.subject, setup.store, setup.settings.table(MitigationSettings))

    def why_not(self) -> str | None:
        if reason := self.setup.subject.why_not("edit"):
            return reason
        return None if self._plan.changes else "there is nothing to compact"

    def arms(self) -> list[Arm]:
        return [replace(self.in_force, view=self._plan.view)]

    def question(self, arm: Arm) -> str:
        lines = list(self._plan.lines())
        if self.setup.subject.has_session():
            lines += compactor.caveats(self.setup.subject)
        return "\n".join([*lines, "Compact it?"])

    def deploy(self, arm: Arm, log: MitigationLog) -> Deployment:
        plan = self._plan
        if not self.setup.subject.has_session():
            event = log.add(self.tier, "applied", tokens_before=plan.before, tokens_after=plan.after)
            return Deployment(event, next(plan.lines()))
        result = compactor.apply(self.setup.subject, plan, log)
        return Deployment(result.event, result.summary, result.paste, measure_again=True)


class HandoffRemedy(Remedy):
    tier = 3

    @cached_property
    def _brief(self) -> str:
        return handoff.brief_for(self.setup.subject, self.setup.session, self.setup.store)

    @cached_property
    def _brief_file(self) -> Path:
        return brief_files.save(self.setup.session.id, self._brief)

    def why_not(self) -> str | None:
        if reason := self.setup.subject.why_not("edit"):
            return reason
        wanted = self.setup.thresholds.handoff
        if self.left.verdict == "drift" and (self.left.ratio or 0) <= 1 - wanted:
            return None
        return f"no confirmed drop of {wanted:.0%} is left for it to win back"

    def arms(self) -> list[Arm]:
        return [replace(self.in_force, view=handoff.view_of(self._brief))]

    def question(self, arm: Arm) -> str:
        return f"The brief is in {self._brief_file}, and you may edit it. Start a fresh session?"

    def deploy(self, arm: Arm, log: MitigationLog) -> Deployment:
        if not self.setup.subject.has_session():
            brief_files.keep(self._brief_file)
            return Deployment(log.add(self.tier, "applied"), f"The brief is in {self._brief_file}.")
        event, message = handoff.start(self.setup.subject, self._brief_file, log)
        if event.successor and self.in_force.rules and self.hooked:
            rules.set_for_hooks(log.store, event.successor, wanted=True)
        return Deployment(event, message)


class RoutingRemedy(Remedy):
    tier = 4

    @cached_property
    def _rules(self) -> list[RoutingRule]:
        """Those for this model and domain. The first is tried."""
        proposed = routing.propose(horizons(self.setup.store))
        model = self.setup.profile.model
        domain = self.probe and self.probe.domain
        return [rule for rule in proposed if rule.model == model and rule.domain == domain]

    def why_not(self) -> str | None:
        return None if self._rules else "no peer model has been measured to have a longer horizon"

    def arms(self) -> list[Arm]:
        return [replace(self.in_force, model=self._rules[0].to)]

    def question(self, arm: Arm) -> str:
        return f"{self._rules[0].describe()} Write this rule?"

    def deploy(self, arm: Arm, log: MitigationLog) -> Deployment:
        rule = self._rules[0]
        evidence = f"{rule.to} in this session's context: {describe(log.after or Measurement())}"
        routing.save([*routing.load(), replace(rule, evidence=(*rule.evidence, evidence))])
        subject = self.setup.subject
        if not subject.has_session():
            return Deployment(log.add(self.tier, "applied", detail=rule.describe()), rule.describe())
        way = "switch the model yourself"
        if subject.supports("replace"):  # Its requests pass through us.
            way = "the `routes` middleware applies it"
        event = log.add(self.tier, "proposed", detail=rule.describe())
        return Deployment(event, f"{rule.describe()} Written; {way}.")
