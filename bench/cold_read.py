"""Reads a simulated Claude Code history from cold, beside ccusage: `python -m bench.cold_read [--scale]`."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench.history import write_history
from tests.rig.tools import npm_bin


class Run(NamedTuple):
    cpu: float
    megabytes: float
    output_tokens: int


def measure(command: list[str], home: Path, total_key: str) -> Run:
    environment = {"HOME": str(home), "CLAUDE_CONFIG_DIR": str(home), "PATH": str(npm_bin())}
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"{command[0]} exited with {process.returncode}")
        output.seek(0)
        tokens = sum(session[total_key] for session in json.load(output)["sessions"])
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Run(usage.ru_utime + usage.ru_stime, peak, tokens)


def ccusage() -> str:
    """The native program, so that starting Node is not charged to it."""
    launcher = npm_bin() / "ccusage"
    # Its first run makes the native program executable.
    subprocess.run([launcher, "--version"], env={"PATH": str(npm_bin())}, capture_output=True, check=True)
    native = (npm_bin().parent / "@ccusage").glob("*/bin/ccusage")
    return str(next((path for path in native if os.access(path, os.X_OK)), launcher))


def compare(megabytes: float, runs: int) -> dict[str, Run]:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        totals = write_history(home, megabytes)
        print(f"{totals.bytes / 1e6:,.0f} MB: {totals.files:,} files, {totals.calls:,} calls")
        ours = [sys.executable, "-m", "driftscope.cli", "sessions", str(home / "projects"), "--json"]
        theirs = [ccusage(), "claude", "session", "--offline", "--json"]
        rounds = [
            (measure(ours, home, "output_tokens"), measure(theirs, home, "outputTokens")) for _ in range(runs)
        ]
    medians: dict[str, Run] = {}
    for name, results in zip(("driftscope", "ccusage"), zip(*rounds, strict=True), strict=True):
        run = medians[name] = Run(*map(statistics.median_low, zip(*results, strict=True)))
        exact = "exact" if all(r.output_tokens == totals.output_tokens for r in results) else "WRONG"
        print(f"  {name:<11} {run.cpu:6.2f} CPU s  {run.megabytes:6.0f} MB peak  output tokens {exact}")
    print(f"  CPU ratio {medians['driftscope'].cpu / medians['ccusage'].cpu:.2f}")
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=200)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--scale", action="store_true", help="also read ten times as much")
    arguments = parser.parse_args()
    usual = compare(arguments.megabytes, arguments.runs)
    if arguments.scale:
        large = compare(arguments.megabytes * 10, 1)
        print(
            f"Ten times the input took {large['driftscope'].cpu / usual['driftscope'].cpu:.1f} times the CPU"
        )


if __name__ == "__main__":
    main()
