"""Tells context drift from template collapse and from a change of model, and finds the drift's cause."""

import time
from collections import Counter
from itertools import pairwise

from msgspec.structs import replace

from ...core.findings import SHORT_CONTEXT_REMEDY, change_with_range, current_probe, probe_evidence
from ...core.records import Finding, Measurement
from ...core.subject import View
from ...core.text import one_line, plural, short_count
from ..baseline import extend
from ..collapse import COLLAPSED, Collapse, check_collapse
from ..drift import run_probes
from ..drift_report import DriftReport, Evidence, marked, unmeasured
from ..floor import SHORT_ARM
from ..probe import Sample, lengths
from ..run import ProbeRun, ProbeSetup
from ..stats.verdict import measure
from . import skipping
from .bisection import Bisection, Bisector
from .locate import Locator
from .record import VARIED_PROMPTS, Culprit, Diagnosis, name_of
from .settings import DiagnosisSettings
from .size import weigh_size
from .stored import remember

# Calls in context, as the benchmark has them: to confirm the drift, to weigh size, and to search.
_USUAL_PROBES = 10
_USUAL_FOR_SIZE = 8
_USUAL_SEARCH = 60
_USUAL_PREFIXES = 6
_FLOOR_ROUNDS = 3
_NOT_PROBED = "Whether its thoughts are also shorter was not tested; probes show that."
_NOT_SEARCHED = "The context cannot be searched for the cause"
_COMPACT = "Compact, and hand off if the drop outlasts that."


def plan_diagnosis(setup: ProbeSetup) -> tuple[str, ...]:
    """What a diagnosis would do and cost, for the user to agree to."""
    if obstacle := setup.subject.why_not("edit"):
        what = f"{_NOT_SEARCHED}: {obstacle}"
        return (*setup.estimate(_USUAL_PROBES, _USUAL_PROBES).lines(), what, *setup.describe())
    most = setup.settings.table(DiagnosisSettings).bisection_calls
    by_size = setup.estimate(_USUAL_PROBES + _USUAL_FOR_SIZE, _USUAL_PROBES, 2)
    with_search = setup.estimate(
        by_size.in_context_calls + min(_USUAL_SEARCH, most), _USUAL_PROBES, _USUAL_PREFIXES
    )
    dollars = by_size.dollars()
    cheaper = f"{by_size.calls} calls" + ("" if dollars is None else f" and ${dollars:.2f}")
    what = (
        f"If size alone explains the drift, it ends after about {cheaper}. "
        f"If not, it searches the context in at most {most} more."
    )
    return (*with_search.lines(), *skipping.plan_lines(setup), what, *setup.describe())


def diagnose(run: ProbeRun) -> tuple[Diagnosis, DriftReport]:
    """Stores the diagnosis as a finding, and any culprits for compaction to take first."""
    skipped = skipping.check_skipping(run)
    if skipped and skipped.confirmed:
        finding = skipping.finding_of(run.setup, skipped)
        run.setup.record([finding])
        probe = current_probe(run.setup.session)
        if not (probe and probe.length.verdict == "drift"):
            return _of_skipping(finding), unmeasured(run, _NOT_PROBED)
    report = run_probes(run, splits_drop=False)
    result, evidence = report.result, report.evidence
    if evidence is None or not result.length.samples:
        return Diagnosis(
            diagnosis="inconclusive", statement="Nothing was measured", evidence=[*result.notes]
        ), report
    baseline = evidence.baseline
    collapse = check_collapse(baseline.probes, baseline.samples, evidence.context[evidence.onset :])
    changes = _changes(run.setup, evidence)
    found = _choose(run, report, collapse, evidence.changed or bool(changes))
    found.statement, found.collapse = marked(result, found.statement), collapse
    lines = [*found.evidence, *probe_evidence(result), *_clean_arm(evidence), *changes, *_pile_up(evidence)]
    lines += [f"On its own last steps, {skipped.counts}."] if skipped and skipped.here else []
    found.evidence = list(dict.fromkeys([*lines, collapse.summary, *run.runner.notes()]))
    run.setup.store.add([_finding(run.setup, report, found)])
    return found, report


def _of_skipping(finding: Finding) -> Diagnosis:
    return Diagnosis(
        diagnosis="skipped_thinking",
        statement=finding.statement,
        remedy=finding.next_step,
        actions=finding.actions,
        evidence=[*finding.evidence, _NOT_PROBED],
    )


def _choose(run: ProbeRun, report: DriftReport, collapse: Collapse, changed: bool) -> Diagnosis:
    length = report.result.length
    if collapse.verdict == "collapse" and not run.setup.match.mismatched:
        return Diagnosis(
            diagnosis="template_collapse",
            statement=COLLAPSED,
            remedy="Open each task in another way, such as those suggested; compacting will not help.",
            prompts=VARIED_PROMPTS,
        )
    if length.verdict == "drift":
        return _context_drift(run, report)
    if changed:
        return Diagnosis(
            diagnosis="model_change",
            statement="The model or a setting changed, and the context is not shown to be at fault",
            remedy="Restore the setting; if it is as you want, run `driftscope baseline --fresh`.",
        )
    if length.verdict == "steady":
        return Diagnosis(diagnosis="none", statement="No drift: the model thinks about as much as ever")
    statement = "Inconclusive: the probes so far cannot tell whether the model thinks less"
    return Diagnosis(
        diagnosis="inconclusive",
        statement=statement,
        remedy="Probe again for more samples.",
        actions=("probe",),
    )


def _context_drift(run: ProbeRun, report: DriftReport) -> Diagnosis:
    found = Diagnosis(
        diagnosis="context_drift",
        statement="The context causes the drift, but which part of it is unknown",
        remedy=_COMPACT,
        actions=("compact", "handoff"),
    )
    evidence = report.evidence
    if obstacle := run.setup.subject.why_not("edit"):
        found.evidence.append(f"{_NOT_SEARCHED}: {obstacle}")
    if obstacle or evidence is None or run.runner.stopped:
        return found
    whole = evidence.context[evidence.onset :]
    # What any short context costs is no block's doing, and not that of size either.
    reference = _low_floor(run, evidence, found) or evidence.clean
    drop = measure(lengths(reference), lengths(whole), run.setup.thresholds)
    if reference is not evidence.clean:
        found.evidence.append(f"The growth alone (this session against a short one): {_ratio(drop)}")
    if reference is not evidence.clean and (drop.ratio or 0) > 1 - run.setup.thresholds.drift:
        found.cause = "cumulative"
        found.statement = "This model thinks less after any conversation, even a short one"
        found.remedy = SHORT_CONTEXT_REMEDY
        found.actions = ("mitigate",)
        return found
    size = weigh_size(run.sampler(), reference, whole, drop)
    found.evidence.append(f"With filler of the same size for every message: {_ratio(size.length)}")
    if size.is_void:
        found.evidence.append("Filler made the model skip its thinking, so that says nothing of size.")
    if size.explains:
        found.cause = "cumulative"
        found.statement = "The drift comes from the size of the context, and from no one message"
        remember(run.setup.store, run.setup.session.id, ())
    settings = run.setup.settings.table(DiagnosisSettings)
    if (settings.always_search or not size.explains) and not run.runner.stopped:
        calls = settings.bisection_calls
        # The clean samples are many, so they say best what is usual for each probe.
        floor = measure(lengths(evidence.clean), lengths(reference), run.setup.thresholds).ratio
        locator = Locator(run.sampler(), evidence.clean, floor or 1)
        locator.add(View(), whole)
        _explain(run.setup, Bisector(run.sampler(), reference, locator, calls).run(), size.length, found)
    return found


def _low_floor(run: ProbeRun, evidence: Evidence, found: Diagnosis) -> list[Sample]:
    """Samples in a short context, if that alone shortens the thinking. They are kept with the baseline."""
    setup = run.setup
    if not setup.probing.floor:
        return []
    short = list(evidence.short)
    round_size = len(evidence.baseline.probes)

    def floor() -> Measurement:
        return measure(lengths(evidence.clean), lengths(short), setup.thresholds, _FLOOR_ROUNDS)

    while len(short) < _FLOOR_ROUNDS * round_size and not run.runner.stopped:
        so_far = floor()
        if so_far.verdict == "drift" or (so_far.ratio or 0) > 1 - setup.thresholds.drift:
            break
        fresh = run.compare({"short": SHORT_ARM}, "measuring a short context", None, 1).samples["short"]
        short += fresh
        if not evidence.changed:
            extend(setup.store, replace(evidence.baseline), (), fresh)
    found.evidence.append(f"A short conversation against a fresh one: {_ratio(floor())}")
    return short if floor().verdict == "drift" else []


def _explain(setup: ProbeSetup, bisection: Bisection, with_filler: Measurement, found: Diagnosis) -> None:
    for block, effect in bisection.culprits:
        drop = round(1 - (effect.ratio or 0), 3)
        interval = effect.interval and (round(1 - effect.interval[1], 3), round(1 - effect.interval[0], 3))
        found.blocks.append(
            Culprit(
                message_index=block.message_index,
                turn=block.turn,
                source=block.source,
                tool=block.tool_name,
                tokens=block.tokens,
                drop=drop,
                interval=interval,
                samples=effect.samples,
                preview=one_line(block.text, 160),
                time=block.time,
            )
        )
        found.evidence.insert(0, f"Culprit: {name_of(block)}. With it against without: {_ratio(effect)}")
    found.evidence += [f"Not confirmed: {name_of(block)}: {_ratio(m)}" for block, m in bisection.cleared]
    found.evidence += [
        f"Without {s.replace('_', ' ')}, against with: {_ratio(m)}" for s, m in bisection.sources.items()
    ]
    if bisection.remaining:
        found.evidence.append(f"Without the suspects, against the baseline: {_ratio(bisection.remaining)}")
    found.evidence.append(f"The search took {plural(bisection.calls, 'call')}.")
    if found.blocks:
        found.cause = "block"
        culprits = " and ".join(map(_in_words, found.blocks))
        if bisection.remaining and bisection.remaining.verdict == "drift":
            found.statement = f"Only a part of the drift comes from {culprits}"
            found.remedy = "The drop outlasts its removal, so look for more like it, or try each remedy."
            found.actions = ("mitigate",)
        else:
            found.statement = f"The drift comes from {culprits}"
            found.remedy = "Compact it, which takes that out first."
            found.actions = ("compact",)
    elif bisection.signed_thinking_costs:
        found.statement = "The drift comes from earlier thinking, which can only be removed as a whole"
    elif (with_filler.ratio or 0) > 1 - setup.thresholds.drift:
        found.statement = "Size does not seem to cause the drift, but no one message was confirmed to"
    elif bisection.settled:
        found.cause = "cumulative"
        found.statement = "The drift comes from the context as a whole, and from no one message"
    if found.cause:
        remember(setup.store, setup.session.id, (block for block, _ in bisection.culprits))


def _in_words(culprit: Culprit) -> str:
    what = f"{one_line(culprit.tool, 40)} output" if culprit.tool else culprit.source.replace("_", " ")
    return f"~{short_count(culprit.tokens)} tokens of {what} in turn {culprit.turn}"


def _changes(setup: ProbeSetup, evidence: Evidence) -> list[str]:
    session, lines = setup.session, list[str]()
    for name in ("model", "effort"):
        seen = [(value, call.time) for call in session.main_calls if (value := getattr(call, name))]
        steps = [(a, b, at) for (a, _), (b, at) in pairwise(seen) if a != b]
        if steps and seen[0][0] != seen[-1][0]:
            lines.append(
                "The session's {} went from {} to {} in turn {}.".format(
                    name, *steps[-1][:2], session.turn_at(steps[-1][2])
                )
            )
    before, now = ({s.model for s in own if s.model} for own in (evidence.baseline.samples, evidence.context))
    if before and now and before.isdisjoint(now):
        lines.append(
            f"The baseline was answered by {', '.join(sorted(before))}, these probes by "
            f"{', '.join(sorted(now))}."
        )
    return lines


def _clean_arm(evidence: Evidence) -> list[str]:
    if evidence.control is None:
        return ["The baseline is from this run, so an earlier change of model would not show in it."]
    return [f"A fresh session now, against the baseline: {_ratio(evidence.control)}"]


def _pile_up(evidence: Evidence) -> list[str]:
    now = [*evidence.context, *evidence.controls]
    (value, count), *_ = Counter(sample.tokens for sample in now).most_common(1)
    before = sum(sample.tokens == value for sample in evidence.baseline.samples)
    if not value or count < max(len(now) / 3, 4) or before > len(evidence.baseline.samples) / 10:
        return []
    return [f"{count} of {len(now)} replies thought exactly {value:,} tokens, as under a fixed budget."]


def _ratio(measurement: Measurement) -> str:
    if measurement.ratio is None:
        return "not measured"
    return f"{change_with_range(measurement)}, {plural(measurement.samples, 'new probe')}"


def _finding(setup: ProbeSetup, report: DriftReport, found: Diagnosis) -> Finding:
    place = [("turn", block.turn) for block in found.blocks[:1]]
    return Finding(
        session=setup.session.id,
        id=f"{report.result.id}/diagnosis",
        time=time.time(),
        kind="diagnosis",
        # The probes' own findings raise the alert. This explains them, and should not outlive them as one.
        severity="info",
        statement=found.statement,
        evidence=(*found.evidence, *(f"Try: {prompt}" for prompt in found.prompts)),
        samples=report.result.length.samples + sum(block.samples for block in found.blocks),
        next_step=found.remedy,
        actions=found.actions,
        at=found.blocks[0].time if found.blocks else None,
        data=(
            ("diagnosis", found.diagnosis),
            ("cause", found.cause),
            ("culprits", len(found.blocks)),
            *place,
        ),
    )
