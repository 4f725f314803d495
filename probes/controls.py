"""Clean controls: whether the model still thinks as its baseline says, here and now."""

from typing import Literal

from ..core.records import Measurement
from .stats.betting import wealth
from .stats.lengths import Lengths
from .stats.shift import Pairs

Agreement = Literal["agree", "differ", "unsure"]
MOST_CONTROLS = 32
_FEWEST_TO_DIFFER = 5
# Wealth from a bet against the baseline. Sound controls reach the second in under 1% of runs.
_SUSPICIOUS = 2.5
_CONVINCING = 200
# Wealth from a bet that the controls are longer than the replies in context.
_CLEARS_THE_MODEL = 7
_STOPPED_LOW = 0.85  # A run stops when its replies look short, so the drop is likely less than measured.
_SMALLEST_CHANGE = 1.15


def agreement(baseline: Lengths, controls: Lengths, length: Measurement, fewest: int) -> Agreement:
    """`length` is what the context measures against this baseline."""
    pairs = Pairs(baseline, controls)
    if pairs.samples < fewest:
        return "unsure"
    lead = pairs.lead_below(1)
    against = max(wealth(pairs, lead), wealth(pairs, -lead))
    is_near = 1 / _SMALLEST_CHANGE < pairs.ratio() < _SMALLEST_CHANGE
    if against >= _CONVINCING and pairs.samples >= _FEWEST_TO_DIFFER:
        return "agree" if is_near else "differ"
    if against >= _SUSPICIOUS and not is_near:
        return "unsure"
    if length.verdict != "drift" or length.ratio is None:
        return "agree"
    # The context is blamed only once the model is seen not to be that short by itself.
    as_short = length.ratio**_STOPPED_LOW
    return "agree" if wealth(pairs, -pairs.lead_below(as_short)) >= _CLEARS_THE_MODEL else "unsure"
