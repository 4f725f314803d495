"""What the proxy adds to a call's first byte, and its memory under many streams, beside two other relays.

    python -m bench.proxy [--calls N] [--waves N]

The peers are LiteLLM's proxy, and a plain aiohttp relay that reads nothing. Each has a process of its own,
as has the upstream, whose replies are simulated. Calls take turns between the routes, so that a busy machine
slows all alike. driftscope runs with `--attach`, and sends its records to a real `serve`.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import aiohttp
import psutil
from aiohttp import web

from bench.shim_overhead import prose
from driftscope.core.store import Store
from tests.rig.frameworks import python_with_frameworks
from tests.rig.tmux import wait_for

STREAMS = 200
EVENTS, SECONDS_BETWEEN = 100, 0.1  # of each long stream
MESSAGES = {"usual": 41, "long": 401}  # of 2,000 characters each
KEY = "sk-dummy-key-for-the-benchmark"


def event(id, delta=None, **more):
    choices = (
        []
        if "usage" in more
        else [{"index": 0, "delta": delta or {}, "finish_reason": None if delta else "stop"}]
    )
    chunk = {"id": id, "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}
    return f"data: {json.dumps(chunk | more)}\n\n".encode()


async def upstream(request):
    is_long = b"Take your time" in (await request.read())[-300:]
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    id = f"chatcmpl-{uuid.uuid4().hex}"
    for _ in range(EVENTS if is_long else 1):
        await response.write(event(id, {"content": f"{uuid.uuid4().hex} "}))
        await asyncio.sleep(SECONDS_BETWEEN if is_long else 0.005)
    usage = {"prompt_tokens": 20_000, "completion_tokens": 100, "total_tokens": 20_100}
    await response.write(event(id) + event(id, usage=usage) + b"data: [DONE]\n\n")
    return response


def serve(port, onward=None):
    """The upstream, or with `onward` the plain relay."""

    async def main():
        async def relay(request):
            async with session.post(onward + request.path, data=await request.read()) as reply:
                response = web.StreamResponse(headers={"content-type": reply.content_type})
                await response.prepare(request)
                async for chunk in reply.content.iter_any():
                    await response.write(chunk)
            return response

        session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        runner = web.ServerRunner(web.Server(relay if onward else upstream, access_log=None))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
        await asyncio.Event().wait()

    asyncio.run(main())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@contextmanager
def routes(home):
    """By name, each one's port and process."""
    ports = {name: free_port() for name in ("direct", "plain relay", "driftscope", "LiteLLM")}
    direct = f"http://127.0.0.1:{ports['direct']}"
    route = {"model_name": "m", "litellm_params": {"model": "hosted_vllm/m", "api_base": f"{direct}/v1"}}
    (home / "litellm.yaml").write_text(
        json.dumps({"model_list": [route], "general_settings": {"master_key": KEY}})
    )
    environment = {"HOME": str(home), "DRIFTSCOPE_HOME": str(home), "HTTPS_PROXY": direct}
    environment |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
    driftscope = [sys.executable, "-m", "driftscope.cli"]
    litellm = [
        python_with_frameworks().with_name("litellm"),
        "--config",
        "litellm.yaml",
        "--host",
        "127.0.0.1",
    ]
    commands = {
        "serve": [*driftscope, "serve", "--otlp-grpc", "off", "--otlp-http", "0"],
        "driftscope": [
            *driftscope,
            "proxy",
            "--attach",
            "--upstream",
            direct,
            "--listen",
            ports["driftscope"],
        ],
        "LiteLLM": [*litellm, "--port", ports["LiteLLM"]],
    }
    with ExitStack() as stack:
        pids = {}
        for name, onward in (("direct", None), ("plain relay", direct)):
            process = multiprocessing.get_context("spawn").Process(target=serve, args=(ports[name], onward))
            process.start()
            stack.callback(process.terminate)
            pids[name] = process.pid
        for name, command in commands.items():
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = stack.enter_context(
                subprocess.Popen([*map(str, command)], env=environment, cwd=home, **quiet)
            )
            stack.callback(process.terminate)
            pids[name] = process.pid
        wait_for(lambda: all(map(listens, ports.values())), "the relays")
        yield {name: (port, psutil.Process(pids[name])) for name, port in ports.items()}


class Chat:
    """A session that keeps a window of its history."""

    def __init__(self, client, port, length):
        self._client, self._url, self._length = client, f"http://127.0.0.1:{port}/v1/chat/completions", length
        self._rng = random.Random(uuid.uuid4().hex)
        self._history = [
            {"role": ("user", "assistant")[n % 2], "content": prose(self._rng)} for n in range(length - 1)
        ]

    async def say(self, ending=""):
        """Returns the seconds to the first byte of the reply's body."""
        self._history = [*self._history, {"role": "user", "content": prose(self._rng) + ending}][
            -self._length :
        ]
        body = {
            "model": "m",
            "messages": self._history,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        content = json.dumps(body).encode()
        headers = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
        start = time.perf_counter()
        async with self._client.post(
            self._url, data=content, headers=headers, raise_for_status=True
        ) as reply:
            first = await reply.content.readany()
            seconds = time.perf_counter() - start
            lines = (first + await reply.content.read()).splitlines()
        choices = [
            choice
            for line in lines
            if line.startswith(b"data: {")
            for choice in json.loads(line[6:])["choices"]
        ]
        self._history.append(
            {"role": "assistant", "content": "".join(c["delta"].get("content") or "" for c in choices)}
        )
        return seconds


async def first_bytes(client, running, size, calls):
    chats = {name: Chat(client, port, MESSAGES[size]) for name, (port, _) in running.items()}
    times = {name: [] for name in chats}
    for _ in range(calls):
        for name, chat in chats.items():
            times[name].append(await chat.say() * 1000)
            await asyncio.sleep(0.01)  # for what a relay does after a call
    bare = statistics.median(times.pop("direct"))
    print(f"\nA {size} call, of {MESSAGES[size]} messages: {bare:.2f} ms to the first byte without a relay")
    for name, own in times.items():
        median, worst = statistics.median(own) - bare, statistics.quantiles(own, n=20)[-1] - bare
        print(f"  {name:<12} adds {median:6.2f} ms at the median, {worst:6.2f} ms at the 95th percentile")


async def streams(client, name, port, process, waves):
    chats = [Chat(client, port, MESSAGES["usual"]) for _ in range(STREAMS)]
    peaks, lengths = [], []
    for _ in range(waves):
        start = time.perf_counter()
        wave = asyncio.gather(*(chat.say("Take your time") for chat in chats))
        peak = 0
        while not (await asyncio.wait([wave], timeout=0.2))[0]:
            peak = max(peak, process.memory_info().rss)
        wave.result()
        peaks.append(f"{peak / 2**20:.0f}")
        lengths.append(time.perf_counter() - start)
    print(
        f"  {name:<12} {statistics.median(lengths):5.1f} s a wave; MiB at each one's peak: {' '.join(peaks)}"
    )


async def measure(running, args):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as client:
        for size in MESSAGES:
            await first_bytes(client, running, size, args.calls)
        print(f"\n{STREAMS} streams at once, each of {EVENTS} events in {EVENTS * SECONDS_BETWEEN:g} s")
        for name, (port, process) in running.items():
            if name != "direct":
                await streams(client, name, port, process, args.waves)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--calls", type=int, default=300)
    parser.add_argument("--waves", type=int, default=6)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        with routes(Path(home)) as running:
            asyncio.run(measure(running, args))
        os.environ["DRIFTSCOPE_HOME"] = home
        with Store.open(read_only=True) as store:
            sessions = [store.session(id) for id in store.session_ids()]
    counted = sum(call.output_tokens == 100 for session in sessions for call in session.calls)
    made = args.calls * len(MESSAGES) + args.waves * STREAMS
    print(f"\nStored: {counted} of {made} calls, in {len(sessions)} of {STREAMS + len(MESSAGES)} sessions")


if __name__ == "__main__":
    main()
