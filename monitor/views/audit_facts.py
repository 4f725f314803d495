"""Gathers what an audit report is written from. It only reads."""

from ...audit.incidents.episodes import project_of
from ...audit.incidents.log import incidents
from ...audit.report.build import build_report
from ...audit.report.document import Report
from ...audit.report.facts import Facts, Harness, matching_baseline
from ...core.session import Session, fold
from ...core.settings import Settings
from ...core.store import Store
from ...core.text import plural
from ...discipline.state import discipline
from ...mitigation import brief, routing
from ...mitigation.extraction import as_checkpoint
from ...mitigation.rules import RULES
from ...mitigation.settings import MitigationSettings
from ...probes.baseline import stored_baselines
from ...probes.schedule import Schedule
from ..alerts.routes import AlertSettings
from ..summaries.summary import summarise


def audit(
    session: Session, target: str, store: Store | None, settings: Settings, cannot_ask: str | None
) -> Report:
    if store and (stored := store.session(session.id)):
        # A session read from a file has its measurements in the store.
        measured = (*stored.probe_results, *stored.mitigations, *stored.findings)
        session = fold([*session.events(), *measured])[session.id]
    ledger, project = discipline(session), project_of(session)
    row = summarise(session, settings.thresholds, ledger)
    facts = Facts(
        session=session,
        target=target,
        findings=row.findings,
        discipline=ledger,
        baseline=matching_baseline(session, stored_baselines(store)) if store else None,
        incidents=[
            incident
            for incident in incidents([store] if store else [])
            if incident.session == session.id or (incident.kind != "drift" and incident.project == project)
        ],
        harness=_harness(settings),
        settings=settings,
        cannot_ask=cannot_ask,
    )
    return build_report(facts, row.simulated)


def _harness(settings: Settings) -> Harness:
    return Harness(
        schedule=_schedule(settings.table(Schedule)),
        alert_routes=[
            (r.label, r.channel, r.severity, ", ".join(r.projects))
            for r in settings.table(AlertSettings).route
        ],
        automatic_tiers=[
            tier for tier in settings.table(MitigationSettings).automatic if isinstance(tier, int)
        ],
        prompt_rules=RULES,
        checkpoint=as_checkpoint("- each conclusion reached so far"),
        brief_sections=list(brief.SECTIONS),
        routing_rules=[" ".join((route.describe(), *route.evidence)) for route in routing.load()],
    )


def _schedule(schedule: Schedule) -> str | None:
    triggers = (
        schedule.every_turns and f"every {plural(schedule.every_turns, 'turn')}",
        schedule.every_tokens and f"every {plural(schedule.every_tokens, 'token')} of growth",
        schedule.on_suspect and "on a passive signal",
    )
    budget = f"within {plural(schedule.daily_calls, 'call')} and ${schedule.daily_dollars:g} a day"
    return ", ".join(str(part) for part in (*triggers, budget) if part) if schedule.enabled else None
