"""The study on a real model, through driftscope's own commands on an attached app.

python -m bench.study FOLDER [STEP ...] --endpoint http://127.0.0.1:8089/v1 --model smollm3-3b

FOLDER gets a tape of every reply; run it again to resume. Without an endpoint it only plays the tapes.
Each step prints a line of JSON, with what its commands said. The plans are in skipping.py and shortening.py.

Any OpenAI-compatible server that shows reasoning will do; a stronger model needs harder probes. The tapes in
monitor/demo hold 146,000 tokens from llama.cpp (llama-cpp-python 0.3.38). That build had faster matrix and
attention kernels, checked against the stock ones, and shared its prompt cache between slots. A stock build
made 14 tokens a second, half as many.
"""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench.study import shortening, skipping
from bench.study.app import own_home
from bench.study.relay import Relay
from driftscope.monitor.demo.tape import ORDERS, REVIEWS

STEPS = ("skipping", *shortening.STEPS, *shortening.DIRECT_STEPS)


def run_step(step, folder, endpoint, model):
    new_relay = partial(Relay, folder / (ORDERS if step == "skipping" else REVIEWS), endpoint)
    with own_home():
        if step == "skipping":
            return skipping.run(new_relay, model)
        if step in shortening.DIRECT_STEPS:
            return shortening.ask_directly(step, new_relay, model)
        return shortening.run(step, new_relay, model)


def run_side_by_side(steps, folder, endpoint=None, model="smollm3-3b"):
    """Each in a process of its own, as the shim is one to a process."""

    def run(step):
        route = ("--model", model, *(("--endpoint", endpoint) if endpoint else ()))
        command = [sys.executable, "-m", "bench.study", str(folder), step, *route]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=True, cwd=Path(__file__).parents[2])
        return json.loads(done.stdout)[step]

    with ThreadPoolExecutor(len(steps) if endpoint else 2) as pool:
        return dict(zip(steps, pool.map(run, steps), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=", ".join(STEPS))
    parser.add_argument("--endpoint")
    parser.add_argument("--model", default="smollm3-3b")
    args = parser.parse_intermixed_args()
    if unknown := set(args.steps) - set(STEPS):
        parser.error(f"no step {', '.join(sorted(unknown))}")
    folder = args.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    steps = args.steps or STEPS
    if len(steps) == 1:
        said = {steps[0]: run_step(steps[0], folder, args.endpoint, args.model)}
    else:
        said = run_side_by_side(steps, folder, args.endpoint, args.model)
    for step, output in said.items():
        print(json.dumps({step: output}))


if __name__ == "__main__":
    main()
