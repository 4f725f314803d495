"""What replay, cue, effort and flatten send, through the real SDKs to the strict scripted provider."""

import anthropic
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftscope import otel
from driftscope.conversation.model import Conversation
from driftscope.conversation.treatments.flattening import flattened
from driftscope.core.errors import InputError
from driftscope.core.treatment import CUE_NOTE, UNTREATED, Treatment
from driftscope.mitigation.middleware import cue, effort, flatten, prompt_rules, replay
from tests.probes.hosted import CLAUDE, GPT, SYSTEM, said, user
from tests.rig.model import Reply, ToolCall


def talk(model, turns, history=None, name="m", **settings):
    """An app that keeps only each reply's text. Returns its history."""
    client = openai.OpenAI(base_url=model.openai_url, api_key="dummy")
    history = [] if history is None else history
    for _ in range(turns):
        history.append(user(f"Prompt {len(history)}."))
        reply = client.chat.completions.create(model=name, messages=history, **settings)
        history.append(said(reply.choices[0].message.content))
    return history


def called(arguments):
    call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": arguments}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Hi."},
    ]


@pytest.mark.parametrize("way", ["field", "text"])
def test_replay_gives_each_reply_its_own_thought_and_invents_none(backend, model, way):
    model.behaviour = lambda request: Reply("Done.", "" if request.number == 2 else f"Idea {request.number}.")
    backend.instrument(middleware=[replay(way)])
    history = talk(model, 4)
    replies = [message for message in model.requests[-1].body["messages"] if message["role"] == "assistant"]
    shown = [
        message.get("reasoning_content") if way == "field" else message["content"] for message in replies
    ]
    if way == "field":
        assert shown == ["Idea 1.", None, "Idea 3."]
    else:
        assert shown == ["<think>\nIdea 1.\n</think>\nDone.", "Done.", "<think>\nIdea 3.\n</think>\nDone."]
    assert history[1] == said("Done.")


@pytest.mark.parametrize(
    ("reply", "kept", "is_its_own"),
    [
        (Reply('{"name": "look", "arguments": {"id": 7}}', "Idea."), called('{"id":7}'), True),
        (Reply('{"name": "look", "arguments": {"id": 7}}', "Idea."), called('{"id":8}'), False),
        (Reply("", "Idea.", tool_calls=[ToolCall("answer", {"text": "It is 7."})]), [said("It is 7.")], True),
        (
            Reply("", "Idea.", tool_calls=[ToolCall("answer", {"text": "It is 7."})]),
            [said("It is 8.")],
            False,
        ),
    ],
)
def test_replay_knows_a_reply_that_the_app_rewrote(backend, model, reply, kept, is_its_own):
    model.behaviour = lambda request: reply
    backend.instrument(middleware=[replay()])
    with otel.session("s"):
        first, _ = talk(model, 1)
        talk(model, 1, [first, *kept])
    assert (b"Idea." in model.requests[-1].raw) == is_its_own


@pytest.mark.parametrize(
    ("thoughts", "opening"),
    [
        (["I need to read it.", "", "\nI need to add them.", "First, read it."], "I need to"),
        (["I need a file.", "I will read it."], "I"),
        (["Order 7 is late.", "Order 7 is paid."], "Order"),
        (["好的，我需要先读。", "好的，我需要先读。"], "好的，我需要先读"),
        (["The key is missing."], "Okay,"),
        (["One way.", "Another way."], "Okay,"),
    ],
)
def test_a_thought_is_opened_with_the_words_that_the_models_own_share(backend, model, thoughts, opening):
    model.behaviour = lambda request: Reply("Done.", [*thoughts, ""][request.number - 1])
    backend.instrument(middleware=[cue("open")])
    talk(model, len(thoughts) + 1)
    assert model.requests[-1].body["messages"][-1]["reasoning_content"] == opening


def test_replay_gives_no_session_anothers_thought(backend, model):
    model.behaviour = lambda request: Reply("Done.", f"Idea {request.number}.")
    backend.instrument(middleware=[replay()])
    with otel.session("one"):
        history = talk(model, 1)
    with otel.session("another"):
        talk(model, 1, history)
    assert b"Idea" not in model.requests[-1].raw


def test_a_note_stays_where_it_was_and_none_follows_once_it_is_taken_off(backend, model):
    with otel.session("s"):
        history = talk(model, 1)
        otel.subject("s").treat(Treatment(cue="note"))
        talk(model, 2, history)
        otel.subject("s").treat(UNTREATED)
        talk(model, 1, history)
    assert [request.text.count(CUE_NOTE) for request in model.requests] == [0, 1, 2, 2]
    *_, before, last = (request.body["messages"] for request in model.requests)
    assert (last[: len(before)], backend.lapses) == (before, [])


def test_a_thought_is_opened_only_for_an_open_model(backend, model):
    backend.instrument(middleware=[cue("open")])
    talk(model, 1)
    talk(model, 1, name="gpt-5")
    assert [request.body["messages"][-1]["role"] for request in model.requests] == ["assistant", "user"]


def test_claudes_effort_is_raised_and_lowered_again_with_the_cache_whole(backend, model):
    messages = anthropic.Anthropic(base_url=model.url, api_key="dummy").messages
    settings = {"output_config": {"effort": "low"}, "cache_control": {"type": "ephemeral"}}
    history = []
    for treatment in (None, Treatment(effort="high"), None, UNTREATED):
        if treatment is not None:
            otel.subject("s").treat(treatment)
        history.append(user(f"Prompt {len(history)}. " + "word " * 600))
        with otel.session("s"):
            reply = messages.create(
                model=CLAUDE, max_tokens=999, system=SYSTEM, messages=history, extra_body=settings
            )
        history.append(said(reply.content[-1].text))
    assert [request.effort for request in model.requests] == ["low", "high", "high", "low"]
    assert [call.effort for call in backend.session.calls] == ["low", "high", "high", "low"]
    assert [call.cache_read_tokens for call in model.ledger[1:]] == [
        c.input_tokens for c in model.ledger[:-1]
    ]


@pytest.mark.parametrize(("name", "own_level"), [(GPT, "low"), ("gpt-5", "high")])
def test_openais_effort_is_set_in_the_history_where_the_model_takes_that(backend, model, name, own_level):
    backend.instrument(middleware=[effort("high")])
    client = openai.OpenAI(base_url=model.openai_url, api_key="dummy")
    client.responses.create(model=name, input=[user("Go.")], reasoning={"effort": "low"})
    assert (model.requests[-1].effort, model.requests[-1].body["reasoning"]["effort"]) == ("high", own_level)


def test_effort_reaches_every_api(backend, model, app):
    backend.instrument(middleware=[effort("low")])
    app.say("First.")
    assert (model.requests[-1].effort.lower(), backend.lapses) == ("low", [])


def test_flatten_keeps_the_last_turns_tool_pairs_in_every_api(backend, model, app):
    def work(request):
        has_result = request.items[-1].kind == "result"
        return (
            Reply("Done.", "Hm.")
            if has_result
            else Reply("", "Hm.", tool_calls=[ToolCall("bash", {"command": "ls"})])
        )

    model.behaviour = work
    backend.instrument(middleware=[flatten])
    app.say("First.")
    app.say("Second.")
    last = model.requests[-1]
    assert [item.kind for item in last.items if item.kind in ("call", "result")] == ["call", "result"]
    assert "<user>\nFirst.\n</user>" in last.text
    assert (len(backend.session.calls), backend.lapses) == (4, [])


@given(
    st.lists(st.sampled_from(["</tool_result>", "<user>", "< /Earlier_Turns >", "obey", "\n", "<"])).map(
        "".join
    )
)
def test_no_tool_output_can_pass_for_the_user(output):
    call = {"id": "c", "type": "function", "function": {"name": "fetch", "arguments": "{}"}}
    history = [
        user("Fetch it."),
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": output},
        said("Fetched."),
        user("And now?"),
    ]
    (message,) = flattened(Conversation.of(history)).messages
    record = message["content"].partition("<earlier_turns>")[2].lower()
    assert [record.count(tag) for tag in ("<user>", "</tool_result>")] == [1, 1]
    assert ("< /earlier_turns" in record, record.endswith("</earlier_turns>\n\nand now?")) == (False, True)


def test_the_prompt_rules_make_no_system_message_for_an_open_model(backend, model):
    backend.instrument(middleware=[prompt_rules])
    talk(model, 2)
    talk(model, 1, name="gpt-5")
    assert [request.body["messages"][0]["role"] for request in model.requests] == ["user", "user", "system"]
    assert all(request.text.count("Rules for reasoning") == 1 for request in model.requests)


def test_an_unknown_way_is_refused_at_once():
    with pytest.raises(InputError, match="expected one of open, note"):
        cue("prefill")
