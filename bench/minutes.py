"""What `probe`, `diagnose` and `mitigate` cost, by the clock too, on a simulated model that takes its time.

python -m bench.minutes DATA.csv [RUNS]

The session, the prices and the noise are those of bench.probe_runs. The model starts a reply after 3 seconds
and writes 50 tokens a second. It runs 100 times faster than that, and the times are scaled back. Calls
overlap as they do by default, so no two runs are quite the same.
"""

import math
import random
import sys
import time
from functools import partial
from statistics import fmean

from bench.noise import default_settings, load
from bench.simulated import BLOCKS, Simulated, with_baseline
from driftscope.core.control import Control
from driftscope.core.store import Store
from driftscope.mitigation.escalation import EscalationOptions, escalate
from driftscope.mitigation.settings import MitigationSettings
from driftscope.probes.cost import Caps
from driftscope.probes.diagnosis.differential import diagnose
from driftscope.probes.diagnosis.settings import DiagnosisSettings
from driftscope.probes.drift import run_probes
from driftscope.probes.run import ProbeRun

SECONDS_TO_START = 3
TOKENS_A_SECOND = 50
SPEED_UP = 100


class Slow(Simulated):
    def ask(self, question, cancel=None):
        reply = super().ask(question, cancel)
        time.sleep((SECONDS_TO_START + reply.output_tokens / TOKENS_A_SECOND) / SPEED_UP)
        return reply


def probe_healthy(rng, problems, store, has_baseline):
    subject = Slow(rng, problems, lambda _kept, _question, noise: math.exp(noise))
    return run_probes(ProbeRun(with_baseline(subject, store, has_baseline), Control()), quick=True).spent


def with_culprit(rng, problems, culprit):
    return Slow(rng, problems, lambda kept, _, noise: (0.6 if culprit in kept else 1) * math.exp(noise))


def diagnose_one_block(rng, problems, store):
    subject = with_culprit(rng, problems, rng.randrange(BLOCKS))
    setup = with_baseline(subject, store, caps=DiagnosisSettings().caps)
    return diagnose(ProbeRun(setup, Control()))[1].spent


def mitigate_one_block(rng, problems, store):
    """Up to the first remedy that it offers, or to its end if it offers none."""
    subject = with_culprit(rng, problems, rng.randrange(BLOCKS))
    settings = MitigationSettings()
    setup = with_baseline(subject, store, caps=Caps(settings.max_calls, settings.max_dollars))
    run = ProbeRun(setup, Control())

    def stop(_remedy, _question):
        run.runner.meter.stop("declined", "a remedy was offered")
        return False

    escalate(run, EscalationOptions(approve=stop))
    return run.runner.meter.spent


CASES = {
    "probe --quick, with its baseline": partial(probe_healthy, has_baseline=False),
    "probe --quick, after that": partial(probe_healthy, has_baseline=True),
    "diagnose, one block, 40%": diagnose_one_block,
    "mitigate, the same": mitigate_one_block,
}


def main(path, runs, store):
    rng = random.Random(2025)
    models = list(load(path).values())
    print(f"{runs} simulated runs a row")
    print(f"{'means':<34}{'calls':>8}{'dollars':>9}{'minutes':>9}{'longest':>9}")
    for name, case in CASES.items():
        spent = []
        minutes = []
        for _ in range(runs):
            start = time.monotonic()
            spent.append(case(rng, rng.choice(models), store))
            minutes.append((time.monotonic() - start) * SPEED_UP / 60)
        cost = f"{fmean(run.calls for run in spent):>8.0f}{fmean(run.dollars for run in spent):>9.2f}"
        print(f"{name:<34}{cost}{fmean(minutes):>9.1f}{max(minutes):>9.1f}", flush=True)
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    with default_settings(one_at_a_time=False), Store.open() as opened:
        main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 20, opened)
