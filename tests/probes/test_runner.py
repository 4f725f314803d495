import threading

import pytest
from msgspec.structs import replace

from driftscope.core.control import Control
from driftscope.core.errors import Unavailable
from driftscope.core.subject import Question, Retryable
from driftscope.probes.cost import Caps, Meter
from driftscope.probes.runner import Runner
from driftscope.probes.settings import ProbeSettings
from tests.probes.fakes import Fake, conversation

ROOMY = Caps(1000, 1000)
QUESTIONS = [Question(text=f"q{n}") for n in range(9)]


def runner_on(subject, caps, control=None, backoff=0):
    return Runner(subject, Meter(caps), ProbeSettings(backoff=backoff), control or Control())


def large(**options):
    return Fake(blocks=conversation(tokens=5000), **options)


def test_one_call_warms_the_cache_and_then_four_run_at_once():
    together, alone = threading.Barrier(4, timeout=60), []

    def script(question, reply):
        if question.text == "q0":
            alone.append(len(subject.asked))
        else:
            together.wait()

    subject = large(script=script)
    assert all(runner_on(subject, ROOMY).ask_all(QUESTIONS, "asking"))
    assert alone == [1]


@pytest.mark.parametrize(("answer", "calls"), [(False, 2), (True, 9)])
def test_it_asks_once_when_no_cache_reads_appear(answer, calls):
    subject, asked = large(script=lambda q, r: replace(r, cache_read_tokens=0)), []
    runner_on(subject, ROOMY, Control(ask=lambda text: asked.append(text) or answer)).ask_all(
        QUESTIONS, "asking"
    )
    assert (len(subject.asked), len(asked)) == (calls, 1)
    assert "160k tokens" in asked[0]


def test_rate_limits_are_retried_with_growing_waits():
    waits = []

    class Clock(threading.Event):
        def wait(self, timeout=None):
            waits.append(timeout)

    def limited(question, reply):
        if len(subject.asked) <= 3:
            raise Retryable("429", retry_after=30 if len(subject.asked) == 3 else None)

    subject = Fake(script=limited)
    assert all(runner_on(subject, ROOMY, Control(cancel=Clock()), backoff=1).ask_all(QUESTIONS[:1], "asking"))
    assert 1 <= waits[0] < 2 <= waits[1] < waits[2] == 30


@pytest.mark.parametrize(("error", "calls"), [(Retryable("busy"), 5), (Unavailable("down"), 1)])
def test_a_lasting_failure_stops_the_run(error, calls):
    def fail(question, reply):
        raise error

    subject = Fake(script=fail)
    runner = runner_on(subject, ROOMY)
    assert runner.ask_all(QUESTIONS, "asking") == [None] * 9
    assert (runner.stopped.kind, len(subject.asked)) == ("unavailable", calls)


def test_the_money_cap_holds_with_calls_in_parallel():
    runner = runner_on(large(model="claude-opus-4-5", noise=0), Caps(1000, 2.0))
    runner.ask_all(QUESTIONS * 4, "asking")
    assert runner.stopped.kind == "cap"
    assert 1.6 < runner.meter.spent.dollars <= 2.0


def test_an_unknown_price_is_not_zero():
    runner = runner_on(Fake(), ROOMY)
    runner.ask_all(QUESTIONS, "asking")
    assert (runner.meter.spent.dollars, runner.meter.spent.calls) == (None, 9)


def test_cancelling_starts_no_more_calls():
    control = Control()
    subject = Fake(script=lambda q, r: control.cancel.set())
    runner = runner_on(subject, ROOMY, control)
    runner.ask_all(QUESTIONS, "asking")
    assert (len(subject.asked), runner.stopped.kind) == (1, "cancelled")
