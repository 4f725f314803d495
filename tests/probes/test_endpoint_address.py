"""Which API a provider's name stands for, and the headers and query that a user adds."""

import os
from contextlib import closing

import pytest

from driftscope.conversation.model import Conversation
from driftscope.core.errors import InputError, Unavailable
from driftscope.core.subject import Question
from driftscope.probes.endpoint import open_subject
from driftscope.probes.endpoint_address import address_of
from tests.probes.hosted import CLAUDE, TALK, ask, provider_of, subject_of
from tests.rig.model import Reply


@pytest.fixture
def model():
    with provider_of() as model:
        yield model


@pytest.mark.parametrize(
    ("provider", "ending", "api"),
    [
        ("openai", "", "responses"),
        ("responses", "", "responses"),
        ("chat", "", "chat"),
        (None, "", "chat"),
        ("openai", "/chat/completions", "chat"),
    ],
)
def test_each_name_has_its_api(model, provider, ending, api):
    assert address_of(model.openai_url + ending, provider).provider.form.name == api


def test_openai_still_reaches_a_server_that_has_only_chat(model):
    model.behaviour = lambda request: "42" if request.api == "chat" else Reply("no such route", status=404)
    with subject_of(model, TALK, "openai", "qwen3") as subject:
        assert [subject.ask(Question(text=text)).text for text in "ab"] == ["42", "42"]
    assert [request.api for request in model.requests] == ["responses", "chat", "chat"]


def test_saved_betas_and_the_users_own_go_in_one_header(model):
    os.environ["DRIFTSCOPE_API_HEADERS"] = "Anthropic-Beta: mine"
    _, sent = ask(model, {"model": CLAUDE, "betas": ["saved", "mine"], "messages": TALK}, "anthropic")
    assert sent.headers["anthropic-beta"] == "mine,saved"


def test_headers_and_query_are_sent_and_never_shown(model):
    os.environ["DRIFTSCOPE_API_HEADERS"] = "api-key: dummy-header\n\nX-Gateway: Bearer dummy-token"
    os.environ["DRIFTSCOPE_API_QUERY"] = "code=dummy-query"
    model.behaviour = lambda _: Reply("bad: dummy-header dummy-token dummy-query 2024-10-21", status=401)
    url = f"{model.url}/openai/deployments/mine?api-version=2024-10-21"
    with closing(open_subject(Conversation.of(TALK), url, "m")) as subject:
        with pytest.raises(Unavailable, match="2024-10-21") as caught:
            subject.ask(Question(text="Probe?"))
        assert "dummy" not in f"{caught.value} {subject.profile()} {address_of(url, None)}"
    [sent] = model.requests
    assert (sent.path, sent.query) == (
        "/openai/deployments/mine/chat/completions",
        "api-version=2024-10-21&code=dummy-query",
    )
    assert (sent.headers["api-key"], sent.headers["x-gateway"]) == ("dummy-header", "Bearer dummy-token")


@pytest.mark.parametrize(
    ("variables", "query"),
    [
        ({"DRIFTSCOPE_API_HEADERS": "dummy-secret"}, ""),
        ({"DRIFTSCOPE_API_HEADERS": "api-key: dummy-secret\u00e9"}, ""),
        ({"DRIFTSCOPE_API_HEADERS": "Content-Length: dummy-secret"}, ""),
        ({"DRIFTSCOPE_API_QUERY": "dummy-secret"}, ""),
        ({}, "?key=dummy-secret"),
    ],
)
def test_a_bad_header_or_query_is_bad_input_and_is_not_repeated(model, variables, query):
    os.environ.update(variables)
    with pytest.raises(InputError) as caught:
        address_of(model.openai_url + query, None)
    assert "dummy-secret" not in str(caught.value)
