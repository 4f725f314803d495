"""Whole runs of `probe`, which stop at a verdict: their words, calls and dollars, with real models' noise.

python -m bench.probe_runs DATA.csv [RUNS [TRUTH]]

The session has 120,000 tokens, 20,000 of them the fixed prompt. A probe takes 800 tokens of thinking and
200 of answer. A million tokens cost $5 in, $0.50 from the cache, $6.25 written to it, and $25 out.
"""

import math
import random
import sys
import time
from statistics import fmean
from typing import NamedTuple

from bench.noise import PROBES, default_settings, load
from bench.simulated import SET, Simulated, with_baseline
from driftscope.core.control import Control
from driftscope.core.store import Store
from driftscope.probes.drift import run_probes
from driftscope.probes.run import ProbeRun


class Truth(NamedTuple):
    in_context: float = 1
    clean: float = 1  # today, against the baseline
    skips: float = 0  # the share of replies in context with no thinking
    spread: float = 1  # of the noise in context, against a clean one's
    one_probe: float = 1  # the ratio in context for the first probe alone


CASES = {
    "healthy": Truth(),
    "10% shorter": Truth(0.9),
    "20% shorter": Truth(0.8),
    "30% shorter": Truth(0.7),
    "50% shorter": Truth(0.5),
    "the model is 40% shorter": Truth(0.6, 0.6),
    "3 in 10 skip thinking": Truth(skips=0.3),
    "twice as noisy": Truth(spread=2),
    "one probe 70% shorter": Truth(one_probe=0.3),
}
COLUMNS = ("drift", "steady", "neither", "skipping", "model", "covers", "context", "calls", "dollars")


def trial(rng, models, store, truth, quick, has_baseline=True, is_warm=True):
    def length(kept, question, noise):
        if not kept:
            return truth.clean * math.exp(noise)
        if rng.random() < truth.skips:
            return 0
        hit = truth.one_probe if question.text == SET[0].question else 1
        return truth.in_context * hit * math.exp(noise * truth.spread)

    subject = Simulated(rng, rng.choice(models), length, is_warm)
    setup = with_baseline(subject, store, has_baseline)
    return run_probes(ProbeRun(setup, Control()), quick=quick)


def row(name, reports, ratio):
    found = [report.result.length for report in reports]
    shares = [fmean(m.verdict == word for m in found) for word in ("drift", "steady", "inconclusive")]
    for kind in ("skipped_thinking", "model_change"):
        shares.append(fmean(any(f.kind == kind for f in report.findings) for report in reports))
    shares.append(fmean(m.interval is None or m.interval[0] <= ratio <= m.interval[1] for m in found))
    sizes = fmean(m.samples for m in found), fmean(report.spent.calls for report in reports)
    dollars = fmean(report.spent.dollars for report in reports)
    cells = [
        *(f"{share:>9.1%}" for share in shares),
        *(f"{size:>9.1f}" for size in sizes),
        f"{dollars:>9.2f}",
    ]
    print(f"{name:<28}{''.join(cells)}", flush=True)


def main(path, runs, store, only=None):
    rng, models = random.Random(2025), list(load(path).values())
    rows = [(name, truth, {}) for name, truth in CASES.items()]
    rows.append(("healthy, with its baseline", Truth(), {"has_baseline": False}))
    rows.append(("healthy, cold cache", Truth(), {"is_warm": False}))
    print(f"{runs} simulated runs a row, models pooled, {PROBES} probes; the last three columns are means")
    for quick in (True, False):
        print(f"{'--quick' if quick else 'default':<28}" + "".join(f"{name:>9}" for name in COLUMNS))
        for name, truth, options in rows:
            if only in (None, name):
                reports = [trial(rng, models, store, truth, quick, **options) for _ in range(runs)]
                row(name, reports, truth.in_context / truth.clean)
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    with default_settings(), Store.open() as opened:
        main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 400, opened, *sys.argv[3:])
