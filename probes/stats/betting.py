"""A rank test that may be looked at after every reply.

It is a bet that the replies rank low among those of their probe, or high. If the two arms are alike, every
order of their replies is as likely as any other, whatever the noise. The odds are set so that the stake is
then just won back on average, and so wealth of 50 times the stake comes in about 2% of such runs at most.
"""

import math
from functools import lru_cache

import numpy as np

from .lengths import Floats
from .shift import Pairs

# The stake is spread over effects of several sizes, in the units of a logistic distribution. At usual noise
# they are drops of about 20%, 35% and 55%.
_EFFECTS = np.array([1.1, 2.2, 4.4])
_SHARES = np.array([0.3, 0.4, 0.3])
_STEPS = 8  # of Newton's method, which by then has long settled


def wealth(pairs: Pairs, lead: float) -> float:
    """What a stake of 1 has become, if the side that was bet on leads by this much weight."""
    return float(np.exp((2 * _EFFECTS * lead - _prices(pairs.sizes)).clip(max=700)) @ _SHARES)


def reach(pairs: Pairs, chance: float) -> float:
    """The lead at which wealth reaches 1 / `chance`. Its interval holds whenever a run stops."""
    goals = _prices(pairs.sizes) - np.log(_SHARES * chance)
    lead = float(min(goals / (2 * _EFFECTS)))  # Here one bet alone has won enough, so the answer is below.
    for _ in range(_STEPS):
        parts = np.exp(2 * _EFFECTS * lead - goals)
        lead -= math.log(parts.sum()) * parts.sum() / float(parts @ (2 * _EFFECTS))
    return lead


def _prices(sizes: tuple[tuple[int, int], ...]) -> Floats:
    return sum((_price(*size) for size in sizes), np.zeros(len(_EFFECTS)))


@lru_cache(maxsize=4096)
def _price(reference: int, own: int) -> Floats:
    """The log of each bet's mean payoff over all orders of one probe's replies.

    It is the moment-generating function of Mann and Whitney's statistic, which is a product.
    """
    halves = _EFFECTS[:, None] / (reference + own + 1)
    steps = np.arange(1, own + 1)
    above = np.log(np.sinh(halves * (reference + steps)) / (reference + steps))
    below = np.log(np.sinh(halves * steps) / steps)
    return (above - below).sum(axis=1)
