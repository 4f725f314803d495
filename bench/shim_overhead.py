"""CPU that the shim adds to an openai call, export included, beside the official instrumentation.

    python -m bench.shim_overhead [--rounds N]

Blocks of bare, official and shim calls take turns in one process, and the medians of their differences are
printed. The model, the OTLP backend and the monitor are a stand-in in another process, whose CPU is not
counted. The model's replies are simulated.
"""

import argparse
import gc
import itertools
import json
import multiprocessing
import os
import random
import statistics
import sys
import tempfile
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.otel.shim.official import official_folder
from tests.rig.model import trace

WORDS = ["the", "parser", "reads", "each", "line", "and", "fails", "when", "a", "quote", "is", "open"]
ANSWER = "The parser fails on an open quote."


def prose(rng, size=2000):
    return " ".join(rng.choices(WORDS, k=size // 3))[:size]


class StandIn(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    thought = trace(prose(random.Random(0)), 500, random.Random(0))

    def do_POST(self):
        request = self.rfile.read(int(self.headers["content-length"]))
        body = json.dumps(self.completion(b'"thinks"' in request)).encode() if "chat" in self.path else b""
        if "traces" in self.path:
            with self.server.exports.get_lock():
                self.server.exports.value += 1
        head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
        self.wfile.write(head.encode() + body)

    def completion(self, thinks):
        message = {"role": "assistant", "content": ANSWER}
        message |= {"reasoning_content": f"{uuid.uuid4().int} {self.thought}"} if thinks else {}
        usage = {"prompt_tokens": 120_000, "completion_tokens": 520, "total_tokens": 120_520}
        return {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "object": "chat.completion",
            "created": 1,
            "model": "bench",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": usage | {"completion_tokens_details": {"reasoning_tokens": 500}},
        }


def histories(size, growing):
    """Each request repeats the last, or continues it with the reply and a new prompt."""
    rng = random.Random(size)
    roles = itertools.cycle(["user", "assistant"])
    messages = [{"role": next(roles), "content": prose(rng)} for _ in range(size)][::-1]
    prompts = [prose(rng) for _ in range(100)]
    while True:
        yield messages
        if growing:
            reply = {"role": "assistant", "content": ANSWER}
            messages = [*messages, reply, {"role": "user", "content": prompts.pop()}]


class Bench:
    def __init__(self, address, exports):
        import openai
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.metrics.export import InMemoryMetricReader
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        from driftscope import otel
        from driftscope.core.paths import runtime_dir

        self.address, self.exports, self.otel = address, exports, otel
        self.client = openai.OpenAI(base_url=f"http://{address}/v1", api_key="dummy", max_retries=0)
        self.tracers, self.meters = TracerProvider(), MeterProvider([InMemoryMetricReader()])
        exporter = OTLPSpanExporter(f"http://{address}/v1/traces")
        self.tracers.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=10**6))
        self.official, self.listeners = OpenAIInstrumentor(), runtime_dir() / "listeners.json"

    def block(self, who, case):
        """CPU milliseconds a call, over all threads."""
        providers = {"tracer_provider": self.tracers} | (
            {"meter_provider": self.meters} if case.metrics else {}
        )
        self.listeners.unlink(missing_ok=True)
        if case.monitor:
            self.listeners.write_text(json.dumps({"pid": os.getpid(), "http": self.address}))
        subject = {"bare": None, "official": self.official, "shim": self.otel}[who]
        if subject:
            subject.instrument(**providers)
        requests = list(itertools.islice(histories(case.messages, case.growing), case.calls + 2))
        self.calls(requests[:2], case)
        gc.collect()
        exports, started = self.exports.value, time.process_time()
        self.calls(requests[2:], case)
        spent = time.process_time() - started
        assert (self.exports.value > exports) == bool(subject), f"{who} exported the wrong amount"
        if subject:
            subject.uninstrument()
        return spent / case.calls * 1000

    def calls(self, requests, case):
        for messages in requests:
            self.client.chat.completions.create(model="thinks" if case.thinks else "bench", messages=messages)
        self.tracers.force_flush()
        self.otel.flush()


def case(name, messages, calls, growing=False, metrics=False, monitor=False, thinks=False):
    return argparse.Namespace(**locals())


CASES = [
    case("1 message", 1, 60),
    case("200 messages, repeated", 200, 20),
    case("200 messages, growing", 200, 20, growing=True),
    case("1 message, metrics on", 1, 60, metrics=True),
    case("1 message, also to a monitor", 1, 60, monitor=True),
    case("1 message, 500 reasoning tokens read", 1, 60, thinks=True),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=21)
    rounds = parser.parse_args().rounds
    sys.path.insert(0, str(official_folder()))
    server = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
    forking = multiprocessing.get_context("fork")
    server.exports = forking.Value("i", 0)
    forking.Process(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as home:
        os.environ.clear()
        os.environ.update(HOME=home, DRIFTSCOPE_HOME=home)
        bench = Bench(f"127.0.0.1:{server.server_port}", server.exports)
        print(f"{'CPU ms a call':38}{'bare':>7}{'official':>10}{'shim':>8}{'ratio':>7}")
        for one in CASES:
            orders = itertools.cycle(itertools.permutations(["bare", "official", "shim"]))
            runs = [{who: bench.block(who, one) for who in next(orders)} for _ in range(rounds)]
            official, shim = (
                statistics.median(r[who] - r["bare"] for r in runs) for who in ("official", "shim")
            )
            bare = statistics.median(run["bare"] for run in runs)
            print(f"{one.name:38}{bare:7.2f}{official:+10.3f}{shim:+8.3f}{shim / official:7.2f}", flush=True)


if __name__ == "__main__":
    main()
