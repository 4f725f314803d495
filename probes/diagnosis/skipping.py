"""Whether the model skips its thinking on the session's own work, which is not the same as thinking less."""

import itertools
import time
import uuid
from typing import NamedTuple

from ...core.dropped_reasoning import dropped_reasoning
from ...core.records import Finding
from ...core.recovery import ON_OWN_WORK
from ..own_steps import GLIMPSE, Replayer, Step, last_steps
from ..probe import Sample
from ..quality import skipping_is_confirmed
from ..run import ProbeRun, ProbeSetup
from ..runner import Arm

KIND = "skipped_thinking"
MOST_PAIRS = 16
_FEWEST_PAIRS = 4
_AT_ONCE = 2


class Skipping(NamedTuple):
    confirmed: bool
    here: list[Sample]
    alone: list[Sample]
    steps: list[Step]

    @property
    def counts(self) -> str:
        return f"{share(self.here)} replies think here, against {share(self.alone)} without the history"


def share(samples: list[Sample]) -> str:
    return f"{sum(sample.tokens > 0 for sample in samples)} of {len(samples)}"


def plan_lines(setup: ProbeSetup) -> list[str]:
    """What the check would do, and what is known for free."""
    steps = last_steps(setup)
    if not steps:
        return []
    estimate = setup.estimate(len(steps) + _AT_ONCE, len(steps) + _AT_ONCE, len(steps), output_tokens=GLIMPSE)
    dollars = estimate.dollars()
    cost = f"about {estimate.calls} short calls" + ("" if dollars is None else f", ~${dollars:.2f}")
    first = f"First its last steps are asked again ({cost}). If it skips thinking there, no probe is asked."
    return [first, *filter(None, [dropped_reasoning(setup.session)])]


def check_skipping(run: ProbeRun) -> Skipping | None:
    """None where nothing was asked. Each reply is cut off as soon as it shows whether the model thinks."""
    steps = last_steps(run.setup)
    if not steps:
        return None
    replayer = Replayer(run)
    upcoming = itertools.cycle(steps)
    found = Skipping(False, [], [], steps)
    for asked in range(_AT_ONCE, MOST_PAIRS + 1, _AT_ONCE):
        batch = list(itertools.islice(upcoming, _AT_ONCE))
        replayer.ask(batch, {"here": Arm(), "clean": Arm()}, "asking its last steps again", GLIMPSE)
        here = replayer.samples("here")
        alone = replayer.samples("clean")
        found = Skipping(skipping_is_confirmed(alone, here, run.setup.thresholds), here, alone, steps)
        lost = sum(not sample.tokens for sample in here) - sum(not sample.tokens for sample in alone)
        if found.confirmed or run.runner.stopped or (asked >= _FEWEST_PAIRS and 3 * lost < asked):
            break
    return found


def finding_of(setup: ProbeSetup, skipping: Skipping) -> Finding:
    return Finding(
        session=setup.session.id,
        id=f"{uuid.uuid4().hex}/{KIND}",
        time=time.time(),
        kind=KIND,
        severity="warning",
        statement=f"The model skips its thinking on its own work: {skipping.counts}",
        evidence=(
            f"Its last {len(skipping.steps)} steps were asked again, with their history and without it.",
            *filter(None, [dropped_reasoning(setup.session)]),
        ),
        samples=len(skipping.here),
        next_step="Try the remedies that keep the context; compacting leaves the replies that it imitates.",
        actions=("mitigate",),
        data=(ON_OWN_WORK,),
    )
