"""What probing needs of a fork: a context that is paid for once, and two arms that differ in nothing else.

Each CLI runs on its default model here, since that decides how it caches and where its notices go.
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from driftscope.agents.forking.base import LEAD_IN
from driftscope.core.subject import CLEAN, WHOLE, Question, Retryable, View
from tests.rig.clis import ClaudeCode, Codex, GeminiCli, OpenCode, OpenCodeOnGpt, write
from tests.rig.model import Reply, ScriptedModel, Thinker
from tests.rig.sessions import subject_of
from tests.rig.stand_in.claude import ClaudeStandIn

PROMPT = "Count the plums."
QUESTION = "What is 17 * 23?"
RULE = "House rule: be brief."
A_DAY = 86_400
TAIL = 100  # tokens: a question, and what a CLI puts between it and the last breakpoint


def outside(*agents):
    return [pytest.param(agent, marks=pytest.mark.outside) for agent in agents]


@contextmanager
def prepared(kind, home):
    with ScriptedModel(Thinker(tokens=300)) as model, kind(home, model) as agent:
        for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md"):
            write(agent.cwd / name, RULE)
        yield agent


@pytest.fixture(scope="module", params=[ClaudeStandIn, *outside(ClaudeCode, Codex, GeminiCli, OpenCode)])
def agent(request, tmp_path_factory):
    """OpenCode's session is made by `opencode run`, which offers fewer tools than its screen does."""
    with prepared(request.param, tmp_path_factory.mktemp("arms")) as agent:
        if isinstance(agent, OpenCode):
            settings = json.loads(agent.settings_file.read_text())
            write(agent.settings_file, settings | {"permission": {"webfetch": "deny"}})
            agent.run(PROMPT, agent.shell("seq 2000"))
        else:
            agent.start()
            agent.say(PROMPT, agent.shell("seq 2000"))
        agent.own = agent.model.requests[-1]
        yield agent


@pytest.fixture
def subject(agent):
    os.environ.update(agent.env)
    with closing(subject_of(agent)) as subject:
        yield subject
    assert not agent.model.rejected


def both_arms(agent, subject):
    """The requests of one question, in the context and in a clean one."""
    requests = []
    for view in (WHOLE, CLEAN):
        assert subject.ask(Question(text=QUESTION, view=view)).status == "complete"
        requests.append(agent.model.requests[-1])
    return requests


def assert_paid_for_once(model, subject, view):
    model.cache.wait(A_DAY)
    seen = len(model.ledger)
    replies = [subject.ask(Question(text=text, view=view)) for text in ("One?", "Two?", "Three?")]
    cold, *warm = model.ledger[seen:]
    assert cold.cache_read_tokens == 0
    assert all(call.input_tokens - call.cache_read_tokens < TAIL for call in warm)
    reported = [call for reply in replies for call in (reply.priming, reply) if call]
    assert [call.input_tokens for call in reported] == [call.input_tokens for call in (cold, *warm)]


def assert_alike(context, clean):
    assert clean.tool_definitions == context.tool_definitions
    assert clean.effort == context.effort
    assert not any(item.role == "assistant" for item in clean.items)
    for request in (context, clean):
        assert request.text.count(RULE) == 1
        assert "instructions no longer apply" not in request.text
        assert [item for item in request.items if item.text][-1].text == QUESTION


def test_the_arms_differ_only_in_the_context(agent, subject):
    seen = len(agent.model.ledger)
    context, clean = both_arms(agent, subject)
    assert_alike(context, clean)
    assert PROMPT in context.text
    assert PROMPT not in clean.text
    assert (LEAD_IN in context.text) == (LEAD_IN in clean.text)
    if isinstance(agent, GeminiCli):  # No headless run has this tool, so none shares the session's cache.
        assert "antigravity-support" not in context.system  # Or the order of its skills would vary.
        assert context.tools == [name for name in agent.own.tools if name != "ask_user"]
    else:
        assert context.prefixes[: len(agent.own.prefixes)] == agent.own.prefixes
        assert agent.model.ledger[seen].cache_read_tokens > agent.own.input_tokens - TAIL


@pytest.mark.parametrize("name", ["whole", "edited", "clean"])
def test_a_view_that_is_not_in_the_cache_is_paid_for_once(agent, subject, name):
    prompt = next(block for block in subject.blocks() if block.text == PROMPT)
    views = {"whole": WHOLE, "edited": View(rewrite={prompt.index: "Count the pears."}), "clean": CLEAN}
    assert_paid_for_once(agent.model, subject, views[name])


@pytest.mark.parametrize("kind", [ClaudeStandIn, *outside(ClaudeCode, Codex)])
def test_an_ended_session_is_paid_for_once(kind, home):
    with prepared(kind, home) as agent:
        agent.run(PROMPT, agent.shell("seq 2000"))
        with closing(subject_of(agent)) as subject:
            assert_paid_for_once(agent.model, subject, WHOLE)
            assert_alike(*both_arms(agent, subject))
            assert (subject.profile().hour_cache, subject.profile().tier) == (False, None)


@pytest.mark.outside
def test_geminis_limit_for_a_minute_does_not_end_a_run(home):
    with prepared(GeminiCli, home) as agent:
        agent.run(PROMPT)
        limited = Reply("You exceeded your current quota. Please retry in 26s.", status=429)
        agent.model.behaviour = lambda _: limited
        with closing(subject_of(agent)) as subject, pytest.raises(Retryable) as raised:
            subject.ask(Question(text=QUESTION))
    assert raised.value.retry_after == 26


@pytest.mark.outside
def test_opencode_is_primed_on_an_openai_model(home):
    with prepared(OpenCodeOnGpt, home) as agent:
        agent.run(PROMPT)
        with closing(subject_of(agent)) as subject:
            assert_paid_for_once(agent.model, subject, WHOLE)


@pytest.mark.parametrize("kind", [ClaudeStandIn, *outside(ClaudeCode)])
def test_claude_code_keeps_a_sessions_hour_long_cache(kind, home):
    with prepared(kind, home) as agent:
        agent.env["CLAUDE_CODE_PROMPT_CACHE_TTL"] = "1h"  # The fork's environment will not have it.
        agent.run(PROMPT)
        with closing(subject_of(agent)) as subject:
            assert subject.profile().hour_cache
            subject.ask(Question(text="One?", view=CLEAN))
            agent.model.cache.wait(1800)
            reply = subject.ask(Question(text="Two?", view=CLEAN))
    assert reply.input_tokens - reply.cache_read_tokens < TAIL


@pytest.mark.parametrize("kind", [ClaudeStandIn, *outside(ClaudeCode)])
def test_claude_code_goes_on_without_a_cache_mark_that_is_refused(kind, home):
    def refuse_our_mark(request):
        if any(item.cache_mark and item.text == LEAD_IN for item in request.items):
            return Reply("At most 4 blocks may have cache_control.", status=400)
        return "Done."

    with prepared(kind, home) as agent:
        agent.run(PROMPT)
        agent.model.behaviour = refuse_our_mark
        with closing(subject_of(agent)) as subject:
            assert subject.ask(Question(text="One?")).status == "complete"
            seen = len(agent.model.requests)
            assert subject.ask(Question(text="Two?")).status == "complete"
    assert len(agent.model.requests) == seen + 1


@pytest.mark.outside
def test_claude_code_is_forked_at_the_sessions_speed(home):
    with prepared(ClaudeCode, home) as agent:
        os.environ["CLAUDE_CODE_SKIP_FAST_MODE_ORG_CHECK"] = "1"
        agent.env["CLAUDE_CODE_SKIP_FAST_MODE_ORG_CHECK"] = "1"
        agent.run(PROMPT, arguments=["--model=claude-opus-5-5", '--settings={"fastMode": true}'])
        with closing(subject_of(agent)) as subject:
            assert subject.profile().tier == "fast"
            assert [request.body.get("speed") for request in both_arms(agent, subject)] == ["fast", "fast"]


@pytest.mark.outside
def test_nothing_follows_the_question_after_claude_code_has_compacted(home):
    with prepared(ClaudeCode, home) as agent:
        agent.start()
        agent.say(PROMPT, agent.shell("seq 2000"))
        agent.submit("/compact", lambda: any(row.get("isCompactSummary") for row in agent.rows()))
        agent.wait(agent.idle, "the end of the compaction")
        with closing(subject_of(agent)) as subject:
            assert_alike(*both_arms(agent, subject))


@pytest.mark.outside
def test_codex_keeps_a_sessions_tier_and_its_latest_instructions(home):
    with prepared(Codex, home) as agent:
        priority = ["-c", 'service_tier="fast"']
        agent.run(PROMPT, arguments=priority)
        write(agent.cwd / "AGENTS.md", "New rule: be thorough.")
        agent.run("Go on.", arguments=priority, resume=True)
        with closing(subject_of(agent)) as subject:
            assert subject.profile().tier == "priority"
            for request in both_arms(agent, subject):
                assert request.body["service_tier"] == "priority"
                assert "be thorough" in [text for text in request.texts if text.startswith("# AGENTS.md")][-1]


@pytest.mark.outside
def test_codex_is_primed_once_for_questions_that_come_together(home):
    with prepared(Codex, home) as agent:
        agent.run(PROMPT)
        agent.model.cache.wait(A_DAY)
        with closing(subject_of(agent)) as subject, ThreadPoolExecutor(3) as pool:
            replies = list(pool.map(subject.ask, [Question(text=f"{number}?") for number in range(3)]))
    assert sum(reply.priming is not None for reply in replies) == 1
    assert all(reply.input_tokens - reply.cache_read_tokens < TAIL for reply in replies)
