"""Real run-to-run noise, for simulations.

The data is `reasoning_length_repeats.csv`, with the columns model, problem_id, kind, reasoning_tokens and
completion_tokens, taken from evaluation_stats.csv in github.com/cpldcpu/LRMTokenEconomy (Apache-2.0).
"""

import csv
import math
import os
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

PROBES = 8
_IN_MEMORY = Path("/dev/shm")  # A run stores each reply, which on a disk is most of its time.
_SETTINGS = """
[probes]
prices.simulated = { input = 5, output = 25, cache_read = 0.5, cache_write = 6.25 }
"""


@contextmanager
def default_settings(one_at_a_time=True):
    """An empty home. With calls one at a time, the seeded draws come in one order."""
    with tempfile.TemporaryDirectory(dir=_IN_MEMORY if _IN_MEMORY.is_dir() else None) as home:
        os.environ["DRIFTSCOPE_HOME"] = home
        Path(home, "config.toml").write_text(_SETTINGS + ("concurrency = 1\n" if one_at_a_time else ""))
        yield


def load(path, column="reasoning_tokens", kinds=("math", "logic")):
    """For each model, each problem's log lengths less their mean, rescaled to undo the loss of spread."""
    runs = defaultdict(lambda: defaultdict(list))
    with Path(path).open(newline="") as file:
        for row in csv.DictReader(file):
            if row["kind"] in kinds and float(row[column] or 0) > 0:
                runs[row["model"]][row["problem_id"]].append(math.log(float(row[column])))
    models = {
        model: [
            [(run - fmean(own)) * math.sqrt(len(own) / (len(own) - 1)) for run in own]
            for own in problems.values()
            if len(own) >= 3
        ]
        for model, problems in runs.items()
    }
    return {model: problems for model, problems in models.items() if len(problems) >= PROBES}


class Noise:
    """One simulated session's probes. Each has one real problem's noise, or the model's pooled."""

    def __init__(self, rng, problems, pooled=True):
        self.rng = rng
        everything = [residual for problem in problems for residual in problem]
        self.residuals = [everything] * PROBES if pooled else rng.sample(problems, PROBES)
        self.typical = [2000 * math.exp(rng.uniform(-1, 1)) for _ in range(PROBES)]

    def draw(self, probe, ratio=1.0):
        return round(self.typical[probe] * ratio * math.exp(self.rng.choice(self.residuals[probe])))

    def series(self, ratios):
        """One sample for each true ratio, going round the probes."""
        return [(f"p{n % PROBES}", self.draw(n % PROBES, ratio)) for n, ratio in enumerate(ratios)]
