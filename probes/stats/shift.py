"""How much one arm's lengths differ from another's: a stratified Hodges-Lehmann estimate.

The estimate is the weighted median of all differences within a probe. The interval inverts van Elteren's
rank test, so it assumes no shape of noise, and it counts the error of both arms.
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


def critical_value(tail: float, looks: int = 1) -> float:
    """The z that is passed with this one-sided chance in any of `looks` equally spaced looks.

    The count of effective looks is a fit to Pocock's boundaries, and errs on the wide side.
    """
    return NormalDist().inv_cdf(1 - tail / (1 + math.log(looks) + 0.31 * math.log(looks) ** 2))


def shift(reference: Lengths, lengths: Lengths, z: float | None = None) -> Shift | None:
    """`lengths` as a share of `reference`, or None if they share no probe. `z` sets the interval's width."""
    known = by_probe(reference, _MOST_A_PROBE)
    strata = [(known[p], own) for p, own in by_probe(lengths, _MOST_A_PROBE).items() if p in known]
    if not strata:
        return None
    differences = np.concatenate([np.subtract.outer(logs(own), logs(ref)).ravel() for ref, own in strata])
    pairs = np.array([len(ref) * len(own) for ref, own in strata])
    weights = np.array([1 / (len(ref) + len(own) + 1) for ref, own in strata])
    order = np.argsort(differences)
    ordered, mass = differences[order], np.cumsum(np.repeat(weights, pairs)[order])
    total = float(mass[-1])

    def at(position: float) -> float:
        return float(ordered[min(int(np.searchsorted(mass, position)), len(ordered) - 1)])

    ratio = math.exp((at(total / 2 - 1e-9) + at(total / 2 + 1e-9)) / 2)
    reach = (z or critical_value((1 - CONFIDENCE) / 2)) * math.sqrt(total / 12)
    samples = sum(len(own) for _, own in strata)
    if reach >= total / 2:
        return Shift(ratio, None, samples)
    return Shift(ratio, (math.exp(at(total / 2 - reach)), math.exp(at(total / 2 + reach))), samples)
