"""Turns a run's samples into a stored ProbeResult and its findings."""

import time
import uuid
from dataclasses import dataclass, field
from statistics import median

from msgspec.structs import replace

from ..core.findings import describe, less_or_more
from ..core.own_spending import Spent
from ..core.records import SIMULATED_PREFIX, Event, Finding, Measurement, ProbeResult, Severity
from ..core.recovery import ON_OWN_WORK
from ..core.text import plural
from . import horizon
from .baseline import Baseline
from .collapse import COLLAPSED, Collapse, check_collapse
from .controls import Agreement
from .cost import Stop
from .probe import Sample, lengths
from .quality import pair, quality, skipping_is_confirmed, skipping_note, ungraded_note
from .run import ProbeRun, ProbeSetup
from .stats.verdict import ZERO_VARIANCE, has_zero_variance, ratios, thinking_share


@dataclass(frozen=True, kw_only=True)
class Evidence:
    baseline: Baseline  # as it was before the run
    clean: list[Sample]  # what `length` is measured against
    context: list[Sample]
    controls: list[Sample]
    short: list[Sample]  # what `growth` is measured against
    control: Measurement | None  # this run's clean samples against a baseline from earlier
    changed: bool  # The model no longer matches its baseline.
    shared: Agreement | None  # of the controls, with a baseline that was made elsewhere
    length: Measurement
    margin: float  # the drop that `steady` rules out
    onset: int
    floor: Measurement | None
    growth: Measurement | None
    series: str
    carried: int
    looks: int


@dataclass(frozen=True)
class DriftReport:
    result: ProbeResult
    spent: Spent
    stopped: Stop | None
    findings: list[Finding] = field(default_factory=list[Finding])
    evidence: Evidence | None = None
    collapse: Collapse | None = None
    stored: list[Event] = field(default_factory=list[Event])

    @property
    def headline(self) -> str:
        length = self.result.length
        headline = f"{length.verdict}: {describe(length).replace(', steady', '')}"
        if length.verdict == "steady" and self.result.margin:
            headline += f"; a drop of {self.result.margin:.0%} is ruled out"
        return marked(self.result, headline)


def marked(result: ProbeResult, statement: str) -> str:
    """A statement can be copied away from the demo's banner, so it says itself that no model made it."""
    return f"{statement} (simulated)" if result.simulated else statement


def unmeasured(run: ProbeRun, reason: str) -> DriftReport:
    """No verdict, as for want of a baseline. It is not stored, so it hides no earlier one."""
    result = replace(_result(run.setup, Measurement()), notes=(reason, *run.runner.notes()))
    return DriftReport(result, run.runner.meter.spent, run.runner.stopped)


def publish(run: ProbeRun, evidence: Evidence) -> DriftReport:
    """Stores the result and its findings, if the run added any sample, and returns them."""
    setup = run.setup
    clean = evidence.clean
    context = evidence.context[evidence.onset :]
    length = evidence.length
    mismatched = setup.match.mismatched
    judged = quality(clean, context, setup.thresholds, evidence.looks)
    drifted = length.verdict == "drift" and not mismatched
    collapse = (
        check_collapse(evidence.baseline.probes, evidence.baseline.samples, context) if drifted else None
    )
    result = replace(
        _result(setup, replace(length, verdict="inconclusive", interval=None) if mismatched else length),
        clean_samples=len(clean),
        margin=evidence.margin,
        thinking_share=_shares(clean, context),
        calls=run.runner.meter.spent.calls,
        dollars=run.runner.meter.spent.dollars,
        floor=None if mismatched else evidence.floor,
        growth=None if mismatched else evidence.growth,
        median_tokens=median(sample.tokens for sample in context) if context else None,
        depth=pair(judged.depth),
        self_checks=pair(judged.self_checks),
        accuracy=pair(judged.accuracy),
        effective_context=_update_horizon(setup, evidence),
        ratios=ratios(lengths(clean), lengths(evidence.context[evidence.carried :])),
        notes=(*_notes(setup, evidence), *([collapse.summary] if collapse else ()), *run.runner.notes()),
    )
    skips = skipping_is_confirmed(clean, context, setup.thresholds)
    claims = {
        "skipped_thinking": f"The model skips thinking here: {skipping_note(clean, context)}"
        if skips
        else "",
        "accuracy": _fewer_right(result) if judged.accuracy_fell else "",
        "self_checks": _fewer_checks(result) if judged.self_checks_fell else "",
        "model_change": _changed(evidence) if evidence.changed else "",
        "template_collapse": COLLAPSED if collapse and collapse.verdict == "collapse" else "",
    }
    findings = (
        []
        if mismatched
        else [_finding(result, kind, "warning", text) for kind, text in claims.items() if text]
    )
    events: list[Event] = []
    if len(evidence.context) > evidence.carried:
        decided = result.length.verdict != "inconclusive"
        cleared = _cleared(setup, result, [kind for kind, text in claims.items() if decided and not text])
        events = [result, *findings, *cleared]
        setup.record(events)
    return DriftReport(
        result, run.runner.meter.spent, run.runner.stopped, findings, evidence, collapse, events
    )


_NEXT_STEPS = {
    "skipped_thinking": "Check its recent work; a diagnosis can name the cause.",
    "accuracy": "Check its recent work; a diagnosis can name the cause.",
    "self_checks": "Add the prompt rules from `driftscope rules`; a diagnosis can name the cause.",
    "model_change": "Check the model and effort; if they are as you want, run `driftscope baseline --fresh`.",
    "template_collapse": "Word your prompts differently, as a diagnosis suggests; compacting will not help.",
}
_NOT_REPEATED = {
    "skipped_thinking": "skipped thinking",
    "accuracy": "more wrong answers",
    "self_checks": "fewer self-checks",
    "model_change": "a change of model",
    "template_collapse": "one pattern for every problem",
}


def _result(setup: ProbeSetup, length: Measurement) -> ProbeResult:
    return ProbeResult(
        session=setup.session.id,
        id=f"probe-{uuid.uuid4().hex}",
        time=time.time(),
        length=length,
        model=setup.profile.model,
        domain=setup.match.probe_set.domain,
        context_tokens=setup.profile.context_tokens,
        simulated=setup.session.id.startswith(SIMULATED_PREFIX),
    )


def _finding(result: ProbeResult, kind: str, severity: Severity, statement: str) -> Finding:
    return Finding(
        session=result.session,
        id=f"{result.id}/{kind}",
        time=result.time,
        kind=kind,
        severity=severity,
        statement=marked(result, statement),
        evidence=(
            f"{result.length.samples} {result.domain} probes against {result.clean_samples} fresh answers",
            *result.notes,
        ),
        samples=result.length.samples,
        next_step="" if severity == "info" else _NEXT_STEPS[kind],
        actions=() if severity == "info" or kind == "model_change" else ("diagnose",),
    )


def _cleared(setup: ProbeSetup, result: ProbeResult, kinds: list[str]) -> list[Finding]:
    stored = setup.store.session(setup.session.id)
    # Probes cannot clear what was seen on the session's own work.
    findings = stored.findings if stored else ()
    # Nor can they clear what the probes of another domain found.
    domains = {each.id: each.domain for each in stored.probe_results} if stored else {}
    latest = {
        each.kind: "info"
        if ON_OWN_WORK in each.data or domains.get(each.id.partition("/")[0], result.domain) != result.domain
        else each.severity
        for each in findings
    }
    return [
        _finding(result, kind, "info", f"The latest probes no longer show {_NOT_REPEATED[kind]}")
        for kind in kinds
        if latest.get(kind, "info") != "info"
    ]


def _shares(clean: list[Sample], context: list[Sample]) -> tuple[float, float] | None:
    fresh = thinking_share(lengths(clean))
    here = thinking_share(lengths(context))
    return None if fresh is None or here is None else (round(fresh, 3), round(here, 3))


def _fewer_right(result: ProbeResult) -> str:
    if result.accuracy is None:
        return ""
    fresh, here = result.accuracy
    return f"The model gets {here:.0%} of the probes right here, against {fresh:.0%} in a fresh session"


def _fewer_checks(result: ProbeResult) -> str:
    if result.self_checks is None:
        return ""
    fresh, here = result.self_checks
    return f"The model checks itself {here:.1f} times a thought here, against {fresh:.1f} in a fresh session"


def _changed(evidence: Evidence) -> str:
    change = less_or_more(evidence.control or Measurement())
    return f"The model or a setting changed: even a fresh session thinks {change} than before"


def _notes(setup: ProbeSetup, evidence: Evidence) -> list[str]:
    notes = [setup.match.caveat] if setup.match.caveat else []
    if evidence.changed:
        notes.append("The earlier baseline no longer holds, so this run's own fresh answers stand in for it.")
    if evidence.shared == "differ":
        change = less_or_more(evidence.control or Measurement())
        notes.append(
            f"A fresh session thinks {change} here than where the baseline was made, so it gets its own."
        )
    elif evidence.shared == "agree":
        notes.append(
            f"The baseline was made elsewhere, and {plural(len(evidence.controls), 'control')} agree."
        )
    if evidence.carried:
        notes.append(f"Includes {plural(evidence.carried, 'sample')} from earlier runs that were undecided.")
    notes += filter(None, (evidence.baseline.why_unverified(), evidence.baseline.warning()))
    notes += filter(None, [ungraded_note(evidence.clean, evidence.context)])
    if any(sample.estimated for sample in evidence.clean):
        notes.append("Reasoning counts are estimated; the API reports none.")
    if skipped := skipping_note(evidence.clean, evidence.context):
        notes.append(f"{skipped}, so no all-clear is given.")
    if has_zero_variance(lengths(evidence.clean)):
        notes.append(ZERO_VARIANCE)
    return notes


def _update_horizon(setup: ProbeSetup, evidence: Evidence) -> int | None:
    """A steady context has lost nothing to growth either, so it counts without a measured floor."""
    profile = setup.profile
    length = evidence.length
    rules_out_drift = length.interval and length.interval[0] > 1 - setup.thresholds.drift
    growth = evidence.growth or (length if length.verdict == "steady" and rules_out_drift else None)
    if not profile.model:
        return None
    domain = setup.match.probe_set.domain
    if growth is None or not profile.context_tokens or evidence.changed:
        return horizon.horizon(setup.store, profile.model, domain, profile.effort).effective_context
    points = [horizon.Point(profile.context_tokens, growth, evidence.series)]
    return horizon.record(
        setup.store,
        setup.thresholds,
        profile.model,
        domain,
        profile.effort,
        points,
        evidence.floor,
        profile.server,
    ).effective_context
