"""An app with the shim attached, and driftscope's commands run on its session."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import msgspec
import openai
import tomlkit

from driftscope import otel
from driftscope.conversation.data import as_object
from driftscope.conversation.written_calls import written_call
from driftscope.core.store import Store
from driftscope.core.text import digest
from driftscope.monitor.demo.tape import ASKED, PROBING, SETTINGS, forget_baselines
from driftscope.probes.endpoint_address import OWN_KEY

SESSION_ID = "app"
FINAL_ANSWER = "final_answer"  # a tool whose argument the app shows, and keeps, as the reply
_DRIFTSCOPE = (sys.executable, "-m", "driftscope.cli")
_MOST_CALLS_A_TURN = 3


class App:
    """One conversation. As most apps do, it keeps a reply's text and tool calls, and not its reasoning."""

    def __init__(self, relay, model, session=SESSION_ID, tools=(), run_tool=None):
        self.history = []
        self.calls = 0
        self.retries = 0  # of a request whose reply is empty
        self._unsent = []  # a tool's result that came too late for its turn
        self._relay = relay
        self.session = session
        self._run_tool = run_tool
        self._options = {"model": model, "max_tokens": PROBING.max_tokens}
        if tools:
            # Left free, a small model may repeat one call until its tokens run out.
            self._options |= {"tools": tools, "parallel_tool_calls": False}
        key = os.getenv(OWN_KEY, "unused")
        self._client = openai.OpenAI(base_url=relay.url, api_key=key, max_retries=0, timeout=PROBING.timeout)

    def go_on_from(self, other):
        self.history = list(other.history)
        self._unsent = other._unsent

    def turn(self, part, prompt):
        added = [*self._unsent, {"role": "user", "content": prompt}]
        self._relay.begin(part, _kept)
        for _ in range(_MOST_CALLS_A_TURN):
            self.history += added
            self.history.append(self._ask(added))
            added = [self._result_of(call) for call in self.history[-1].get("tool_calls", ())]
            if not added:
                break
        self._unsent = added

    def _ask(self, added):
        for attempt in range(1 + self.retries):
            self._relay.added = [] if attempt else added
            with otel.session(self.session):
                response = self._client.chat.completions.create(messages=self.history, **self._options)
            self.calls += 1
            reply = _kept(response.to_dict())
            if reply["content"] or "tool_calls" in reply:
                break
        return reply

    def _result_of(self, call):
        result = self._run_tool(call["function"]["arguments"])
        return {"role": "tool", "tool_call_id": call["id"], "content": result}

    def wait_until_stored(self):
        with Store.open() as store:
            for _ in range(1200):
                otel.flush()
                stored = store.session(self.session)
                if stored and len(stored.calls) == self.calls:
                    return
                time.sleep(0.1)
        raise SystemExit("the collector did not get the app's calls")

    def command(self, name, *options):
        self._relay.begin(ASKED)
        with Store.open() as store:
            forget_baselines(store, self._options["model"])
        done = subprocess.run([*_DRIFTSCOPE, name, self.session, "--json", *options], stdout=subprocess.PIPE)
        if self._relay.failure or not done.stdout:
            raise SystemExit(f"{name} failed: {self._relay.failure}; run again to resume")
        return json.loads(done.stdout)


def _kept(response):
    message = response["choices"][0]["message"]
    text = message.get("content") or ""
    call = next(iter(message.get("tool_calls") or ()), None)
    if not call and (written := written_call(text)):
        function = {"name": written[0], "arguments": written[1]}
        call = {"type": "function", "function": function, "id": f"call-{digest(text)}"}
    if not call:
        return {"role": "assistant", "content": text}
    if call["function"]["name"] == FINAL_ANSWER:
        return {
            "role": "assistant",
            "content": str(as_object(call["function"]["arguments"]).get("answer", "")),
        }
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def _set_in(table):
    return {name: value for name, value in msgspec.to_builtins(table).items() if value is not None}


@contextmanager
def own_home():
    """A new store, and the shim attached to this process."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["DRIFTSCOPE_HOME"] = home
        Path(home, "config.toml").write_text(
            tomlkit.dumps({each.table_name: _set_in(each) for each in SETTINGS})
        )
        otel.instrument(attach=True)
        try:
            yield
        finally:
            otel.uninstrument()


@contextmanager
def collector():
    ports = ("--otlp-http", "127.0.0.1:0", "--otlp-grpc", "127.0.0.1:0")
    with subprocess.Popen([*_DRIFTSCOPE, "serve", *ports], stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()
