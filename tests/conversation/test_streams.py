"""A stream gives the same answer as the whole reply, in every form and wherever its bytes are cut."""

from functools import cache

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftscope.conversation.forms.base import Part
from driftscope.conversation.forms.catalog import CONVERSE, FORMS, form_at, form_of_reply
from driftscope.conversation.replies import read_reply, reply_of
from tests.conversation.samples import PATHS, REPLIES
from tests.rig import bedrock
from tests.rig.model import ScriptedModel

each_form = pytest.mark.parametrize("name", FORMS)
KEYS = """
    output message content text usage inputTokens stopReason reasoningContent reasoningText toolUse toolResult
    contentBlockDelta contentBlockStart delta start steps step type event_type index interaction summary
    result choices candidates parts role image source bytes
"""
any_json = st.recursive(
    st.none()
    | st.integers()
    | st.sampled_from(["", "text", "thought", "step.start", "step.delta", "model_output"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=12,
)
objects = st.dictionaries(st.sampled_from(KEYS.split()), any_json, max_size=4)


@cache
def whole_and_streamed(name):
    form = FORMS[name]
    body = {"model": "m", form.key: form.build([Part("user", "text", "Hi")])}
    path = PATHS[name].replace(":g", ":streamG").replace("/converse", "/converse-stream")
    assert form_at(path) is form and form.unstreamed(path) == PATHS[name]
    with ScriptedModel(lambda _: REPLIES[0], cache=False) as model, httpx.Client(verify=False) as http:
        streaming = {"stream": True, "stream_options": {"include_usage": True}}
        whole = http.post(model.url + PATHS[name], json=body).json()
        return whole, http.post(model.url + path, json=body | streaming).content


@each_form
@given(data=st.data())
def test_a_stream_cut_anywhere_reads_as_the_whole_reply(name, data):
    whole, streamed = whole_and_streamed(name)
    assert form_of_reply(whole) is FORMS[name]
    cuts = sorted(data.draw(st.lists(st.integers(0, len(streamed)), max_size=6)))
    assembler = FORMS[name].assembler()
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        assembler.feed(streamed[start:end])
    one, other = read_reply(name, whole), read_reply(name, assembler.body())
    for field in (
        "status",
        "text",
        "reasoning",
        "tool_calls",
        "input_tokens",
        "output_tokens",
        "reasoning_tokens",
    ):
        assert getattr(one, field) == getattr(other, field), field
    assert one.reasoning == REPLIES[0].reasoning and len(one.tool_calls) == 2


@pytest.mark.parametrize("name", ["converse", "interactions"])
@given(events=st.lists(objects, max_size=4))
def test_no_json_raises_or_counts_as_thinking(name, events):
    form = FORMS[name]
    assembler = form.assembler()
    for event in events:
        assembler.add(event)
        assert all(isinstance(part.text, str) for part in form.parts(event))
    for body in (*events, assembler.body()):
        assert reply_of(form.answer(body)).basis != "reported"


def test_an_exception_in_bedrocks_stream_is_an_error():
    assembler = CONVERSE.assembler()
    assembler.feed(bedrock.frame({"throttlingException": {"message": "slow down"}}))
    assert (assembler.ended, assembler.error) == (True, "throttlingException")


@pytest.mark.parametrize(
    ("thought", "expected"),
    [
        ({"reasoningText": {"text": "A short summary.", "signature": "s"}}, (498, "estimated", "summary")),
        ({"redactedContent": b"x"}, (498, "estimated", "hidden")),
        (None, (0, "estimated", "hidden")),
    ],
)
def test_bedrock_counts_no_thinking_so_it_is_estimated_from_the_output(thought, expected):
    content = [*([{"reasoningContent": thought}] if thought else []), {"text": "Done, yes"}]
    usage = {"inputTokens": 5, "cacheReadInputTokens": 90, "outputTokens": 500 if thought else 3}
    reply = read_reply(
        "converse", {"output": {"message": {"content": content}}, "stopReason": "end_turn", "usage": usage}
    )
    assert reply.input_tokens == 95
    assert (pytest.approx(reply.reasoning_tokens, abs=2), reply.basis, reply.visibility) == expected
