"""The study on a real model, through driftscope's own commands.

python -m bench.study FOLDER --endpoint http://127.0.0.1:8089/v1 --model smollm3-3b [STEP ...]

FOLDER gets each step's JSON and every reply. Run it again to resume.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.study import session
from bench.study.control import write_control
from bench.study.recorder import Recorder, recorded
from driftscope.monitor.demo.recording import PROBES, PROBING

SETTINGS = f"""\
[probes]
difficulty = 1
seed = 1
count = {PROBING.count}
screen_samples = {PROBING.screen_samples}
clean_samples = {PROBING.clean_samples}
max_samples = {PROBING.max_samples}
floor = false
concurrency = 8
max_tokens = 2000
timeout = 7200
"""
DOMAINS = ("math", "code", "logic", "data", "medical", "legal")
ONE_ROUND = ("with-thinking", "one-message", "compacted", "handed-off")
# Each step is a command, the file it takes, and more arguments. The baseline is 22 calls of each cap.
PLAN = {
    **{f"try-{d}": ("baseline", "opening.json", "--domain", d, "--max-calls", "1") for d in DOMAINS},
    "baseline": ("baseline", "opening.json"),
    "small": ("probe", "small.json", "--max-calls", "43"),
    "large": ("probe", "large.json", "--max-calls", "64"),
    **{name: ("probe", f"{name}.json", "--max-calls", "29") for name in ONE_ROUND},
    "mitigate": ("mitigate", "small.json", "--max-calls", "57"),
    "control": ("verdict", "control.csv"),
}


class Step:
    """It has a store of its own, so it makes its baseline anew from the replies that are already there."""

    def __init__(self, folder, home, recorder, model):
        self.folder, self.home, self.recorder, self.model = folder, home, recorder, model

    def run(self, name):
        (self.home / "config.toml").write_text(SETTINGS)
        arguments, endpoint = [*PLAN[name], "--json"], []
        self.prepare(self.folder / arguments[1])
        if arguments[0] != "verdict":
            endpoint = ["--endpoint", self.recorder.url, "--model", self.model, "--yes"]
            arguments += [] if "--domain" in arguments else ["--probes", PROBES.name]
        return {"command": arguments, "output": json.loads(self.driftscope(*arguments, *endpoint))}

    def prepare(self, file):
        if file.stem == "control":
            write_control(file, recorded(self.recorder.file))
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
        return session.converse(
            self.folder / f"{name}.turns.json", prompts, self.recorder.endpoint, self.model
        )

    def driftscope(self, *arguments):
        done = subprocess.run(
            [sys.executable, "-m", "driftscope.cli", *arguments],
            cwd=self.folder,
            env=os.environ | {"DRIFTSCOPE_HOME": str(self.home)},
            stdout=subprocess.PIPE,
        )
        if not done.stdout:
            raise SystemExit(f"{arguments[0]} failed with exit code {done.returncode}; run again to resume")
        return done.stdout


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=", ".join(PLAN))
    parser.add_argument("--endpoint", required=True)
    parser.add_argument("--model", required=True)
    args = parser.parse_intermixed_args(argv)
    if unknown := set(args.steps) - set(PLAN):
        parser.error(f"no step {', '.join(sorted(unknown))}")
    folder = args.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(PROBES, folder)
    for name in args.steps or PLAN:
        if (file := folder / f"{name}.result.json").exists():
            continue
        print(f"== {name}", file=sys.stderr)
        with (
            tempfile.TemporaryDirectory() as home,
            Recorder(args.endpoint, folder / "replies.jsonl") as relay,
        ):
            result = Step(folder, Path(home), relay, args.model).run(name)
        if relay.failure:
            raise SystemExit(f"step {name}: {relay.failure}; run again to resume")
        file.write_text(json.dumps(result, indent=1) + "\n")


if __name__ == "__main__":
    main()
