"""The strict scripted model refuses what the providers say that they refuse."""

import httpx
import pytest

from tests.rig.model import Reply, ScriptedModel

USER = {"role": "user", "content": "Hi"}
SAID = {"role": "assistant", "content": "Hello"}
NOTE = {"role": "system", "content": "Be terse."}
LOW = {"role": "system", "content": [], "output_config": {"effort": "low"}}
UPDATE = {"type": "configuration_update", "reasoning": {"effort": "low"}}
TOOLS = [{"type": "function", "function": {"name": "bash"}}]
MARKED = {"type": "text", "text": "Hi", "prompt_cache_breakpoint": {"mode": "explicit"}}
ROUTES = {
    "anthropic": ("/v1/messages", {"max_tokens": 4000, "messages": [USER]}),
    "chat": ("/v1/chat/completions", {"messages": [USER]}),
    "responses": ("/v1/responses", {"input": [USER]}),
    "gemini": ("/v1beta/models/m:generateContent", {"contents": [{"parts": [{"text": "Hi"}]}]}),
}


@pytest.fixture(scope="module")
def post():
    reply = Reply(reasoning_tokens=300)
    with ScriptedModel(lambda _: reply, strict=True) as model, httpx.Client(verify=False) as http:

        def post(api, name, changes):
            path, body = ROUTES[api]
            return http.post(model.url + path, json=body | {"model": name} | changes)

        yield post


@pytest.mark.parametrize(
    ("api", "name", "changes", "reason"),
    [
        ("anthropic", "m", {"betas": ["a"]}, "betas"),
        ("anthropic", "m", {"messages": [LOW, USER]}, "without the beta"),
        ("anthropic", "m", {"messages": [USER, NOTE | {"content": []}]}, "needs content"),
        ("anthropic", "m", {"messages": [USER, NOTE, USER]}, "must follow"),
        ("anthropic", "m", {"messages": [USER, SAID, NOTE]}, "must follow"),
        ("anthropic", "m", {"context_management": {"edits": []}}, "without the beta"),
        ("anthropic", "claude-opus-5-6", {"thinking": {"type": "disabled"}}, "disabled"),
        ("anthropic", "claude-opus-4-7", {"thinking": {"type": "enabled", "budget_tokens": 1024}}, "enabled"),
        ("anthropic", "claude-haiku-4-5", {"thinking": {"type": "adaptive"}}, "adaptive"),
        ("anthropic", "claude-opus-4-6", {"output_config": {"effort": "xhigh"}}, "xhigh"),
        ("anthropic", "claude-opus-5-6", {"temperature": 0}, "temperature"),
        ("anthropic", "claude-haiku-4-5", {"max_tokens": 65_000}, "too large"),
        ("chat", "gpt-5.6-sol", {"tools": TOOLS}, "/v1/responses"),
        ("chat", "gpt-5.5", {"messages": [USER | {"content": [MARKED]}]}, "prompt_cache_breakpoint"),
        ("chat", "o3", {"max_tokens": 4000}, "max_tokens"),
        ("chat", "deepseek-v4-pro", {"tools": TOOLS, "messages": [USER, SAID, USER]}, "reasoning_content"),
        ("responses", "gpt-6-sol", {"temperature": 0}, "temperature"),
        ("responses", "gpt-6-sol", {"input": [UPDATE, UPDATE, USER]}, "adjacent"),
        ("gemini", "m", {"tools": [{"functionDeclarations": []}]}, "tool_type"),
    ],
)
def test_a_request_is_refused_for_this_change_alone(post, api, name, changes, reason):
    assert post(api, name, {}).status_code == 200
    refused = post(api, name, changes)
    assert refused.status_code == 400
    assert reason in refused.text


@pytest.mark.parametrize(("changes", "tokens"), [({}, 0), ({"thinking": {"type": "adaptive"}}, 300)])
def test_some_models_think_only_when_asked(post, changes, tokens):
    usage = post("anthropic", "claude-opus-4-7", changes).json()["usage"]
    assert usage["output_tokens_details"]["thinking_tokens"] == tokens
