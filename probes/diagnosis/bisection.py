"""Finds the blocks that shorten the reasoning, and names only those that fresh samples confirm."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ...core.records import Measurement
from ...core.settings import thresholds
from ...core.sources import Source
from ...core.subject import Block, View
from ..compare import Comparison, sample_arms
from ..floor import SHORT_ARM
from ..probe import Probe, Sample, lengths
from ..runner import Arm, Runner
from ..stats.shift import critical_value, shift
from ..stats.verdict import measure
from .locate import Locator

_MOST_SEARCHES = 3
_CALLS_A_SEARCH, _FEWEST_A_SEARCH = 80, 24
_CONFIRM_ROUNDS = 6
_FALSE_NAMING = 0.015  # for each suspect
_SMALLEST_DROP = 0.15
_WORTH_CONFIRMING = 0.3  # the posterior of a located block


@dataclass
class Bisection:
    # Each with the lengths when it is present, as a share of those when it is not.
    culprits: list[tuple[Block, Measurement]] = field(default_factory=list[tuple[Block, Measurement]])
    cleared: list[tuple[Block, Measurement]] = field(default_factory=list[tuple[Block, Measurement]])
    # The lengths without each source, as a share of those with everything.
    sources: dict[Source, Measurement] = field(default_factory=dict[Source, Measurement])
    remaining: Measurement | None = None  # without the culprits, against the baseline
    without_thinking: bool = False
    settled: bool = False  # False if it stopped with a suspect neither confirmed nor cleared
    calls: int = 0


class Bisector:
    """Searches prefixes first, since they share the prompt cache; then by source, and within the source."""

    def __init__(
        self, runner: Runner, probes: Sequence[Probe], clean: Sequence[Sample], max_calls: int
    ) -> None:
        self.runner, self.probes, self.clean = runner, probes, lengths(clean)
        self.locator = Locator(runner, probes, clean)
        blocks = runner.subject.blocks()
        self.blocks = [b for b in blocks if b.source is not Source.FIXED and not b.signed]
        self.found = Bisection(without_thinking=any(block.signed for block in blocks))
        # Gemini's signatures sit on calls and are no blocks. Where there are none, this removes nothing.
        self._unsign = self.found.without_thinking or all(block.kind != "thinking" for block in blocks)
        self._start = runner.meter.spent.calls
        self._end = min(self._start + max_calls, runner.meter.caps.calls)

    def run(self) -> Bisection:
        self.found.settled = self._confirm(self._search_prefixes())
        if not self.found.culprits and (source := self._screen_sources()):
            self.found.settled &= self._confirm(self._search_source(source))
        self.found.settled &= not self.runner.stopped
        self.found.calls = self.runner.meter.spent.calls - self._start
        return self.found

    @property
    def _left(self) -> int:
        return 0 if self.runner.stopped else self._end - self.runner.meter.spent.calls

    def _search_prefixes(self) -> list[Block]:
        suspects: list[Block] = []
        for search in range(_MOST_SEARCHES):
            rest = [block for block in self.blocks if block not in suspects]
            budget = self._search_budget(search)
            if not rest or budget < _FEWEST_A_SEARCH:
                break
            self.runner.stage = f"bisecting {len(rest)} blocks"
            prefixes = [self._arm(suspects, block.index).view for block in rest[1:]]
            position, chance = self.locator.locate(
                [SHORT_ARM.view, *prefixes, self._arm(suspects).view], budget
            )
            if search and chance < _WORTH_CONFIRMING:
                break
            suspects += self._with_result(rest[position])
            can_go_on = self._search_budget(search + 1) >= _FEWEST_A_SEARCH + 2 * len(self.probes)
            if chance < _WORTH_CONFIRMING or not can_go_on or not self._still_short(suspects):
                break
        return suspects

    def _search_budget(self, earlier: int) -> int:
        """Leaves three rounds to confirm each suspect in."""
        return min(self._left - (earlier + 2) * 3 * len(self.probes), _CALLS_A_SEARCH)

    def _search_source(self, source: Source) -> list[Block]:
        own = [block for block in self.blocks if block.source is source]
        budget = min(self._left - 4 * len(self.probes), _CALLS_A_SEARCH)
        if not own or budget < _FEWEST_A_SEARCH:
            return []
        self.runner.stage = f"bisecting {source}"
        views = [self._arm(own[count:], edited=True).view for count in range(len(own) + 1)]
        position, chance = self.locator.locate(views, budget)
        tried = [block for block, _ in self.found.cleared]
        return (
            self._with_result(own[position])
            if chance >= _WORTH_CONFIRMING and own[position] not in tried
            else []
        )

    def _screen_sources(self) -> Source | None:
        """The source whose removal wins back the most, if that is worth a search."""
        sources = list(dict.fromkeys(block.source for block in self.blocks))
        arms = {str(s): self._arm((b for b in self.blocks if b.source is s), edited=True) for s in sources}
        if self.found.without_thinking:
            arms[Source.THINKING] = Arm()
        rounds = min(self._left // 2 // ((len(arms) + 1) * len(self.probes)), 2)
        if len(arms) < 2 or not rounds:
            return None
        self.runner.stage = "removing each source"
        found = sample_arms(
            self.runner, self.probes, {"all": self._arm((), edited=True), **arms}, None, rounds
        )
        self.found.sources = {Source(name): found.measure(name, "all") for name in arms}
        if self.found.without_thinking:
            self.found.sources[Source.THINKING] = found.measure("all", Source.THINKING)
        # Removing a call removes its result, so a gain from both sources is the results'.
        gains = {s: m.ratio or 0 for s, m in self.found.sources.items() if (m.ratio or 0) > 1.25}
        if Source.TOOL in gains:
            gains.pop(Source.AGENT, None)
        return max(gains, key=gains.__getitem__, default=None)

    def _still_short(self, suspects: list[Block]) -> bool:
        def against_clean(comparison: Comparison) -> Measurement:
            return measure(self.clean, lengths(comparison.samples["rest"]), thresholds())

        self.runner.stage = "looking for a second cause"
        arms, rounds = {"rest": self._arm(suspects)}, min(self._left // len(self.probes), 2)
        found = sample_arms(
            self.runner, self.probes, arms, lambda c: against_clean(c).verdict != "inconclusive", rounds
        )
        return (against_clean(found).ratio or 1) <= 1 - thresholds().drift

    def _confirm(self, suspects: list[Block]) -> bool:
        """Puts each suspect back into the context without any of them. False if one stays undecided."""
        arms = {
            str(block.index): self._arm(self._absent_with(block, suspects), edited=True) for block in suspects
        }
        pooled = Comparison({name: [] for name in (*arms, "none")}, _CONFIRM_ROUNDS)
        guilt: dict[str, bool | None] = dict.fromkeys(arms)
        self.runner.stage = "confirming on fresh samples"
        for _ in range(_CONFIRM_ROUNDS):
            open = {name: arms[name] for name in _next_to_test(suspects, guilt)}
            if not open or self._left < (len(open) + 1) * len(self.probes):
                break
            fresh = sample_arms(self.runner, self.probes, {"none": self._arm(suspects), **open}, None, 1)
            for name, samples in fresh.samples.items():
                pooled.samples[name] += samples
            guilt |= {name: _guilt(pooled, name) for name in open}
        self._record(suspects, pooled, guilt)
        return bool(suspects or self.found.cleared or not self.blocks) and not self._in_doubt(
            pooled, _next_to_test(suspects, guilt)
        )

    def _in_doubt(self, pooled: Comparison, undecided: list[str]) -> bool:
        """Whether one of these could yet be the cause. None can if the drop is there without them all."""
        effects = [pooled.measure(name, "none") for name in undecided]
        if measure(self.clean, lengths(pooled.samples["none"]), thresholds()).verdict == "drift":
            return any(effect.verdict == "drift" for effect in effects)
        return any(
            m.samples < 2 * len(self.probes) or (m.ratio or 0) <= 1 - thresholds().drift for m in effects
        )

    def _record(self, suspects: list[Block], pooled: Comparison, guilt: dict[str, bool | None]) -> None:
        guilty = [block for block in suspects if guilt[str(block.index)]]
        for block in suspects:
            if pooled.samples[str(block.index)]:
                verdicts = self.found.culprits if block in guilty else self.found.cleared
                verdicts.append((block, pooled.measure(str(block.index), "none")))
        if guilty:
            self.found.remaining = measure(
                self.clean, lengths(pooled.samples["none"]), thresholds(), _CONFIRM_ROUNDS
            )

    def _absent_with(self, suspect: Block, suspects: list[Block]) -> list[Block]:
        """The other suspects, and innocent blocks of this one's size: the last straw is no culprit."""
        own_call = suspect.tool_call_id if suspect.kind == "tool_result" else None
        others = [
            b for b in suspects if b is not suspect and (own_call is None or b.tool_call_id != own_call)
        ]
        paired = {block.tool_call_id for block in suspects} - {None}
        spare = [
            b
            for b in self.blocks
            if b not in suspects and b.kind != "tool_call" and b.tool_call_id not in paired
        ]
        if sum(block.tokens for block in spare) < 2 * suspect.tokens:
            return others  # It is so much of the context that its size is a cause in itself.
        ballast: list[Block] = []
        while sum(block.tokens for block in ballast) < suspect.tokens:
            ballast.append(spare.pop(0))
        return others + ballast

    def _with_result(self, block: Block) -> list[Block]:
        if block.kind != "tool_call":
            return [block]
        return [
            block,
            *(b for b in self.blocks if b.kind == "tool_result" and b.tool_call_id == block.tool_call_id),
        ]

    def _arm(self, absent: Iterable[Block], until: int | None = None, edited: bool = False) -> Arm:
        drop = frozenset(b.index for b in absent if until is None or b.index < until)
        thinkless = self._unsign and (edited or bool(drop))
        return Arm(view=View(drop=drop, until=until, without_thinking=thinkless))


def _next_to_test(suspects: list[Block], guilt: dict[str, bool | None]) -> list[str]:
    """A result cannot be shown without its call and would take its blame, so the call is cleared first."""
    calls = {b.tool_call_id for b in suspects if b.kind == "tool_call" and guilt[str(b.index)] is not False}
    ready = (block for block in suspects if block.kind != "tool_result" or block.tool_call_id not in calls)
    return [str(block.index) for block in ready if guilt[str(block.index)] is None]


def _guilt(pooled: Comparison, name: str) -> bool | None:
    z = critical_value(_FALSE_NAMING, _CONFIRM_ROUNDS)
    found = shift(lengths(pooled.samples["none"]), lengths(pooled.samples[name]), z)
    if found and found.interval and found.interval[1] < 1 and found.ratio <= 1 - _SMALLEST_DROP:
        return True
    return False if pooled.measure(name, "none").verdict == "steady" else None
