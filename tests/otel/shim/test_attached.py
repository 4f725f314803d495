import asyncio
import threading

import pytest

from driftscope import otel
from driftscope.core.errors import Unavailable
from driftscope.core.paths import runtime_path
from driftscope.core.sources import SLOT, Source
from driftscope.core.subject import CLEAN, Question, Retryable, View
from driftscope.otel.attached import open_subject
from tests.otel.shim.apps import Anthropic, Chat, Responses, create
from tests.rig.model import Reply, ToolCall, in_turn

RUN = Reply("", "Hm.", tool_calls=[ToolCall("bash", {"command": "make"})])
PROBE = Question(text="Probe?")


@pytest.fixture
def subject(backend, model, app):
    """The app after one turn, with a long tool output in its history."""
    backend.instrument(attach=True)
    model.behaviour = in_turn(RUN, then=model.behaviour)
    app.tool_output = "NOISE " * 500
    app.say("Build it. Never touch prod.")
    app.tool_output = "ok"
    subject = open_subject(backend.session.id)
    yield subject
    subject.close()


def noise(subject):
    return next(block.index for block in subject.blocks() if "NOISE" in block.text)


def test_a_question_goes_through_the_apps_client_and_leaves_no_trace(backend, model, subject):
    spans, own = len(backend.spans), model.requests[-1]
    reply, asked = subject.ask(PROBE), model.requests[-1]
    assert (reply.status, reply.reasoning_tokens) == ("complete", model.ledger[-1].reasoning_tokens)
    assert asked.prefixes[: len(own.prefixes)] == own.prefixes
    assert asked.texts[-2:] == ["Answer 2.", "Probe?"] and asked.effort == own.effort
    assert "dummy" in str(asked.headers)
    subject.ask(Question(text="Probe?", view=CLEAN))
    assert model.requests[-1].texts == ["Be careful.", "Probe?"]
    assert len(backend.spans) == spans
    assert (subject.profile().kind, subject.profile().model) == ("app", "m")


def test_a_rate_limit_can_be_retried_and_a_wait_cancelled(model, subject):
    cancel = threading.Event()
    model.behaviour = in_turn(
        Reply("busy", status=429, headers={"retry-after": "3"}),
        then=lambda _: cancel.set() or Reply(delay=300),
    )
    with pytest.raises(Retryable) as caught:
        subject.ask(PROBE)
    assert caught.value.retry_after == 3
    with pytest.raises(Unavailable, match="cancelled"):
        subject.ask(PROBE, cancel)


def test_later_requests_really_are_compacted(backend, model, app, subject):
    app.say("A turn made after the context was read")
    subject.replace(View(rewrite={noise(subject): "make: 500 warnings"}))
    assert not any("NOISE" in block.text for block in open_subject(backend.session.id).blocks())
    model.behaviour = in_turn(RUN, then=model.behaviour)
    app.say("Again")
    app.say("And again")
    for request in model.requests[-3:]:
        assert "NOISE" not in request.text
        assert all(
            text in request.text for text in ("500 warnings", "Never touch prod.", "A turn made after")
        )
    assert any(item.kind == "thinking" for item in model.requests[-1].items[-5:])
    session = backend.session
    assert session.calls[-1].sources[SLOT[Source.TOOL]] < 20 and session.turns == 4
    assert [compaction.trigger for compaction in session.compactions] == ["driftscope"]
    assert "replaced since" in subject.why_not("replace")


def test_a_context_can_be_replaced_twice_and_in_the_middle_of_a_tool_call(backend, model, app, subject):
    subject.replace(View(rewrite={noise(subject): "first"}))
    model.behaviour = in_turn(RUN, then=model.behaviour)
    app.history.append(app.user("Again"))
    app.step()
    again = open_subject(backend.session.id)
    again.replace(View(drop=frozenset(b.index for b in again.blocks() if b.kind == "tool_call")))
    app.step()
    assert not any(item.kind in ("call", "result") for item in model.requests[-1].items)
    assert model.requests[-1].texts[-1] == "Again"


def test_a_fresh_session_starts_from_the_brief(backend, model, app, subject, tmp_path):
    (tmp_path / "brief.md").write_text("Goal: build. Never touch prod.")
    successor = subject.start_fresh(tmp_path / "brief.md")
    app.say("Next")
    app.say("More")
    said = [item.text for item in model.requests[-1].items if item.role == "user"]
    assert said == ["Goal: build. Never touch prod.", "Next", "More"]
    old, new = backend.sessions
    assert (new.id, new.info.continues, new.turns, len(old.calls)) == (successor, old.id, 2, 2)


def test_rules_are_added_and_taken_away(model, app, subject):
    subject.set_rules("Check your work.")
    app.say("One")
    app.say("Two")
    assert model.requests[-1].system.count("Check your work.") == 1
    assert any(item.kind == "thinking" for item in model.requests[-1].items)
    subject.set_rules("")
    app.say("Three")
    assert model.requests[-1].system == "Be careful."


def test_middleware_can_instruct_route_and_compact(backend, model, app):
    def middleware(request):
        if request.hard == "math":
            request.instruct("This one is hard.")
            request.route("peer")
        if request.step == 2:
            first = next(block for block in request.conversation.blocks if block.text == "Answer 1.")
            request.replace(View(rewrite={first.index: "Checkpoint."}))

    otel.add_middleware(middleware)
    app.say("Easy")
    with otel.hard("math"):
        app.say("Hard")
    app.say("Easy again")
    app.say("And again")
    assert [(r.model, "is hard" in r.system, "Checkpoint." in r.text) for r in model.requests] == [
        ("m", False, False),
        ("peer", True, False),
        ("m", False, True),
        ("m", False, True),
    ]


def test_a_chain_of_response_ids_is_compacted_by_sending_it_whole(backend, model):
    client = Responses(model).client
    first = client.responses.create(model="m", input="NOISE")
    subject = otel.subject(backend.session.id)
    subject.replace(View(rewrite={noise(subject): "Short"}))
    client.responses.create(model="m", input="More", previous_response_id=first.id)
    assert "previous_response_id" not in model.requests[-1].body
    assert model.requests[-1].texts == ["Short", "Answer 1.", "More"]


@pytest.mark.parametrize("kind", [Chat, Anthropic])
async def test_an_async_app_is_asked_on_its_own_loop(backend, model, kind):
    backend.instrument(attach=True)
    app = kind(model)
    app.history = [app.user("Hi")]
    await create(app, app.aclient)
    reply = await asyncio.to_thread(lambda: open_subject(backend.session.id).ask(PROBE))
    assert reply.text == "Answer 2." and len(backend.spans) == 1


def test_only_an_attached_app_can_be_reached_and_only_while_it_runs(backend, model):
    Chat(model).say("Hi")
    assert open_subject(backend.session.id) is None
    backend.instrument(attach=True)
    Chat(model).say("Hi")
    subject = open_subject(backend.sessions[-1].id)
    assert runtime_path().stat().st_mode & 0o077 == 0
    assert open_subject("another") is None and "no compaction" in subject.why_not("compact")
    otel.uninstrument()
    assert "exited" in subject.why_not("ask") and not list(runtime_path().glob("*.sock"))
