"""Ten times the usual load, with everything going wrong at once. All data are simulated.

python -m bench.soak [--minutes 6] [--megabytes 2000]

200 live sessions write beside a large history, spans arrive over OTLP, and two viewers watch. The backend
flaps, the collector is killed at random, its disk fills, and its clock jumps. At the end every count is
compared with what was written or acknowledged. Needs Linux, root (for a small disk) and libfaketime.
"""

import argparse
import gzip
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import psutil
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from bench.history import write_history
from bench.screen import History, Terminal, environment_for
from tests.rig.tools import system_program

DRIFTSCOPE = [sys.executable, "-m", "driftscope.cli"]
SPANS_A_REQUEST = 50


class Backend(ThreadingHTTPServer):
    """Refuses for a few seconds out of every twenty, and notes the calls that it took."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Spans)
        self.flapping, self.refused, self.ids = True, 0, {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """A killed collector drops its connection."""


class _Spans(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        down = self.server.flapping and time.monotonic() % 20 < 6
        self.server.refused += down
        if not down and self.path.endswith("traces"):
            self._note(ExportTraceServiceRequest.FromString(gzip.decompress(body)))
        self.send_response(503 if down else 200)
        self.send_header("content-length", "0")
        self.end_headers()

    def _note(self, request):
        for span in (s for r in request.resource_spans for scope in r.scope_spans for s in scope.spans):
            for pair in span.attributes:
                if pair.key == "gen_ai.response.id":
                    self.server.ids.setdefault(pair.value.string_value, set()).add(span.span_id)

    def log_message(self, *_):
        pass


def spans(number):
    now = time.time_ns()

    def span(n):
        text = {"operation.name": "chat", "conversation.id": f"app-{n % 50}", "response.id": f"resp_{n:024x}"}
        attributes = [
            {"key": f"gen_ai.{key}", "value": {"stringValue": value}} for key, value in text.items()
        ]
        attributes.append({"key": "gen_ai.usage.output_tokens", "value": {"intValue": 7}})
        times = {"startTimeUnixNano": now + n * 10, "endTimeUnixNano": now + n * 10 + 5}
        return {"traceId": f"{n + 1:032x}", "spanId": f"{n + 1:016x}", "attributes": attributes} | times

    batch = [span(number * SPANS_A_REQUEST + n) for n in range(SPANS_A_REQUEST)]
    return {"resourceSpans": [{"scopeSpans": [{"spans": batch}]}]}


class Soak:
    def __init__(self, home, disk, backend):
        self.disk, self.backend, self.clock = disk, backend, home / "clock"
        self.clock.write_text("+0")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.environment = environment_for(home) | {
            "DRIFTSCOPE_HOME": str(disk),
            "DRIFTSCOPE_OTLP_HTTP": self.address,
        }
        target = f"http://127.0.0.1:{backend.server_address[1]}/v1/traces"
        (disk / "config.toml").write_text(f'[export]\nto = "{target}"\n')
        self.stopping, self.acknowledged, self.retried, self.memory = threading.Event(), 0, 0, []
        self.collector = None

    def restart(self):
        if self.collector:
            self.collector.kill()
            self.collector.wait()
        system_program("faketime", "faketime")
        clock = {
            "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            "FAKETIME_TIMESTAMP_FILE": str(self.clock),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "NO_FAKE_STAT": "1",
        }
        self.collector = subprocess.Popen(
            [*DRIFTSCOPE, "serve"], env=self.environment | clock, stderr=subprocess.DEVNULL
        )

    def send(self):
        """As an exporter does: the same request again until it is acknowledged."""
        with httpx.Client(trust_env=False, timeout=30) as client:
            while not self.stopping.wait(0.25):
                request, deadline = spans(self.acknowledged), time.monotonic() + 300
                while time.monotonic() < deadline:
                    with suppress(httpx.HTTPError):
                        if client.post(f"http://{self.address}/v1/traces", json=request).status_code == 200:
                            self.acknowledged += 1
                            break
                    self.retried += 1
                    time.sleep(0.5)

    def write(self, history):
        while not self.stopping.wait(0.05):
            history.append(random.choice(history.live))

    def fill_disk(self, seconds):
        with suppress(OSError), (self.disk / "filler").open("wb", buffering=0) as file:
            while file.write(bytes(2**20)):
                pass
        time.sleep(seconds)
        (self.disk / "filler").unlink()

    def trouble(self, seconds):
        rng, end, done = random.Random(1), time.monotonic() + seconds, []
        while time.monotonic() < end:
            time.sleep(rng.uniform(4, 12))
            fault = ("kill", "clock", "kill", "disk")[len(done) % 4]
            done.append(fault)
            if fault == "kill":
                self.restart()
            elif fault == "disk":
                self.fill_disk(6)
            else:
                self.clock.write_text(("+400d", "-30d", "+0")[done.count("clock") % 3 - 1])
        self.clock.write_text("+0")
        return {fault: done.count(fault) for fault in ("kill", "disk", "clock")}

    def calm(self, seconds):
        for _ in range(8):
            time.sleep(seconds / 8)
            self.memory.append(round(psutil.Process(self.collector.pid).memory_info().rss / 1e6))

    def totals(self):
        listing = subprocess.run(
            [*DRIFTSCOPE, "sessions", "--read-only", "--json"],
            env=self.environment,
            capture_output=True,
            check=True,
        )
        found = {"transcript": [0, 0], "otlp": [0, 0]}
        for session in json.loads(listing.stdout)["sessions"]:
            found[session["origin"]][0] += session["calls"]
            found[session["origin"]][1] += session["output_tokens"]
        return found


def watch(viewer, stopping):
    while not stopping.is_set():
        viewer.read(0.5)


def run(home, disk, minutes, megabytes):
    history = History(home, live=200, ended=0)
    old = write_history(history.home, megabytes, seed=2)
    soak = Soak(home, disk, Backend())
    soak.restart()
    while not (disk / "run" / "listeners.json").exists():
        time.sleep(0.2)
    viewers = [Terminal(soak.environment, "--read-only") for _ in range(2)]
    work = [(soak.send, ()), (soak.write, (history,)), *((watch, (v, soak.stopping)) for v in viewers)]
    threads = [threading.Thread(target=target, args=arguments) for target, arguments in work]
    try:
        for thread in threads:
            thread.start()
        print("faults:", soak.trouble(minutes * 30))
        start = time.monotonic()
        while exported(soak) < old.calls + history.calls - 1000 and time.monotonic() < start + 900:
            time.sleep(2)
        print(f"caught up after another {time.monotonic() - start:.0f} s")
        soak.calm(minutes * 30)
        soak.stopping.set()
        for thread in threads:
            thread.join()
        alive = [viewer.process.poll() is None for viewer in viewers]
        return report(soak, history, old) and all(alive)
    finally:
        soak.stopping.set()
        for process in (soak.collector, *(viewer.process for viewer in viewers)):
            process.kill()
            process.wait()


def report(soak, history, old):
    soak.backend.flapping = False
    sent = soak.acknowledged * SPANS_A_REQUEST
    written = [old.calls + history.calls, old.output_tokens + sum(w.output_tokens for w in history.live)]
    expected, deadline = {"transcript": written, "otlp": [sent, 7 * sent]}, time.monotonic() + 600
    while (
        (found := soak.totals()) != expected or exported(soak) < written[0]
    ) and time.monotonic() < deadline:
        time.sleep(5)
    twice = sum(len(span_ids) > 1 for span_ids in soak.backend.ids.values())
    print(f"transcripts: {written[0]:,} calls written, {found['transcript'][0]:,} stored")
    print(f"OTLP: {sent:,} spans acknowledged ({soak.retried} retries), {found['otlp'][0]:,} stored")
    print(
        f"export: {exported(soak):,} calls received ({soak.backend.refused} refusals), {twice} under two ids"
    )
    print(f"collector memory under load after that, MB: {soak.memory}")
    return found == expected and exported(soak) == written[0] and not twice


def exported(soak):
    return sum(id.startswith("msg_") for id in list(soak.backend.ids))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=6)
    parser.add_argument("--megabytes", type=float, default=2000, help="of ended sessions")
    args = parser.parse_args()
    if os.environ.get("SOAK_NAMESPACE") is None:
        # In a mount namespace of its own, the small disk goes away with the process.
        command = ["unshare", "--mount", sys.executable, "-m", "bench.soak", *sys.argv[1:]]
        os.execvpe(command[0], command, os.environ | {"SOAK_NAMESPACE": "1"})
    with tempfile.TemporaryDirectory() as folder:
        disk = Path(folder, "disk")
        disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1g,mode=700", "soak", disk], check=True)
        try:
            exact = run(Path(folder), disk, args.minutes, args.megabytes)
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)
    print("every count is exact" if exact else "FAILED")
    return 0 if exact else 1


if __name__ == "__main__":
    sys.exit(main())
