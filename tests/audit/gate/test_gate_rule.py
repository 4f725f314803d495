import random

import pytest

from bench.gate import CASES, MODES, trial
from driftscope.audit.gate.contexts import at_turn
from driftscope.audit.gate.judging import Cell, Margins, Side, judge
from driftscope.audit.gate.tickets import generate
from driftscope.core.sources import GROWING
from driftscope.probes.probe import Sample


@pytest.mark.parametrize(
    ("mode", "case", "result"),
    [
        ("default", "identical, 95% right", "pass"),
        ("default", "30% shorter at turn 200", "fail"),
        ("--quick", "identical, 95% right", "pass"),
        ("--quick", "50% shorter at turn 200", "fail"),
    ],
)
def test_the_rule_under_realistic_noise(mode, case, result):
    rng = random.Random(1)
    noise = [[rng.gauss(0, 0.35) for _ in range(100)] for _ in range(8)]
    assert [trial(rng, noise, MODES[mode], *CASES[case])[0] for _ in range(15)] == [result] * 15


def test_a_candidate_whose_replies_are_often_unusable_does_not_pass():
    samples = [Sample(probe=str(n % 8), tokens=1000 + n, correct=True) for n in range(80)]
    results = [
        judge([Cell(0, 0, Side(samples, 80), Side(samples, asked))], Margins(0.15, 0.1))
        for asked in (80, 120)
    ]
    assert [each.result for each in results] == ["pass", "inconclusive"]


def test_generated_work_is_seeded_and_uses_all_eight_sources():
    work = generate(200, seed=1)
    assert {block.source for block in at_turn(work, 5, None).blocks} == set(GROWING)
    assert work.blocks[-1].turn == 200
    assert at_turn(work, 50, None).messages == generate(50, seed=1).messages != generate(50, seed=2).messages
    assert at_turn(work, 0, None).messages == []
