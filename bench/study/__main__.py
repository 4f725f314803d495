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
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.study import session
from bench.study.control import write_control
from bench.study.recorder import Recorder
from driftscope.monitor.demo.recording import PROBES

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
# The plan, fixed before any result was seen. Each step is a command, the file it takes, and more arguments.
STAGES = {
    "try": {f"try-{d}": ("baseline", "opening.json", "--domain", d, "--max-calls", "1") for d in DOMAINS},
    "baseline": {"baseline": ("baseline", "opening.json")},
    "probes": {
        "mitigate": ("mitigate", "small.json", "--max-calls", "60"),
        "large": ("probe", "large.json", "--max-samples", "14"),
        "diagnose": ("diagnose", "large.json", "--max-calls", "60"),
        # One round each: seven probes and two clean controls.
        **{
            name: ("probe", f"{name}.json", "--max-calls", "9")
            for name in ("small", "with-thinking", "one-message", "compacted", "handed-off")
        },
    },
    "control": {"control": ("verdict", "control.csv")},
}
PLAN = {name: step for steps in STAGES.values() for name, step in steps.items()}


class Study:
    def __init__(self, folder, recorder, model):
        self.folder, self.recorder, self.model = folder, recorder, model
        self._preparing = threading.Lock()

    def run_step(self, name):
        if (self.folder / f"{name}.result.json").exists():
            return
        print(f"== {name}", file=sys.stderr)
        arguments, endpoint = [*PLAN[name], "--json"], []
        with self._preparing:
            self.prepare(self.folder / arguments[1])
        if arguments[0] != "verdict":
            endpoint = ["--endpoint", self.recorder.url, "--model", self.model, "--yes"]
            if "--domain" not in arguments:
                arguments += ["--probes", PROBES.name]
        start = time.monotonic()
        output = json.loads(self.driftscope(*arguments, *endpoint))
        result = {"command": arguments, "seconds": round(time.monotonic() - start), "output": output}
        (self.folder / f"{name}.result.json").write_text(json.dumps(result, indent=1) + "\n")

    def prepare(self, file):
        if file.stem == "control":
            write_control(file, self.recorder.replies(), PROBES)
        elif file.exists():
            return
        elif file.stem == "compacted":
            self.prepare(self.folder / "large.json")
            self.driftscope("compact", "large.json", "-o", file.name, "--json")
        else:
            file.write_text(json.dumps({"messages": self.messages(file.stem)}, indent=1) + "\n")

    def messages(self, context):
        if context == "opening":
            return session.opening()
        if context == "handed-off":
            self.prepare(self.folder / "large.json")
            self.driftscope("handoff", "large.json", "-o", "brief.md", "--json")
            return session.dialogue(self.converse("fresh", [(self.folder / "brief.md").read_text()]))
        return session.contexts(self.converse("session", session.prompts()))[context]

    def converse(self, name, prompts):
        return session.converse(self.folder / f"{name}.turns.json", prompts, self.recorder.url, self.model)

    def driftscope(self, *arguments):
        done = subprocess.run(
            [sys.executable, "-m", "driftscope.cli", *arguments],
            cwd=self.folder,
            env=os.environ | {"DRIFTSCOPE_HOME": str(self.folder / "home")},
            stdout=subprocess.PIPE,
        )
        if not done.stdout:
            raise SystemExit(f"{arguments[0]} failed with exit code {done.returncode}; run again to resume")
        return done.stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=", ".join(PLAN))
    parser.add_argument("--endpoint", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--port", type=int, default=18089, help="of the relay; baselines are cached by it")
    parser.add_argument("--jobs", type=int, default=1, help="steps at once, to fill a server's batches")
    args = parser.parse_intermixed_args()
    if unknown := set(args.steps) - set(PLAN):
        parser.error(f"no step {', '.join(sorted(unknown))}")
    folder = args.folder.absolute()
    (folder / "home").mkdir(parents=True, exist_ok=True)
    if not (folder / "home" / "config.toml").exists():
        (folder / "home" / "config.toml").write_text(SETTINGS)
    shutil.copy(PROBES, folder)
    with Recorder(args.port, args.endpoint, folder / "replies.jsonl") as recorder:
        study = Study(folder, recorder, args.model)
        for recorder.stage, steps in STAGES.items():
            with ThreadPoolExecutor(args.jobs) as pool:
                list(pool.map(study.run_step, [name for name in steps if name in (args.steps or PLAN)]))
        recorder.shutdown()


if __name__ == "__main__":
    main()
