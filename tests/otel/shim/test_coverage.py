"""Turns as traces, tools by name, held histories, and what the shim says of that which it cannot see."""

import json
import os
import sys
from contextlib import suppress

import openai
import pytest

from driftscope import otel
from driftscope.core.sources import SLOT, Source
from driftscope.core.subject import Question, View
from tests.otel.shim.apps import Bedrock, Chat, Interactions, Responses
from tests.otel.shim.test_programs import PROVIDER, python
from tests.rig.frameworks import ROOT
from tests.rig.model import Reply, ToolCall, in_turn

RUN = Reply("", "Hm.", tool_calls=[ToolCall("bash", {"command": "make"})])


def test_a_turn_is_one_trace_with_its_sub_agents(backend, model):
    model.behaviour = in_turn(RUN, "Found it.", RUN, "Done.", then="Done again.")
    app = Chat(model)
    app.history.append(app.user("Build it"))
    with otel.session("s"):
        app.step()
        with otel.session("s", thread="helper"):
            Chat(model).say("Look into it")
        app.step()
        app.step()
        app.say("Thanks")
    *first, root, second = sorted(backend.spans, key=lambda span: (span.end_time, span.parent is None))
    assert (root.name, root.parent, len(first)) == ("driftscope.turn", None, 6)
    assert all(
        span.parent.span_id == root.context.span_id and span.start_time >= root.start_time for span in first
    )
    assert second.parent is None and second.context.trace_id != root.context.trace_id


def test_a_turn_that_is_left_unfinished_still_gets_its_root(backend, model):
    model.behaviour = lambda _: RUN
    app = Chat(model)
    app.history.append(app.user("Build it"))
    app.step()
    otel.uninstrument()
    assert [span.name for span in backend.spans] == ["chat m", "driftscope.turn"]


def test_a_turn_is_one_trace_where_the_sdk_makes_the_spans(model, monitor):
    model.behaviour = in_turn(RUN, RUN)
    ids = "atexit.register(lambda: print(*(s.context.trace_id for s in exporter.get_finished_spans())))\n"
    app = "import types\nfrom tests.otel.shim.apps import Anthropic\n"
    app += f"Anthropic(types.SimpleNamespace(url={model.url!r})).say('Build it')"
    os.environ["PYTHONPATH"] += f"{os.pathsep}{ROOT}"
    traces = python(PROVIDER + ids + app).splitlines()[0].split()
    assert len(traces) == 5 and len(set(traces)) == 1


@pytest.mark.parametrize("given", [{"tool_sources": {"ba*": "document"}}, {}])
def test_a_tool_is_mapped_to_a_source_by_name(backend, model, caplog, given):
    os.environ["DRIFTSCOPE_TOOL_SOURCES"] = "" if given else "other=nonsense, bash=Document"
    backend.instrument(**given)
    model.behaviour = in_turn(RUN)
    app = Chat(model)
    app.tool_output = "word " * 400
    app.say("Build it")
    sources = backend.session.calls[-1].sources
    assert sources[SLOT[Source.DOCUMENT]] > 300 and sources[SLOT[Source.TOOL]] == 0
    [result] = [block for block in otel.subject(backend.session.id).blocks() if block.kind == "tool_result"]
    assert result.source is Source.DOCUMENT
    assert given or "'nonsense'" in caplog.text


def test_an_interaction_that_the_provider_holds_is_followed_asked_and_changed(backend, model):
    client = Interactions(model).client
    create = client.interactions.create
    first = create(model="m", input="NOISE " * 50)
    second = create(model="m", input=[{"type": "text", "text": "More"}], previous_interaction_id=first.id)
    subject = otel.subject(backend.session.id)
    subject.ask(Question(text="Probe?"))
    assert model.requests[-1].body["store"] is False and model.requests[-1].texts[-2:] == [
        "Answer 2.",
        "Probe?",
    ]
    subject.replace(View(rewrite={0: "Short"}))
    create(model="m", input="Again", previous_interaction_id=second.id)
    assert [text for text in model.requests[-1].texts if "Answer" not in text] == ["Short", "More", "Again"]
    assert backend.session.turns == 3


def test_a_probe_on_bedrock_asks_for_claudes_count_and_reads_the_cache(backend, model):
    app = Bedrock(model)
    app.request = lambda: {"modelId": "us.anthropic.claude-sonnet-4-6", "messages": app.history}
    app.say("word " * 2000)
    subject = otel.subject(backend.session.id)
    replies = [subject.ask(Question(text=f"Probe {number}?")) for number in range(2)]
    assert backend.session.calls[0].basis == "estimated" and replies[1].basis == "reported"
    assert replies[1].cache_read_tokens > 2000


def test_openais_beta_responses_are_seen(backend, model):
    app = Responses(model)
    app.client.beta.responses.create(**app.request(input="Hi"))
    assert backend.session.calls[0].reasoning_tokens == model.ledger[0].reasoning_tokens


def test_what_cannot_be_seen_is_said_once_in_the_log_and_by_doctor(
    backend, model, caplog, cli, tmp_path, monkeypatch
):
    (tmp_path / "mistralai.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    __import__("mistralai")
    del sys.modules["mistralai"]
    bedrock = Bedrock(model).client
    for _ in range(2):
        openai.OpenAI(base_url=model.openai_url, api_key="dummy").responses.connect()
        for name in ("amazon.titan-embed-text-v2:0", "meta.llama3"):
            with suppress(bedrock.exceptions.ClientError):
                bedrock.invoke_model(modelId=name, body=b"{}")
    notes = [
        check["detail"]
        for check in json.loads(cli("doctor", "--json")[1])["checks"]
        if check["name"] == "shim"
    ]
    assert len(notes) == len(caplog.records) == 3
    for what in ("the package mistralai", "a WebSocket of openai", "InvokeModel"):
        assert what in caplog.text and what in " ".join(notes)


def test_a_version_that_cannot_be_patched_is_said_too(backend, caplog, monkeypatch):
    monkeypatch.delattr(openai._base_client, "SyncAPIClient")
    backend.instrument(digest=True)
    assert caplog.text.count("a part of openai") == 1
