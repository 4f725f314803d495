"""How much one arm's lengths differ from another's: a stratified Hodges-Lehmann estimate.

The estimate is the weighted median of all differences within a probe. An interval inverts a rank test on the
same differences, so it assumes no shape of noise, and it counts the error of both arms.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ...core.records import Interval
from .lengths import Lengths, by_probe, logs

CONFIDENCE = 0.95
_MOST_A_PROBE = 500


class Shift(NamedTuple):
    ratio: float
    interval: Interval | None  # None with too few samples to bound it
    samples: int


class Pairs:
    """Every sample against every reference sample of its probe, weighted as in van Elteren's test."""

    def __init__(self, reference: Lengths, lengths: Lengths) -> None:
        known = by_probe(reference, _MOST_A_PROBE)
        strata = [(known[p], own) for p, own in by_probe(lengths, _MOST_A_PROBE).items() if p in known]
        self.sizes = tuple(sorted((len(ref), len(own)) for ref, own in strata))
        self.samples = sum(own for _, own in self.sizes)
        self.total = sum(ref * own / (ref + own + 1) for ref, own in self.sizes)  # the weight of all pairs
        if not strata:
            return
        differences = [np.subtract.outer(logs(own), logs(ref)).ravel() for ref, own in strata]
        weights = [np.full(len(ref) * len(own), 1 / (len(ref) + len(own) + 1)) for ref, own in strata]
        order = np.argsort(np.concatenate(differences))
        self._ordered = np.concatenate(differences)[order]
        self._weight_up_to = np.cumsum(np.concatenate(weights)[order])

    def ratio(self) -> float:
        return math.sqrt(self._at(self.total / 2 - 1e-9) * self._at(self.total / 2 + 1e-9))

    def lower(self, reach: float) -> float | None:
        """The ratio that lies this much weight below the middle, or None if there are too few pairs."""
        return self._at(self.total / 2 - reach) if reach < self.total / 2 else None

    def upper(self, reach: float) -> float | None:
        return self._at(self.total / 2 + reach) if reach < self.total / 2 else None

    def lead_below(self, ratio: float) -> float:
        """By how much weight the pairs under this ratio pass the middle. A tie counts half."""
        sides = (np.searchsorted(self._ordered, math.log(ratio), side) for side in ("left", "right"))
        weights = [float(self._weight_up_to[place - 1]) if place else 0.0 for place in sides]
        return (sum(weights) - self.total) / 2

    def reach_of(self, z: float) -> float:
        """For a single look."""
        return z * math.sqrt(self.total / 12)

    def _at(self, weight: float) -> float:
        place = min(int(np.searchsorted(self._weight_up_to, weight)), len(self._ordered) - 1)
        return math.exp(self._ordered[place])


def critical_value(tail: float, looks: int = 1) -> float:
    """The z that is passed with this one-sided chance in any of `looks` equally spaced looks.

    The count of effective looks is a fit to Pocock's boundaries, and errs on the wide side.
    """
    return NormalDist().inv_cdf(1 - tail / (1 + math.log(looks) + 0.31 * math.log(looks) ** 2))


def shift(reference: Lengths, lengths: Lengths, z: float | None = None) -> Shift | None:
    """`lengths` as a share of `reference`, or None if they share no probe. `z` sets the interval's width."""
    pairs = Pairs(reference, lengths)
    if not pairs.samples:
        return None
    reach = pairs.reach_of(z or critical_value((1 - CONFIDENCE) / 2))
    low = pairs.lower(reach)
    high = pairs.upper(reach)
    return Shift(pairs.ratio(), (low, high) if low and high else None, pairs.samples)
