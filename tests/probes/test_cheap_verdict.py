"""The quick test, shared baselines, and replies that must not count."""

import pytest
from msgspec.structs import replace

from driftscope.core.subject import CLEAN
from driftscope.probes.diagnosis.differential import diagnose
from driftscope.probes.drift import plan_probes, run_probes
from tests.probes.fakes import Fake, conversation, drop_in_context
from tests.rig.noise import FAINT_NOISE


def test_a_quick_all_clear_promises_less_and_takes_fewer_calls(run_on):
    run_on(Fake()).baseline()
    quick, full = (
        [run_probes(run_on(Fake(seed=seed, session=f"{mode}{seed}")), quick=mode) for seed in range(1, 6)]
        for mode in (True, False)
    )
    assert all(report.headline.endswith("a drop of 30% is ruled out") for report in quick)
    assert 1.5 * sum(report.spent.calls for report in quick) < sum(report.spent.calls for report in full)


def test_a_quick_test_of_a_halved_session_measures_no_floor(run_on):
    run_on(Fake()).baseline()
    report = run_probes(run_on(Fake(drop_in_context(0.5), seed=1)), quick=True)
    assert (report.result.length.verdict, report.result.floor) == ("drift", None)
    assert report.spent.calls <= 14


@pytest.mark.parametrize("quick", [True, False])
def test_skipped_thinking_is_a_finding_and_never_steady(run_on, quick):
    def skip(question, reply):
        is_third = question.view != CLEAN and len(subject.in_context()) % 3 == 0
        return is_third and replace(reply, reasoning_tokens=0, output_tokens=5)

    run_on(Fake()).baseline()
    subject = Fake(drop_in_context(1.3), script=skip, seed=1)
    report = run_probes(run_on(subject), quick=quick)
    assert report.result.length.verdict != "steady"
    assert [finding.kind for finding in report.findings] == ["skipped_thinking"]
    assert report.result.thinking_share[1] < report.result.thinking_share[0] == 1


def test_a_baseline_serves_another_project_whose_controls_agree(run_on):
    run_on(Fake()).baseline()
    elsewhere = Fake(drop_in_context(0.5), seed=1, fingerprint="another prompt")
    assert "shared with this model's other sessions" in "".join(plan_probes(run_on(elsewhere).setup))
    report = run_probes(run_on(elsewhere), quick=True)
    assert (report.result.length.verdict, report.findings) == ("drift", [])
    assert 4 <= sum(question.view == CLEAN for question in elsewhere.asked) <= 12


def test_a_prompt_that_shortens_all_thinking_gets_its_own_baseline_and_no_blame(run_on):
    first = run_on(Fake()).baseline()

    def terse(seed):
        return Fake(lambda kept, question: 0.5, seed=seed, fingerprint="be terse")

    report = run_probes(run_on(terse(1)))
    assert (report.result.length.verdict, report.findings) == ("steady", [])
    assert any("gets its own" in note for note in report.result.notes)
    own = run_on(terse(2)).baseline()
    assert (own.probes, own.key != first.key) == (first.probes, True)
    assert run_on(Fake()).baseline().samples == first.samples


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"input_tokens": 4096}, "read only a part of the context"), ({"model": "small"}, "from another model")],
)
def test_a_reply_that_is_not_of_this_model_in_this_context_is_left_out(run_on, change, reason):
    def serve(question, reply):
        return replace(reply, **{"model": "large"} | ({} if question.view == CLEAN else change))

    report = run_probes(run_on(Fake(drop_in_context(0.3), conversation(tokens=1000), script=serve)))
    assert (report.result.length.verdict, report.result.length.samples) == ("inconclusive", 0)
    assert reason in " ".join(report.result.notes)


def test_a_drop_that_size_explains_is_not_searched_for(run_on):
    run_on(Fake()).baseline()
    subject = Fake(lambda kept, question: 0.5 if len(kept) > 16 else 1, seed=1)
    found, _ = diagnose(run_on(subject))
    assert (found.cause, "from the size of the context" in found.statement) == ("cumulative", True)
    assert len(subject.asked) <= 45


def test_a_drop_that_filler_does_not_bring_is_never_put_down_to_size(run_on):
    def by_what_is_said(kept, question):
        return 0.5 ** (sum(index >= 0 for index in kept) / 32)

    found, _ = diagnose(run_on(Fake(by_what_is_said, noise=FAINT_NOISE)))
    assert (found.cause, found.blocks, "Size does not seem" in found.statement) == (None, [], True)


def test_filler_that_stops_the_thinking_says_nothing_of_size(run_on):
    def imitates_filler(kept, question):
        is_all_filler = len(kept) > 16 and max(kept) < 0
        return 0 if is_all_filler else 0.5 if 6 in kept else 1

    found, _ = diagnose(run_on(Fake(imitates_filler, noise=FAINT_NOISE)))
    assert [block.message_index for block in found.blocks] == [6]
    assert any("says nothing of size" in line for line in found.evidence)
