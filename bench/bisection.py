"""Whole runs of `diagnose` on a planted cause among 64 blocks: how often it is named, and at what cost.

python -m bench.bisection DATA.csv [RUNS]

The session, the prices and the noise are those of bench.probe_runs.
"""

import math
import random
import sys
import time
from statistics import fmean

from bench.noise import default_settings, load
from bench.simulated import BLOCKS, Simulated, with_baseline
from driftscope.core.control import Control
from driftscope.core.store import Store
from driftscope.probes.diagnosis.differential import diagnose
from driftscope.probes.diagnosis.settings import DiagnosisSettings
from driftscope.probes.run import ProbeRun

# name: (planted blocks, the true ratio given those and the blocks that are shown)
CASES = {
    "one block, 50%": (1, lambda planted, kept: 0.5 if planted & kept else 1),
    "one block, 40%": (1, lambda planted, kept: 0.6 if planted & kept else 1),
    "one block, 30%": (1, lambda planted, kept: 0.7 if planted & kept else 1),
    "two blocks, 40% each": (2, lambda planted, kept: 0.6 ** len(planted & kept)),
    "either of two blocks, 40%": (2, lambda planted, kept: 0.6 if planted & kept else 1),
    "size: 40% spread evenly": (0, lambda _, kept: 0.6 ** (len(kept) / BLOCKS)),
    "size: 40% past half": (0, lambda _, kept: 0.6 if len(kept) > BLOCKS / 2 else 1),
    "size: 40% at the full size": (0, lambda _, kept: 0.6 if len(kept) == BLOCKS else 1),
}


def trial(rng, models, store, count, ratio):
    planted = set(rng.sample(range(BLOCKS), count))
    subject = Simulated(
        rng, rng.choice(models), lambda kept, _, noise: ratio(planted, kept) * math.exp(noise)
    )
    setup = with_baseline(subject, store, caps=DiagnosisSettings().caps)
    found, report = diagnose(ProbeRun(setup, Control()))
    named = {block.message_index for block in found.blocks}
    right = planted <= named if planted else found.cause == "cumulative"
    return right, bool(named - planted), report.spent.calls, report.spent.dollars


def main(path, runs, store):
    rng, models = random.Random(2025), list(load(path).values())
    print(f"{runs} simulated runs a row; calls and dollars are means, with the probes that come first")
    print(f"{'planted cause':<32}{'right':>8}{'innocent named':>16}{'calls':>8}{'most':>6}{'dollars':>9}")
    for name, case in CASES.items():
        right, wrong, calls, dollars = zip(
            *(trial(rng, models, store, *case) for _ in range(runs)), strict=True
        )
        rates = f"{fmean(right):>8.1%}{fmean(wrong):>16.1%}"
        print(f"{name:<32}{rates}{fmean(calls):>8.0f}{max(calls):>6}{fmean(dollars):>9.2f}", flush=True)
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    with default_settings(), Store.open() as opened:
        main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 400, opened)
