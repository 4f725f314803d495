"""A saved request's settings reach a hosted model in a form that it takes, and let it think."""

import pytest

from driftscope.core.errors import Unavailable
from driftscope.core.subject import CLEAN, WHOLE, Question, View
from tests.probes.hosted import CLAUDE, GPT, TALK, THOUGHT, ask, provider_of, said, subject_of, user
from tests.rig.model import Reply

SHORT = [user("Hi"), said("Hello.")]
TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}]
CLAUDE_BODY = {"model": CLAUDE, "system": "Be careful.", "max_tokens": 1024, "messages": SHORT}
GEMINI_BODY = {"contents": [{"parts": [{"text": "Hi"}]}], "generationConfig": {"maxOutputTokens": 1024}}


@pytest.fixture
def model():
    with provider_of() as model:
        yield model


def exchange(number):
    call = {"type": "tool_use", "id": f"t{number}", "name": "bash", "input": {}}
    result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": f"output {number}"}
    return [said([call]), user([result])]


@pytest.mark.parametrize(
    ("provider", "name", "body"),
    [
        ("anthropic", CLAUDE, CLAUDE_BODY),
        ("anthropic", "claude-opus-4-7", CLAUDE_BODY),
        ("anthropic", "claude-opus-4-6", CLAUDE_BODY | {"temperature": 0}),
        ("anthropic", "claude-haiku-4-5-20251001", CLAUDE_BODY),
        ("anthropic", CLAUDE, CLAUDE_BODY | {"thinking": {"type": "enabled", "budget_tokens": 1024}}),
        ("anthropic", CLAUDE, {"messages": SHORT, "reasoning_effort": "none"}),
        ("anthropic", "claude-opus-4-6", {"messages": SHORT, "reasoning_effort": "xhigh"}),
        ("openrouter", "anthropic/claude-opus-4.7", SHORT),
        ("openai", "gpt-5.2", SHORT),
        ("openai", GPT, {"messages": SHORT, "tools": TOOLS, "reasoning_effort": "minimal"}),
        ("openai", GPT, {"input": SHORT, "max_output_tokens": 1024, "temperature": 0}),
        ("openai", GPT, CLAUDE_BODY | {"thinking": {"type": "enabled", "budget_tokens": 1024}}),
        ("chat", "o3", {"messages": SHORT, "max_tokens": 1024, "temperature": 0.6, "top_k": 20}),
        ("gemini", "gemini-3-pro", GEMINI_BODY),
        ("gemini", "gemini-2.5-pro", {"messages": SHORT, "reasoning_effort": "high"}),
    ],
)
def test_both_arms_are_taken_the_first_time_and_think_to_the_end(model, provider, name, body):
    with subject_of(model, body, provider, name) as subject:
        replies = [subject.ask(Question(text="Probe?", view=view)) for view in (WHOLE, CLEAN)]
    assert [(reply.status, reply.reasoning_tokens) for reply in replies] == [("complete", THOUGHT)] * 2
    context, clean = model.requests
    assert (context.effort, context.max_tokens, context.tools) == (
        clean.effort,
        clean.max_tokens,
        clean.tools,
    )


@pytest.mark.parametrize(
    ("provider", "name", "sent"),
    [("anthropic", CLAUDE, "xhigh"), ("anthropic", "claude-opus-4-6", "high"), ("gemini", "m", "high")],
)
def test_the_effort_shown_is_the_one_sent(model, provider, name, sent):
    with subject_of(model, {"messages": SHORT, "reasoning_effort": "xhigh"}, provider, name) as subject:
        subject.ask(Question(text="Probe?"))
        assert subject.profile().effort == model.requests[-1].effort == sent


def test_a_file_that_switches_thinking_off_is_believed(model):
    body = CLAUDE_BODY | {"thinking": {"type": "disabled"}}
    assert ask(model, body, "anthropic", "claude-opus-4-7")[0].reasoning_tokens == 0


def test_the_limit_follows_the_effort_and_a_replay_keeps_the_files_own(model):
    body = CLAUDE_BODY | {"output_config": {"effort": "max"}}
    with subject_of(model, body, "anthropic") as subject:
        subject.ask(Question(text="Probe?"))
        subject.ask(Question(text=None, view=View(until=2)))
    assert [request.max_tokens for request in model.requests] == [64_000, 1024]


def test_a_limit_that_the_model_cannot_reach_is_left_to_the_server(model):
    reply, sent = ask(model, {"messages": SHORT, "max_tokens": 1024}, "chat", "gpt-4o")
    assert (reply.status, sent.max_tokens, len(model.rejected)) == ("complete", None, 1)


def test_a_rejection_that_nothing_mends_changes_no_later_request(model):
    with subject_of(model, CLAUDE_BODY, "anthropic") as subject:
        model.behaviour = lambda _: Reply("the prompt and max_tokens exceed the window", status=400)
        with pytest.raises(Unavailable, match="exceed the window"):
            subject.ask(Question(text="Probe?"))
        model.behaviour = lambda _: "42"
        subject.ask(Question(text="Probe?", view=CLEAN))
    assert [request.max_tokens for request in model.requests] == [32_000, 1024, 32_000]


def test_chat_with_tools_says_which_provider_to_name(model):
    with pytest.raises(Unavailable, match="--provider openai"):
        ask(model, {"messages": SHORT, "tools": TOOLS}, None, GPT)


def test_the_provider_clears_old_results_from_a_probe_as_from_the_apps_calls(model):
    clearing = {
        "type": "clear_tool_uses_20250919",
        "trigger": {"type": "tool_uses", "value": 1},
        "keep": {"type": "tool_uses", "value": 1},
    }
    body = CLAUDE_BODY | {
        "messages": [user("Go"), *exchange(1), *exchange(2), said("Done.")],
        "context_management": {"edits": [clearing, {"type": "compact_20260112"}]},
    }
    _, sent = ask(model, body, "anthropic")
    assert ("output 1" in sent.text, "output 2" in sent.text) == (False, True)
    assert sent.body["context_management"] == {"edits": [clearing]}


def test_a_history_that_the_provider_compacted_keeps_the_edit_that_it_needs(model):
    body = CLAUDE_BODY | {
        "messages": [user("Go"), said([{"type": "compaction", "content": "So far."}])],
        "context_management": {"edits": [{"type": "compact_20260112"}]},
    }
    assert ask(model, body, "anthropic")[0].status == "complete"


@pytest.mark.parametrize(
    ("kind", "choice"),
    [("bash_20250124", "auto"), ("memory_20250818", "auto"), ("web_search_20260318", "none")],
)
def test_only_a_tool_that_the_provider_would_run_changes_the_tool_choice(model, kind, choice):
    body = CLAUDE_BODY | {"tools": [{"type": kind, "name": "it"}], "tool_choice": {"type": "auto"}}
    assert ask(model, body, "anthropic")[1].body["tool_choice"] == {"type": choice}


def test_a_hosted_tool_that_the_history_adds_is_switched_off(model):
    added = {"type": "additional_tools", "role": "developer", "tools": [{"type": "web_search"}]}
    assert ask(model, {"input": [added, *SHORT]}, "openai", GPT)[1].body["tool_choice"] == "none"


@pytest.mark.parametrize("view", [WHOLE, View(until=0, append=(("Hello.", "Hi."),))])
def test_deepseek_gets_its_reasoning_key_on_every_reply_and_no_other_host_does(model, view):
    body = CLAUDE_BODY | {
        "messages": [user("Go"), *exchange(1), said("Done.")],
        "tools": [{"name": "bash", "input_schema": {}}],
    }
    assert ask(model, body, "deepseek", "deepseek-v4-pro", view)[0].status == "complete"
    assert b"reasoning_content" not in ask(model, body, None, "deepseek-r1-distill-llama-70b", view)[1].raw


@pytest.mark.parametrize(
    ("provider", "body", "tier"),
    [
        ("anthropic", CLAUDE_BODY | {"speed": "fast"}, "fast"),
        ("openai", {"input": SHORT, "service_tier": "priority"}, "priority"),
        ("chat", {"messages": SHORT, "service_tier": "fast"}, "priority"),
        ("chat", {"messages": SHORT, "service_tier": "flex"}, None),
        ("openai", CLAUDE_BODY | {"speed": "fast"}, None),
    ],
)
def test_the_tier_is_that_of_the_request_as_sent(model, provider, body, tier):
    with subject_of(model, body, provider, "m") as subject:
        assert subject.profile().tier == tier


@pytest.mark.parametrize(
    ("flavour", "name", "summary", "visibility"),
    [
        ("text_counted", CLAUDE, "", "hidden"),
        ("text_counted", "our-alias", "", "hidden"),
        ("text_counted", CLAUDE, "A summary. " * 40, "summary"),
        ("total_only", "gemini-3-pro", "", "hidden"),
    ],
)
def test_thinking_that_a_gateway_does_not_count_is_estimated(flavour, name, summary, visibility):
    with provider_of(flavour=flavour) as model:
        model.behaviour = lambda _: Reply("42", summary, THOUGHT)
        thought, _ = ask(model, TALK, None, name)
        model.behaviour = lambda _: Reply("A long answer. " * 200)
        plain, _ = ask(model, TALK, None, name)
    assert (thought.reasoning_tokens, thought.basis, thought.visibility) == (THOUGHT, "estimated", visibility)
    assert thought.output_tokens == model.ledger[0].output_tokens
    assert plain.reasoning_tokens == 0


@pytest.mark.parametrize(
    ("provider", "finish", "status"),
    [
        ("openai", "reasoning_deadline_exceeded", "truncated"),
        ("openai", "steered", "truncated"),
        ("anthropic", "server_timeout", "truncated"),
        ("anthropic", "compaction", "compacted"),
        ("gemini", "MALFORMED_RESPONSE", "failed"),
        ("chat", "a_word_of_next_year", "failed"),
        ("chat", "eos", "complete"),
    ],
)
def test_only_a_known_good_ending_is_measured(model, provider, finish, status):
    model.behaviour = lambda _: Reply("42", finish=finish)
    assert ask(model, SHORT, provider, "m")[0].status == status
