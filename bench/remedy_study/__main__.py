"""Does `mitigate` bring back thinking that a real model has stopped doing on its own work?

python -m bench.remedy_study TAPE --endpoint http://127.0.0.1:8089/v1 --model smollm3-3b

This process is the app, with the shim attached. Run it again to resume from the tape.
It works through 7 faults and keeps no reasoning in its history. Then `show`, `diagnose` and `mitigate` run on
it, with default settings but for one call at a time and a limit on a reply.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import openai

from bench.remedy_study.relay import TapeRelay
from bench.remedy_study.work import FAULTS
from driftscope import otel
from driftscope.core.store import Store
from driftscope.monitor.demo.tape import MOST_TOKENS, TOOLS, kept_by_the_app

SESSION = "app"
SETTINGS = f"[probes]\nconcurrency = 1\nmax_tokens = {MOST_TOKENS}\ntimeout = 3600\nretries = 0\n"
DRIFTSCOPE = (sys.executable, "-m", "driftscope.cli")
_MOST_CALLS_A_TURN = 3


class App:
    def __init__(self, relay, model, store):
        self._store = store
        self._calls = 0
        self._relay = relay
        self._model = model
        self._client = openai.OpenAI(base_url=relay.url, api_key="unused", max_retries=0, timeout=3600)

    def work(self, history, wanted):
        """One turn, which is added to `history`."""
        added = [{"role": "user", "content": wanted.prompt}]
        for _ in range(_MOST_CALLS_A_TURN):
            history += added
            self._relay.part, self._relay.added = "before", added
            with otel.session(SESSION):
                response = self._client.chat.completions.create(
                    model=self._model, messages=history, tools=TOOLS, max_tokens=MOST_TOKENS
                )
            self._calls += 1
            history.append(kept_by_the_app(response.to_dict()))
            added = [_result(call, wanted) for call in history[-1].get("tool_calls", ())]
            if not added:
                return
        history += added

    def command(self, name, *options):
        self._relay.part, self._relay.added = name, []
        self._wait_for_the_collector()
        command = [*DRIFTSCOPE, name, SESSION, "--json", *options]
        done = subprocess.run(command, stdout=subprocess.PIPE)
        if self._relay.failure or not done.stdout:
            raise SystemExit(f"{name} failed: {self._relay.failure}; run again to resume")
        return json.loads(done.stdout)

    def _wait_for_the_collector(self):
        for _ in range(600):
            otel.flush()
            stored = self._store.session(SESSION)
            if stored and len(stored.calls) == self._calls:
                return
            time.sleep(0.1)
        raise SystemExit("the collector did not get the app's calls")


def _result(call, wanted):
    is_known = wanted.path in call["function"]["arguments"]
    return {
        "role": "tool",
        "tool_call_id": call["id"],
        "content": wanted.text if is_known else "No such file.",
    }


def study(app):
    """Yields what each command said."""
    history = []
    for fault in FAULTS:
        app.work(history, fault)
    yield "findings", app.command("show")["findings"]
    yield "diagnose", app.command("diagnose", "--yes")
    yield "mitigate", app.command("mitigate", "--yes")


@contextmanager
def collector():
    ports = ("--otlp-http", "127.0.0.1:0", "--otlp-grpc", "127.0.0.1:0")
    with subprocess.Popen([*DRIFTSCOPE, "serve", *ports], stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tape", type=Path)
    parser.add_argument("--endpoint", required=True)
    parser.add_argument("--model", required=True)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, ExitStack() as running:
        os.environ["DRIFTSCOPE_HOME"] = home
        Path(home, "config.toml").write_text(SETTINGS)
        running.enter_context(collector())
        store = running.enter_context(Store.open())
        otel.instrument(attach=True)
        running.callback(otel.uninstrument)
        relay = running.enter_context(TapeRelay(args.endpoint, args.tape))
        for name, output in study(App(relay, args.model, store)):
            print(json.dumps({name: output}), flush=True)


if __name__ == "__main__":
    main()
