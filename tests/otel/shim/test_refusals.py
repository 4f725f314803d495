"""The shim never turns a request that the provider would take into one that it refuses."""

import json

import anthropic
import pytest

from driftscope import otel
from driftscope.core.errors import Unavailable
from driftscope.core.subject import CLEAN, Question, View
from driftscope.mitigation.middleware import prompt_rules
from tests.otel.shim.apps import APPS, SYSTEM, Anthropic, create, ways_of_apps
from tests.rig.model import Reply, ToolCall, in_turn

RUN = Reply("", "Hm.", tool_calls=[ToolCall("bash", {"command": "make"})])
BETAS = ["message-threads-2026-08-12"]


@anthropic.beta_tool
def bash(command: str) -> str:
    """Runs a command."""
    return "NOISE " * 300


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def runner(request, model):
    """Anthropic's own agent loop, which makes four calls in a thread. Yields after each."""
    model.behaviour = in_turn(RUN, RUN, RUN, then=model.behaviour)
    messages = [{"role": "user", "content": "Build it"}]
    runner = Anthropic(model).client.beta.messages.tool_runner(
        model="m", max_tokens=999, system=SYSTEM, tools=[bash], messages=messages, stream=request.param
    )
    return (step.get_final_message() if request.param else step for step in runner)


def threads(model):
    return [json.loads(request.raw).get("thread", {}).get("type") for request in model.requests]


def test_the_provider_refuses_a_system_prompt_in_a_thread_and_a_second_continuation(model):
    send = Anthropic(model).client.beta.messages.create
    request = {
        "model": "m",
        "max_tokens": 99,
        "betas": BETAS,
        "messages": [{"role": "user", "content": "Hi"}],
    }
    thread = {"type": "continue", "previous_message_id": send(**request, thread={"type": "create"}).id}
    with pytest.raises(anthropic.BadRequestError, match="system"):
        send(**request, thread=thread, system="More")
    send(**request, thread=thread)
    with pytest.raises(anthropic.BadRequestError, match="thread_already_continued"):
        send(**request, thread=thread)
    model.rejected.clear()


def test_a_tool_runner_is_one_session_with_its_tools_and_system_prompt(backend, model, runner):
    list(runner)
    assert threads(model) == ["create", "continue", "continue", "continue"]
    assert (len(backend.session.calls), len(backend.session.tool_uses)) == (4, 3)
    assert otel.subject(backend.session.id).blocks()[0].text == SYSTEM


def test_prompt_rules_go_into_a_thread_once(backend, model, runner):
    otel.add_middleware(prompt_rules)
    list(runner)
    assert threads(model) == ["create", "continue", "continue", "continue"]
    assert [request.system.count("Rules for reasoning") for request in model.requests] == [1] * 4


def test_a_thread_is_started_anew_for_each_change_and_its_removal(backend, model, runner):
    next(runner)
    otel.subject(backend.session.id).set_rules("Check your work.")
    next(runner)
    next(runner)
    otel.subject(backend.session.id).set_rules("")
    next(runner)
    assert threads(model) == ["create", "create", "continue", "create"]
    assert ["Check" in request.system for request in model.requests] == [False, True, True, False]


def test_a_thread_can_be_compacted(backend, model, runner):
    next(runner)
    next(runner)
    subject = otel.subject(backend.session.id)
    subject.replace(View(rewrite={b.index: "ok" for b in subject.blocks() if b.kind == "tool_result"}))
    list(runner)
    assert threads(model) == ["create", "continue", "create", "continue"]
    assert [request.text.count("NOISE") // 300 for request in model.requests] == [0, 1, 1, 2]


def test_questions_leave_the_apps_thread_alone(backend, model, runner):
    next(runner)
    next(runner)
    subject, script = otel.subject(backend.session.id), model.behaviour
    model.behaviour = lambda _: "42"
    subject.ask(Question(text="Probe?"))
    subject.ask(Question(text="Probe?", view=CLEAN))
    assert "NOISE" in model.requests[-2].text and model.requests[-1].texts == [SYSTEM, "Probe?"]
    model.behaviour = script
    list(runner)
    assert threads(model) == ["create", "continue", None, None, "continue", "continue"]


def test_a_thread_whose_start_was_not_seen_is_neither_changed_nor_asked(backend, model, runner):
    otel.uninstrument()
    next(runner)
    backend.instrument(middleware=[prompt_rules])
    list(runner)
    assert threads(model) == ["create", "continue", "continue", "continue"]
    with pytest.raises(Unavailable, match="holds this thread"):
        otel.subject(backend.session.id).ask(Question(text="Probe?"))


def test_a_thread_that_has_expired_is_replayed_in_the_same_session(backend, model, runner):
    otel.add_middleware(prompt_rules)
    next(runner)
    next(runner)
    model.threads.held.clear()
    list(runner)
    assert model.rejected.pop() == "no such thread"
    assert "Rules for reasoning" in model.requests[-1].system
    assert [call.stop for call in backend.session.calls] == ["tool", "tool", "error", "tool", "end"]


@pytest.mark.parametrize(("name", "way"), ways_of_apps("plain", "async", "stream"))
async def test_if_a_changed_request_is_refused_the_apps_own_is_sent(backend, model, caplog, name, way):
    app = APPS[name](model)
    model.behaviour = lambda request: "Hello." if request.model == "m" else Reply("no such model", status=404)
    otel.add_middleware(lambda request: request.route("elsewhere"))
    app.history = [app.user("Hi")]
    if way == "stream":
        assert "".join(map(app.piece, app.stream())) == "Hello."
    else:
        assert (
            app.text(await create(app, app.aclient) if way == "async" else create(app, app.client))
            == "Hello."
        )
    assert [(call.model, call.stop) for call in backend.session.calls] == [("m", "end")]
    assert backend.lapses == ["warning"] and "no such model" in caplog.text


def test_a_request_that_is_refused_anyway_raises_and_loses_no_change(backend, model, app):
    app.say("Hi")
    otel.subject(backend.session.id).set_rules("Check your work.")
    model.behaviour = in_turn(*[Reply("too rude", status=400)] * 2)
    with pytest.raises(Exception, match="too rude"):
        app.say("Oi")
    app.step()
    assert "Check your work." in model.requests[-1].system and backend.lapses == []
    model.rejected.clear()
