"""Noisy binary search: at which of a row of blocks does the reasoning drop?

A wrong turn in a plain bisection is final, and one probe in five misleads. So this keeps a posterior over
the block and over the levels before and after it, and always cuts where that posterior is halved.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean

import numpy as np

from ...core.subject import View
from ..compare import Sampler
from ..probe import Sample, lengths
from ..runner import Arm
from ..stats.lengths import Floats, by_probe
from ..warmth import view_key

_SURE = 0.9
_BATCH = 3
_LOWEST = -2.0  # Log ratios are clipped here, so that no thinking at all is just very short.
_LEVELS = np.linspace(-1.6, 0.4, 21)[:, None]
_DROPS = np.tile([0.2, 0.27, 0.35, 0.45, 0.55, 0.7, 0.9, 1.15, 1.5, 2.0], 2)
# For each drop, how often a sample past the block is twice as low: rarely, or mostly, from a second culprit.
_SECOND = np.repeat([0.02, 0.6], len(_DROPS) // 2)
_LEAST_SPREAD = 0.12
_TAIL_DEGREES = 5


class Locator:
    def __init__(self, sampler: Sampler, clean: Sequence[Sample], floor: float = 1) -> None:
        """`floor` is the share of the clean lengths that any short context leaves."""
        self._sampler = sampler
        self._upcoming = itertools.cycle(sampler.probes)
        logs = {p: [math.log(max(n, 1)) for n in own] for p, own in by_probe(lengths(clean)).items()}
        self._centre = {probe: fmean(own) for probe, own in logs.items()}
        squares = sum((value - self._centre[probe]) ** 2 for probe, own in logs.items() for value in own)
        self._spread = max(math.sqrt(squares / max(len(clean) - len(logs), 1)), _LEAST_SPREAD)
        self._floor = math.log(floor)
        self._seen: defaultdict[Hashable, list[float]] = defaultdict(list)

    def add(self, view: View, samples: Sequence[Sample]) -> None:
        """Takes in samples of this view, for any later search that has it."""
        for sample in samples:
            value = math.log(max(sample.tokens, 1)) - self._centre.get(sample.probe, math.nan) - self._floor
            if not math.isnan(value):
                self._seen[view_key(view)].append(max(value, _LOWEST))

    def locate(self, views: Sequence[View], max_calls: int, stage: str) -> int:
        """The place of the likeliest block. `views[n]` holds the first n blocks."""
        count = len(views) - 1
        # Log posterior by block, level before it, and drop. The level is usually near the baseline's.
        belief = np.zeros((count, len(_LEVELS), len(_DROPS))) - 3 * np.log1p((_LEVELS / 0.2) ** 2)
        seen = [self._seen[view_key(view)] for view in views]
        counted = [0] * len(views)
        asked = 0
        while True:
            for cut, values in enumerate(seen):
                for value in values[counted[cut] :]:
                    _update(belief, cut, value, self._spread)
                counted[cut] = len(values)
            chances = np.exp(belief - belief.max()).sum(axis=(1, 2))
            chances /= chances.sum()
            if chances.max() >= _SURE or asked + _BATCH > max_calls or self._sampler.runner.stopped:
                return int(chances.argmax())
            cut = int(np.abs(np.cumsum(chances)[:-1] - 0.5).argmin()) + 1
            requests = [(next(self._upcoming), Arm(view=views[cut])) for _ in range(_BATCH)]
            self.add(views[cut], list(filter(None, self._sampler.sample(requests, stage))))
            asked += _BATCH


def _update(belief: Floats, cut: int, value: float, spread: float) -> None:
    def density(expected: Floats) -> Floats:
        """Student's t, so that one wild sample cannot rule a block out."""
        distance = (value - np.maximum(expected, _LOWEST)) / spread
        return (1 + distance**2 / _TAIL_DEGREES) ** (-(_TAIL_DEGREES + 1) / 2)

    belief[:cut] += np.log(
        (1 - _SECOND) * density(_LEVELS - _DROPS) + _SECOND * density(_LEVELS - 2 * _DROPS)
    )
    belief[cut:] += np.log(density(_LEVELS))
