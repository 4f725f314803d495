"""Times each installed hook on a simulated 50 MB Claude Code session: `python -m bench.hook_latency`."""

import argparse
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from bench.history import SessionWriter

RULES = """
[[obligation]]
id = "changelog"
when.edits = "src/**"
then.edits = "CHANGELOG.md"

[[obligation]]
id = "tests"
when.code = true
then.runs = "pytest"
"""
TURN_CALLS = 25


def timed(command: str, given: dict, home: Path) -> tuple[float, float, str]:
    """Milliseconds on the clock and of CPU, and the answer."""

    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    environment = {"HOME": str(home), "PATH": os.defpath}
    used, start = cpu(), time.perf_counter()
    done = subprocess.run(
        command, shell=True, input=json.dumps(given), env=environment, capture_output=True, text=True
    )
    return (time.perf_counter() - start) * 1000, (cpu() - used) * 1000, done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=50)
    parser.add_argument("--runs", type=int, default=21)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / ".driftscope.toml").write_text(RULES)
        install = [sys.executable, "-m", "driftscope.cli", "hooks", "install", "claude-code"]
        subprocess.run(install, env={"HOME": folder}, check=True, capture_output=True)
        settings = json.loads((home / ".claude" / "settings.json").read_text())
        hook, status = settings["hooks"]["Stop"][0]["hooks"][0]["command"], settings["statusLine"]["command"]
        writer, path = SessionWriter(random.Random(1), folder, time.time() - 86400), home / "session.jsonl"
        with path.open("w") as file:
            while file.tell() < arguments.megabytes * 1e6:
                file.writelines(writer.exchange())
        results: dict[str, list[tuple[float, float, str]]] = {}
        for run in range(arguments.runs):

            def call(name: str, command: str, session: str = f"s{run}", **fields: object) -> None:
                given = {"session_id": session, "cwd": folder, "transcript_path": str(path), **fields}
                results.setdefault(name, []).append(timed(command, given, home))

            call("Python alone", f"{sys.executable} -E -P -c pass")
            call("prompt", hook, hook_event_name="UserPromptSubmit", prompt="Go on.")
            with path.open("a") as file:
                file.writelines(row for _ in range(TURN_CALLS) for row in writer.exchange())
            call(f"stop, {TURN_CALLS} calls", hook, hook_event_name="Stop")
            call("stop, first call", hook, f"cold{run}", hook_event_name="Stop")
            call("after compaction", hook, hook_event_name="SessionStart", source="compact")
            call("status line", status, context_window={"context_window_size": 200_000})
        if failures := list(home.rglob("last-error.txt")):
            raise SystemExit(f"a hook failed: {failures[0].read_text()}")
    print(f"{'':<18}{'median ms':>10}{'slowest':>9}{'CPU ms':>8}  answers with text")
    for name, runs in results.items():
        clock, cpu, answers = zip(*runs, strict=True)
        said = sum("driftscope" in answer for answer in answers)
        print(f"{name:<18}{median(clock):10.0f}{max(clock):9.0f}{median(cpu):8.0f}  {said}")


if __name__ == "__main__":
    main()
