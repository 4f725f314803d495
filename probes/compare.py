"""Compares conditions on fresh, interleaved samples. Those that raised an alarm are biased low."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ..core.errors import Unavailable
from ..core.records import Measurement
from ..core.settings import thresholds
from .lab import Lab
from .probe import Probe, Sample, lengths
from .runner import Arm, Runner
from .stats.verdict import measure

SMALLEST_GAIN = 1.1


@dataclass
class Comparison:
    samples: dict[str, list[Sample]]
    looks: int  # Intervals hold however many of these rounds were run.
    rounds: int = 0

    def measure(self, arm: str, against: str) -> Measurement:
        return measure(lengths(self.samples[against]), lengths(self.samples[arm]), thresholds(), self.looks)

    def gained(self, arm: str, over: str) -> bool | None:
        """True if `arm` thinks longer, by a tenth or more; False if a gain worth having is ruled out."""
        found = self.measure(arm, over)
        if found.ratio is None or found.interval is None:
            return None
        if found.interval[0] > 1 and found.ratio >= SMALLEST_GAIN:
            return True
        return False if found.interval[1] < 1 / (1 - thresholds().drift) else None


Until = Callable[[Comparison], bool]


def compare(lab: Lab, arms: Mapping[str, Arm], until: Until | None = None, max_rounds: int = 4) -> Comparison:
    """Asks the baseline's probes under every arm, a round at a time, until `until` is satisfied."""
    baseline = lab.baseline()
    if not baseline.usable:
        raise Unavailable(" ".join([baseline.shortfall(), *lab.runner.notes()]))
    return sample_arms(lab.runner, baseline.probes, arms, until, max_rounds)


def sample_arms(
    runner: Runner, probes: Sequence[Probe], arms: Mapping[str, Arm], until: Until | None, max_rounds: int
) -> Comparison:
    comparison = Comparison({name: [] for name in arms}, max_rounds)
    order = random.Random(0)
    while comparison.rounds < max_rounds and not runner.stopped:
        plan = [(probe, name) for probe in probes for name in order.sample(list(arms), len(arms))]
        results = runner.sample([(probe, arms[name]) for probe, name in plan])
        for (_, name), sample in zip(plan, results, strict=True):
            if sample:
                comparison.samples[name].append(sample)
        comparison.rounds += 1
        if until and until(comparison):
            break
    return comparison
