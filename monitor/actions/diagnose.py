"""Diagnose: what kind of decay is it, and which part of the context causes it?"""

from dataclasses import dataclass

from ...core.control import Control
from ...core.own_spending import Spent
from ...core.records import Measurement
from ...probes.cost import raise_if_down
from ...probes.diagnosis.differential import diagnose, plan_diagnosis
from ...probes.diagnosis.record import Diagnosis
from ...probes.diagnosis.settings import DiagnosisSettings
from .plan import Message, Plan
from .probing import ProbingOptions, cancelled, run_on, setup_for
from .targets import Target


@dataclass(frozen=True)
class DiagnoseResult:
    diagnosis: Diagnosis
    length: Measurement  # of the probes that came first
    spent: Spent
    cancelled: bool


def prepare(target: Target, options: ProbingOptions | None = None) -> Plan[DiagnoseResult]:
    setup = setup_for(target, options or ProbingOptions(), target.settings.table(DiagnosisSettings).caps)

    def run(control: Control) -> DiagnoseResult:
        diagnosis, report = diagnose(run_on(setup, control, "diagnose"))
        length = report.result.length
        raise_if_down(
            report.stopped, measured=length.samples > 0 or diagnosis.diagnosis == "skipped_thinking"
        )
        return DiagnoseResult(diagnosis, length, report.spent, control.cancel.is_set())

    return Plan(title="Diagnose this session", lines=plan_diagnosis(setup), run=run)


def message(result: DiagnoseResult) -> Message:
    if result.cancelled:
        return cancelled(result.spent)
    found = result.diagnosis
    details = (*found.suggestions(), *found.observations(), f"Spent: {result.spent}")
    return Message(found.statement, details, found.remedy, found.actions)
