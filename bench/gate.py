"""How often the gate passes, fails or runs out of calls, on simulated builds with real models' noise.

python -m bench.gate DATA.csv [RUNS]
"""

import random
import sys
import time
from statistics import fmean, median

from bench.noise import PROBES, Noise, load
from driftscope.audit.gate.contexts import TURNS
from driftscope.audit.gate.judging import Cell, Margins
from driftscope.audit.gate.sampling import decide
from driftscope.audit.gate.settings import GateSettings
from driftscope.core.settings import Thresholds
from driftscope.probes.probe import Probe, Sample

SET = [Probe(id=str(n), domain="math", prompt="", answer="") for n in range(PROBES)]
MODES = {
    "default": Margins(GateSettings().margin, Thresholds().accuracy_margin),
    "--quick": Margins(Thresholds().quick_margin, Thresholds().quick_margin, quick=True),
}
# A call's dollars at each turn, at the prices of bench.probe_runs, for a warm 20k, 45k and 120k tokens.
DOLLARS = dict(zip(TURNS, (0.037, 0.049, 0.087), strict=True))
SCREENING = 11  # calls
BASELINE = 56
# name: (the candidate's length at each turn, the reference's accuracy, the candidate's at each turn)
CASES = {
    "identical, 95% right": ((1, 1, 1), 0.95, (0.95,) * 3),
    "identical, 70% right": ((1, 1, 1), 0.7, (0.7,) * 3),
    "5% shorter throughout": ((0.95,) * 3, 0.95, (0.95,) * 3),
    "15% shorter at turn 200": ((1, 1, 0.85), 0.95, (0.95,) * 3),
    "30% shorter at turn 200": ((1, 1, 0.7), 0.95, (0.95,) * 3),
    "50% shorter at turn 200": ((1, 1, 0.5), 0.95, (0.95,) * 3),
    "40% longer at turn 0": ((1.4, 1, 1), 0.95, (0.95,) * 3),
    "25 points worse at turn 200": ((1, 1, 1), 0.95, (0.95, 0.95, 0.7)),
}


def trial(rng, problems, margins, ratios, reference_accuracy, accuracies):
    noise, calls = Noise(rng, problems), SCREENING + (0 if margins.quick else BASELINE)
    dollars = calls * DOLLARS[0]

    def draw(role, turn, probes):
        nonlocal calls, dollars
        affordable = probes[: GateSettings().caps_for(margins.quick).calls - calls]
        calls += len(affordable)
        dollars += len(affordable) * DOLLARS[turn]
        at = TURNS.index(turn)
        ratio, accuracy = (ratios[at], accuracies[at]) if role == "candidate" else (1, reference_accuracy)
        samples = [
            Sample(probe=p.id, tokens=noise.draw(int(p.id), ratio), correct=rng.random() < accuracy)
            for p in affordable
        ]
        return samples, len(affordable) == len(probes)

    return decide([Cell(turn) for turn in TURNS], SET, margins, draw, lambda: None).result, calls, dollars


def main(path, runs):
    rng, models = random.Random(2025), list(load(path).values())
    print(
        f"{runs} simulated runs a row, models in turn; at most {GateSettings().max_calls} calls; accuracy "
        "is simulated"
    )
    for mode, margins in MODES.items():
        print(f"{mode:<30}{'pass':>8}{'fail':>8}{'undecided':>11}{'median calls':>14}{'mean dollars':>14}")
        for name, case in CASES.items():
            trials = (trial(rng, models[n % len(models)], margins, *case) for n in range(runs))
            results, calls, dollars = zip(*trials, strict=True)
            passed, failed, undecided = (
                results.count(word) / runs for word in ("pass", "fail", "inconclusive")
            )
            shares = f"{passed:>8.1%}{failed:>8.1%}{undecided:>11.1%}"
            print(f"{name:<30}{shares}{median(calls):>14.0f}{fmean(dollars):>14.2f}", flush=True)
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 420)
