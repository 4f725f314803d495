from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from driftscope.core.subject import CLEAN
from driftscope.probes.cost import Caps
from driftscope.probes.domains.catalog import find
from tests.probes.fakes import Fake

CALLS = 69  # 56 samples, and 13 to choose their probes


def test_it_samples_afresh_after_choosing_and_is_cached(run_on):
    subject = Fake()
    planned = run_on(subject).setup.estimate(0).clean_calls
    baseline = run_on(subject).baseline()
    assert (len(baseline.probes), len(baseline.samples), len(subject.asked)) == (8, 56, CALLS)
    assert planned == pytest.approx(CALLS, rel=0.1)
    assert all(question.view == CLEAN for question in subject.asked)
    assert len({question.sample for question in subject.asked}) == CALLS
    assert run_on(subject).baseline() == baseline
    assert len(subject.asked) == CALLS


@pytest.mark.parametrize("change", [{"model": "b"}, {"effort": "low"}])
def test_what_affects_a_baseline_is_in_its_key(run_on, change):
    run_on(Fake()).baseline()
    assert run_on(Fake(**change)).setup.cached_baseline() is None
    assert run_on(Fake(session="other")).setup.cached_baseline().usable


def test_difficulty_rises_until_enough_are_hard(run_on):
    baseline = run_on(Fake(lambda kept, q: 1 if find(q.text).difficulty >= 4 else 0.02)).baseline()
    assert [probe.difficulty for probe in baseline.probes] == [4] * 8


def test_a_model_that_never_thinks_long_has_no_baseline(run_on):
    baseline = run_on(Fake(tokens=30)).baseline()
    assert not baseline.usable
    assert "40 took under 200 reasoning tokens" in baseline.shortfall()


def test_readable_reasoning_must_check_itself(run_on):
    baseline = run_on(
        Fake(script=lambda q, r: replace(r, reasoning="So it goes. " * 300, visibility="full"))
    ).baseline()
    assert "provoked no self-check" in baseline.shortfall()


def test_it_prefers_evidence_per_token(run_on):
    baseline = run_on(
        Fake(lambda kept, q: 20 if "lattice" in q.text or "coin_sums" in q.text else 1)
    ).baseline()
    assert not [probe for probe in baseline.probes if "lattice" in probe.id or "coin_sums" in probe.id]


def test_a_probe_that_only_looked_hard_is_dropped(run_on):
    def lucky(kept, question):
        if "recurrence" not in question.text:
            return 0.4
        return 0.35 if len(subject.asked) <= 20 else 0.1

    subject = Fake(lucky, noise=0)
    baseline = run_on(subject).baseline()
    assert baseline.usable
    assert len(baseline.probes) == 7


@pytest.mark.parametrize("cap", [3, 15, 20, 41])
def test_it_resumes_without_repeating_a_call(run_on, cap):
    subject = Fake()
    assert not run_on(subject, caps=Caps(cap, 1)).baseline().complete
    assert run_on(subject).baseline().usable
    assert len(subject.asked) == CALLS


def test_two_runs_pay_for_one_baseline(run_on):
    subject = Fake()
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda each: each.baseline().usable, [run_on(subject), run_on(subject)]))
    assert len(subject.asked) == CALLS
