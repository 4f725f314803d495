"""Finding where a noisy series steps down."""

from collections.abc import Sequence
from itertools import pairwise
from math import sqrt
from operator import mul
from typing import NamedTuple


class Fall(NamedTuple):
    split: int  # the first value after the step
    size: float  # mean after minus mean before
    # The peak of the standardised CUSUM. With no step, it passes s with probability about exp(-2 s²).
    strength: float


def steepest_fall(values: Sequence[float], margin: int) -> Fall | None:
    """The likeliest downward step with at least `margin` values on each side, if there is any."""
    count = len(values)
    if count < 2 * margin:
        return None
    mean = sum(values) / count
    peak, split, running = 0.0, 0, 0.0
    for position, value in enumerate(values[: count - margin], 1):
        running += value - mean
        if running > peak and position >= margin:
            peak, split = running, position
    if peak < 1e-9:
        return None
    before, after = mean + peak / split, mean - peak / (count - split)
    residuals = [value - before for value in values[:split]] + [value - after for value in values[split:]]
    return Fall(split, after - before, peak / max(sqrt(_long_run_variance(residuals) * count), 1e-9))


def _long_run_variance(residuals: list[float]) -> float:
    """Neighbours are alike while a task lasts, so they hold less evidence than their number suggests."""
    squares = sum(map(mul, residuals, residuals))
    if not squares:
        return 0.0
    # Fitting a step biases the lag-1 correlation down by about 3/n.
    likeness = sum(a * b for a, b in pairwise(residuals)) / squares + 3 / len(residuals)
    likeness = min(max(likeness, 0.0), 0.9)
    return squares / (len(residuals) - 2) * (1 + likeness) / (1 - likeness)
