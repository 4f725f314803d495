"""A session's discipline: the one call that the monitor, the exporter and the commands make."""

from msgspec import Struct

from ..core.errors import InputError
from ..core.records import Finding
from ..core.session import Session
from . import decay
from .actions import Action, actions_of
from .breaches import Breach, breaches_in
from .decay import Compliance, ComplianceFall
from .excuses import excuses_in
from .findings import (
    breach_findings,
    claim_findings,
    fall_findings,
    finding,
    offer_of_checks,
    plan_findings,
    run_of_misses,
    turns,
)
from .has_tests import tested_since
from .ledger import Duty, duties_of, open_turn
from .plans import PlanReview, reviews_of
from .project import Project, find_project
from .propose import unchecked_rules
from .rules import Never, Obligation, RulesFile
from .unsupported import Claim, unsupported_claims

_NO_PROJECT = Project(None, None, RulesFile(obligation=()))


class Discipline(Struct, frozen=True, kw_only=True):
    rules_file: str | None
    obligations: tuple[Obligation, ...]
    duties: tuple[Duty, ...]  # in the order in which they fell due
    claims: tuple[Claim, ...]
    compliance: Compliance
    falls: tuple[ComplianceFall, ...]
    findings: tuple[Finding, ...] = ()
    prohibitions: tuple[Never, ...] = ()
    breaches: tuple[Breach, ...] = ()
    plans: tuple[PlanReview, ...] = ()

    @property
    def counts(self) -> tuple[int, int] | None:
        """Duties met, and duties met or missed. None while there are none."""
        overall = self.compliance.overall
        return (overall.met, overall.of) if overall.of else None

    def of(self, obligation: Obligation) -> list[Duty]:
        return [duty for duty in self.duties if duty.obligation == obligation.id]

    @property
    def outstanding(self) -> list[str]:
        """A sentence for each obligation that is still owed."""
        sentences: list[str] = []
        for obligation in self.obligations:
            if owed := [duty for duty in self.of(obligation) if duty.outstanding]:
                facts = [owed[-1].trigger, f"owed from {turns(duty.turn for duty in owed)}", owed[-1].reason]
                sentences.append(_sentence(obligation, facts))
        return sentences

    @property
    def in_doubt(self) -> list[str]:
        """A sentence for each obligation whose latest duty may or may not have been met."""
        return [
            _sentence(obligation, [duty.trigger, f"may be done already: {duty.reason}"])
            for obligation in self.obligations
            for duty in self.of(obligation)[-1:]
            if duty.state == "unknown" and duty.made_good is None
        ]


def _sentence(obligation: Obligation, facts: list[str]) -> str:
    return f"{obligation.id}: {obligation.then.describe()} ({'; '.join(filter(None, facts))})"


def discipline(session: Session, project: Project | None = None) -> Discipline:
    """By default under the rules of the session's folder. A broken rules file is a finding, not an error."""
    findings: list[Finding] = []
    if project is None:
        try:
            project = find_project(session.info.local_folder)
        except InputError as error:
            project = _NO_PROJECT
            findings.append(
                finding(
                    session,
                    "rules",
                    severity="warning",
                    statement=f"No duty is checked, since the rules cannot be read: {error}",
                    next_step="Correct that file.",
                )
            )
    actions = actions_of(session, project)
    since = tested_since(session, actions)
    obligations = project.obligations(tests_seen=since is not None)
    unfinished = open_turn(session)
    excuses = excuses_in(session)
    each = [duties_of(obligation, actions, unfinished, excuses) for obligation in obligations]
    if since and not project.obligations():
        # Nothing shows that there were tests before the session wrote some.
        each = [[duty for duty in own if duty.turn >= since] for own in each]
    duties = tuple(sorted((duty for own in each for duty in own), key=lambda duty: duty.time))
    compactions = [(c.time, session.turn_at(c.time)) for c in session.compactions]
    rapid = decay.rapid_turns(actions) if duties else set[int]()
    falls = tuple(found for own in each if (found := decay.fall(own, compactions, rapid)))
    claims = tuple(unsupported_claims(session, actions))
    breaches = tuple(breaches_in(session, project))
    plans = tuple(reviews_of(session, project, actions, duties))
    findings += fall_findings(session, falls, obligations, duties)
    if all(fall.recovered for fall in falls):
        findings += run_of_misses(session, obligations, duties)
    findings += claim_findings(session, claims)
    findings += breach_findings(session, breaches, project.rules.never)
    findings += plan_findings(session, plans, unfinished, breaches)
    findings += offer_of_checks(session, unchecked_rules(project))
    return Discipline(
        rules_file=str(project.file) if project.file else None,
        obligations=obligations,
        duties=duties,
        claims=claims,
        compliance=decay.compliance(duties, session.turns, compactions, rapid),
        falls=falls,
        findings=tuple(findings),
        prohibitions=project.rules.never,
        breaches=breaches,
        plans=plans,
    )


def work_of(session: Session) -> list[Action]:
    """Its edits and the commands that matter, as the ledger reads them."""
    try:
        return actions_of(session, find_project(session.info.local_folder))
    except InputError:
        return actions_of(session, _NO_PROJECT)
