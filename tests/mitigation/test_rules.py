import json
import re
from pathlib import Path

import openai
import pytest

from driftscope import otel
from driftscope.mitigation import middleware, routing
from driftscope.mitigation.rules import RULES
from tests.rig.model import Reply, ScriptedModel


@pytest.mark.parametrize(
    "original", [None, b"No newline", b"\xef\xbb\xbf# Mine\r\n\r\ncaf\xe9\r\n", b"a\n\n"]
)
def test_an_instruction_file_gets_the_rules_once_and_is_restored_byte_for_byte(cli, home, original):
    path = home / "AGENTS.md"
    if original:
        path.write_bytes(original)
    for _ in range(2):
        assert cli("rules", "add", "--file", path)[0] == 0
    assert path.read_text(errors="replace").count(RULES) == 1
    cli("rules", "remove", "--file", path)
    assert (path.read_bytes() if path.exists() else None) == original


def test_rules_for_the_hooks_are_listed_and_removed(cli, home):
    cli("rules", "add", "--folder", home)
    cli("rules", "add", "--everywhere")
    assert json.loads(cli("rules", "--json")[1])["scopes"] == ["*", str(home)]
    cli("rules", "remove", "--everywhere")
    assert json.loads(cli("rules", "--json")[1])["scopes"] == [str(home)]
    assert cli("rules", "add")[0] == 2


@pytest.fixture
def app():
    thought = Reply("Ok.", reasoning="Let me look around. " * 50 + "So the cache is stale.")
    with ScriptedModel(lambda _: thought) as model:
        client, history = openai.OpenAI(base_url=model.openai_url, api_key="dummy"), []

        def say(text):
            history.append({"role": "user", "content": text})
            reply = client.chat.completions.create(model="small", messages=history)
            history.append(reply.choices[0].message.model_dump(exclude_none=True))
            return model.requests[-1]

        yield say
        otel.uninstrument()


def test_the_shim_applies_the_rules_and_routes_only_calls_flagged_hard(app):
    routing.save([routing.RoutingRule(domain="Math", model="small", to="large")])
    heard = []
    otel.instrument(middleware=[middleware.prompt_rules, middleware.routes])
    otel.add_listener(heard.append)
    easy = app("Hello.")
    with otel.hard("legal"):
        other = app("Argue it.")
    with otel.hard("math"):
        hard = app("Prove it.")
    assert [request.model for request in (easy, other, hard)] == ["small", "small", "large"]
    assert (RULES in easy.text, "marked [HARD]." in easy.text, "marked [HARD]." in hard.text) == (
        True,
        False,
        True,
    )
    assert [event.tier for event in heard if hasattr(event, "tier")] == [4]


def test_the_shim_folds_reasoning_every_few_steps(app):
    otel.instrument(middleware=[middleware.checkpoints(3)])
    sent = [app(f"Step {n}.") for n in range(5)]
    assert [request.text.count("<checkpoint>") for request in sent] == [0, 0, 0, 1, 1]
    assert [request.text.count("Let me look around") // 50 for request in sent] == [0, 1, 2, 0, 1]
    assert "- So the cache is stale." in sent[3].text


def test_the_manuals_example_runs():
    manual = (Path(__file__).parents[2] / "docs" / "mitigation.md").read_text()
    [example] = re.findall(r"^```python\n(.*?)^```", manual, re.M | re.S)
    with ScriptedModel() as model:
        client = openai.OpenAI(base_url=model.openai_url, api_key="dummy")
        try:
            exec(example, {"client": client, "model": "m", "messages": [{"role": "user", "content": "Hi."}]})
        finally:
            otel.uninstrument()
    assert RULES in model.requests[0].text and "is marked [HARD]" in model.requests[0].text
