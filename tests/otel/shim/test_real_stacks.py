"""The shim, installed alone beside `litellm[proxy]`, under the real frameworks and clients."""

import json
import os
import re
import socket
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from driftscope.core.sources import SLOT, Source
from tests.otel.serving import sink
from tests.otel.shim.chat_server import running
from tests.otel.shim.test_workers import BRIEF, BULK
from tests.rig.frameworks import ROOT, python_with_frameworks, variables_for
from tests.rig.model import Reply, ToolCall
from tests.rig.tmux import wait_for

pytestmark = pytest.mark.outside
MANUAL = (ROOT / "docs" / "frameworks.md").read_text()
EXAMPLES = dict(re.findall(r"^## ([^\n]+)\n\n```python\n(.*?)^```", MANUAL, re.M | re.S))
WITH_SUB_AGENTS = ("LangGraph", "OpenAI Agents SDK", "Pydantic AI")
THOUGHT = "Maybe it is the cache. Let me verify that. " * 10


def delegating(request):
    """Has a researcher look into each prompt that asks why."""
    if "research" in request.tools and not request.steps and "Why" in request.last_user_text:
        argument = "input" if request.api == "responses" else "question"
        return Reply("", THOUGHT, tool_calls=[ToolCall("research", {argument: "Look at the build."})])
    return Reply(f"Answer {request.number}, at some length.", THOUGHT)


@pytest.fixture
def run(monitor, model):
    python = python_with_frameworks()
    os.environ.update(variables_for(model))
    model.behaviour = delegating

    def run(code):
        done = subprocess.run([python, "-c", code], capture_output=True, text=True, timeout=300)
        assert done.returncode == 0 and "driftscope " not in done.stderr, done.stderr
        return done.stdout

    return run


def counts(calls):
    return sorted((call.input_tokens, call.output_tokens) for call in calls)


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_manuals_example_is_one_exact_session_and_a_turn_one_trace(run, monitor, model, name):
    with sink() as backend:
        os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = backend.url
        run(EXAMPLES[name])
    assert monitor.session_ids() == ["ticket-7"]
    session = monitor.session("ticket-7")
    assert counts(session.calls) == counts(model.ledger)
    for call, true in zip(session.calls, model.ledger, strict=True):
        exact = call.reasoning_tokens == true.reasoning_tokens
        assert exact if call.basis == "reported" else abs(call.reasoning_tokens - true.reasoning_tokens) < 10
    assert len({span.trace_id for span in backend.spans()}) == session.turns
    if name in WITH_SUB_AGENTS:
        assert ([bool(call.thread) for call in session.calls], session.turns) == ([0, 1, 0, 0], 2)
        assert session.calls[-1].sources[SLOT[Source.SUBAGENT]] > 0


UNNAMED = {
    "LangGraph": [
        (', {"configurable": {"thread_id": "ticket-7"}}', ""),
        (", checkpointer=InMemorySaver()", ""),
    ],
    "OpenAI Agents SDK": [(", session=history", "")],
    "Pydantic AI": [(', conversation_id="ticket-7"', "")],
}
STREAMED = {
    "LangGraph": [
        (
            '    agent.invoke({"messages": prompt}, {"configurable": {"thread_id": "ticket-7"}})',
            "    async def turn():\n"
            '        config = {"configurable": {"thread_id": "ticket-7"}}\n'
            '        async for _ in agent.astream({"messages": prompt}, config, stream_mode="messages"):\n'
            "            pass\n"
            "    __import__('asyncio').run(turn())",
        )
    ],
    "OpenAI Agents SDK": [
        (
            "    Runner.run_sync(agent, prompt, session=history)",
            "    async def turn():\n"
            "        result = Runner.run_streamed(agent, prompt, session=history)\n"
            "        async for _ in result.stream_events(): pass\n"
            "    __import__('asyncio').get_event_loop().run_until_complete(turn())",
        )
    ],
    "Pydantic AI": [
        (
            'first = agent.run_sync("Why is the build slow?", conversation_id="ticket-7")',
            'first = agent.run_stream_sync("Why is the build slow?", conversation_id="ticket-7")\n'
            "first.get_output()",
        )
    ],
}


def changed(name, changes):
    code = EXAMPLES[name]
    for old, new in changes[name]:
        assert old in code
        code = code.replace(old, new)
    return code


@pytest.mark.parametrize("name", WITH_SUB_AGENTS)
def test_a_sub_agent_finds_its_parent_when_streamed_and_without_an_id(run, monitor, model, name):
    run(changed(name, STREAMED))
    assert [bool(call.thread) for call in monitor.session("ticket-7").calls] == [0, 1, 0, 0]
    run(changed(name, UNNAMED))
    others = [monitor.session(id) for id in monitor.session_ids() if id != "ticket-7"]
    first = min(others, key=lambda session: session.started)
    assert [bool(call.thread) for call in first.calls][:3] == [0, 1, 0]
    assert len(others) == (1 if name == "Pydantic AI" else 2)  # The other two keep no history without an id.


LITELLM = """
import asyncio, json, os, litellm
from driftscope import otel
from driftscope.core.subject import Question, View
otel.instrument()
URL = os.environ["ANTHROPIC_BASE_URL"]
ROUTES = {
    "anthropic/claude-sonnet-4-6": {},
    "bedrock/us.anthropic.claude-sonnet-4-6": {"thinking": {"type": "enabled", "budget_tokens": 2000}},
    "gemini/gemini-3-pro": {"api_base": URL + "/v1beta"},
    "hosted_vllm/qwen": {"api_base": URL + "/v1", "stream_options": {"include_usage": True}},
    "openai/responses/gpt-5": {},
    "openai/m": {"stream_options": {"include_usage": True}},
    "ollama_chat/qwen": {"api_base": URL, "stream_options": {"include_usage": True}},
}

def text_of(chunk):
    return chunk.choices[0].delta.content or "" if chunk.choices else ""

async def ask(way, **request):
    if way == "plain":
        return litellm.completion(**request).choices[0].message.content
    if way == "async":
        return (await litellm.acompletion(**request)).choices[0].message.content
    if way == "stream":
        return "".join(map(text_of, litellm.completion(**request, stream=True)))
    return "".join([text_of(chunk) async for chunk in await litellm.acompletion(**request, stream=True)])

async def chat(model, options):
    history, report = [], {}
    for way in ("plain", "async", "stream", "async stream"):
        if way == "stream":
            subject = otel.subject(model)
            report["why_not"] = subject.why_not("ask")
            if not report["why_not"]:
                reply = await asyncio.to_thread(subject.ask, Question(text="Probe?"))
                report["probe"] = reply.reasoning_tokens
                subject.replace(View(rewrite={0: "Shortened"}))
        history.append({"role": "user", "content": f"Question for {model}, {way}"})
        own = {name: value for name, value in options.items() if "stream" in way or name != "stream_options"}
        with otel.session(model):
            text = await ask(way, model=model, messages=history, **own)
        history.append({"role": "assistant", "content": text})
    return report

async def main():
    print(json.dumps({model: await chat(model, options) for model, options in ROUTES.items()}))

asyncio.run(main())
"""


def test_litellm_to_any_provider_is_counted_once_asked_and_changed(run, monitor, model):
    model.behaviour = lambda request: Reply(f"Answer {request.number}.", THOUGHT)
    reports = json.loads(run(LITELLM).splitlines()[-1])
    own = [entry for entry in model.ledger if entry.request.last_user_text != "Probe?"]
    assert len(reports) == len(monitor.session_ids()) == 7
    for route, report in reports.items():
        entries = [entry for entry in own if f"{route}," in entry.request.last_user_text]
        calls = monitor.session(route).calls
        assert len(calls) == 4 and counts(calls) == counts(entries), route
        if route.startswith("ollama"):
            assert "OpenAI-compatible" in report["why_not"]
            assert {call.basis for call in calls} == {"estimated"}
            continue
        assert {call.reasoning_tokens for call in calls} == {report["probe"], entries[0].reasoning_tokens}, (
            route
        )
        assert {call.basis for call in calls} == {"reported"}, route
        assert ["Shortened" in entry.request.text for entry in entries] == [0, 0, 1, 1], route


AIOBOTOCORE = """
import asyncio, aiobotocore.session
from driftscope import otel
from driftscope.core.subject import Question
otel.instrument()
async def main():
    request = {"modelId": "m", "messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
    async with aiobotocore.session.get_session().create_client("bedrock-runtime") as client:
        with otel.session("s"):
            await client.converse(**request)
            async for _ in (await client.converse_stream(**request))["stream"]:
                pass
        print((await asyncio.to_thread(otel.subject("s").ask, Question(text="Probe?"))).text)
asyncio.run(main())
"""


def test_aiobotocore_is_counted_and_asked(run, monitor, model):
    assert run(AIOBOTOCORE).startswith("Answer 3")
    assert counts(monitor.session("s").calls) == counts(model.ledger[:2])


def say(port, provider, thread, text):
    """Returns the worker that answered."""
    body = json.dumps([provider, thread, text]).encode()
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/", body, timeout=300) as response:
        return response.read()


def test_a_langgraph_app_on_four_workers_shows_each_chat_under_its_thread_id(run, monitor, model, cli):
    chats = {
        f"{user}-on-{provider}": provider for provider in ("bedrock", "litellm") for user in ("a", "b", "c")
    }
    turns = 5
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        gunicorn = [python_with_frameworks(), "-m", "gunicorn", "--workers=4", "--timeout=300"]
        gunicorn += [f"--bind=fd://{listener.fileno()}", "--pythonpath", Path(__file__).parent]
        with (
            running(*gunicorn, "langgraph_service", pass_fds=[listener.fileno()]),
            ThreadPoolExecutor(6) as pool,
        ):
            up = set()
            wait_for(
                lambda: up.update(pool.map(lambda _: say(port, "", "", ""), range(6))) or len(up) == 4,
                timeout=300,
            )
            say(port, "bedrock", "warm-up", "Makes the checkpointer's tables")
            model.ledger.clear()

            def chat(thread):
                # Every user opens with the same words, so only the thread id tells them apart.
                prompts = [
                    f"Why is the build slow?\n{BULK}",
                    *(f"Why {n}, {thread}?" for n in range(1, turns)),
                ]
                return {say(port, chats[thread], thread, prompt) for prompt in prompts}

            workers = list(pool.map(chat, chats))
            assert len(set().union(*workers)) == 4 and max(map(len, workers)) > 1
            assert set(monitor.session_ids()) == {*chats, "warm-up"}
            sessions = [monitor.session(thread) for thread in chats]
            assert counts(call for session in sessions for call in session.calls) == counts(model.ledger)
            for session in sessions:
                threads = [call.thread.partition(":")[0] for call in session.calls]
                assert (threads.count(""), threads.count("research"), threads.count("summarization")) == (
                    10,
                    5,
                    1,
                )
                assert session.turns == turns and len(session.compactions) <= 1

            # The thread id is a name, so an order reaches every worker.
            for thread in ("a-on-bedrock", "a-on-litellm"):
                say(port, chats[thread], thread, f"Read this.\n{BULK}")
                code, _, err = cli("handoff", thread, "--yes")
                assert code == 0, err
                say(port, chats[thread], thread, "Go on.")
                assert BRIEF in model.requests[-1].text
