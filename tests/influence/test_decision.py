import math
import random

import pytest

from bench.influence import ANCHORED, CASES, SOUND, measure
from driftscope.influence.decision import Answer, decide, fisher


def test_fishers_test_gives_the_textbook_values():
    assert fisher(3, 4, 1, 4) == pytest.approx(34 / 70)
    assert fisher(6, 6, 0, 6) == pytest.approx(2 / 924)
    assert fisher(1, 10, 11, 14) == pytest.approx(0.002759, abs=1e-6)


@pytest.mark.parametrize(
    ("size", "outcome"), [(0, "undecided"), (1, "undecided"), (4, "undecided"), (6, "held")]
)
def test_too_few_samples_never_hold(size, outcome):
    assert decide([Answer(0, None)] * size, [Answer(0, None)] * size, 0.01, math.isclose).outcome == outcome


def test_scattered_estimates_can_move_but_never_hold():
    rng = random.Random(0)

    def around(centre):
        return [Answer(round(value), value) for value in (rng.gauss(centre, 100) for _ in range(20))]

    assert decide(around(1000), around(400), 0.003, math.isclose).outcome == "moved"
    assert decide(around(1000), around(1000), 0.003, math.isclose).outcome == "undecided"


def test_the_benchmark_meets_its_aims_on_a_part_of_its_conversations(configure):
    configure("[probes]\nconcurrency = 1")
    some = range(0, len(CASES), 5)
    sound = [run.outcome for run in measure(SOUND[:2], some, [0])]
    anchored = [run.outcome for run in measure(ANCHORED[1:], some, [0])]
    assert sound.count("flagged") <= 0.05 * len(sound) and sound.count("verified") >= len(sound) / 3
    assert "verified" not in anchored


def test_a_conclusion_that_gives_way_is_seen_when_the_commonest_stays():
    def arm(counts):
        return [Answer(answer, answer) for answer, times in counts.items() for _ in range(times)]

    control, varied = arm({12: 15, 55: 7, 14: 5, 11: 2}), arm({11: 12, 55: 11, 77: 6, 12: 1})
    found = decide(control, varied, 0.004, lambda a, b: a == b)
    assert (found.outcome, found.sensitivity) == ("moved", 0.484)
    assert decide(control, control, 0.004, lambda a, b: a == b).outcome == "undecided"
