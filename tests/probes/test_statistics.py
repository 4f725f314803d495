"""Seeded simulations with heavy-tailed noise. bench/verdict.py does the same with real models' noise."""

import itertools
import math
import random
from statistics import fmean, median

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftscope.core.settings import Thresholds
from driftscope.probes.stats.betting import wealth
from driftscope.probes.stats.means import mean_change, share_interval
from driftscope.probes.stats.shift import Pairs, critical_value, shift
from driftscope.probes.stats.verdict import AllClear, judge, measure, watch

LIMITS = Thresholds()


def draw(rng, ratios, spread=0.25):
    """Laplace noise: a log sd of 0.35 and an excess kurtosis of 3."""
    noise = (rng.choice((-spread, spread)) * rng.expovariate(1) for _ in ratios)
    return [
        (f"p{n % 8}", 500 * (1 + n % 8) * r * math.exp(e))
        for n, (r, e) in enumerate(zip(ratios, noise, strict=True))
    ]


def sessions(count, ratios, spread=0.25):
    rng = random.Random(7)
    return [watch(draw(rng, [1] * 40, spread), draw(rng, ratios, spread), LIMITS) for _ in range(count)]


@pytest.mark.parametrize("spread", [0.25, 0.6])
def test_false_alarms_stay_under_two_percent_whatever_the_noise(spread):
    assert sum(seen.alert_at is not None for seen in sessions(500, [1] * 100, spread)) <= 10


@pytest.mark.parametrize("onset", [0, 56, 250])
@pytest.mark.parametrize(("ratio", "most"), [(0.5, 8), (0.7, 18)])
def test_delays_hold_early_and_late(onset, ratio, most):
    alerts = [seen.alert_at or math.inf for seen in sessions(80, [1] * onset + [ratio] * 40)]
    assert median(alert - onset for alert in alerts if alert > onset) <= most


@pytest.mark.parametrize("ratio", [1.0, 0.7])
def test_intervals_cover_though_the_baseline_is_shared(ratio):
    intervals = [seen.measurement.interval for seen in sessions(300, [ratio] * 100)]
    assert sum(low <= ratio <= high for low, high in intervals) / 300 >= 0.95
    assert median(high / low for low, high in intervals) < 1.6


def test_stopping_at_the_first_steady_look_rarely_clears_a_real_drop():
    rng, cleared = random.Random(3), 0
    for _ in range(300):
        clean, context = draw(rng, [1] * 40), draw(rng, [0.8] * 64)
        cleared += any(measure(clean, context[:n], LIMITS, 8).verdict == "steady" for n in range(8, 65, 8))
    assert cleared <= 9


def test_a_late_drop_is_described_by_its_own_ratio_and_a_recovery_is_noted():
    (late,), (over,) = sessions(1, [1] * 60 + [0.5] * 30), sessions(1, [0.4] * 16 + [1.1] * 200)
    assert (late.onset, late.measurement.ratio) == (pytest.approx(60, abs=3), pytest.approx(0.5, abs=0.07))
    assert (over.measurement.verdict, over.recovered, late.recovered) == ("drift", True, False)


def test_the_interval_of_a_stretch_that_was_chosen_for_being_short_still_covers():
    called = [seen.measurement for seen in sessions(600, [0.9] * 100) if seen.onset]
    assert len(called) >= 10
    assert sum(m.interval[0] <= 0.9 <= m.interval[1] for m in called) >= len(called) / 2


def test_a_certain_drop_that_is_too_small_to_matter_is_steady():
    assert sessions(1, [0.9] * 100, 0.01)[0].measurement.verdict == "steady"


def test_falling_back_to_the_baseline_is_not_drift():
    assert sum(seen.alert_at is not None for seen in sessions(100, [2] * 50 + [1] * 30)) <= 15


@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_few_samples_decide_nothing(count):
    assert {sessions(1, [ratio] * count)[0].measurement.verdict for ratio in (0, 1)} == {"inconclusive"}


LENGTHS = st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 10**6)), max_size=40)


@given(LENGTHS, LENGTHS)
def test_a_shift_is_symmetric_and_scales(a, b):
    watch(a, b, LIMITS)
    if found := shift(a, b):
        assert shift(b, a).ratio == pytest.approx(1 / found.ratio)
        assert shift(a, [(p, 3 * n) for p, n in b]).ratio == pytest.approx(3 * found.ratio)
        assert found.interval is None or found.interval[0] <= found.ratio <= found.interval[1]


@pytest.mark.parametrize(("looks", "pocock"), [(1, 1.960), (2, 2.178), (5, 2.413), (10, 2.555), (20, 2.672)])
def test_critical_values_are_at_least_pococks(looks, pocock):
    assert pocock - 0.001 <= critical_value(0.025, looks) <= pocock + 0.04


def test_a_different_mix_of_probes_changes_no_mean():
    change = mean_change([("easy", 1)] * 9 + [("hard", 0)], [("easy", 1)] + [("hard", 0)] * 9)
    assert (change.before, change.z) == (change.after, 0)


def test_a_few_right_answers_do_not_prove_equal_accuracy():
    assert share_interval([("a", 1)] * 8, [("a", 1)] * 8, 1.96)[0] < -0.1
    assert share_interval([("a", 1)] * 80, [("a", 1)] * 80, 1.96)[0] > -0.1


@given(LENGTHS, LENGTHS, st.booleans(), st.integers(0, 3))
def test_the_word_can_be_read_off_the_figures(clean, context, quick, skipped):
    all_clear = AllClear.of(LIMITS, quick)
    found = judge(clean, [*context, *[("a", 0)] * skipped], LIMITS, all_clear)
    low, high = found.interval or (0, math.inf)
    is_drift = high < 1 and found.ratio <= 0.8
    assert (found.verdict == "drift") == is_drift
    assert (found.verdict == "steady") == (not is_drift and low > 1 - all_clear.margin + 1e-9)
    assert not (skipped and found.verdict == "steady")


@pytest.mark.parametrize(("clean", "own"), [(3, 1), (4, 3), (2, 5)])
def test_the_bet_is_fair_over_every_order_of_the_replies(clean, own):
    ranks = range(1, clean + own + 1)
    payoffs = []
    for chosen in itertools.combinations(ranks, own):
        pairs = Pairs([("a", 10 * n) for n in ranks if n not in chosen], [("a", 10 * n) for n in chosen])
        payoffs.append(wealth(pairs, pairs.lead_below(1)))
    assert fmean(payoffs) == pytest.approx(1)
    assert max(payoffs) > 1.2
