"""Accuracy and self-checks: differences of means within probes."""

import math
from statistics import fmean
from typing import NamedTuple

from ...core.records import Interval
from .lengths import Lengths, by_probe


class MeanChange(NamedTuple):
    """Both means weigh the probes alike, so a different mix of probes changes nothing."""

    before: float
    after: float
    z: float  # by permutation within probes; negative for a fall
    samples: int


def mean_change(reference: Lengths, values: Lengths) -> MeanChange | None:
    strata = _strata(reference, values)
    if not strata:
        return None
    weights = _weights(strata)
    before = sum(w * fmean(ref) for w, (ref, _) in zip(weights, strata, strict=True))
    after = sum(w * fmean(own) for w, (_, own) in zip(weights, strata, strict=True))
    spread = sum(
        w**2 * _variance([*ref, *own]) * (1 / len(ref) + 1 / len(own))
        for w, (ref, own) in zip(weights, strata, strict=True)
    )
    z = (after - before) / math.sqrt(spread) if spread else 0.0
    return MeanChange(before, after, z, sum(len(own) for _, own in strata))


def share_interval(reference: Lengths, values: Lengths, z: float) -> Interval | None:
    """For values of 0 and 1, an interval for the change in the share of ones.

    z²/4 made-up successes and as many failures join each arm, as in Agresti and Caffo's interval. Without
    them a few samples that all agree would claim certainty.
    """
    strata, change = _strata(reference, values), mean_change(reference, values)
    if change is None:
        return None
    weights, spread = _weights(strata), 0.0
    for arm in (0, 1):
        size = sum(len(stratum[arm]) for stratum in strata)
        for weight, stratum in zip(weights, strata, strict=True):
            own = stratum[arm]
            spread += weight**2 * (_variance(own) if len(own) > 1 else 0.25) / len(own)
        spread += z**2 / 4 / (size + z**2 / 2) ** 2
    difference, reach = change.after - change.before, z * math.sqrt(spread)
    return (max(difference - reach, -1.0), min(difference + reach, 1.0))


def _variance(values: list[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values) / (len(values) - 1)


def _strata(reference: Lengths, values: Lengths) -> list[tuple[list[float], list[float]]]:
    known = by_probe(reference)
    return [(known[probe], own) for probe, own in by_probe(values).items() if probe in known]


def _weights(strata: list[tuple[list[float], list[float]]]) -> list[float]:
    raw = [len(ref) * len(own) / (len(ref) + len(own)) for ref, own in strata]
    return [weight / sum(raw) for weight in raw]
