"""Does `mitigate` bring back thinking that a real model has stopped doing on its own work?

python -m bench.remedy_study TAPE --endpoint http://127.0.0.1:8089/v1 --model smollm3-3b

This process is the app, with the shim attached. Run it again to resume from the tape.

The plan:
1. The app works through 7 faults, and keeps no reasoning in its history.
2. `driftscope diagnose`, then `driftscope mitigate --yes`, with default settings but for one call at a time.
3. It works through 10 more faults in three arms, which run side by side: the treated session, an
   untreated copy of it, and a new session for each fault.
4. The aims are that 90% of the treated session's calls think, that the interval of their length against
   the new sessions' holds 1, and that no fewer of its answers are right than in either other arm. Twenty
   calls an arm tell 90% from under half, and can miss a shortening of a third.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import openai

from bench.remedy_study.relay import TapeRelay
from bench.remedy_study.work import FAULTS
from driftscope import otel
from driftscope.core.store import Store
from driftscope.monitor.demo.tape import MOST_TOKENS, TOOLS, kept_by_the_app

BEFORE = range(7)
AFTER = range(7, 17)
ARMS = ("treated", "untreated", "clean")
SETTINGS = f"[probes]\nconcurrency = 1\nmax_tokens = {MOST_TOKENS}\ntimeout = 3600\nretries = 0\n"
DRIFTSCOPE = (sys.executable, "-m", "driftscope.cli")
_MOST_CALLS_A_TURN = 3


class App:
    def __init__(self, relay, model, store):
        self._store = store
        self._calls = Counter()  # by session
        self._relay = relay
        self._model = model
        self._client = openai.OpenAI(base_url=relay.url, api_key="unused", max_retries=0, timeout=3600)

    def work(self, part, session, history, number):
        """One turn, which is added to `history`."""
        wanted = FAULTS[number]
        added = [{"role": "user", "content": wanted.prompt}]
        for _ in range(_MOST_CALLS_A_TURN):
            history += added
            self._relay.part, self._relay.added = part, added
            with otel.session(session):
                response = self._client.chat.completions.create(
                    model=self._model, messages=history, tools=TOOLS, max_tokens=MOST_TOKENS
                )
            self._calls[session] += 1
            history.append(kept_by_the_app(response.to_dict()))
            added = [_result(call, wanted) for call in history[-1].get("tool_calls", ())]
            if not added:
                return
        history += added

    def command(self, name, *options):
        self._relay.part, self._relay.added = name, []
        self._wait_for_the_collector()
        command = [*DRIFTSCOPE, name, "treated", "--json", *options]
        done = subprocess.run(command, stdout=subprocess.PIPE)
        if self._relay.failure or not done.stdout:
            raise SystemExit(f"{name} failed: {self._relay.failure}; run again to resume")
        return json.loads(done.stdout)

    def _wait_for_the_collector(self):
        for _ in range(600):
            otel.flush()
            stored = self._store.session("treated")
            if stored and len(stored.calls) == self._calls["treated"]:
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


def study(apps):
    """Yields what each command said. Each arm has an app with a relay of its own."""
    app = apps["treated"]
    history = []
    for number in BEFORE:
        app.work("before", "treated", history, number)
    yield "findings", app.command("show")["findings"]
    yield "diagnose", app.command("diagnose", "--yes")
    yield "mitigate", app.command("mitigate", "--yes")
    histories = {"treated": history, "untreated": list(history)}
    for number in AFTER:
        with ThreadPoolExecutor() as pool:
            turns = [
                pool.submit(
                    apps[arm].work,
                    arm,
                    arm if arm in histories else f"{arm}-{number}",
                    histories.get(arm, []),
                    number,
                )
                for arm in ARMS
            ]
        for turn in turns:
            turn.result()
    yield "findings_after", app.command("show")["findings"]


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
        relays = {arm: running.enter_context(TapeRelay(args.endpoint, args.tape)) for arm in ARMS}
        for name, output in study({arm: App(relay, args.model, store) for arm, relay in relays.items()}):
            print(json.dumps({name: output}), flush=True)


if __name__ == "__main__":
    main()
