"""Samples where the gate is still undecided, until it is decided or the budget ends."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

from ...probes.probe import Probe, Sample
from .judging import FEWEST_SAMPLES, Cell, Judgement, Margins, Side, is_untestable, judge

BuildRole = Literal["reference", "candidate"]
# Asks these probes of one build at one turn. Gives what was usable, and False once the run must stop.
Draw = Callable[[BuildRole, int, Sequence[Probe]], tuple[list[Sample], bool]]
_GROWTH = 4 / 3
_BATCH = 16


def decide(
    cells: Sequence[Cell], probes: Sequence[Probe], margins: Margins, draw: Draw, save: Callable[[], None]
) -> Judgement:
    while (judgement := judge(cells, margins)).result == "inconclusive":
        open = [c for c, point in zip(cells, judgement.checkpoints, strict=True) if point.result != "pass"]
        if not open and is_untestable(cells, margins):
            break
        # With only accuracy left to show, the checkpoint with the fewest samples gets more.
        for cell in open or [min(cells, key=lambda cell: cell.candidate.asked)]:
            wanted = max(cell.candidate.asked * _GROWTH, FEWEST_SAMPLES)
            if not _fill(cell, math.ceil(wanted / len(probes)) * len(probes), probes, draw, save):
                return judge(cells, margins)
    return judgement


def _fill(cell: Cell, wanted: int, probes: Sequence[Probe], draw: Draw, save: Callable[[], None]) -> bool:
    """The builds take turns, so that a provider's good and bad hours fall on both."""
    sides: dict[BuildRole, Side] = {"candidate": cell.candidate, "reference": cell.reference}
    while min(side.asked for side in sides.values()) < wanted:
        role: BuildRole = "candidate" if cell.candidate.asked <= cell.reference.asked else "reference"
        side = sides[role]
        batch = [probes[n % len(probes)] for n in range(side.asked, min(side.asked + _BATCH, wanted))]
        samples, going = draw(role, cell.turn, batch)
        side.samples += samples
        side.asked += len(batch) if going else len(samples)
        save()
        if not going:
            return False
    return True
