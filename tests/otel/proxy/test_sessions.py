"""Sessions behind the proxy: whose they are, whose key asks them, and the remedies."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from driftscope.core.records import Call
from driftscope.core.session import fold
from driftscope.core.subject import Question, View
from driftscope.otel.attached import open_subject
from tests.otel.shim.apps import APPS
from tests.rig.model import Reply
from tests.rig.tmux import wait_for

PROBE = Question(text="Probe?")
TOOLS = [{"name": "bash", "input_schema": {"type": "object"}}]
DRIFTSCOPE = [sys.executable, "-m", "driftscope.cli"]


class Caller:
    """An agent in no particular language."""

    def __init__(self, proxy, headers, **params):
        self.proxy, self.headers, self.params, self.history = proxy, headers, params, []

    def say(self, text):
        self.history.append({"role": "user", "content": text})
        body = {"model": "m", "max_tokens": 999, "messages": self.history} | self.params
        recorded = len(self.proxy.calls)
        reply = httpx.post(f"{self.proxy.url}/v1/messages", json=body, headers=self.headers)
        self.history.append({"role": "assistant", "content": reply.json()["content"]})
        wait_for(lambda: len(self.proxy.calls) > recorded)


@pytest.mark.parametrize("name", [name for name in APPS if name != "converse"])
def test_a_session_in_any_form_is_asked_and_compacted(start, model, name):
    proxy = start(model.url, attach=True)
    app = APPS[name](proxy)
    app.history = [app.user("NOISE " * 50)]
    "".join(map(app.piece, app.stream()))
    app.step()
    app.say("More")
    wait_for(lambda: len(proxy.calls) == 3)
    subject = open_subject(proxy.sessions[-1].id)
    assert subject.ask(PROBE).reasoning_tokens == model.ledger[-1].reasoning_tokens
    assert "dummy" in str(model.requests[-1].headers) and "NOISE" in model.requests[-1].text
    subject.replace(
        View(rewrite={block.index: "Short" for block in subject.blocks() if "NOISE" in block.text})
    )
    app.say("Again")
    assert "NOISE" not in model.requests[-1].text and subject.shortfall() is None
    wait_for(lambda: len(proxy.calls) == 4)


def test_a_key_asks_only_for_the_session_that_brought_it(start, model, home):
    proxy = start(model.url, attach=True)
    model.behaviour = lambda _: Reply("The very same answer, long enough to tell one chat from another.")
    first, second = (Caller(proxy, {"x-api-key": key}) for key in ("key-of-first", "key-of-second"))
    first.say("Hi")
    second.history = list(first.history)  # as if it had guessed the other's conversation
    subject = open_subject(proxy.sessions[0].id)
    subject.set_rules("For the first alone.")
    second.say("Go on")
    assert "For the first" not in model.requests[-1].text
    for session, key in zip(proxy.sessions, ("key-of-first", "key-of-second"), strict=True):
        open_subject(session.id).ask(PROBE)
        assert model.requests[-1].headers["x-api-key"] == key
    assert not any(b"key-of" in path.read_bytes() for path in home.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "headers",
    [
        {"authorization": "Bearer sk-ant-oat01-dummy"},
        {"authorization": "Bearer dummy", "anthropic-beta": "claude-code-20250219,oauth-2025-04-20"},
        {"authorization": "Bearer dummy", "chatgpt-account-id": "a"},
    ],
)
def test_a_subscription_is_watched_but_neither_asked_nor_edited(start, model, headers):
    proxy = start(model.url, attach=True, remedy=["prompt_rules"])
    Caller(proxy, headers).say("Hi")
    subject = open_subject(proxy.sessions[0].id)
    assert all(
        "subscription" in subject.why_not(what) for what in ("ask", "replace", "rules", "treat", "fresh")
    )
    assert [request.text for request in model.requests] == ["Hi"]


def test_without_attach_nothing_can_be_asked(start, model):
    proxy = start(model.url)
    Caller(proxy, {"x-session-id": "s"}).say("Hi")
    assert proxy.sessions[0].id == "s" and open_subject("s") is None


def test_remedies_are_policy_and_a_refused_one_costs_no_call(start, model):
    proxy = start(model.url, attach=True, remedy=["prompt_rules", "effort=max"])
    caller = Caller(proxy, {"x-driftscope-hard": "math"})
    caller.say("Hi")
    assert "is marked" in model.requests[0].system and model.requests[0].effort == "max"
    model.behaviour = lambda request: (
        Reply("no such effort", status=400) if request.effort else Reply("Fine.")
    )
    caller.say("Again")
    assert json.loads(model.requests[-1].raw)["messages"] == caller.history[:-1]
    assert [finding.kind for finding in proxy.sessions[0].findings] == ["lapsed"]


def test_an_agent_clis_calls_count_once_beside_its_transcript_with_the_providers_count(start, model):
    proxy = start(model.url)
    cli = {"user-agent": "opencode/1.19.5", "x-session-id": "ses_1"}
    Caller(proxy, cli).say("A title, please")
    Caller(proxy, cli, tools=TOOLS).say("Hi")
    Caller(proxy, cli | {"x-session-id": "ses_2", "x-parent-session-id": "ses_1"}, tools=TOOLS).say("Look")
    [session] = proxy.sessions
    assert ([call.thread for call in session.calls], session.turns) == (["aside", "", "ses_2"], 1)
    true = model.ledger[1]
    counts = {"input_tokens": true.input_tokens, "output_tokens": true.output_tokens}
    logged = Call(session="ses_1", id="msg_1", time=1, reasoning_tokens=3, basis="estimated", **counts)
    [call] = fold([logged, *proxy.events])["ses_1"].calls
    assert (call.id, call.reasoning_tokens, call.basis) == ("msg_1", true.reasoning_tokens, "reported")


CALLING = """
import json, os, sys, urllib.request
body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi"}]}).encode()
reply = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
print(reply.read() and reply.status)
sys.exit(7)
"""


def test_run_with_a_proxy_records_one_program_and_keeps_its_exit_code(monitor, model):
    done = subprocess.run(
        [*DRIFTSCOPE, "run", "--proxy", "--", sys.executable, "-c", CALLING], capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (7, b"200\n", b"")
    [session] = map(monitor.session, monitor.session_ids())
    assert session.calls[0].input_tokens == model.ledger[0].input_tokens
    assert session.info.agent == Path(sys.executable).name


def test_run_passes_on_a_signal_that_comes_as_the_program_starts():
    command = [*DRIFTSCOPE, "run", "--proxy", "--", "sh", "-c", "kill -TERM $PPID; exec sleep 600"]
    assert subprocess.run(command, capture_output=True, timeout=60).returncode == 128 + signal.SIGTERM


def test_run_passes_a_signal_on_and_says_when_nothing_came_through():
    command = [*DRIFTSCOPE, "run", "--proxy", "--", "sh", "-c", "echo up; exec sleep 600"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as running:
        running.stdout.readline()
        running.send_signal(signal.SIGTERM)
        assert (
            running.wait(60) == 128 + signal.SIGTERM and "no model call came through" in running.stderr.read()
        )
