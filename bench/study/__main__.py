"""The study on a real model, through driftscope's own commands.

python -m bench.study FOLDER --endpoint http://127.0.0.1:8089/v1 --model smollm3-3b [STEP ...]

FOLDER gets the store, each step's JSON and every reply. Run it again to resume: finished steps are kept.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from bench.study.contexts import CONTEXTS
from bench.study.recorder import Recorder

SETTINGS = """\
[probes]
difficulty = 1
seed = 1
count = 7
screen_samples = 1
clean_samples = 2
concurrency = 8
max_tokens = 2000
timeout = 7200
"""
DOMAINS = ("math", "code", "logic", "data", "medical", "legal")
# The plan, fixed before any result was seen. Each step is a command, its context and more arguments.
PLAN = {
    "baseline": ("baseline", "small"),
    "probe-small": ("probe", "small", "--max-samples", "14"),
    "probe-large": ("probe", "large", "--max-samples", "14"),
    "control": ("probe", "empty", "--max-samples", "14"),
    "with-thinking": ("probe", "small-with-thinking", "--max-samples", "7"),
    "as-one-message": ("probe", "small-as-one-message", "--max-samples", "7"),
    "diagnose": ("diagnose", "small", "--max-calls", "60"),
    "mitigate": ("mitigate", "small", "--max-calls", "60"),
    **{f"try-{name}": ("baseline", "small", "--domain", name, "--max-calls", "1") for name in DOMAINS},
}


def run_step(name, folder, recorder, model):
    command, context, *more = PLAN[name]
    conversation = folder / f"{context}.json"
    if not conversation.exists():
        conversation.write_text(json.dumps({"messages": CONTEXTS[context]}, indent=1) + "\n")
    if "--domain" not in more:
        more += ["--probes", Path(shutil.copy(Path(__file__).with_name("short.toml"), folder)).name]
    arguments = [command, conversation.name, *more, "--model", model, "--yes", "--json"]
    recorder.step, start = name, time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", "driftscope.cli", *arguments, "--endpoint", recorder.url],
        cwd=folder,
        env=os.environ | {"DRIFTSCOPE_HOME": str(folder / "home")},
        stdout=subprocess.PIPE,
    )
    if not done.stdout:
        raise SystemExit(f"step {name} failed with exit code {done.returncode}; run again to resume")
    result = {
        "command": arguments,
        "seconds": round(time.monotonic() - start),
        "output": json.loads(done.stdout),
    }
    (folder / f"{name}.result.json").write_text(json.dumps(result, indent=1) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=", ".join(PLAN))
    parser.add_argument("--endpoint", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--port", type=int, default=18089, help="of the relay; baselines are cached by it")
    args = parser.parse_intermixed_args()
    folder = args.folder.absolute()
    (folder / "home").mkdir(parents=True, exist_ok=True)
    if not (folder / "home" / "config.toml").exists():
        (folder / "home" / "config.toml").write_text(SETTINGS)
    with Recorder(args.port, args.endpoint, folder / "replies.jsonl") as recorder:
        for name in args.steps or PLAN:
            if not (folder / f"{name}.result.json").exists():
                print(f"== {name}", file=sys.stderr)
                run_step(name, folder, recorder, args.model)
        recorder.shutdown()


if __name__ == "__main__":
    main()
