"""Finds the blocks of a context that shorten the reasoning.

1. A noisy binary search over the context's prefixes gives a suspect.
2. The prefix that ends with it is asked with it and with filler in its place, on fresh samples. Only one that
   brings the drop back is a culprit. If it is none, or the drop outlasts it, the search goes on.
3. If there is no culprit, signed thinking is weighed, which can only be removed as a whole. Then each source
   (tool output, documents, ...) is blanked in turn, to say where the drop comes from.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...core.records import Measurement
from ...core.sources import Source
from ...core.subject import Block, View
from ..compare import SMALLEST_GAIN, Comparison, Sampler
from ..probe import Sample, lengths
from ..runner import Arm
from ..stats import betting
from ..stats.shift import Pairs
from ..stats.verdict import judge, measure
from .blanking import blanked
from .locate import Locator

_MOST_SEARCHES = 4
_MOST_CALLS_A_SEARCH = 48
_FEWEST_CALLS_A_SEARCH = 12
_CONFIRM_ROUNDS = 4
_THINKING_ROUNDS = 3
_FALSE_NAMING = 0.03  # the most that a bet allows for confirming an innocent suspect
_SMALLEST_DROP = 0.15
_RULES_OUT_MORE = 4  # wealth, from a bet that what is left is longer than the drop of a second culprit
_WORTH_WEIGHING = 1.25  # the gain from removing signed thinking


@dataclass
class Bisection:
    # Each with the lengths when it is present, as a share of those when it is not.
    culprits: list[tuple[Block, Measurement]] = field(default_factory=list[tuple[Block, Measurement]])
    cleared: list[tuple[Block, Measurement]] = field(default_factory=list[tuple[Block, Measurement]])
    # The lengths without each source, as a share of those with everything.
    sources: dict[Source, Measurement] = field(default_factory=dict[Source, Measurement])
    remaining: Measurement | None = None  # without the culprits, against the baseline
    without_thinking: bool = False  # The context has signed thinking, which edited views leave out.
    settled: bool = False  # False if it stopped with a suspect neither confirmed nor cleared
    calls: int = 0

    @property
    def signed_thinking_costs(self) -> bool:
        """It can only be removed as a whole, so one block of it may be the cause, or all."""
        gain = self.sources.get(Source.THINKING) if self.without_thinking else None
        return bool(gain and gain.interval and gain.interval[0] > 1)


class Bisector:
    """One bisection in at most `max_calls`. `reference` are samples without the drop."""

    def __init__(
        self, sampler: Sampler, reference: Sequence[Sample], locator: Locator, max_calls: int
    ) -> None:
        self._sampler = sampler
        self._runner = sampler.runner
        self._round_size = len(sampler.probes)
        self._reference = reference
        self._locator = locator
        blocks = self._runner.subject.blocks()
        self._blocks = [block for block in blocks if block.source is not Source.FIXED and not block.signed]
        self._found = Bisection(without_thinking=any(block.signed for block in blocks))
        meter = self._runner.meter
        self._first_call = meter.spent.calls
        self._last_call = min(meter.spent.calls + max_calls, meter.caps.calls)

    def run(self) -> Bisection:
        """Takes the three steps."""
        found = self._found
        settled = self._search_and_confirm()
        if not found.culprits and found.without_thinking:
            settled = self._weigh_signed_thinking() and settled
        if not (found.culprits or found.signed_thinking_costs):
            self._weigh_sources()
        found.settled = settled and not self._runner.stopped
        found.calls = self._runner.meter.spent.calls - self._first_call
        return found

    @property
    def _calls_left(self) -> int:
        if self._runner.stopped:
            return 0
        return self._last_call - self._runner.meter.spent.calls

    @property
    def _culprits(self) -> list[Block]:
        return [block for block, _ in self._found.culprits]

    def _search_and_confirm(self) -> bool:
        """Returns False if the cause is left in doubt."""
        found = self._found
        is_in_doubt = bool(self._blocks)
        # Calls are kept back to confirm a suspect, and to weigh signed thinking.
        rounds_kept = 4 + 2 * _THINKING_ROUNDS * found.without_thinking
        for _ in range(_MOST_SEARCHES):
            rest = [block for block in self._blocks if block not in self._culprits]
            budget = min(self._calls_left - rounds_kept * self._round_size, _MOST_CALLS_A_SEARCH)
            if not rest or budget < _FEWEST_CALLS_A_SEARCH:
                break
            ends = [*(block.index for block in rest), None]
            views = [blanked(self._culprits, until) for until in ends]
            position = self._locator.locate(views, budget, f"bisecting {len(rest)} blocks")
            suspect = rest[position]
            if any(suspect == block for block, _ in found.cleared):
                break
            verdict = self._confirm(suspect, ends[position + 1], views[position])
            is_in_doubt = verdict is None
            if verdict and not self._drop_outlasts():
                break
        return not is_in_doubt

    def _confirm(self, suspect: Block, until: int | None, before: View) -> bool | None:
        """True if the reasoning is surely and markedly shorter with it, False if it is not, or else None."""
        arms = {
            "with": Arm(view=blanked(self._culprits, until)),
            "without": Arm(view=blanked([*self._culprits, suspect], until)),
        }
        samples: dict[str, list[Sample]] = {name: [] for name in arms}
        verdict = None
        # Two of each probe in each arm tell far more than one of twice as many probes.
        for probe in itertools.islice(
            itertools.cycle(self._sampler.probes), _CONFIRM_ROUNDS * self._round_size // 2
        ):
            if verdict is not None or self._calls_left < 4:
                break
            names = ("with", "without", "without", "with")
            fresh = self._sampler.sample(
                [(probe, arms[name]) for name in names], "confirming on fresh samples"
            )
            for name, sample in zip(names, fresh, strict=True):
                samples[name] += [sample] if sample else []
            verdict = _verdict(Pairs(lengths(samples["without"]), lengths(samples["with"])))
        self._locator.add(arms["with"].view, samples["with"])
        self._locator.add(before, samples["without"])
        effect = measure(lengths(samples["without"]), lengths(samples["with"]), self._sampler.thresholds)
        if verdict:
            self._found.culprits.append((suspect, effect))
        elif effect.samples:
            self._found.cleared.append((suspect, effect))
        is_plainly_weak = effect.samples >= 2 * self._round_size and (effect.ratio or 0) > 1 - _SMALLEST_DROP
        return False if verdict is None and is_plainly_weak else verdict

    def _drop_outlasts(self) -> bool:
        """Whether the reasoning is still short without the culprits, which points to a second cause."""
        view = blanked(self._culprits)
        second = self._found.culprits[-1][1].ratio or 0
        reference = lengths(self._reference)
        samples: list[Sample] = []
        probes = self._sampler.probes
        for start in range(0, min(len(probes), self._calls_left), 2):
            asked = [(probe, Arm(view=view)) for probe in probes[start : start + 2]]
            samples += filter(None, self._sampler.sample(asked, "looking for a second cause"))
            pairs = Pairs(reference, lengths(samples))
            if samples and betting.wealth(pairs, -pairs.lead_below(max(second, 0.7))) >= _RULES_OUT_MORE:
                break
        self._locator.add(view, samples)
        left = judge(reference, lengths(samples), self._sampler.thresholds)
        self._found.remaining = left if left.samples else None
        return (left.ratio or 1) <= 1 - self._sampler.thresholds.drift

    def _weigh_signed_thinking(self) -> bool:
        """Compares the context without it and with it. Returns False if its effect is left in doubt."""

        def decided(comparison: Comparison) -> bool:
            too_small = (comparison.measure("without", "with").ratio or 0) < SMALLEST_GAIN
            return too_small or comparison.gained("without", "with") is not None

        rounds = min(self._calls_left // (2 * self._round_size), _THINKING_ROUNDS)
        if not rounds:
            return False
        arms = {"without": Arm(view=View(without_thinking=True)), "with": Arm()}
        comparison = self._sampler.compare(arms, "removing signed thinking", decided, rounds)
        effect = comparison.measure("without", "with")
        self._found.sources[Source.THINKING] = effect
        return self._found.signed_thinking_costs or (effect.ratio or 0) <= _WORTH_WEIGHING

    def _weigh_sources(self) -> None:
        """One round with each source blanked, if that many calls are left."""
        by_source: dict[Source, list[Block]] = {}
        for block in self._blocks:
            by_source.setdefault(block.source, []).append(block)
        if self._found.without_thinking:
            by_source.pop(Source.THINKING, None)  # It is weighed already.
        if len(by_source) < 2 or self._calls_left < (len(by_source) + 1) * self._round_size:
            return
        arms = {str(source): Arm(view=blanked(blocks)) for source, blocks in by_source.items()}
        # An edit voids signed thinking, so the arm with everything goes without that too.
        everything = Arm(view=View(without_thinking=self._found.without_thinking))
        comparison = self._sampler.compare({"all": everything, **arms}, "blanking each source", None, 1)
        self._found.sources |= {Source(name): comparison.measure(name, "all") for name in arms}


def _verdict(pairs: Pairs) -> bool | None:
    if not pairs.samples:
        return None
    if betting.wealth(pairs, pairs.lead_below(1)) >= 1 / _FALSE_NAMING:
        return pairs.ratio() <= 1 - _SMALLEST_DROP
    is_cleared = betting.wealth(pairs, -pairs.lead_below(0.7)) >= _RULES_OUT_MORE * 2
    return False if is_cleared else None
