import gc
from concurrent.futures import ThreadPoolExecutor

from hypothesis import given
from hypothesis import strategies as st

from driftscope import otel
from driftscope.conversation.attribution import Labels
from driftscope.conversation.forms.catalog import CHAT
from driftscope.core.sources import SLOT, Source
from driftscope.otel.shim import tracker
from driftscope.otel.shim.context import Context
from driftscope.otel.shim.exchange import note_collection
from tests.otel.shim.apps import Anthropic, Chat, Responses
from tests.rig.model import Reply, ToolCall, in_turn

RUN = Reply("", "Hm.", tool_calls=[ToolCall("bash", {"command": "make"})])


def test_a_tool_loop_is_one_session_with_turns_steps_and_sources(backend, model, app):
    model.behaviour = in_turn(RUN, RUN, Reply("Built."))
    app.tool_output = "error line\n" * 100 + "exit code: 2"
    app.say("Build it")
    app.say("Thanks")
    session = backend.session
    assert [call.kind for call in session.calls] == ["reply", "step", "step", "reply"]
    assert [(use.status, session.turn_at(use.time)) for use in session.tool_uses] == [("failed", 1)] * 2
    assert session.turns == 2
    tool_tokens = [call.sources[SLOT[Source.TOOL]] for call in session.calls]
    assert tool_tokens[0] == 0 and 250 < tool_tokens[1] < 290 and 500 < tool_tokens[2] < 580


def test_users_who_begin_alike_are_kept_apart(backend, model):
    model.behaviour = lambda _: "Done."
    apps = [Chat(model) for _ in range(4)]

    def talk(number):
        for text in ("Hi", f"I am {number}", "Go on", "Go on"):
            apps[number].say(text)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(talk, range(4)))
    assert [session.turns for session in backend.sessions] == [4] * 4


def test_garbage_collection_on_another_thread_does_not_split_a_session(backend, model):
    app = Chat(model)
    with ThreadPoolExecutor(1) as pool:
        gc.disable()
        try:
            pool.submit(note_collection, "start", {}).result()
            app.say("One")
            app.say("Two")
        finally:
            note_collection("stop", {})
            gc.enable()
    assert backend.session.turns == 2


def test_shared_examples_do_not_make_one_session(backend, model):
    for question in ("One?", "Two?", "Two?"):
        app = Chat(model)
        app.history = [app.user("Example?"), {"role": "assistant", "content": "Example."}]
        app.say(question)
    assert [session.turns for session in backend.sessions] == [1, 1, 1]


def test_a_sliding_window_stays_one_session_and_a_deep_cut_is_a_compaction(backend, model):
    app = Chat(model)
    for turn in range(8):
        app.history = app.history[-8:]
        app.say(f"Question {turn}, " + "at some length " * 20)
    assert (backend.session.turns, backend.session.compactions) == (8, [])
    app.history = app.history[-2:]
    app.say("Shorter now")
    assert [compaction.trigger for compaction in backend.session.compactions] == ["app"]


def test_a_moving_cache_mark_changes_nothing(backend, model):
    app = Anthropic(model)
    for turn in range(3):
        block = {"type": "text", "text": f"Question {turn}", "cache_control": {"type": "ephemeral"}}
        app.say([block])
        del block["cache_control"]
    assert backend.session.turns == 3


def test_responses_chained_by_id_are_one_context(backend, model):
    client = Responses(model).client
    first = client.responses.create(model="m", input="word " * 400)
    client.responses.create(model="m", input="More", previous_response_id=first.id)
    said = [block.text for block in otel.subject(backend.session.id).blocks() if block.kind == "text"]
    assert said == ["word " * 400, "Answer 1.", "More", "Answer 2."]


def test_an_app_can_name_sessions_threads_and_content(backend, model):
    app, report = Chat(model), "The sub-agent found " + "a bug, " * 100
    with otel.session("ticket-7"):
        app.say("Start")
        with otel.session("ticket-7", thread="helper"):
            Chat(model).say("Look for bugs")
        app.say(f"Given {otel.label(report, 'subagent')} carry on")
        Chat(model).say("Write a title")
    session = backend.session
    assert (session.id, [call.thread for call in session.calls]) == ("ticket-7", ["", "helper", "", ""])
    assert session.calls[2].sources[SLOT[Source.SUBAGENT]] > 150
    assert "Start" in [block.text for block in otel.subject("ticket-7").blocks()]


def test_old_sessions_are_forgotten(backend, model, monkeypatch):
    monkeypatch.setattr(tracker, "MOST_LINES", 2)
    app = Chat(model)
    for text in "abc":
        app.history = []
        app.say(text)
    assert [otel.subject(session.id) is not None for session in backend.sessions] == [False, True, True]


def test_messages_already_seen_are_not_read_again():
    messages = [{"role": "user", "content": f"Message {number}"} for number in range(50)]
    context = Context(CHAT, Labels())
    context.update(messages)
    before = {id(seen) for seen in context.seen}, context.seen
    context.update([*messages[5:], {"role": "user", "content": "New"}])
    assert sum(id(seen) not in before[0] for seen in context.seen) == 2


messages = st.lists(
    st.fixed_dictionaries(
        {"role": st.sampled_from(["user", "assistant"]), "content": st.sampled_from(["a", "b" * 9, "c" * 30])}
    ),
    max_size=6,
)


@given(st.lists(messages, min_size=1, max_size=4))
def test_totals_after_any_edits_are_those_of_a_fresh_reading(requests):
    context, fresh = Context(CHAT, Labels()), Context(CHAT, Labels())
    for request in requests:
        context.update(request)
    fresh.update(requests[-1])
    assert context.totals == fresh.totals
    assert [seen.message for seen in context.seen] == requests[-1]
