"""Which variants are made, and what they leave untested. Only what was really varied can be verified."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import get_args

from ..core.text import plural
from .reader import Reader
from .receipts import Mode, ModeResult, Trial
from .variant import MODES, Draft, Unvaried, Variant

_NOTHING_TO_VARY: dict[Mode, str] = {
    "order": "there are no options, and no two documents or results to swap",
    "framing": "there is no question to reframe",
    "anchoring": "no input was found that the conclusion repeats or sits close to",
    "attention": "nothing that matters went unmentioned",
}


def in_turns(drafts: Iterable[Draft]) -> list[Draft]:
    """The modes take turns, so that the first few cover as many as they can. Extras come last."""
    drafts = list(drafts)
    ordered: list[Draft] = []
    for is_extra in (False, True):
        own = [draft for draft in drafts if draft.is_extra == is_extra]
        modes = dict.fromkeys(MODES[draft.change] for draft in own)
        by_mode = ([draft for draft in own if MODES[draft.change] == mode] for mode in modes)
        ordered += filter(None, chain.from_iterable(zip_longest(*by_mode)))
    return ordered


@dataclass
class Coverage:
    variants: list[Variant] = field(default_factory=list[Variant])
    gaps: dict[Mode, str] = field(default_factory=dict[Mode, str])  # why a mode cannot be called tested
    left_out: int = 0  # drafts for which there was no room

    @classmethod
    def of(cls, drafts: Sequence[Draft], most: int, reader: Reader) -> "Coverage":
        """Makes the drafts into at most so many variants, which may spend calls."""
        coverage = cls()
        for draft in drafts:
            try:
                coverage._add(draft, most, reader)
            except Unvaried as error:
                if not draft.is_extra:
                    coverage.gaps.setdefault(MODES[draft.change], str(error))
        return coverage

    def results(self, trials: Sequence[Trial]) -> list[ModeResult]:
        return [self._result(mode, [t for t in trials if MODES[t.change] == mode]) for mode in get_args(Mode)]

    def _add(self, draft: Draft, most: int, reader: Reader) -> None:
        if len(self.variants) >= most:
            self.left_out += 1
            raise Unvaried(f"{plural(most, 'variant')} left no room for all of its own; raise --variants")
        variant = draft.make(reader)
        if variant and all(variant.rewrite != other.rewrite for other in self.variants):
            self.variants.append(variant)

    def _result(self, mode: Mode, trials: list[Trial]) -> ModeResult:
        first = {trial.outcome: trial for trial in reversed(trials)}
        if moved := first.get("moved"):
            return ModeResult(mode, "moved", moved.description)
        if rests := [trial.suspect for trial in trials if trial.outcome == "rests on" and trial.suspect]:
            return ModeResult(mode, "untested", f"the conclusion rests on {', and on '.join(rests)}")
        if mode in self.gaps:
            return ModeResult(mode, "untested", self.gaps[mode])
        if undecided := first.get("undecided"):
            return ModeResult(
                mode, "untested", undecided.why or f"{plural(undecided.samples, 'sample')} did not decide"
            )
        if trials:
            return ModeResult(mode, "held", f"in {plural(len(trials), 'variant')}")
        return ModeResult(mode, "does not apply", _NOTHING_TO_VARY[mode])
