"""The scripted thinking is as noisy as real thinking, and yet the same in every run."""

import math
import random
from statistics import fmean, stdev

import pytest

from driftscope.monitor.demo.tape import FOLDER, REVIEWS, read_tape
from tests.rig.incoming import Request
from tests.rig.thinker import Thinker

CALL = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"arguments": "{}"}}]}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "ok"}


def request(*messages):
    messages = [{"role": "user", "content": each} if isinstance(each, str) else each for each in messages]
    return Request("chat", "/", {}, b"", {"model": "m", "messages": messages})


def thought(thinker, *messages):
    return thinker(request(*messages)).reasoning_tokens or 0


def test_it_is_at_least_as_noisy_as_the_model_in_the_study():
    by_question = {}
    for take in read_tape(FOLDER / REVIEWS):
        if take.reply.reasoning:
            by_question.setdefault(take.place.request, []).append(math.log(len(take.reply.reasoning)))
    recorded = fmean(stdev(logs) for logs in by_question.values() if len(logs) > 2)
    thinker = Thinker(shows_text=False)
    scripted = stdev(math.log(thought(thinker, "Why?")) for _ in range(300))
    assert recorded < scripted < 2 * recorded


def test_draws_follow_the_request_and_not_the_order_of_arrival_or_a_path():
    def lengths(order, folder):
        thinker = Thinker()
        asked = [(context, question) for context in ("Red.", "Plain words.") for question in "abc"] * 2
        random.Random(order).shuffle(asked)
        return sorted((each, thought(thinker, f"In {folder}", *each)) for each in asked)

    assert lengths(1, "/tmp/a1") == lengths(2, "/tmp/b2")
    assert len({length for _, length in lengths(1, "/tmp/a1")}) > 9


def test_a_share_of_steps_skip_thinking_unless_counts_are_to_be_exact():
    def steps(thinker):
        return [thought(thinker, f"Task {n}", CALL, RESULT) for n in range(300)]

    assert steps(Thinker(shows_text=False)).count(0) / 300 == pytest.approx(0.3, abs=0.1)
    assert set(steps(Thinker(noise=0, shows_text=False))) == {600}


@pytest.mark.parametrize(
    ("cause", "context"),
    [
        ({"marker": "POISON"}, "POISON"),
        ({"long_context": 500}, "x" * 4000),
        ({"imitates": True}, {"role": "assistant", "content": "Yes."}),
    ],
)
def test_it_drifts_only_while_the_cause_is_in_the_context(cause, context):
    thinker = Thinker(noise=0, **cause)
    assert [thought(thinker, first, "Why?") for first in (context, "Harmless.", context)] == [240, 600, 240]
    assert thought(Thinker(skips_in_drift=1, **cause), context, "Why?") == 0
