"""The shim inside real servers and agent frameworks, and beside their instrumentations."""

import json
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.otel.shim.chat_server import Customer, running
from tests.otel.shim.test_programs import PROVIDER, python
from tests.otel.shim.test_workers import BRIEF, talk
from tests.rig.frameworks import python_with_frameworks
from tests.rig.model import Reply, Thinker, ToolCall, in_turn
from tests.rig.tmux import wait_for

WEATHER = Reply("", "Hm.", tool_calls=[ToolCall("weather", {"city": "Oslo"})])
TOOL = '''
def weather(city: str) -> str:
    """Tells the weather."""
    return "Sun"
'''
AGENTS = {
    "anthropic": """
import anthropic
request = {"tools": [anthropic.beta_tool(weather)], "messages": [{"role": "user", "content": "Hi"}]}
anthropic.Anthropic().beta.messages.tool_runner(model="m", max_tokens=999, **request).until_done()
""",
    "pydantic-ai": """
from pydantic_ai import Agent
Agent.instrument_all()
Agent("openai-chat:m", tools=[weather]).run_sync("Hi")
""",
    "openinference": """
import asyncio
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from openinference.instrumentation.langchain import LangChainInstrumentor
LangChainInstrumentor().instrument()
model, history = ChatOpenAI(model="m", stream_usage=True).bind_tools([tool(weather)]), [("user", "Hi")]
history.append(asyncio.run(model.ainvoke(history)))
history.append(tool(weather).invoke(history[-1].tool_calls[0]))
list(model.stream(history))
""",
}
TRIMMING = """
import contextlib, sys
from langchain_core.messages import HumanMessage, trim_messages
from langchain_openai import ChatOpenAI
from driftscope import otel
from driftscope.core.subject import View
otel.instrument()
model, history, heard = ChatOpenAI(model="m"), [], []
otel.add_listener(heard.append)
for turn in range(8):
    if turn == 5:
        subject = otel.subject(heard[-1].session)
        replies = [block for block in subject.blocks() if block.role == "assistant"]
        subject.replace(View(rewrite={block.index: block.text.split()[1] for block in replies}))
    history.append(HumanMessage(f"Question {turn}, which is long enough to tell this chat from others"))
    window = trim_messages(history, max_tokens=9, token_counter=len, strategy="last", start_on="human")
    with otel.session(NAME) if NAME else contextlib.nullcontext():
        history.append(model.invoke(window))
print(sum(getattr(event, "kind", "") == "lapsed" for event in heard))
"""


@pytest.fixture
def frameworks(monkeypatch):
    monkeypatch.setattr(sys, "executable", str(python_with_frameworks()))


@pytest.mark.parametrize(
    "name",
    [name if name == "anthropic" else pytest.param(name, marks=pytest.mark.outside) for name in AGENTS],
)
def test_beside_a_frameworks_own_tracing_usage_and_tools_count_once(monitor, model, request, name):
    if name != "anthropic":
        request.getfixturevalue("frameworks")
    model.behaviour = in_turn(WEATHER)
    spans = json.loads(python(PROVIDER + TOOL + AGENTS[name]))
    counts = [span.get("gen_ai.usage.input_tokens") or span.get("llm.token_count.prompt") for span in spans]
    assert list(filter(None, counts)) == [entry.input_tokens for entry in model.ledger]
    kinds = [span.get("gen_ai.operation.name") or span.get("openinference.span.kind") for span in spans]
    assert kinds.count("execute_tool") + kinds.count("TOOL") == 1
    [session] = map(monitor.session, monitor.session_ids())
    assert (len(session.calls), len(session.tool_uses)) == (2, 1)
    assert {span.get("gen_ai.conversation.id") for span in spans} <= {session.id, None}


@pytest.mark.outside
@pytest.mark.parametrize("name", ["desk", None])
def test_under_langchains_trim_messages_a_compaction_lasts_or_lapses_aloud(monitor, model, frameworks, name):
    model.behaviour = lambda request: f"Answer {request.number} " + "at length " * 50
    lapses = int(python(f"NAME = {name!r}{TRIMMING}"))
    shortened = [[text for text in request.texts if text.isdigit()] for request in model.requests[5:]]
    if name:
        assert (shortened, lapses) == ([["2", "3", "4", "5"], ["3", "4", "5"], ["4", "5"]], 0)
    else:
        assert (shortened, lapses) == ([[], [], []], 1)


@pytest.fixture
def gunicorn(monitor, frameworks):
    """Starts four workers, and yields their one port."""

    def start(*options):
        command = [
            sys.executable,
            "-m",
            "gunicorn",
            "--workers=4",
            f"--bind=fd://{listener.fileno()}",
            *options,
        ]
        command += ["--pythonpath", str(Path(__file__).parent), "chat_server:make_application()"]
        return running(*command, pass_fds=[listener.fileno()])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield start, listener.getsockname()[1]


def served_by(requests):
    return {request.headers["pid"] for request in requests if "pid" in request.headers}


def until_all_have_served(model, port):
    def served():
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: Customer(None).say(port, "Warm up"), range(4)))
        return len(served_by(model.requests)) == 4

    wait_for(served, "four workers")


@pytest.mark.outside
@pytest.mark.parametrize("options", [(), ("--preload",)])
def test_under_gunicorn_every_worker_obeys_a_handoff(gunicorn, model, cli, options):
    (start, port), customer = gunicorn, Customer("ticket-1")
    with start(*options):
        until_all_have_served(model, port)
        talk(customer, [port] * 3)
        assert cli("handoff", "ticket-1", "--yes")[0] == 0
        model.requests.clear()
        wait_for(lambda: talk(customer, [port]) or len(served_by(model.requests)) > 2, "three workers")
    assert all(BRIEF in request.text for request in model.requests)


@pytest.mark.outside
def test_under_gunicorn_with_preload_scheduled_probes_run(gunicorn, monitor, model, configure):
    configure("[probes]\ncount = 5\nclean_samples = 3\nscreen_samples = 1\nbackoff = 0")
    os.environ["PROBE_EVERY"] = "6"
    model.behaviour = Thinker()
    start, port = gunicorn
    with start("--preload"):
        talk(Customer("ticket-1"), [port] * 6)
        wait_for(lambda: monitor.session("ticket-1").probe_results, "a verdict")
