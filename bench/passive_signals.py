"""How often the passive signals call a simulated session `suspect`.

python -m bench.passive_signals [SESSIONS]
"""

import math
import random
import sys

from driftscope.core.records import Call, Prompt
from driftscope.core.session import Session
from driftscope.core.signals import passive_findings

CALLS = 200
# Log sd 0.9 in all: 0.35 from run to run, as real models show, and the rest from the task.
RUN_SD = 0.35
TASK_SD = math.sqrt(0.9**2 - RUN_SD**2)
# name: (most calls in a turn, whether the calls of a turn share one task)
MIXES = {
    "a new task every call": (7, False),
    "a new task every turn of 1-3 calls": (3, True),
    "a new task every turn of 1-7 calls": (7, True),
}


def simulate(seed, most_calls, shared_task, late_ratio=1.0):
    """Events of one session. Tool steps think a third as much as replies, and grow commoner."""
    rng = random.Random(seed)
    events, made = [], 0
    while made < CALLS:
        events.append(Prompt(session="s", id=f"p{made}", time=made - 0.5))
        task = rng.gauss(0, TASK_SD)
        length = max(rng.randint(1, most_calls) for _ in range(1 if made < CALLS / 2 else 2))
        for step in range(min(length, CALLS - made)):
            task = task if shared_task else rng.gauss(0, TASK_SD)
            typical = (200 if step else 600) * (late_ratio if made >= CALLS / 2 else 1)
            events.append(
                Call(
                    session="s",
                    id=f"c{made}",
                    time=made,
                    kind="step" if step else "reply",
                    input_tokens=15_000 + 800 * made,
                    reasoning_tokens=round(typical * math.exp(task + rng.gauss(0, RUN_SD))),
                    basis="reported",
                )
            )
            made += 1
    return events


def suspect(events):
    return any(finding.severity == "suspect" for finding in passive_findings(Session("s", events)))


def ever_suspect(events, every=1):
    """Looks after every call, as the monitor does."""
    ends = [n + 1 for n, event in enumerate(events) if isinstance(event, Call)]
    return any(suspect(events[:end]) for end in ends[::-every])


def main(sessions):
    print(f"{sessions} simulated sessions a cell, {CALLS} calls each; share that is suspect")
    print(f"{'task mix':<38}{'healthy: ever':>14}{'at end':>8}{'halved: ever':>14}{'at end':>8}")
    for name, mix in MIXES.items():
        cells = ""
        for ratio in (1.0, 0.5):
            runs = [simulate(seed, *mix, ratio) for seed in range(10_000, 10_000 + sessions)]
            cells += (
                f"{sum(map(ever_suspect, runs)) / sessions:>14.1%}{sum(map(suspect, runs)) / sessions:>8.1%}"
            )
        print(f"{name:<38}{cells}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
