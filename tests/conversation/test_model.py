import copy
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftscope.conversation.asking import request_for
from driftscope.conversation.attribution import Labels
from driftscope.conversation.forms.catalog import ANTHROPIC, CHAT, FORMS, GEMINI, RESPONSES
from driftscope.conversation.model import Conversation
from driftscope.core.errors import InputError
from driftscope.core.sources import Source
from driftscope.core.subject import CLEAN, Question, View
from tests.conversation.samples import SAVED_FORMS, as_received, history

saved = cache(history)
each_form = pytest.mark.parametrize("name", FORMS)
indices = st.integers(0, 22)
views = st.builds(
    View,
    drop=st.frozensets(indices, max_size=8),
    rewrite=st.dictionaries(indices, st.sampled_from(["short", "", '{"a": 1}']), max_size=3),
    until=st.none() | indices,
    without_thinking=st.booleans(),
    append=st.sampled_from([(), (("Brief.", "Understood."),)]),
)


def user(content):
    return {"role": "user", "content": content}


def find(conversation, text):
    return next(block for block in conversation.blocks if text in block.text)


@each_form
def test_every_form_gives_the_same_sources_and_turns(name):
    conversation = saved(name)
    assert name not in SAVED_FORMS or Conversation.of(conversation.body()).form.name == name
    expected = {
        "Be careful.": (Source.FIXED, 0),
        "Fix the parser.": (Source.USER, 1),
        "Keep the log.": (Source.REMINDER, 1),
        "Maybe the lexer.": (Source.THINKING, 1),
        "Looking.": (Source.AGENT, 1),
        "read_file said ok": (Source.DOCUMENT, 1),
        "bash said ok": (Source.TOOL, 1),
        "Tabs are": (Source.DOCUMENT, 2),
        "Now the changelog.": (Source.USER, 2),
    }
    assert {
        text: (find(conversation, text).source, find(conversation, text).turn) for text in expected
    } == expected
    assert find(conversation, "pytest").tool_call_id == find(conversation, "bash said").tool_call_id
    assert conversation.effort == "high"


@each_form
@given(view=views, target=st.sampled_from(list(FORMS)))
def test_any_view_in_any_form_is_a_valid_request(name, view, target):
    conversation = saved(name)
    before = copy.deepcopy(conversation.body())
    for form in (conversation.form, FORMS[target]):
        body = request_for(conversation.apply(view).to(form), Question(text="Probe?"))
        request = as_received(form, body)
        assert request.fault() is None
        assert request.system == "Be careful." and request.texts[-1] == "Probe?"
        assert request.tools == ["bash", "read_file", "write_file"]
        assert next(item for item in request.items if item.role != "system").role == "user"
        for text in ("Keep the log.", "Tabs are", "bash said ok", "Written."):
            index = find(conversation, text).index
            if index in view.drop or index in view.rewrite:
                assert text not in request.text
    assert conversation.body() == before


@each_form
def test_a_question_leaves_the_history_as_it_is(name):
    conversation = saved(name)
    sent = request_for(conversation, Question(text="Probe?"))[conversation.form.key]
    marked = [n for n, message in enumerate(conversation.messages) if message != sent[n]]
    assert marked == ([len(sent) - 2] if name == "anthropic" else [])
    before = as_received(conversation.form, conversation.body())
    assert (
        as_received(conversation.form, conversation.params | {conversation.form.key: sent}).items[:-1]
        == before.items
    )
    clean = as_received(conversation.form, request_for(conversation, Question(text="Probe?", view=CLEAN)))
    assert clean.texts == ["Be careful.", "Probe?"]


@pytest.mark.parametrize("name", ["anthropic", "responses"])
def test_signed_thinking_stays_before_a_change_and_goes_after_it(name):
    conversation = saved(name)
    changed = conversation.apply(View(drop=frozenset({find(conversation, "bash said").index})))
    assert [b.text for b in changed.blocks if b.kind == "thinking"] == ["Maybe the lexer. Let me check."]
    assert find(changed, "[removed]").tool_name == "bash"


def test_responses_items_lose_their_ids_with_their_reasoning():
    bare = saved("responses").apply(View(without_thinking=True))
    assert any("id" in item for item in saved("responses").messages)
    assert not any("id" in item for item in bare.messages)


def test_a_dropped_call_takes_its_result_along():
    conversation = saved("chat")
    changed = conversation.apply(View(drop=frozenset({find(conversation, "pytest").index})))
    assert [b.tool_name for b in changed.blocks if b.kind == "tool_result"] == ["read_file", "write_file"]


def test_deepseek_keeps_its_reasoning_key_beside_tool_calls():
    bare = saved("chat").apply(View(without_thinking=True))
    assert {m.get("reasoning_content") for m in bare.messages if m.get("tool_calls")} == {""}


def test_a_document_is_cut_out_of_the_prompt_around_it():
    conversation = Conversation.of([user("Read:\n<document id='1'>long</document>\nNever touch prod.")])
    assert [b.source for b in conversation.blocks] == [Source.USER, Source.DOCUMENT, Source.USER]
    assert conversation.apply(View(rewrite={1: "[stub]"})).messages == [
        user("Read:\n[stub]\nNever touch prod.")
    ]


def test_a_tag_that_is_only_mentioned_stays_the_users():
    conversation = Conversation.of([user("Never put <document> around </document> names.")])
    assert [b.source for b in conversation.blocks] == [Source.USER]


def test_labelled_text_is_found_inside_a_message():
    labels = Labels()
    labels.add("The helper found three bugs.", Source.SUBAGENT)
    conversation = Conversation(CHAT, [user("Given: The helper found three bugs. Fix them.")], labels=labels)
    assert [b.source for b in conversation.blocks] == [Source.USER, Source.SUBAGENT, Source.USER]


def test_reused_call_ids_pair_with_the_nearest_call():
    def step(name):
        call = {"id": "call_0", "type": "function", "function": {"name": name, "arguments": "{}"}}
        return [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "call_0", "content": name},
        ]

    conversation = Conversation.of([user("Go"), *step("bash"), *step("web_search")])
    results = [b for b in conversation.blocks if b.kind == "tool_result"]
    assert [(b.tool_name, b.text) for b in results] == [("bash", "bash"), ("web_search", "web_search")]
    assert len({b.tool_call_id for b in results}) == 2


@each_form
def test_a_history_cut_inside_a_tool_exchange_can_still_be_asked(name):
    whole = saved(name)
    call, result = find(whole, "pytest").message_index, find(whole, "read_file said").message_index
    for messages in (whole.messages[: call + 1], whole.messages[result:]):
        cut = Conversation(whole.form, messages, whole.params)
        assert as_received(whole.form, request_for(cut, Question(text="Probe?"))).fault() is None


def test_there_must_be_something_to_reply_to():
    with pytest.raises(InputError, match="nothing to reply to"):
        request_for(saved("chat"), Question(text=None))


def test_tools_that_the_provider_would_run_are_denied():
    question = Question(text="Probe?")
    anthropic = Conversation(
        ANTHROPIC, [user("Hi")], {"tools": [{"type": "web_search_20250305", "name": "w"}]}
    )
    assert request_for(anthropic, question)["tool_choice"] == {"type": "none"}
    responses = Conversation(RESPONSES, [user("Hi")], {"tools": [{"type": "mcp"}], "store": True})
    assert request_for(responses, question).items() >= {"tool_choice": "none", "store": False}.items()
    gemini = Conversation(GEMINI, [{"parts": [{"text": "Hi"}]}], {"tools": [{"googleSearch": {}}]})
    assert "tools" not in request_for(gemini, question)


def test_images_cross_between_forms():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    conversation = Conversation.of([user([{"type": "text", "text": "Look"}, image])])
    assert conversation.to(ANTHROPIC).to(GEMINI).to(RESPONSES).to(CHAT).messages == conversation.messages


KEYS = ["role", "content", "parts", "type", "text", "tool_calls"]
KEYS += ["function", "id", "name", "source", "functionCall", "output", "call_id"]
WORDS = (
    "user assistant tool text thinking tool_use tool_result reasoning function_call x_call <notes>a</notes>"
)
junk = st.recursive(
    st.none() | st.integers() | st.sampled_from(WORDS.split()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=5),
    max_leaves=10,
)


@each_form
@given(messages=st.lists(st.dictionaries(st.sampled_from(KEYS[:6]), junk), max_size=4), view=views)
def test_no_shape_of_message_crashes_a_reader(name, messages, view):
    conversation = Conversation(FORMS[name], messages)
    assert [block.index for block in conversation.blocks] == list(range(len(conversation.blocks)))
    assert request_for(conversation.apply(view).to(CHAT), Question(text="Probe?"))["messages"]
