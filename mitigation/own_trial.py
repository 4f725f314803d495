"""Tries a remedy for skipped thinking on the session's own last steps."""

import itertools
from collections.abc import Sequence

from ..core.records import Measurement
from ..probes.diagnosis.skipping import Skipping, share
from ..probes.own_steps import GLIMPSE, Replayer
from ..probes.probe import Sample, lengths
from ..probes.quality import skipping_is_confirmed
from ..probes.run import ProbeRun
from ..probes.runner import Arm
from ..probes.stats.verdict import measure, thinking_share
from .trial import Trial, added_cost, refusal_in

_GLIMPSES = 4
_A_ROUND = 6  # steps in each arm; the fewest that can confirm a gain and give an interval
_NEARLY = 0.75  # of the clean share of replies that think. With less, the next remedy is tried.
_MOST_ASTRAY = 0.25  # the share of replies that may newly take a step that no other took


def attempt_on_own_steps(
    run: ProbeRun, skipping: Skipping, current: Arm, remedy: Arm, rounds: int, stage: str
) -> Trial:
    """A few cut-off replies show whether it thinks at all. Only then are whole ones paid for."""
    upcoming = itertools.cycle(skipping.steps)
    glimpses = Replayer(run)
    glimpses.ask(list(itertools.islice(upcoming, _GLIMPSES)), {"after": remedy}, stage, GLIMPSE)
    if refusal := refusal_in(glimpses.replies("after")):
        return Trial(Measurement(), Measurement(), False, refusal)
    seen = glimpses.samples("after")
    if not _thinks_nearly_as_often(seen, skipping.alone):
        return Trial(Measurement(), Measurement(), False, f"{share(seen)} replies think with it")
    replayer = Replayer(run)
    arms = {"before": current, "after": remedy, "clean": Arm()}
    trial = Trial(Measurement(), Measurement(), None)
    for _ in range(rounds):
        replayer.ask(list(itertools.islice(upcoming, _A_ROUND)), arms, stage)
        trial = _judge(run, replayer, rounds)
        if trial.gained is not None or run.runner.stopped:
            break
    return trial


def _thinks_nearly_as_often(treated: Sequence[Sample], clean: Sequence[Sample]) -> bool:
    return (thinking_share(lengths(treated)) or 0) >= _NEARLY * (thinking_share(lengths(clean)) or 1)


def _judge(run: ProbeRun, replayer: Replayer, looks: int) -> Trial:
    """A remedy can force a thought to begin. It is credited for its length, and for what comes of it."""
    limits = run.setup.thresholds
    before, after, clean = (replayer.samples(name) for name in ("before", "after", "clean"))
    without = replayer.real_thoughts("before")
    with_it = replayer.real_thoughts("after")
    trial = Trial(
        measure(lengths(clean), lengths(before), limits, looks),
        measure(lengths(clean), lengths(after), limits, looks),
        gained=None,
        cost=added_cost(run.setup, before, after),
        counts=f"{share(without)} replies think without it, {share(with_it)} with it, {share(clean)} clean",
    )
    if not any(sample.tokens for sample in with_it):
        return trial._replace(gained=False, why_not="the thoughts that it starts end at once")
    astray = sum(not sample.correct for sample in after)
    usual = max(sum(not sample.correct for sample in arm) for arm in (before, clean))
    if astray - usual > _MOST_ASTRAY * len(after):
        reason = (
            f"it thinks, but {astray} of {len(after)} replies break off or take a step that no other took"
        )
        return trial._replace(gained=False, why_not=reason)
    is_shown = skipping_is_confirmed(with_it, without, limits) and _thinks_nearly_as_often(with_it, clean)
    return trial._replace(gained=is_shown or None)
