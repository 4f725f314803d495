"""What the screen's plots and the page's have in common: where points and labels go."""

import math
from collections.abc import Sequence

from ...core.text import short_count
from ..incidents.record import when
from .results import Point, Timeline

_DAY = 86400
_HEADROOM = 1.5


def top_of(points: Sequence[Point]) -> float:
    """The height of a plot. One wide interval runs off its top rather than flatten all the rest."""
    highest = max(point.value for point in points)
    reach = max(point.interval[1] if point.interval else point.value for point in points)
    return min(reach, highest * _HEADROOM) or 1


def context_place(tokens: float) -> float:
    """Neighbouring bands of a curve are one unit apart."""
    return 2 * math.log2(tokens)


def context_ticks(points: Sequence[Point], most: int) -> list[tuple[float, str]]:
    step = math.ceil(len(points) / most)
    return [(context_place(point.x), short_count(point.x)) for point in points[::step]]


def time_place(timeline: Timeline, time: float) -> float:
    """Neighbouring periods are one unit apart, and a period's middle is at a whole number."""
    return time / timeline.period - 0.5


def time_ticks(timeline: Timeline, points: Sequence[Point], most: int) -> list[tuple[float, str]]:
    first = round(points[0].x / timeline.period)
    last = round(points[-1].x / timeline.period)
    ticks: list[tuple[float, str]] = []
    for period in range(first, last + 1, math.ceil((last - first + 1) / most)):
        moment = when(period * timeline.period)
        # A date stands for the whole of a day, but for the start of any other period.
        place = period if timeline.period == _DAY else period - 0.5
        ticks.append((place, moment[5:10] if timeline.period >= _DAY else moment[5:16]))
    return ticks
