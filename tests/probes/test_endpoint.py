import os
import threading

import pytest

from driftscope.conversation.failures import Rejected
from driftscope.conversation.model import Conversation
from driftscope.core.errors import InputError, Unavailable
from driftscope.core.subject import Question, QuotaExhausted, Retryable
from driftscope.probes.endpoint import open_subject
from driftscope.probes.endpoint_address import address_of
from tests.rig.model import Reply, ScriptedModel, ToolCall, in_turn

TALK = Conversation.of(
    [
        {"role": "system", "content": "Be careful."},
        {"role": "user", "content": "Read this: " + "filler " * 800},
        {"role": "assistant", "content": "Read."},
    ]
)
PROBE = Question(text="Probe?")


@pytest.fixture
def model():
    with ScriptedModel(lambda _: Reply("42", reasoning="Think. " * 50), strict=True) as model:
        yield model


@pytest.fixture(params=[None, "responses", "anthropic", "gemini"])
def subject(request, model):
    subject = open_subject(
        TALK, model.url if request.param == "gemini" else model.openai_url, "m", request.param
    )
    yield subject
    subject.close()


def test_counts_are_the_true_ones_and_the_second_call_reads_the_cache(subject, model):
    subject.ask(PROBE)
    reply, true = subject.ask(Question(text="Another?", rules="")), model.ledger[-1]
    assert (reply.status, reply.text, reply.basis) == ("complete", "42", "reported")
    for name in ("input_tokens", "output_tokens", "reasoning_tokens", "cache_read_tokens"):
        assert getattr(reply, name) == getattr(true, name)
    assert reply.cache_read_tokens > 1000


def test_rules_model_and_limit_reach_the_server(subject, model):
    subject.ask(Question(text="Probe?", rules="Think long.", model="peer", max_tokens=5000))
    sent = model.requests[-1]
    assert (sent.model, sent.max_tokens, sent.system.split()) == (
        "peer",
        5000,
        ["Be", "careful.", "Think", "long."],
    )


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (Reply("4", finish="length"), "truncated"),
        (Reply("No.", finish="refusal"), "refused"),
        (Reply("", tool_calls=[ToolCall("bash", {})]), "tool_call"),
        (Reply("42", headers={"helicone-cache": "HIT"}), "cached"),
    ],
)
def test_a_reply_that_says_nothing_of_thinking_is_marked(subject, model, reply, status):
    model.behaviour = lambda _: reply
    assert subject.ask(PROBE).status == status


def test_a_repeated_id_means_a_cache_unless_every_reply_has_it(subject, model):
    model.behaviour = lambda _: Reply("42", id="same")
    statuses = [subject.ask(Question(text=text)).status for text in "aabb"]
    assert statuses == ["complete", "cached", "complete", "complete"]


def test_failures_say_whether_to_ask_again(subject, model):
    model.behaviour = in_turn(
        Reply("slow down", status=429, headers={"retry-after": "7"}),
        Reply("Your credit balance is too low", status=400),
        Reply("42", break_after=0),
        Reply("no such model", status=404),
    )
    with pytest.raises(Retryable) as caught:
        subject.ask(PROBE)
    assert caught.value.retry_after == 7
    for kind in (QuotaExhausted, Retryable, Rejected):
        with pytest.raises(Unavailable) as caught:
            subject.ask(PROBE)
        assert type(caught.value) is kind
    assert "no such model" in str(caught.value)


def test_a_slow_call_times_out_or_is_cancelled(subject, model):
    cancel = threading.Event()
    model.behaviour = lambda _: cancel.set() or Reply("late", delay=300)
    with pytest.raises(Unavailable, match="cancelled"):
        subject.ask(PROBE, cancel)
    with pytest.raises(Retryable, match="no reply within"):
        subject.ask(Question(text="Probe?", timeout=0.05))


def test_an_older_claude_gets_a_thinking_budget(model):
    model.behaviour = in_turn(Reply("adaptive thinking is not supported", status=400), then="42")
    subject = open_subject(TALK, model.url, "m", "anthropic")
    assert subject.ask(PROBE).text == "42"
    assert model.requests[-1].body["thinking"]["type"] == "enabled"
    subject.close()


def test_a_providers_key_goes_only_where_the_user_said(model):
    os.environ.update(OPENAI_API_KEY="dummy-openai", ANTHROPIC_API_KEY="dummy-anthropic")
    assert address_of(model.openai_url, None).headers() == {}
    assert address_of(None, "anthropic").key == "dummy-anthropic"
    os.environ["OPENAI_BASE_URL"] = model.openai_url
    assert address_of(model.openai_url, None).key == "dummy-openai"
    os.environ["DRIFTSCOPE_API_KEY"] = "dummy-own"
    subject = open_subject(TALK, model.openai_url, "m")
    subject.ask(PROBE)
    subject.close()
    assert model.requests[0].headers["authorization"] == "Bearer dummy-own"


def test_blocks_need_no_endpoint():
    subject = open_subject(TALK)
    assert len(subject.blocks()) == 3 and subject.why_not("blocks") is None
    with pytest.raises(Unavailable, match="--endpoint"):
        subject.ask(PROBE)
    assert "ANTHROPIC_API_KEY" in open_subject(TALK, None, "m", "anthropic").why_not("ask")


def test_a_server_that_is_down_is_not_waited_for():
    with ScriptedModel() as model:
        subject = open_subject(TALK, model.openai_url, "m")
    with pytest.raises(Unavailable, match="cannot reach") as caught:
        subject.ask(PROBE)
    subject.close()
    assert not isinstance(caught.value, Retryable)


@pytest.mark.parametrize(("url", "provider"), [("localhost:80", None), ("http://[", None), (None, "nobody")])
def test_a_bad_endpoint_is_bad_input(url, provider):
    with pytest.raises(InputError):
        open_subject(TALK, url, "m", provider)
