"""One test of a session for drift.

1. Probes are asked in the session's context, and their reasoning lengths compared with clean ones after each
   reply, until there is a verdict or the budget ends. An undecided run's samples carry over to the next.
2. If the baseline is from an earlier run, fresh clean samples ("controls") check that the model still
   matches it. If it does not, the context is judged against the controls alone.
3. On drift, probes in a short context split the drop in two: the "floor", which any context costs, and
   the "growth" that came with this session. A quick test leaves that out.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..core.findings import describe
from ..core.records import Measurement
from . import series
from .baseline import Baseline, extend, split_off
from .controls import MOST_CONTROLS, Agreement, agreement
from .drift_report import DriftReport, Evidence, publish, unmeasured
from .floor import SHORT_ARM
from .probe import Sample, lengths
from .quality import skipping_is_confirmed
from .run import ProbeRun, ProbeSetup
from .runner import Arm
from .screening import CLEAN_ARM
from .stats.verdict import AllClear, judge, measure, watch

_ARMS = {"context": Arm(), "clean": CLEAN_ARM, "short": SHORT_ARM}
_OWN_CONTROLS = 2  # the fewest, with a baseline from an earlier run
_SHARED_CONTROLS = 4  # and with one from another project, version or prompt
_FLOOR_ROUNDS = 4
_CLEAN_A_SAMPLE = 1.5  # Clean samples cost under half as much, so this many are kept for each in context.
_ENDLESS = 1e12  # tokens
_MOST_QUICK_SAMPLES = 24
_FEWEST_TO_CLEAR = 7
# What a healthy session takes on average; see bench/probe_runs.py.
_USUAL_SAMPLES = {True: 10, False: 24}


def plan_probes(setup: ProbeSetup, quick: bool = False) -> tuple[str, ...]:
    """What a usual run would do and cost, for the user to agree to."""
    cached = setup.cached_baseline()
    controls = (
        0 if cached is None else _OWN_CONTROLS if cached.key == setup.baseline_key else _SHARED_CONTROLS
    )
    estimate = setup.estimate(min(_USUAL_SAMPLES[quick], setup.probing.max_samples), controls)
    promise = f"Its all-clear rules out a drop of {AllClear.of(setup.thresholds, quick).margin:.0%}."
    return (*estimate.lines(), promise, *setup.describe())


def run_probes(
    run: ProbeRun, max_samples: int | None = None, quick: bool = False, splits_drop: bool = True
) -> DriftReport:
    """Asks up to `max_samples` probes in context. Stores the result, with its findings, and returns it."""
    baseline = run.baseline()
    if not baseline.usable:
        return unmeasured(run, baseline.shortfall())
    most = run.setup.probing.max_samples
    test = _DriftTest(
        run, baseline, max_samples or (min(most, _MOST_QUICK_SAMPLES) if quick else most), quick
    )
    evidence = test.gather(splits_drop and not quick)
    test.keep_samples(evidence)
    return publish(run, evidence)


class _Judgement(NamedTuple):
    length: Measurement
    onset: int  # the first in-context sample that belongs to the drop


class _DriftTest:
    def __init__(self, run: ProbeRun, baseline: Baseline, max_samples: int, quick: bool) -> None:
        self._setup = run.setup
        self._thresholds = run.setup.thresholds
        self._all_clear = AllClear.of(self._thresholds, quick)._replace(
            fewest=min(len(baseline.probes), _FEWEST_TO_CLEAR)
        )
        self._runner = run.runner
        self._sampler = run.sampler()
        self._baseline = baseline
        self._is_shared = baseline.key != run.setup.baseline_key
        self._fewest_controls = 0
        if baseline.created < run.started:
            self._fewest_controls = _SHARED_CONTROLS if self._is_shared else _OWN_CONTROLS
        self._round_size = len(baseline.probes)
        # Accuracy, self-checks and collapse need a reply to each probe.
        self._fewest_samples = 0 if quick else self._round_size
        self._samples_left = max_samples  # in context
        self._series = series.resume(run.setup, baseline)
        self._carried = len(self._series.samples)  # from earlier runs
        self._context = self._series.samples
        self._controls: list[Sample] = []
        self._new_short: list[Sample] = []
        self._agreement: Agreement = "unsure" if self._fewest_controls else "agree"
        self._next_probe = {name: itertools.cycle(baseline.probes) for name in _ARMS}
        # Go on round the probes, so that short runs do not all ask the first few.
        for name, asked in (("context", self._carried), ("clean", len(baseline.samples))):
            for _ in range(asked % self._round_size):
                next(self._next_probe[name])

    def gather(self, splits_drop: bool) -> Evidence:
        """Takes the three steps."""
        length, onset = self._sample_until_verdict()
        floor = None
        growth = None
        can_split = splits_drop and self._setup.probing.floor
        if length.verdict == "drift" and can_split:
            floor, growth = self._split_drop(onset)
            latest = judge(
                lengths(self._clean), lengths(self._context[onset:]), self._thresholds, self._all_clear
            )
            length = latest if latest.verdict == "drift" else length
        has_controls = self._fewest_controls and self._controls
        return Evidence(
            baseline=replace(self._baseline),  # a copy, as `keep_samples` extends it
            clean=self._clean,
            context=self._context,
            controls=self._controls,
            short=self._short,
            control=self._measure(self._baseline.samples, self._controls) if has_controls else None,
            changed=self._differs and not self._is_shared,
            shared=self._agreement if self._is_shared else None,
            length=length,
            margin=self._all_clear.margin,
            onset=onset,
            floor=floor if floor and floor.samples else None,
            growth=growth if growth and growth.samples else None,
            series=self._series.id,
            carried=self._carried,
            looks=math.ceil(max(len(self._context), 1) / self._round_size) + 1,
        )

    def keep_samples(self, evidence: Evidence) -> None:
        """Stores what the next run can use: undecided samples, and controls."""
        setup = self._setup
        if evidence.length.verdict == "inconclusive" and not self._differs:
            series.keep(setup, self._series)
        else:
            series.close(setup)
        if self._differs and self._is_shared:
            split_off(setup.store, self._baseline, setup.baseline_key, self._controls)
        elif self._agreement == "agree":
            extend(setup.store, self._baseline, self._controls, self._new_short)

    @property
    def _differs(self) -> bool:
        return self._agreement == "differ"

    @property
    def _clean(self) -> list[Sample]:
        """The clean samples that describe the model as it is now."""
        return self._controls if self._differs else [*self._baseline.samples, *self._controls]

    @property
    def _short(self) -> list[Sample]:
        """The samples in a short context that describe the model as it is now."""
        return self._new_short if self._differs else [*self._baseline.short, *self._new_short]

    def _sample_until_verdict(self) -> _Judgement:
        judged = _Judgement(Measurement(), 0)
        # The controls come first, as they show which model answers today.
        self._ask("clean controls", clean=self._fewest_controls)
        while self._samples_left > 0 and not self._runner.stopped and not self._is_settled(judged):
            stage = describe(judged.length) if judged.length.samples else "probing"
            count = self._fewest_that_could_decide()
            lacking = math.ceil(_CLEAN_A_SAMPLE * (len(self._context) + count)) - len(self._clean)
            self._ask(stage, context=count, clean=min(max(lacking, 0), 2 * count))
            series.keep(self._setup, self._series)
            judged = self._judge()
            if self._is_settled(judged) or self._samples_left <= 0:
                self._check_model(judged.length)
                judged = self._judge()
        if len(self._context) == self._carried or self._agreement == "unsure":
            return self._without_verdict(judged)
        return judged

    def _is_settled(self, judged: _Judgement) -> bool:
        """Skipped thinking blocks an all-clear for good, so it ends the run unless drift may yet show."""
        if len(self._context) < self._fewest_samples:
            return False
        if judged.length.verdict != "inconclusive":
            return True
        may_be_drift = len(self._context) < 2 * self._round_size and (judged.length.ratio or 0) < 1
        return not may_be_drift and skipping_is_confirmed(self._clean, self._context, self._thresholds)

    def _without_verdict(self, judged: _Judgement) -> _Judgement:
        """Where this run has measured nothing, or has not seen that the baseline holds."""
        length = judged.length if judged.length.samples else self._judge().length
        return _Judgement(_withheld(length), 0)

    def _fewest_that_could_decide(self) -> int:
        """How many to ask at once, so that none is paid for after the verdict."""
        most = min(self._setup.probing.concurrency, self._samples_left)
        clean = lengths(self._clean)
        so_far = lengths(self._context)
        probes = self._baseline.probes
        for count in range(max(self._fewest_samples - len(so_far), 1), most):
            upcoming = [probes[(len(so_far) + n) % len(probes)].id for n in range(count)]
            for extreme in (1.0, _ENDLESS):
                imagined = [*so_far, *((probe, extreme) for probe in upcoming)]
                if judge(clean, imagined, self._thresholds, self._all_clear).verdict != "inconclusive":
                    return count
        return most

    def _ask(self, stage: str, context: int = 0, clean: int = 0, short: int = 0) -> None:
        """Asks that many probes of each arm, evenly mixed so that a provider's slow minute hits all alike."""
        counts = {"context": context, "clean": clean, "short": short}
        spaced = sorted((n / count, name) for name, count in counts.items() for n in range(count))
        names = [name for _, name in spaced]
        self._runner.usual_models = {s.model for s in (*self._baseline.samples, *self._controls) if s.model}
        samples = self._sampler.sample([(next(self._next_probe[name]), _ARMS[name]) for name in names], stage)
        stopped = self._runner.stopped
        if stopped and stopped.kind == "cancelled" and None in samples:
            # A reply that overtook a cancelled one is likely a short one, and would bias the result.
            samples = samples[: samples.index(None)]
        kept = {"context": self._context, "clean": self._controls, "short": self._new_short}
        for name, sample in zip(names, samples, strict=False):
            if sample:
                kept[name].append(sample)
        self._samples_left -= context

    def _judge(self) -> _Judgement:
        """The verdict on the samples so far. One that may be an artefact is withheld."""
        clean = lengths(self._clean)
        context = lengths(self._context)
        length = judge(clean, context, self._thresholds, self._all_clear)
        onset = 0
        if self._carried and length.verdict != "drift":
            # The context has grown since, so a drop may have begun after the carried samples.
            seen = watch(clean, context, self._thresholds, self._all_clear)
            if seen.onset:
                length = seen.measurement
                onset = seen.onset
        is_doubtful_drift = length.verdict == "drift" and self._truncation_may_explain(onset)
        is_stale_all_clear = length.verdict == "steady" and self._only_carried_samples_are_steady()
        return _Judgement(_withheld(length) if is_doubtful_drift or is_stale_all_clear else length, onset)

    def _truncation_may_explain(self, onset: int) -> bool:
        """Replies cut off at the output limit are left out. Would the drop go if they counted as long?"""
        cut_off = [(probe.id, _ENDLESS) for probe, arm in self._runner.truncated if arm == _ARMS["context"]]
        with_cut_off = lengths(self._context[onset:]) + cut_off
        return (
            bool(cut_off) and judge(lengths(self._clean), with_cut_off, self._thresholds).verdict != "drift"
        )

    def _only_carried_samples_are_steady(self) -> bool:
        """Samples from when the context was shorter cannot vouch for it now."""
        if not self._carried:
            return False
        own = self._measure(self._clean, self._context[self._carried :])
        return (own.ratio or 0) <= 1 - self._thresholds.drift

    def _check_model(self, length: Measurement) -> None:
        """Asks more controls until it is plain whether the model still matches its baseline."""
        if not self._fewest_controls or self._differs:
            return
        baseline = lengths(self._baseline.samples)
        asked = 0
        while True:
            self._agreement = agreement(baseline, lengths(self._controls), length, self._fewest_controls)
            if self._agreement != "unsure" or self._runner.stopped:
                return
            if asked >= MOST_CONTROLS:
                self._agreement = "agree"  # By now they weigh enough among the clean samples.
                return
            count = 1 + asked // 4
            self._ask("clean controls", clean=count)
            asked += count

    def _split_drop(self, onset: int) -> tuple[Measurement, Measurement]:
        """Returns the floor (short context against clean) and the growth (this context against short)."""
        batch = 2 * self._round_size
        growth = self._measure(self._short, self._context[onset:], _FLOOR_ROUNDS)
        for _ in range(_FLOOR_ROUNDS):
            enough_short = len(self._short) >= batch
            if (enough_short and growth.verdict != "inconclusive") or self._runner.stopped:
                break
            # Calls in context cost the most, so they are added only once short ones alone have not decided.
            in_context = min(self._round_size, self._samples_left) if enough_short else 0
            self._ask("drift; measuring a short context", context=in_context, short=batch)
            growth = self._measure(self._short, self._context[onset:], _FLOOR_ROUNDS)
        return self._measure(self._clean, self._short, _FLOOR_ROUNDS), growth

    def _measure(self, reference: Sequence[Sample], samples: Sequence[Sample], looks: int = 1) -> Measurement:
        return measure(lengths(reference), lengths(samples), self._thresholds, looks)


def _withheld(length: Measurement) -> Measurement:
    """An interval that would give a verdict does not hold either, where that verdict does not."""
    if length.verdict == "inconclusive":
        return length
    return replace(length, verdict="inconclusive", interval=None)
