"""The seven sections, in order."""

from ...core.findings import describe
from ...core.text import plural
from . import judgement, measurement
from .document import Items, Report, Section, Text, Verbatim
from .facts import Facts
from .risk import main_risk


def build_report(facts: Facts, simulated: bool = False) -> Report:
    session, probe, risk = facts.session, facts.probe, main_risk(facts)
    parts = {
        "Drift Surface": measurement.drift_surface(facts),
        "Probe Set": measurement.probe_set(facts),
        "Instrumentation": measurement.instrumentation(facts),
        "Mitigation Pipeline": judgement.mitigation_pipeline(facts),
        "Differential Diagnosis": judgement.differential_diagnosis(facts),
        "Gating Policy": judgement.gating_policy(facts),
        "Main Risk": (
            Text(risk.statement),
            Items("Why this one", [risk.evidence]),
            Verbatim(f"Control: {risk.control}", risk.command),
        ),
    }
    identity = (
        session.info.agent,
        session.model,
        plural(session.turns, "turn"),
        plural(len(session.calls), "call"),
    )
    measured = (
        f"Last probes: {describe(probe.length)}." if probe else "Never probed, so drift is not measured."
    )
    return Report(
        session=session.id,
        summary=f"{', '.join(filter(None, identity))}. {measured}",
        simulated=simulated or any(result.simulated for result in session.probe_results),
        verdict=probe.length.verdict if probe else None,
        diagnosis=judgement.chosen_diagnosis(facts),
        main_risk=risk.name,
        sections=[Section(n, title, list(blocks)) for n, (title, blocks) in enumerate(parts.items(), 1)],
    )
