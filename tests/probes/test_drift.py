"""A run of probes, from the baseline to the stored verdict."""

import pytest
from msgspec.structs import replace

from driftscope.core.findings import session_findings
from driftscope.core.records import Compaction
from driftscope.core.settings import Thresholds
from driftscope.core.subject import CLEAN, QuotaExhausted, View
from driftscope.probes.cost import Caps
from driftscope.probes.diagnosis.differential import diagnose
from driftscope.probes.drift import plan_probes, run_probes
from driftscope.probes.horizon import horizon
from driftscope.probes.runner import Arm
from driftscope.probes.sweep import sweep
from tests.probes.fakes import Fake, conversation, drop_in_context, is_short
from tests.rig.noise import FAINT_NOISE


def test_a_halved_session_drifts_and_the_result_is_stored(run_on, store):
    subject = Fake(drop_in_context(0.5))
    result = run_probes(run_on(subject)).result
    assert result.length.verdict == "drift"
    assert result.length.interval[0] < 0.5 < result.length.interval[1]
    assert (result.growth.verdict, result.accuracy) == ("drift", (1, 1))
    assert result.floor.verdict != "drift"  # Its few samples seldom show it to be steady.
    assert len(subject.in_context()) == result.length.samples <= 16  # It stops at the verdict.
    assert any("unverified" in note for note in result.notes)
    assert any("One pattern for every problem: cannot tell" in note for note in result.notes)
    assert [f.severity for f in session_findings(store.session("s1"), Thresholds()) if f.kind == "drift"] == [
        "critical"
    ]


@pytest.mark.parametrize("ratio", [1.0, 1.6])
def test_a_healthy_session_is_steady(run_on, ratio):
    report = run_probes(run_on(Fake(drop_in_context(ratio))))
    assert (report.result.length.verdict, report.findings) == ("steady", [])


def test_the_headline_says_its_verdict_once(run_on):
    headline = run_probes(run_on(Fake(drop_in_context(0.95), noise=0.001))).headline
    assert headline == "steady: down 5%, 8 probes; a drop of 20% is ruled out"


@pytest.mark.parametrize(("session", "simulated"), [("simulated-shop", True), ("s1", False)])
def test_a_simulated_session_gives_results_that_say_so(run_on, store, session, simulated):
    def wrong_in_context(question, reply):
        return replace(reply, text="ANSWER: -1") if question.view.until is None else None

    subject = Fake(drop_in_context(0.5), script=wrong_in_context, session=session)
    _, report = diagnose(run_on(subject))
    stored = store.session(session)
    said = {"headline": report.headline} | {
        f.kind: f.statement for f in session_findings(stored, Thresholds())
    }
    assert [result.simulated for result in stored.probe_results] == [simulated]
    assert {kind: text.endswith("(simulated)") for kind, text in said.items()} == dict.fromkeys(
        ("headline", "drift", "accuracy", "diagnosis"), simulated
    )


def test_planning_spends_nothing_and_names_cost_and_quota(run_on):
    subject = Fake(model="claude-opus-4-5", subscription=True, context_tokens=150_000)
    plan = "\n".join(plan_probes(run_on(subject).setup))
    assert all(part in plan for part in ("a fake", "150k", "Cost: ~$", "quota", "made first"))
    assert not subject.asked


def test_a_drop_that_any_context_causes_is_the_floor(run_on):
    subject = Fake(lambda kept, q: 0.5 if kept or is_short(q) else 1, noise=FAINT_NOISE)
    result = run_probes(run_on(subject)).result
    assert (result.length.verdict, result.floor.verdict, result.growth.verdict) == (
        "drift",
        "drift",
        "steady",
    )


def test_no_thinking_at_all_is_the_strongest_drift(run_on):
    result = run_probes(run_on(Fake(drop_in_context(0)))).result
    assert (result.length.verdict, result.median_tokens) == ("drift", 0)
    assert result.length.ratio < 0.01


@pytest.mark.parametrize("status", ["truncated", "refused", "tool_call", "compacted", "cached", "failed"])
def test_an_incomplete_reply_is_never_short_thinking(run_on, status):
    subject = Fake(script=lambda q, r: q.view != CLEAN and replace(r, status=status, reasoning_tokens=5))
    report = run_probes(run_on(subject))
    assert (report.result.length.verdict, report.result.length.samples) == ("inconclusive", 0)
    assert report.stopped.kind == "unusable"


def test_cutting_off_the_long_replies_does_not_make_drift(run_on):
    def cut(question, reply):
        return question.view != CLEAN and reply.reasoning_tokens > 1000 and replace(reply, status="truncated")

    assert run_probes(run_on(Fake(noise=0.6, script=cut))).result.length.verdict != "drift"


@pytest.mark.parametrize("now", [0.5, 2.0])
def test_a_changed_model_is_not_blamed_on_context(run_on, store, now):
    run_on(Fake()).baseline()
    report = run_probes(run_on(Fake(lambda kept, q: now, seed=1)))
    assert report.result.length.verdict == "steady"
    assert [finding.kind for finding in report.findings] == ["model_change"]
    assert len(run_on(Fake()).baseline().samples) == 56


def test_drift_is_still_found_with_a_cached_baseline(run_on):
    run_on(Fake()).baseline()
    subject = Fake(drop_in_context(0.5), seed=1)
    report = run_probes(run_on(subject))
    assert (report.result.length.verdict, report.findings) == ("drift", [])
    assert 2 <= sum(question.view == CLEAN for question in subject.asked) <= 24


def test_a_fall_in_accuracy_is_a_finding_and_a_later_run_clears_it(run_on, store):
    report = run_probes(run_on(Fake(script=lambda q, r: q.view != CLEAN and replace(r, text="ANSWER: -1"))))
    assert report.result.length.verdict == "steady"
    assert [f.statement for f in report.findings] == [
        "The model gets 0% of the probes right here, against 100% in a fresh session"
    ]
    run_probes(run_on(Fake(seed=1)))
    assert [
        f.severity for f in session_findings(store.session("s1"), Thresholds()) if f.kind == "accuracy"
    ] == ["info"]


def test_a_fall_in_self_checks_is_a_finding(run_on):
    def think(question, reply):
        text = "Let me verify this. " * 3 * (question.view == CLEAN) + "So it goes on. " * 250
        return replace(reply, reasoning=text, visibility="full")

    report = run_probes(run_on(Fake(script=think)))
    assert ([f.kind for f in report.findings], report.result.self_checks) == (["self_checks"], (3, 0))


def test_a_quota_error_keeps_what_was_measured_and_the_next_run_adds_to_it(run_on):
    def quota(question, reply):
        if question.view != CLEAN and question in subject.in_context()[3:]:
            raise QuotaExhausted("out of credit")

    subject = Fake(drop_in_context(0.5), script=quota)
    first = run_probes(run_on(subject))
    assert (first.stopped.kind, first.result.length.verdict) == ("quota", "inconclusive")
    assert first.result.length.samples == 3
    second = run_probes(run_on(Fake(drop_in_context(0.5), seed=1))).result
    assert (second.length.verdict, second.length.samples) == ("drift", 3 + len(second.ratios))


def test_samples_from_before_a_compaction_are_not_carried_over(run_on, store):
    first = run_probes(run_on(Fake(drop_in_context(0.5))), max_samples=3).result
    store.add([Compaction(session="s1", id="c", time=first.time + 1)])
    result = run_probes(run_on(Fake(seed=1), session=store.session("s1"))).result
    assert result.length.samples == len(result.ratios)


def test_no_verdict_on_a_mismatched_domain(run_on):
    report = run_probes(run_on(Fake(drop_in_context(0.3)), probes="math", domain="medical"))
    assert (report.result.length.verdict, report.result.growth) == ("inconclusive", None)
    assert "No verdict" in report.result.notes[0]


def test_zero_variance_is_a_warning(run_on):
    assert any("same length" in note for note in run_probes(run_on(Fake(noise=0))).result.notes)


def test_the_cap_includes_the_baseline(run_on, store):
    subject = Fake()
    report = run_probes(run_on(subject, caps=Caps(30, 1)))
    assert (len(subject.asked), report.stopped.kind, store.session("s1")) == (30, "cap", None)


def test_arms_are_interleaved_and_a_gain_is_measured(run_on):
    subject = Fake(lambda kept, q: 0.5 if 6 in kept else 1)
    arms = {
        "before": Arm(),
        "cure": Arm(view=View(drop=frozenset({6}))),
        "other": Arm(view=View(drop=frozenset({2}))),
    }
    found = run_on(subject).compare(
        arms, "comparing", until=lambda c: c.gained("other", over="before") is not None
    )
    assert (found.gained("cure", over="before"), found.gained("other", over="before")) == (True, False)
    assert len({question.view.drop for question in subject.in_context()[3:9]}) == 3


def halved_above_24k(**options):
    return Fake(lambda kept, q: 0.5 if len(kept) > 24 else 1, conversation(16, tokens=1000), **options)


def test_at_real_noise_a_sweep_finds_the_drift_but_may_show_no_size_to_be_steady(run_on):
    found = sweep(run_on(halved_above_24k(seed=1)))
    assert (found.at_least in (None, 8000, 16_000), found.at_most) == (True, 32_000)


def test_a_sweep_finds_the_effective_context(run_on, store):
    found = sweep(run_on(halved_above_24k(noise=FAINT_NOISE)))
    assert (found.at_least, found.at_most, found.floor.verdict) == (16_000, 32_000, "steady")
    assert 16_000 < horizon(store, "fake", "math").effective_context < 32_000
    assert horizon(store, "another").effective_context is None


def test_drift_at_one_size_gives_only_a_bound(run_on, store):
    assert run_probes(run_on(Fake(drop_in_context(0.5)))).result.effective_context is None
    assert horizon(store, "fake").at_most == 6400


def test_steady_and_drift_at_one_size_locate_nothing(run_on, store):
    verdicts = [
        run_probes(run_on(Fake(drop_in_context(r), noise=0.05))).result.length.verdict for r in (1, 0.4)
    ]
    assert (verdicts, horizon(store, "fake").effective_context) == (["steady", "drift"], None)
