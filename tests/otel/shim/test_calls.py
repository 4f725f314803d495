import asyncio
import gc
import json
import os

import pytest
from opentelemetry.trace import SpanKind, StatusCode

from driftscope import otel
from driftscope.core.records import Depth
from driftscope.core.subject import Reply as OwnReply
from tests.otel.shim.apps import APPS, Anthropic, Bedrock, Chat, Gemini, Interactions, create, ways_of_apps
from tests.rig.model import Reply, ToolCall, in_turn


async def collect(app):
    return "".join([app.piece(chunk) async for chunk in await app.astream()])


async def acreate(app):
    return app.text(await create(app, app.aclient))


def raw(app):
    return app.text(app.resource(app.client).with_raw_response.create(**app.request()).parse())


def raw_later(app):
    with app.resource(app.client).with_streaming_response.create(**app.request()) as response:
        return app.text(response.parse())


WAYS = {
    "sync": lambda app: app.text(create(app, app.client)),
    "async": lambda app: asyncio.run(acreate(app)),
    "stream": lambda app: "".join(map(app.piece, app.stream())),
    "async stream": lambda app: asyncio.run(collect(app)),
    "helper": lambda app: app.helper(),
    "async helper": lambda app: asyncio.run(app.ahelper()),
    "raw": raw,
    "raw, read later": raw_later,
}


def test_every_way_to_call_gives_the_true_counts(backend, model, app):
    ways = {name: way for name, way in WAYS.items() if not (isinstance(app, Gemini) and "raw" in name)}
    if not app.has_async:
        ways = {name: WAYS[name] for name in ("sync", "stream")}
    for number, (name, way) in enumerate(ways.items(), 1):
        app.connect(model)
        app.history = [app.user(name)]
        assert way(app) == f"Answer {number}.", name
        [call], true = backend.sessions[-1].calls, model.ledger[-1]
        assert (call.stop, call.effort, call.basis) == ("end", "high", "reported"), name
        assert call.id == true.id or isinstance(app, Bedrock), name  # whose replies have no id
        for count in ("input_tokens", "output_tokens", "reasoning_tokens"):
            assert getattr(call, count) == getattr(true, count), (name, count)
        assert call.depth == Depth(hypotheses=1, self_checks=1), name
        assert sum(call.sources) == true.input_tokens
    assert len(backend.spans) == len(ways)


def test_the_request_is_the_same_with_and_without_the_shim(backend, model, app):
    app.history = [app.user("Hi")]
    create(app, app.client)
    otel.uninstrument()
    create(app, app.client)
    assert model.requests[0].raw == model.requests[1].raw
    assert len(backend.spans) == 1


def test_a_span_follows_the_conventions_and_holds_no_text(backend, model, app):
    model.behaviour = in_turn(
        Reply("secret", "secret", tool_calls=[ToolCall("bash", {"command": "secret a.py"})])
    )
    with backend.tracers.get_tracer("app").start_as_current_span("task") as task:
        app.say("secret")
    first = backend.spans[0]
    operation = "generate_content" if isinstance(app, Gemini) else "chat"
    assert (first.name, first.kind, first.parent) == (
        f"{operation} m",
        SpanKind.CLIENT,
        task.get_span_context(),
    )
    assert first.attributes["gen_ai.response.finish_reasons"] == ("tool_call",)
    assert first.attributes["server.address"] == "127.0.0.1"
    assert [span.name for span in backend.spans[1:3]] == ["execute_tool bash", f"{operation} m"]
    assert "secret" not in "".join(span.to_json() for span in backend.spans)


def test_text_and_paths_are_exported_on_request(backend, model):
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
    backend.instrument(export_paths=True)
    model.behaviour = in_turn(Reply("", "Hm.", tool_calls=[ToolCall("bash", {"command": "pytest"})]))
    Anthropic(model).say("Test it")
    first = backend.spans[0].attributes
    assert json.loads(first["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "Test it"}]}
    ]
    assert [part["type"] for part in json.loads(first["gen_ai.output.messages"])[0]["parts"]] == [
        "reasoning",
        "tool_call",
    ]
    assert backend.session.tool_uses[0].commands[0].program == "pytest"


def test_captured_text_is_exported_without_secrets(backend, model):
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
    backend.instrument()
    model.behaviour = in_turn(Reply("", tool_calls=[ToolCall("login", {"password": "hunter2"})]))
    Anthropic(model).say("Log in with DB_PASS=hunter2")
    exported = "".join(span.to_json() for span in backend.spans)
    assert "Log in with" in exported and "hunter2" not in exported


def test_standard_metrics_count_tokens_and_time(backend, model):
    Chat(model).say("Hi")
    [scope] = backend.metrics.get_metrics_data().resource_metrics[0].scope_metrics
    points = {metric.name: metric.data.data_points for metric in scope.metrics}
    usage = {
        point.attributes["gen_ai.token.type"]: point.sum for point in points["gen_ai.client.token.usage"]
    }
    assert usage == {"input": model.ledger[0].input_tokens, "output": model.ledger[0].output_tokens}
    assert points["gen_ai.client.operation.duration"][0].count == 1


def test_a_failure_reaches_the_app_and_its_retry_is_the_same_turn(backend, model, app):
    model.behaviour = in_turn(Reply("busy", status=429))
    with pytest.raises(Exception, match="busy") as caught:
        app.say("Hi")
    app.step()
    failed = backend.spans[0]
    assert (failed.status.status_code, failed.attributes["error.type"]) == (
        StatusCode.ERROR,
        "429" if isinstance(app, Interactions) else type(caught.value).__name__,
    )
    assert ([call.stop for call in backend.session.calls], backend.session.turns) == (["error", "end"], 1)


@pytest.mark.parametrize(("name", "way"), ways_of_apps("stream", "async stream"))
def test_a_broken_stream_is_an_error_with_no_reasoning_count(backend, model, name, way):
    app = APPS[name](model)
    model.behaviour = lambda _: Reply(
        "word " * 200, "Think. " * 200, break_after=1 if isinstance(app, Gemini) else 4
    )
    app.history = [app.user("Hi")]
    with pytest.raises(Exception, match=r"(?i)connection|payload|prematurely"):
        WAYS[way](app)
    [call] = backend.session.calls
    assert (call.stop, call.depth) == ("error", None)
    assert call.basis != "estimated"


@pytest.mark.parametrize("leave", ["close", "drop", "cycle"])
def test_an_abandoned_stream_is_recorded_once(backend, model, app, leave):
    model.behaviour = lambda _: Reply("word " * 200, "Think. " * 200)
    app.history = [app.user("Hi")]
    held = [app.stream()]
    next(iter(held[0]))
    if leave == "close":
        held[0].close()
    elif leave == "cycle":
        held.append(held)
    del held
    gc.collect()
    assert otel.flush()
    [call] = backend.session.calls
    assert call.stop == "abandoned" and len(backend.spans) == 1


def test_a_cancelled_task_is_no_error(backend, model, async_app):
    app = async_app

    async def give_up():
        task = asyncio.ensure_future(create(app, app.aclient))
        while not model.requests:
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    model.behaviour = lambda _: Reply(delay=300)
    app.history = [app.user("Hi")]
    asyncio.run(give_up())
    assert backend.session.calls[0].stop == "abandoned"


def test_a_stream_without_usage_has_unknown_totals_and_estimated_reasoning(backend, model):
    app = Chat(model)
    app.history = [app.user("Hi")]
    list(app.client.chat.completions.create(**app.request(stream=True)))
    [call] = backend.session.calls
    assert (call.input_tokens, call.output_tokens, call.basis) == (None, None, "estimated")


def test_messages_that_can_be_read_only_once_still_arrive(backend, model):
    app = Anthropic(model)
    app.client.messages.create(**app.request(messages=(app.user(text) for text in ["Hi"])))
    assert model.requests[0].last_user_text == "Hi" and backend.session.turns == 1


def test_a_server_that_repeats_its_ids_loses_no_call(backend, model):
    model.behaviour = lambda request: Reply(f"Answer {request.number}.", id="chatcmpl-always-the-same-id")
    app = Chat(model)
    for text in "abc":
        app.say(text)
    assert len(backend.session.calls) == 3


def test_faulty_middleware_and_listeners_do_not_reach_the_app(backend, model):
    backend.faults_expected = True
    otel.add_middleware(lambda request: 1 / 0)
    otel.add_listener(lambda event: 1 / 0)
    Chat(model).say("Hi")
    assert backend.session.calls[0].stop == "end"


def test_a_call_from_another_client_can_be_recorded(backend):
    asked = [{"role": "user", "content": "Hi"}]
    answer = {
        "choices": [{"message": {"content": "Hello"}}],
        "usage": {"prompt_tokens": 5, "completion_tokens": 2},
    }
    otel.record({"model": "m", "messages": asked}, answer, provider="cohere", duration=2)
    asked += [{"role": "assistant", "content": "Hello"}, {"role": "user", "content": "More"}]
    otel.record(asked, OwnReply(status="complete", text="Yes", reasoning_tokens=40, basis="reported"))
    first, second = backend.session.calls
    assert (first.input_tokens, first.provider, first.basis, round(first.duration)) == (
        5,
        "cohere",
        "unknown",
        2,
    )
    assert second.reasoning_tokens == 40
    assert "by hand" in otel.subject(backend.session.id).why_not("ask")


def test_a_model_that_stops_thinking_counts_zero_only_once_it_has_shown_its_thinking(backend, model):
    model.flavour = "uncounted"
    thought = "Let me think about this for a while. " * 10
    model.behaviour = in_turn(Reply("One."), Reply("Two.", thought), Reply("Three."), Reply("4.", model="b"))
    app = Chat(model)
    for prompt in "abcd":
        app.say(prompt)
    before, thinking, after, other_model = backend.session.calls
    assert (before.reasoning_tokens, other_model.reasoning_tokens) == (None, None)
    assert thinking.reasoning_tokens > 50
    assert (after.reasoning_tokens, after.basis) == (0, "estimated")
