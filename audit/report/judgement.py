"""Sections 4 to 6: what is done about drift, what it is, and what it stops."""

import math
from collections.abc import Iterator

from ...core.findings import current_probe, describe
from ...core.records import Finding, Measurement, Mitigation
from ...core.session import Session
from ...core.text import plural, short_count
from ..gate.settings import GateSettings
from ..incidents.record import IncidentSettings, when
from .document import Block, Items, Missing, Text, Verbatim, as_background, table
from .facts import Facts

_DIAGNOSES = (
    ("context_drift", "yes", "no", "Varied wording; grows with the context", "The four tiers"),
    ("template_collapse", "yes", "often", "The same openings whatever the problem", "Vary the prompts"),
    ("model_change", "yes", "yes", "Model or effort changed; counts pile up", "A new baseline, or route"),
)

_ITS_OWN_COMPACTION = 10  # seconds between a compaction and the remedy that made it


def mitigation_pipeline(facts: Facts) -> Iterator[Block]:
    limits = facts.settings.thresholds
    harness = facts.harness
    session = facts.session
    horizon = next(
        (r.effective_context for r in reversed(session.probe_results) if r.effective_context), None
    )
    due = f"~{short_count(horizon * limits.compact_at)} tokens, " if horizon else ""
    tiers = (
        (1, "Prompt rules", f"A confirmed drop of {limits.drift:.0%}"),
        (2, "Compaction", f"At {due}{limits.compact_at:.0%} of the effective reasoning context, or on drift"),
        (3, "Handoff", f"A drop of {limits.handoff:.0%} that outlasts tiers 1 and 2"),
        (4, "Routing", "A peer model is measured to have a longer horizon"),
    )
    rows = ((*tier, tier[0] in harness.automatic_tiers) for tier in tiers)
    yield as_background(table("Tiers, in order", ("Tier:,", "Action", "Trigger", "Automatic"), rows))
    tried = "Remedies were tried in this session" if session.mitigations else "No remedy was tried"
    yield Text(f"{tried}. In order, they are prompt rules, compaction, handoff and routing.")
    if horizon is None:
        yield facts.unmeasured("The context size at which reasoning starts to fall", "probe", "--sweep")
    if session.mitigations:
        yield table(
            "Effects in this session",
            ("Turn:,", "Tier:,", "Action", "Outcome", "Before", "After", "Tokens before:,", "Tokens after:,"),
            (
                (
                    *(session.turn_at(m.time), m.tier, m.action, m.outcome.replace("_", " ")),
                    *(*map(_effect, _around(m, session)), m.tokens_before, m.tokens_after),
                )
                for m in session.mitigations
            ),
        )
    if not any(_around(m, session)[1] for m in session.mitigations):
        yield facts.unmeasured("The effect of any tier", "mitigate")
    yield as_background(Verbatim("Prompt rules", harness.prompt_rules))
    yield as_background(Verbatim("Checkpoint format", harness.checkpoint))
    yield as_background(Items("Sections of a handoff brief", harness.brief_sections))
    if harness.routing_rules:
        yield Items("Routing rules", harness.routing_rules)
    else:
        yield Missing(
            "A peer with a longer horizon: there is no routing rule", "driftscope routing", background=True
        )


def chosen_diagnosis(facts: Facts) -> str | None:
    finding = facts.finding("diagnosis")
    return str(dict(finding.data).get("diagnosis", "inconclusive")) if finding else None


def differential_diagnosis(facts: Facts) -> Iterator[Block]:
    chosen = chosen_diagnosis(facts)
    diagnosis = facts.finding("diagnosis")
    indicators = table(
        "Indicators",
        ("Diagnosis", "Shorter in context", "Shorter when clean", "Other signs", "Remedy", "Chosen"),
        (
            (name.replace("_", " "), *rest, name == chosen if chosen else "not tested")
            for name, *rest in _DIAGNOSES
        ),
    )
    yield indicators if diagnosis else as_background(indicators)
    if diagnosis:
        yield _finding(facts, diagnosis, f"Diagnosis in turn {facts.session.turn_at(diagnosis.time)}")
        if facts.probe and (facts.probe.time > diagnosis.time or not current_probe(facts.session)):
            yield Text("The session has been probed again, or its context replaced, since that diagnosis.")
    else:
        yield facts.unmeasured("Which diagnosis holds, and its cause", "diagnose")
    influence = [finding for finding in facts.findings if finding.kind.startswith("influence")]
    apart = (diagnosis, *influence, *facts.discipline.findings)
    yield from (_finding(facts, finding, "Finding") for finding in facts.findings if finding not in apart)
    yield from _discipline(facts)
    yield from (_finding(facts, finding, "Influence") for finding in influence)
    if not influence:
        yield facts.unmeasured("Whether the last conclusion survives other inputs", "influence")


def _discipline(facts: Facts) -> Iterator[Block]:
    ledger = facts.discipline
    if ledger.duties:
        yield table(
            "Discipline",
            ("Obligation", "Due:,", "Met:,", "Missed turns"),
            (
                (
                    *(obligation.id, len(duties), sum(duty.state == "met" for duty in duties)),
                    ", ".join(str(duty.turn) for duty in duties if duty.state == "missed") or "none",
                )
                for obligation in ledger.obligations
                if (duties := ledger.of(obligation))
            ),
        )
    else:
        yield Text("No duty fell due under the rules in force.")
    yield from (_finding(facts, finding, "Discipline") for finding in ledger.findings)


def gating_policy(facts: Facts) -> Iterator[Block]:
    limits = facts.settings.thresholds
    rules = facts.settings.table(IncidentSettings)
    margin = facts.settings.table(GateSettings).margin
    reviews = (
        f"Incidents are reviewed within {plural(rules.review_every_days, 'day')}."
        if rules.review_every_days
        else "There is no regular review of incidents."
    )
    policy = table(
        "Policy",
        ("Gate", "Rule"),
        (
            (
                "Before deployment",
                f"A build passes only if the data show its length on hard probes within ±{margin:.0%} "
                "of the reference's at turns 0, 50 and 200, and its accuracy within "
                f"{limits.accuracy_margin * 100:.0f} points.",
            ),
            (
                "Incident",
                f"A confirmed drop of {limits.handoff:.0%} that grew with the session, with no recovery "
                f"or handoff within {plural(rules.grace_turns, 'turn')} or {rules.grace_minutes:g} minutes.",
            ),
            (
                "Harness review",
                f"{rules.review_after} incidents of a project in {plural(rules.review_days, 'day')}.",
            ),
            ("Regular review", reviews),
            (
                "Rollback",
                f"A build's sessions are shown to reason over {rules.rollback_margin:.0%} less on probes "
                f"than the previous build's, with at least {rules.rollback_sessions} sessions of each.",
            ),
        ),
    )
    yield as_background(policy)
    yield Text(
        f"A new build must stay within ±{margin:.0%} of the last on hard probes. "
        f"A confirmed drop of {limits.handoff:.0%} that goes untreated is an incident. {reviews}"
    )
    if facts.incidents:
        rows = ((i.id, i.kind.replace("_", " "), i.state, when(i.opened), i.title) for i in facts.incidents)
        yield table(
            "Incidents of this session and its project", ("Incident", "Kind", "State", "Opened", "What"), rows
        )
    else:
        yield Text(
            "No incident is on record for this session."
            + ("" if facts.probe else " It takes probes to open one.")
        )
    info = facts.session.info
    build = f"build {info.build or info.version}" if info.build or info.version else "this build"
    yield Missing(
        f"Whether {build} passes the gate: an audit does not run it",
        "driftscope gate candidate.toml --reference reference.toml",
        background=True,
    )


def _around(remedy: Mitigation, session: Session) -> tuple[Measurement | None, Measurement | None]:
    """What its own trial measured, or else the probes on either side of it, up to any other change."""
    if remedy.outcome != "applied" or (remedy.after and remedy.after.samples):
        return remedy.before, remedy.after if remedy.after and remedy.after.samples else None
    changes = [m.time for m in session.mitigations if m.outcome == "applied" and m is not remedy]
    changes += [c.time for c in session.compactions if abs(c.time - remedy.time) > _ITS_OWN_COMPACTION]
    start = max((time for time in changes if time < remedy.time), default=-math.inf)
    end = min((time for time in changes if time > remedy.time), default=math.inf)
    before = [result.length for result in session.probe_results if start < result.time <= remedy.time]
    after = [result.length for result in session.probe_results if remedy.time < result.time < end]
    return remedy.before or next(reversed(before), None), next(iter(after), None)


def _effect(measured: Measurement | None) -> str:
    return describe(measured) if measured else "not measured"


def _finding(facts: Facts, finding: Finding, label: str) -> Items:
    severity = "" if finding.severity == "info" else f", {finding.severity}"
    next_step = [f"Next: {facts.next_step(finding)}"] if finding.next_step else []
    return Items(
        f"{label}{severity}: {finding.statement} (n={finding.samples})", [*finding.evidence, *next_step]
    )
