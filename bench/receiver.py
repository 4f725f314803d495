"""Spans stored a second by a real `driftscope serve`, and its memory as they pile up.

python -m bench.receiver [--spans N] [--transport http|grpc|json]

The spans are generated: model calls with the official instrumentation's attributes and no text, 512 a
request, in sessions of 200 calls, 20 at a time. The peer is the same requests only parsed by protobuf.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import httpx
import psutil
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from driftscope.core.store import Store
from tests.otel.wire import GRPC_TRACES, as_json, as_protobuf, chat

BATCH = 512


def requests(count, encode):
    draw, start = random.Random(1), time.time() - 3600
    for first in range(0, count, BATCH):
        yield encode(
            [
                chat(
                    f"chatcmpl-{draw.getrandbits(96):024x}",
                    session=f"session-{n // 4000}-{n % 20}",
                    start=start + n / 1000,
                    tokens=(2000 + n % 4000 * 20 + draw.randrange(50), 900, draw.randrange(200, 800)),
                    **{
                        "server.address": "api.example.com",
                        "server.port": 443,
                        "gen_ai.request.max_tokens": 4096,
                    },
                )
                for n in range(first, min(first + BATCH, count))
            ]
        )


def sender(transport, listeners):
    if transport == "grpc":
        return grpc.insecure_channel(listeners["grpc"]).unary_unary(GRPC_TRACES)
    kind = "application/json" if transport == "json" else "application/x-protobuf"
    client = httpx.Client(headers={"content-type": kind}, timeout=120, trust_env=False)
    return lambda body: client.post(f"http://{listeners['http']}/v1/traces", content=body).raise_for_status()


def parse_only(bodies):
    start = time.process_time()
    for body in bodies:
        for span in ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans:
            {pair.key: pair.value.string_value or pair.value.int_value for pair in span.attributes}
    return time.process_time() - start


def load(server, send, bodies):
    process, memory = psutil.Process(server.pid), []
    cpu, start = sum(process.cpu_times()[:2]), time.monotonic()
    with ThreadPoolExecutor(3) as pool:
        for _ in pool.map(send, bodies):
            memory.append(process.memory_info().rss / 2**20)
    return time.monotonic() - start, sum(process.cpu_times()[:2]) - cpu, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=300_000)
    parser.add_argument("--transport", choices=("http", "grpc", "json"), default="http")
    args = parser.parse_args()
    bodies = list(requests(args.spans, as_json if args.transport == "json" else as_protobuf))
    with tempfile.TemporaryDirectory() as home:
        command = [
            sys.executable,
            "-m",
            "driftscope.cli",
            "serve",
            "--otlp-grpc=127.0.0.1:0",
            "--otlp-http=127.0.0.1:0",
        ]
        server = subprocess.Popen(
            command, env={"HOME": home, "DRIFTSCOPE_HOME": home}, stderr=subprocess.DEVNULL
        )
        try:
            announced = Path(home, "run", "listeners.json")
            while not announced.exists() and server.poll() is None:
                time.sleep(0.1)
            if hasattr(os, "sched_setaffinity"):
                for thread in psutil.Process(server.pid).threads():
                    os.sched_setaffinity(thread.id, {max(os.sched_getaffinity(0))})
            wall, cpu, memory = load(
                server, sender(args.transport, json.loads(announced.read_text())), bodies
            )
        finally:
            server.kill()
            server.wait()
        with Store.open(Path(home, "store.db")) as store:
            stored = store.database.query("SELECT count(*) FROM events WHERE key LIKE 'Call:%'")[0][0]
    print(f"{args.transport}: {stored:,} of {args.spans:,} spans stored, with `serve` held to one core")
    print(f"{stored / wall:,.0f} spans a second; {stored / cpu:,.0f} a CPU second, summaries included")
    print("MiB resident at each fifth:", *(f"{memory[(len(memory) - 1) * n // 5]:.0f}" for n in range(1, 6)))
    if args.transport != "json":
        print(f"parsing alone, nothing stored: {args.spans / parse_only(bodies):,.0f} spans a CPU second")
    return stored != args.spans


if __name__ == "__main__":
    sys.exit(main())
