"""Questions to an attached app keep its settings and share its prompt cache."""

import anthropic
import openai
import pytest

from driftscope import otel
from driftscope.core.subject import CLEAN, WHOLE, Question, View
from tests.probes.hosted import CLAUDE, GPT, SYSTEM, TALK, THOUGHT, said, user
from tests.probes.test_endpoint_arms import RESPONSES
from tests.probes.test_endpoint_cache import FOUR_MARKS
from tests.rig.model import Reply

BRIEF = View(until=0, append=(("Brief.", "Read."),))


@pytest.fixture
def claude(model):
    return anthropic.Anthropic(base_url=model.url, api_key="dummy").beta.messages


@pytest.fixture
def gpt(model):
    return openai.OpenAI(base_url=model.openai_url, api_key="dummy")


def unread(subject, view):
    """The tokens that each of three questions did not read from the cache."""
    replies = [subject.ask(Question(text=f"Probe {n}?", view=view)) for n in range(3)]
    return [reply.input_tokens - reply.cache_read_tokens for reply in replies]


def assert_every_view_is_cached(subject):
    assert max(unread(subject, WHOLE)) < 50
    for view in (CLEAN, View(rewrite={1: "Short."})):
        assert max(unread(subject, view)[1:]) < 5


def test_an_app_with_four_hour_long_marks_in_fast_mode(backend, claude):
    messages = FOUR_MARKS["messages"][:3]
    claude.create(model=CLAUDE, max_tokens=999, speed="fast", system=FOUR_MARKS["system"], messages=messages)
    subject = otel.subject(backend.session.id)
    assert_every_view_is_cached(subject)
    assert (subject.profile().hour_cache, subject.profile().tier) == (True, "fast")


def test_an_app_that_uses_openais_cache_options(backend, gpt):
    options = {"prompt_cache_options": {"mode": "implicit"}, "service_tier": "priority"}
    gpt.responses.create(model=GPT, instructions=SYSTEM, input=TALK[:3], **options)
    subject = otel.subject(backend.session.id)
    assert_every_view_is_cached(subject)
    assert (subject.profile().hour_cache, subject.profile().tier) == (False, "priority")


@pytest.mark.parametrize(("settings", "tokens"), [({}, 0), ({"thinking": {"type": "adaptive"}}, THOUGHT)])
def test_a_model_thinks_only_if_the_app_asks_and_then_has_room(backend, model, claude, settings, tokens):
    claude.create(model="claude-opus-4-7", max_tokens=1024, messages=[user("Hi")], **settings)
    model.behaviour = lambda _: Reply("42", reasoning_tokens=THOUGHT)
    subject = otel.subject(backend.session.id)
    for view in (WHOLE, CLEAN):
        reply = subject.ask(Question(text="Probe?", view=view))
        assert (reply.status, reply.reasoning_tokens) == ("complete", tokens)


def test_a_changed_effort_holds_in_the_clean_arm_and_after_a_compaction(backend, model, gpt):
    history = RESPONSES["input"][:-1]
    reply = gpt.responses.create(**RESPONSES | {"input": history})
    subject = otel.subject(backend.session.id)
    assert subject.profile().effort == "low"
    subject.ask(Question(text="Probe?", view=CLEAN))
    subject.replace(BRIEF)
    gpt.responses.create(**RESPONSES | {"input": [*history, *reply.output, user("Four")]})
    assert "Brief." in model.requests[-1].texts and "Two" not in model.requests[-1].texts
    for sent in model.requests:
        assert (sent.effort, sorted(sent.tools)) == ("low", ["bash", "late"])


def test_claudes_effort_message_outlives_a_compaction(backend, model, claude):
    low = {"role": "system", "content": [], "output_config": {"effort": "low"}}
    history = [user("One"), said("Done."), low, user("Two")]
    request = {"model": CLAUDE, "max_tokens": 999, "betas": ["mid-conversation-output-config-2026-07-01"]}
    reply = claude.create(**request, messages=history)
    subject = otel.subject(backend.session.id)
    subject.ask(Question(text="Probe?"))
    subject.replace(BRIEF)
    claude.create(**request, messages=[*history, said(reply.content), user("Three")])
    assert model.requests[-1].texts == ["Brief.", "Read.", "Three"]
    assert [sent.effort for sent in model.requests] == ["low"] * 3
