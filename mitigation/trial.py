"""Tries a remedy on forks, against the session as it is, with fresh and interleaved samples."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean, median
from typing import NamedTuple

from msgspec.structs import replace

from ..core.prices import Usage
from ..core.records import Measurement
from ..core.subject import CLEAN, Question, Reply
from ..core.text import one_line
from ..probes.compare import SMALLEST_GAIN, Comparison
from ..probes.own_steps import GLIMPSE
from ..probes.probe import Sample
from ..probes.quality import quality
from ..probes.run import ProbeRun, ProbeSetup
from ..probes.runner import Arm
from ..probes.tariff import tariff_of

_LENGTHENS_ALL = "it lengthens clean reasoning too, and no narrowing of the gap was measured"


class Trial(NamedTuple):
    before: Measurement  # each against a clean context with the same rules and model
    after: Measurement
    gained: bool | None  # None: the samples could not tell
    why_not: str = ""  # where there is more to say than that it did not gain
    cost: str = ""  # what it adds to a call
    counts: str = ""  # of the replies that think, where that is what was lost


def attempt(run: ProbeRun, current: Arm, remedy: Arm, rounds: int, stage: str) -> Trial:
    """Asks the probes with and without the remedy until the gain is clear, for at most `rounds`.

    A remedy that changes the rules, the model or the cue may lengthen all reasoning, so it gets a clean arm
    too. A higher effort is meant to, and is set against the clean context as it was.
    """
    if remedy.treatment != current.treatment and (refusal := _refusal(run, remedy, stage)):
        return Trial(Measurement(), Measurement(), False, refusal)
    untreated = current.treatment.without("effort")
    arms = {"before": current, "after": remedy, "clean": replace(current, view=CLEAN, treatment=untreated)}
    same_model = remedy.model == current.model
    if remedy.rules != current.rules or remedy.treatment.cue != current.treatment.cue or not same_model:
        arms["clean after"] = replace(remedy, view=CLEAN, treatment=remedy.treatment.without("effort"))

    def settled(comparison: Comparison) -> bool:
        trial = judge(comparison, same_model)
        return trial.gained is False or (trial.gained is True and trial.after.verdict != "inconclusive")

    comparison = run.compare(arms, stage, settled, rounds)
    trial = judge(comparison, same_model)
    before, after = comparison.samples["before"], comparison.samples["after"]
    if trial.gained and quality(before, after, comparison.thresholds, rounds).accuracy_fell:
        return trial._replace(gained=False, why_not="it thinks longer, but gets fewer probes right")
    return trial._replace(cost=added_cost(run.setup, before, after))


def _refusal(run: ProbeRun, remedy: Arm, stage: str) -> str:
    """One short call shows whether the server takes a treatment at all."""
    question = Question(
        text=run.sampler().probes[0].question, view=CLEAN, treatment=remedy.treatment, max_tokens=GLIMPSE
    )
    return refusal_in(list(filter(None, run.runner.ask_all([question], stage))))


def refusal_in(replies: Sequence[Reply]) -> str:
    refused = next((reply for reply in replies if reply.status == "refused"), None)
    return f"the server refuses it ({one_line(refused.detail, 200)})" if refused else ""


def added_cost(setup: ProbeSetup, before: Sequence[Sample], after: Sequence[Sample]) -> str:
    """A sentence, from the means of the trial's own replies."""
    if not before or not after:
        return ""

    def added(count: Callable[[Sample], int]) -> int:
        return round(fmean(map(count, after)) - fmean(map(count, before)))

    read = added(lambda sample: sample.input_tokens or 0)
    thought = added(lambda sample: sample.tokens)
    dollars = tariff_of(setup.profile, setup.probing).of(Usage(max(read, 0), max(thought, 0)))
    money = f", ~${dollars:.3f}" if dollars else ""
    return f"A call changes by ~{read:+,} tokens in and ~{thought:+,} of thinking{money}."


def measured(run: ProbeRun, arm: Arm, rounds: int) -> Measurement:
    """The arm against a clean context with the same rules and model."""

    def settled(comparison: Comparison) -> bool:
        return comparison.measure("now", "clean").verdict != "inconclusive"

    arms = {"now": arm, "clean": replace(arm, view=CLEAN)}
    return run.compare(arms, "measuring the session", settled, rounds).measure("now", "clean")


def judge(comparison: Comparison, same_model: bool = True) -> Trial:
    before = comparison.measure("before", "clean")
    gained = comparison.gained("after", "before")
    if not comparison.samples.get("clean after") or _lowers_the_bar(comparison, same_model):
        return Trial(before, comparison.measure("after", "clean"), gained)
    after = comparison.measure("after", "clean after")
    closes = _closes_gap(before, after, comparison.thresholds.drift)
    return Trial(before, after, closes, _LENGTHENS_ALL if gained and not closes else "")


def _lowers_the_bar(comparison: Comparison, same_model: bool) -> bool:
    """A gap that closes because clean reasoning fell is no cure. Another model need only still think hard."""
    if same_model:
        return (comparison.measure("clean after", "clean").ratio or 0) < 1
    usual = median(sample.tokens for sample in comparison.samples["clean after"])
    return usual < comparison.thresholds.hard_tokens


def _closes_gap(before: Measurement, after: Measurement, drift: float) -> bool | None:
    """The two ratios come from separate samples, so their errors add in quadrature on the log scale."""
    if not (before.ratio and after.ratio and before.interval and after.interval):
        return None
    if min(*before.interval, *after.interval) <= 0:
        return None
    gain = math.log(after.ratio / before.ratio)
    margin = math.hypot(*(math.log(high / low) / 2 for low, high in (before.interval, after.interval)))
    if gain > max(margin, math.log(SMALLEST_GAIN)):
        return True
    return False if gain + margin < -math.log(1 - drift) else None
