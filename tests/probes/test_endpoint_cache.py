"""Different questions about one view share the provider's prompt cache."""

import pytest

from driftscope.conversation.servers import operator_of
from driftscope.core.subject import CLEAN, WHOLE, Question, View
from tests.probes.hosted import CLAUDE, GPT, SYSTEM, TALK, ask, provider_of, said, subject_of, user
from tests.rig.model import Reply

HOUR = {"type": "ephemeral", "ttl": "1h"}
WITH_SYSTEM = [{"role": "system", "content": SYSTEM}, *TALK]
TOOLS = [
    {"name": "bash", "description": SYSTEM, "input_schema": {"type": "object"}},
    {"name": "rare", "input_schema": {"type": "object"}, "defer_loading": True},
]


def marked(text, mark=HOUR):
    return [{"type": "text", "text": text, "cache_control": mark}]


FOUR_MARKS = {
    "system": marked(SYSTEM),
    "messages": [message | {"content": marked(message["content"])} for message in TALK[:3]] + TALK[3:],
}
CASES = {
    "anthropic": ("anthropic", CLAUDE, {"system": SYSTEM, "messages": TALK}),
    "only tools": ("anthropic", CLAUDE, {"tools": TOOLS, "messages": TALK}),
    "four marks": ("anthropic", CLAUDE, FOUR_MARKS),
    "automatic": ("anthropic", CLAUDE, {"system": SYSTEM, "messages": TALK, "cache_control": HOUR}),
    "responses": ("openai", GPT, {"instructions": SYSTEM, "input": TALK}),
    "converted": ("openai", "gpt-5.6-luna", WITH_SYSTEM),
    "chat": ("chat", GPT, {"messages": WITH_SYSTEM, "prompt_cache_options": {"mode": "explicit"}}),
    "openrouter": ("openrouter", "anthropic/claude-opus-5.6", WITH_SYSTEM),
    "another gateway": (None, CLAUDE, WITH_SYSTEM),
}
VIEWS = {
    "whole": WHOLE,
    "clean": CLEAN,
    "edited": View(rewrite={1: "Short."}),
    "cut": View(until=3),
    "appended": View(until=0, append=(("Hello.", "Hi."),)),
}


@pytest.fixture
def model():
    with provider_of() as model:
        yield model


@pytest.mark.parametrize("case", CASES)
def test_the_second_and_third_question_read_all_but_themselves(model, case):
    provider, name, body = CASES[case]
    with subject_of(model, body, provider, name) as subject:
        for label, view in VIEWS.items():
            model.cache.wait(24 * 3600)
            first, *later = (subject.ask(Question(text=f"Probe {n}?", view=view)) for n in range(3))
            assert first.cache_read_tokens == 0
            for reply in later:
                assert 0 < reply.input_tokens - reply.cache_read_tokens < 5, label
    assert model.rejected == []


@pytest.mark.parametrize(("case", "hour"), [("anthropic", False), ("four marks", True), ("automatic", True)])
def test_our_mark_lasts_as_long_as_the_requests_own(model, case, hour):
    provider, name, body = CASES[case]
    with subject_of(model, body, provider, name) as subject:
        for view in (CLEAN, WHOLE):
            reply = subject.ask(Question(text="Probe?", view=view))
            assert reply.cache_write_tokens > 1000
            assert reply.hour_cache_write_tokens == (reply.cache_write_tokens if hour else 0)
        assert subject.profile().hour_cache == hour


def test_a_mark_does_not_outlast_an_earlier_one(model):
    body = {"system": marked(SYSTEM), "messages": [user(marked("Hi", {"type": "ephemeral"})), *TALK[1:]]}
    reply, _ = ask(model, body, "anthropic", CLAUDE)
    assert 0 < reply.hour_cache_write_tokens < reply.cache_write_tokens


@pytest.mark.parametrize(
    ("provider", "name"), [("openai", "gpt-5.5"), ("openai", "qwen3"), (None, GPT), ("responses", GPT)]
)
def test_no_breakpoint_goes_to_a_model_or_server_that_may_refuse_it(model, provider, name):
    _, request = ask(model, TALK, provider, name)
    assert b"prompt_cache" not in request.raw
    assert len(model.requests) == 1


def test_saved_breakpoints_are_removed_for_an_earlier_model(model):
    block = {"type": "input_text", "text": "Hi", "prompt_cache_breakpoint": {"mode": "explicit"}}
    ask(model, {"model": GPT, "input": [user([block]), said("Hello.")]}, "openai", "gpt-5.5")
    assert model.rejected == []


def test_operators_are_told_by_their_own_domains():
    hosts = ["api.openai.com", "mine.openai.azure.com", "openrouter.ai", "notazure.com", None]
    assert [operator_of(host) for host in hosts] == ["openai", "openai", "openrouter", None, None]


@pytest.mark.parametrize(
    ("provider", "name", "mark"),
    [("openai", GPT, "prompt_cache_breakpoint"), (None, CLAUDE, "cache_control")],
)
def test_a_server_that_refuses_the_mark_gets_it_only_once(model, provider, name, mark):
    model.behaviour = lambda request: (
        Reply(f"unknown: {mark}", status=400) if mark.encode() in request.raw else "42"
    )
    with subject_of(model, TALK, provider, name) as subject:
        assert [subject.ask(Question(text=text)).text for text in "ab"] == ["42", "42"]
    assert len(model.requests) == 3


def test_both_arms_ask_openrouter_for_the_same_host(model):
    keys = {
        ask(model, TALK, "openrouter", "qwen/qwen3", view)[1].body["session_id"] for view in (WHOLE, CLEAN)
    }
    assert len(keys) == 1
    assert "session_id" not in ask(model, TALK, None, "qwen3")[1].body
