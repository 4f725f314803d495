"""The sequential test: after each sample, is any recent stretch shorter than all that came before it?

A sample is scored against every other sample of its probe, through a bounded function of their log ratio.
A stretch's score is standardised by its permutation variance. If nothing changed, a probe's samples are
exchangeable, so this needs no model of the noise, and the error of a reused baseline is part of the test.
"""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from .lengths import Floats, Lengths, by_probe, logs

SHORTEST_STRETCH = 5
_SOFTNESS = 0.2  # A log ratio beyond about twice this counts in full, and no more.
# Each look's share of the false-alarm rate. Drift that is there from the first sample is the usual case
# and has the least to be compared with, so it gets the most. Checked by bench/verdict.py.
_SHARE_FROM_START, _SHARE_LATER = 0.025, 0.002
_STEPS_A_PASS = 128
_LOOK_BACK = 64
_MOST_CLEAN = 100


class Stretch(NamedTuple):
    """The samples `[start:end]`."""

    start: int
    end: int


def short_stretches(clean: Lengths, context: Lengths, false_alarm: float) -> Iterator[Stretch]:
    """For each count of samples at which the test rejects, the stretch with the most evidence."""
    from_start, later = (NormalDist().inv_cdf(1 - false_alarm * s) for s in (_SHARE_FROM_START, _SHARE_LATER))
    groups = by_probe(clean, _MOST_CLEAN)
    for first in range(0, len(context), _STEPS_A_PASS):
        offset = max(first - _LOOK_BACK, 0)
        part = context[offset : first + _STEPS_A_PASS]
        reference = [(p, value) for p in dict.fromkeys(p for p, _ in part) for value in groups[p]]
        margins = _scores(reference, part) - later
        if offset == 0:
            margins[:, 0] += later - from_start
        margins[np.triu_indices(len(part), 2 - SHORTEST_STRETCH)] = -1
        for step in np.flatnonzero(margins.max(axis=1) > 0).tolist():
            if offset + step >= first:
                yield Stretch(offset + int(margins[step].argmax()), offset + step + 1)


def _scores(clean: Lengths, context: Lengths) -> Floats:
    """Entry [t, k] is the z for samples k to t being short, judged on what was known after sample t."""
    both = [*clean, *context]
    names, probe = np.unique([name for name, _ in both], return_inverse=True)
    values, size = logs([value for _, value in both]), len(clean)
    member = np.eye(len(names))[probe]
    counts = np.cumsum(member, axis=0)
    known = counts[size:]

    losses = np.tanh(np.subtract.outer(values, values) / _SOFTNESS) * np.equal.outer(probe, probe)
    scores = np.tril(np.cumsum(losses, axis=0)[size:], size) / known[:, probe]
    sums = np.cumsum(scores[:, : size - 1 : -1], axis=1)[:, ::-1]

    # With m of a probe's N samples in the stretch, it adds m(N - m) / (N(N - 1)) of its squared scores.
    spread = (scores**2 @ member) / (known * (known - 1)).clip(1)
    before = counts[size - 1 : -1]
    variance = (spread * known) @ before.T - spread @ (before**2).T
    return sums / np.sqrt(variance.clip(1e-9))
