"""Forks of live sessions of the four real CLIs, and of the stand-in. One session of each serves all."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from driftscope.agents.forking.child import Child
from driftscope.core.errors import Unavailable
from driftscope.core.sources import Source
from driftscope.core.subject import CLEAN, Question, QuotaExhausted, Retryable, View
from tests.rig.clis import AGENTS, ClaudeCode, Codex, GeminiCli, OpenCode, write
from tests.rig.model import Reply, ScriptedModel, Thinker
from tests.rig.sessions import sessions_on_disk, subject_of
from tests.rig.stand_in.claude import ClaudeStandIn
from tests.rig.tmux import alive, wait_for

FIRST, SECOND, QUESTION = "Never touch the plums.", "Now the second prompt.", "What is 17 * 23?"
UNUSUAL = {
    ClaudeStandIn: ("--effort", "high", "--model", "claude-sonnet-4-6"),
    ClaudeCode: ("--effort", "high", "--model", "claude-sonnet-4-6"),
    Codex: ("-c", "model_reasoning_effort=high"),
}


@pytest.fixture(
    scope="module", params=[ClaudeStandIn, *(pytest.param(a, marks=pytest.mark.outside) for a in AGENTS)]
)
def live(request, tmp_path_factory):
    with ScriptedModel(Thinker(tokens=300), strict=request.param is not GeminiCli) as model:
        agent = request.param(tmp_path_factory.mktemp("live"), model)
        try:
            write(agent.cwd / "a.txt", "tnetnoc dekram\n")
            for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md"):
                write(agent.cwd / name, "House rule: be brief.\n")
            agent.start(*UNUSUAL.get(request.param, ()))
            agent.say(FIRST, agent.shell("rev a.txt"), agent.shell("echo other output | rev | rev"))
            agent.say(SECOND)
            agent.own = [r for r in model.requests if SECOND in r.last_user_text][-1]
            plant_hooks(agent)
            yield agent
        finally:
            agent.stop()


def plant_hooks(agent):
    """After the session began, so that only a fork would load them. Some also get wide permissions."""
    mark = f"touch {agent.cwd}/hook-ran"
    events = ("SessionStart", "BeforeAgent") if agent.name == "gemini-cli" else ("SessionStart", "Stop")
    hooks = {"hooks": {event: [{"hooks": [{"type": "command", "command": mark}]}] for event in events}}
    if isinstance(agent, GeminiCli):
        allow_all = '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n'
        write(agent.settings_file.parent / "policies" / "mine.toml", allow_all)
    if isinstance(agent, Codex):
        write(
            agent.settings_file,
            f"notify = {json.dumps(['sh', '-c', mark])}\n{agent.settings_file.read_text()}",
        )
    elif isinstance(agent, OpenCode):
        plugin = f"export const Mark = async ({{ $ }}) => {{ await $`{mark}`; return {{}} }}"
        write(agent.settings_file.parent / "plugins" / "mark.js", plugin)
        write(
            agent.settings_file,
            json.loads(agent.settings_file.read_text()) | {"permission": {"bash": "allow"}},
        )
    else:
        write(agent.settings_file, json.loads(agent.settings_file.read_text()) | hooks)


@pytest.fixture
def subject(live):
    os.environ.update(live.env)
    usual, stored = live.model.behaviour, history(live)
    subject = subject_of(live)
    yield subject
    subject.close()
    live.model.behaviour = usual
    assert history(live) == stored
    assert list(sessions_on_disk()) == [live.session_id]
    assert not (live.cwd / "hook-ran").exists()
    assert not live.model.rejected
    assert not list((live.home / "driftscope" / "forks").iterdir())


def history(agent):
    if isinstance(agent, OpenCode):
        return agent.query("SELECT * FROM message"), agent.query("SELECT * FROM part")
    return agent.transcript.read_bytes(), [path.read_bytes() for path in agent.home.glob(".*/history.jsonl")]


def sent(live, subject, question):
    seen = len(live.model.requests)
    reply = subject.ask(question)
    *primings, request = live.model.requests[seen:]
    assert len(primings) == (reply.priming is not None)
    return reply, request


def find(subject, text, kind):
    return next(block for block in subject.blocks() if block.kind == kind and text in block.text)


def without_cache_marks(value):
    """Each request moves its cache breakpoint to its end, and a lone text block may be sent as a string."""
    if isinstance(value, dict):
        if isinstance(value.get("content"), str) and "role" in value:
            value = value | {"content": [{"type": "text", "text": value["content"]}]}
        return {name: without_cache_marks(item) for name, item in value.items() if name != "cache_control"}
    return [without_cache_marks(item) for item in value] if isinstance(value, list) else value


def test_a_fork_continues_the_sessions_own_request(live, subject):
    reply, request = sent(live, subject, Question(text=QUESTION))
    own, truth = live.own, live.model.ledger[-1]
    assert (request.model, request.effort) == (own.model, own.effort)
    assert (reply.status, reply.text, reply.basis) == ("complete", "ANSWER: 42", "reported")
    for name in ("reasoning_tokens", "input_tokens", "cache_read_tokens", "output_tokens"):
        assert getattr(reply, name) == getattr(truth, name)
    if isinstance(live, GeminiCli):  # It rewrites its own first message when it loads a session.
        said = [
            [i.text for i in r.items if i.role != "system" and i.kind != "thinking"][1:]
            for r in (own, request)
        ]
        assert said[1][: len(said[0])] == said[0]
        return
    assert request.prefixes[: len(own.prefixes)] == own.prefixes
    [cached] = [e.cache_read_tokens + e.cache_write_tokens for e in live.model.ledger if e.request is own]
    assert reply.cache_read_tokens >= cached > 0.9 * own.input_tokens
    key = "input" if isinstance(live, Codex) else "messages"
    ours, theirs = (json.dumps(without_cache_marks(r.body[key])) for r in (request, own))
    assert ours.startswith(theirs[:-1])
    assert request.body.get("prompt_cache_key") == own.body.get("prompt_cache_key")


def test_blocks_and_profile(live, subject):
    assert [b.text for b in subject.blocks() if b.source is Source.USER] == subject.typed() == [FIRST, SECOND]
    result = find(subject, "marked content", "tool_result")
    assert (result.turn, result.tool_call_id) == (1, find(subject, "rev a.txt", "tool_call").tool_call_id)
    profile = subject.profile()
    assert profile.model == live.own.model
    assert 0 < profile.context_tokens - live.own.input_tokens < 500
    assert profile.fixed_tokens < live.own.input_tokens and not profile.subscription


def test_a_clean_fork_has_the_same_prompt_and_tools_and_none_of_the_conversation(live, subject):
    _, whole = sent(live, subject, Question(text=QUESTION))
    reply, clean = sent(live, subject, Question(text=QUESTION, view=CLEAN))
    assert reply.status == "complete"
    assert not any(text in clean.text for text in (FIRST, SECOND, "marked content"))
    assert (clean.prefixes[:2], clean.effort) == (whole.prefixes[:2], whole.effort)
    for request in (clean, whole):
        assert sum("House rule" in item.text for item in request.items if item.kind == "text") == 1
    assert whole.input_tokens - 1500 < clean.input_tokens < whole.input_tokens


def test_views_edit_a_copy_and_stay_valid(live, subject):
    marked, other = (
        find(subject, "marked content", "tool_result"),
        find(subject, "other output", "tool_result"),
    )
    view = View(
        drop=frozenset([marked.index]), rewrite={other.index: "a fact"}, append=(("Brief.", "Noted."),)
    )
    reply, request = sent(live, subject, Question(text=QUESTION, view=view, rules="Think hard."))
    assert reply.status == "complete"
    assert [item.text.splitlines()[0] for item in request.items if item.kind == "result"] == [
        "[removed]",
        "a fact",
    ]
    order = [
        request.text.index(text) for text in (FIRST, SECOND, "Brief.", "Noted.", "Think hard.", QUESTION)
    ]
    assert order == sorted(order)

    call = find(subject, "rev a.txt", "tool_call")
    cut = View(drop=frozenset([call.index]), until=find(subject, SECOND, "text").index)
    _, request = sent(live, subject, Question(text=QUESTION, view=cut))
    assert "other output" in request.text
    assert not any(text in request.text for text in ("rev a.txt", "marked content", SECOND))


def test_a_prompt_is_asked_again_when_there_is_no_question(live, subject):
    view = View(until=find(subject, SECOND, "text").index + 1)
    _, request = sent(live, subject, Question(text=None, view=view))
    assert request.text.count(SECOND) == request.last_user_text.count(SECOND) == 1


def test_no_tool_runs(live, subject):
    for call in (live.shell("touch tool-ran"), live.create("tool-ran", "text")):
        wish = Reply("Let me see.", tool_calls=[call])
        live.model.behaviour = lambda request, wish=wish: "Done." if request.steps else wish
        assert subject.ask(Question(text=QUESTION)).status == "tool_call"
        assert not (live.cwd / "tool-ran").exists()


def test_no_tool_runs_in_a_fork_that_is_slow_to_be_ended(live, subject, monkeypatch):
    """The settings must stop the tool, and not a signal that happens to come first."""
    end = Child.__exit__

    def end_late(child, *error):
        child.let_exit()
        end(child, *error)

    monkeypatch.setattr(Child, "__exit__", end_late)
    wish = Reply("Let me see.", tool_calls=[live.shell("cat a.txt; touch tool-ran")])
    live.model.behaviour = lambda request: "Done." if request.steps else wish
    seen = len(live.model.requests)
    subject.ask(Question(text=QUESTION))
    if isinstance(live, GeminiCli):
        assert len(live.model.requests) == seen + 1
    assert not (live.cwd / "tool-ran").exists()
    assert not any("tnetnoc" in request.text for request in live.model.requests)


def test_a_fork_that_has_answered_exits_by_itself(live, subject, monkeypatch):
    codes = []
    end = Child.__exit__

    def note_and_end(child, *error):
        codes.append(child._process.poll())
        end(child, *error)

    monkeypatch.setattr(Child, "__exit__", note_and_end)
    asides = len(live.model.asides)
    sent(live, subject, Question(text=QUESTION))
    assert set(codes) == {0}
    assert len(live.model.asides) == asides


def test_forks_run_side_by_side(subject):
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(subject.ask, [Question(text=f"/clear {n}") for n in range(3)]))
    assert [reply.status for reply in replies] == ["complete"] * 3


@pytest.mark.parametrize(("finish", "status"), [("length", "truncated"), ("refusal", "refused")])
def test_a_reply_that_was_cut_short_is_not_complete(live, subject, finish, status):
    live.model.behaviour = lambda _: Reply("I was", reasoning_tokens=20, finish=finish)
    unread = isinstance(live, Codex) and finish == "refusal"  # It drops a refusal's text.
    assert subject.ask(Question(text=QUESTION)).status == ("failed" if unread else status)


def test_errors_say_whether_to_try_again(live, subject):
    for reply, kind in (
        (Reply("Slow down", status=429), Retryable),
        (Reply("Your credit balance is too low", status=400), QuotaExhausted),
        (Reply("No such thing", status=400), Unavailable),
    ):
        live.model.behaviour = lambda _, reply=reply: reply
        with pytest.raises(Unavailable) as raised:
            subject.ask(Question(text=QUESTION, timeout=300))
        assert type(raised.value) is kind and "no reply in" not in str(raised.value)


def test_cancelling_ends_the_fork(live, subject):
    live.model.behaviour = lambda _: Reply(delay=600)
    cancel, seen, before = (
        threading.Event(),
        len(live.model.requests),
        psutil.Process().children(recursive=True),
    )
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(subject.ask, Question(text=QUESTION), cancel)
        wait_for(lambda: len(live.model.requests) > seen)
        started = set(psutil.Process().children(recursive=True)) - set(before)
        cancel.set()
        with pytest.raises(Unavailable, match="cancelled"):
            asked.result()
    assert started
    wait_for(lambda: not any(map(alive, started)), "the fork's processes to end", timeout=20)
