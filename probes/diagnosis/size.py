"""Whether size alone explains a drop: is it still there when every block is filler of the same size?"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from ...core.records import Measurement
from ...core.sources import Source
from ..compare import Sampler
from ..probe import Sample, lengths
from ..quality import skipping_is_confirmed
from ..runner import Arm
from ..stats.betting import wealth
from ..stats.shift import Pairs
from ..stats.verdict import judge
from .blanking import blanked

MOST_CALLS = 20
_AT_ONCE = 2
_MOST_OF_IT = 0.65  # of the drop, on a log scale
_RULES_IT_OUT = 8  # wealth, from a bet that the replies are longer than that share of the drop


class SizeTest(NamedTuple):
    explains: bool
    length: Measurement  # with filler, against the clean samples
    # Filler made the model skip its thinking, which the session does not. That is no effect of size.
    is_void: bool = False


def weigh_size(
    sampler: Sampler, clean: Sequence[Sample], whole: Sequence[Sample], drop: Measurement
) -> SizeTest:
    """`whole` are the samples in the session itself, and `drop` is their length against `clean`."""
    blocks = [block for block in sampler.runner.subject.blocks() if block.source is not Source.FIXED]
    # What can only be left out is made up for in the rest.
    kept = sum(block.tokens for block in blocks if not block.signed and block.kind != "media")
    arm = Arm(view=blanked(blocks, stretch=sum(block.tokens for block in blocks) / max(kept, 1)))
    most_of_it = max(drop.ratio or 0, 0.1) ** _MOST_OF_IT
    probes = itertools.cycle(sampler.probes)
    samples: list[Sample] = []
    length = Measurement()
    for _ in range(MOST_CALLS // _AT_ONCE):
        asked = [(probe, arm) for probe in itertools.islice(probes, _AT_ONCE)]
        samples += filter(None, sampler.sample(asked, "asking with filler of the same size"))
        length = judge(lengths(clean), lengths(samples), sampler.thresholds)
        if length.verdict == "drift" and (length.ratio or 0) <= most_of_it:
            is_void = skipping_is_confirmed(whole, samples, sampler.thresholds)
            return SizeTest(not is_void, length, is_void)
        pairs = Pairs(lengths(clean), lengths(samples))
        if sampler.runner.stopped or (
            samples and wealth(pairs, -pairs.lead_below(most_of_it)) >= _RULES_IT_OUT
        ):
            break
    return SizeTest(False, length)
