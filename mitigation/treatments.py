"""The four remedies that leave the context whole: replay, cue, effort and flatten."""

from abc import abstractmethod
from contextlib import closing
from functools import cached_property

from msgspec.structs import replace

from ..conversation.treatments.effort import higher_than
from ..core.document_kinds import CUE
from ..core.errors import Unavailable
from ..core.store import Store
from ..core.subject import Subject
from ..core.treatment import CUE_NOTE, Treatment, TreatmentName
from ..probes.runner import Arm
from .log import MitigationLog
from .remedies import Deployment, Remedy


class TreatmentRemedy(Remedy):
    tier = 1

    @abstractmethod
    def forms(self) -> list[Treatment]:
        """The ways to give it, the likeliest first."""

    @cached_property
    def _obstacles(self) -> dict[Treatment, str | None]:
        return {form: self.setup.subject.why_not_try(form) for form in self.forms()}

    def why_not(self) -> str | None:
        if self.treatment_name in self.setup.profile.treatment.names():
            return "it is in force already"
        reasons = list(self._obstacles.values())
        return reasons[-1] if all(reasons) else None

    def arms(self) -> list[Arm]:
        possible = (form for form, obstacle in self._obstacles.items() if not obstacle)
        return [replace(self.in_force, treatment=self.in_force.treatment | form) for form in possible]

    def question(self, arm: Arm) -> str:
        return f"{in_words(arm.treatment, self.name)} Do so for the rest of this session?"

    def deploy(self, arm: Arm, log: MitigationLog) -> Deployment:
        subject = self.setup.subject
        how = in_words(arm.treatment, self.name)
        if subject.supports("treat"):
            subject.treat(self.setup.profile.treatment | arm.treatment)
            if reason := subject.shortfall():
                return Deployment(
                    log.add(self.tier, "tried", detail=reason), f"It is not in force: {reason}."
                )
        elif self.hooked:
            log.store.documents.put(CUE, log.session, CUE_NOTE, owner=log.session)
        else:
            way = "run `driftscope hooks install` and restart the CLI"
            if not subject.has_session():
                way = f"no file holds it; give the app the middleware `{_call(arm.treatment, self.name)}`"
            return Deployment(
                log.add(self.tier, "proposed", detail=way), f"It gains, but has no way in: {way}."
            )
        undo = f"`driftscope mitigate TARGET --remove {self.name}` takes it off."
        return Deployment(log.add(self.tier, "applied", detail=how), f"{how} {undo}")


class ReplayRemedy(TreatmentRemedy):
    treatment_name = "replay"

    def forms(self) -> list[Treatment]:
        return [Treatment(replay="field"), Treatment(replay="text")]


class CueRemedy(TreatmentRemedy):
    treatment_name = "cue"

    def forms(self) -> list[Treatment]:
        return [Treatment(cue="open"), Treatment(cue="note")]


class EffortRemedy(TreatmentRemedy):
    treatment_name = "effort"

    def forms(self) -> list[Treatment]:
        profile = self.setup.profile
        level = higher_than(profile.effort, profile.model)
        return [Treatment(effort=level)] if level else []

    def why_not(self) -> str | None:
        effort = self.setup.profile.effort
        if not effort:
            return "its requests name no effort, and naming one can lower it"
        return super().why_not() if self.forms() else f"no level above `{effort}` is known"


class FlattenRemedy(TreatmentRemedy):
    treatment_name = "flatten"

    def forms(self) -> list[Treatment]:
        return [Treatment(flatten=True)]


TREATMENTS: tuple[type[Remedy], ...] = (ReplayRemedy, CueRemedy, EffortRemedy, FlattenRemedy)


def form_of(treatment: Treatment, name: str) -> str:
    """For the two remedies that have more than one."""
    if name == "replay":
        return "as text" if treatment.replay == "text" else "in its field"
    return "opened" if treatment.cue == "open" else "as a note"


def in_words(treatment: Treatment, name: str) -> str:
    if name == "replay":
        place = "each reply's text" if treatment.replay == "text" else "the history"
        return f"The model's own earlier reasoning is put back into {place}."
    if name == "cue":
        return (
            "Each reply's thinking is opened." if treatment.cue == "open" else "A note asks for full thought."
        )
    if name == "effort":
        return (
            f"The effort is raised to {treatment.effort}, which makes up for the loss and does not cure it."
        )
    return "Earlier turns are sent as one user message, so each new turn misses the prompt cache."


def _call(treatment: Treatment, name: str) -> str:
    if name == "replay":
        return f'replay("{treatment.replay}")'
    if name == "cue":
        return f'cue("{treatment.cue}")'
    return f'effort("{treatment.effort}")' if name == "effort" else "flatten"


def take_off(subject: Subject, store: Store, names: list[TreatmentName]) -> list[TreatmentName]:
    """Returns those of them that were in force."""
    profile = subject.profile()
    removed: list[TreatmentName] = [name for name in profile.treatment.names() if name in names]
    if removed:
        subject.treat(profile.treatment.without(*removed))
        with closing(subject.reopened()) as now:
            if kept := [name for name in removed if name in now.profile().treatment.names()]:
                raise Unavailable(f"the app's own middleware gives it {kept[0]}; take that out of its code")
    if "cue" in names and store.documents.get(CUE, profile.session):
        store.documents.delete(CUE, profile.session)
        removed.append("cue")
    for name in removed:
        MitigationLog(store, profile.session, action=name).add(TreatmentRemedy.tier, "removed")
    return removed
