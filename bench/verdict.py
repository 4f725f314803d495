"""False alarms, delays and coverage of the verdict, on simulated sessions with real models' noise.

python -m bench.verdict DATA.csv [SESSIONS]
"""

import math
import random
import sys
import time
from statistics import median

from bench.noise import PROBES, Noise, load
from driftscope.core.settings import Thresholds
from driftscope.probes.stats.verdict import AllClear, ratios, watch

LIMITS = Thresholds()
CLEAN = [1.0] * (5 * PROBES)
LATE = 60
ALL_ROWS_ARE_IN = AllClear.of(LIMITS)._replace(one_look=True)  # as `driftscope verdict` judges


def bare_rule(clean, context):
    """Alerts when the median of a round of five is 20% below the baseline."""
    shares = ratios(clean, context)
    return next((n for n in range(5, len(shares) + 1, 5) if median(shares[n - 5 : n]) <= 0.8), None)


def session(rng, problems, true_ratios, pooled=True):
    noise = Noise(rng, problems, pooled)
    return noise.series(CLEAN), noise.series(true_ratios)


def false_alarms(title, models, sessions, rng):
    print(f"\n{title}: share of {sessions} healthy sessions that alert within 100 probes")
    print(f"{'model':<36}{'pooled noise':>14}{'by problem':>12}{'bare rule':>11}")
    table = []
    for model, problems in models.items():
        runs = [
            [session(rng, problems, [1.0] * 100, pooled) for _ in range(sessions)] for pooled in (True, False)
        ]
        row = [sum(watch(*run, LIMITS).alert_at is not None for run in own) / sessions for own in runs]
        table.append([*row, sum(bare_rule(*run) is not None for run in runs[0]) / sessions])
        print(f"{model:<36}{row[0]:>14.1%}{row[1]:>12.1%}{table[-1][2]:>11.0%}", flush=True)
    for name, summary in (("mean", lambda column: sum(column) / len(column)), ("worst", max)):
        a, b, c = map(summary, zip(*table, strict=True))
        print(f"{name:<36}{a:>14.1%}{b:>12.1%}{c:>11.0%}")


def delays(models, sessions, rng):
    print(f"\nMedian probes from onset to alert, {sessions} sessions a cell, models pooled")
    print(f"{'drop':<6}{'onset':>6}{'median':>8}{'90th':>6}{'bare rule':>11}")
    for ratio in (0.5, 0.7):
        for onset in (0, LATE):
            runs = [session(rng, rng.choice(models), [1.0] * onset + [ratio] * 60) for _ in range(sessions)]
            alerts = [watch(*run, LIMITS).alert_at or math.inf for run in runs]
            waits = sorted(alert - onset for alert in alerts if alert > onset)
            bare = median(bare_rule(clean, context[onset:]) or math.inf for clean, context in runs)
            print(
                f"{1 - ratio:<6.0%}{onset:>6}{median(waits):>8g}{waits[len(waits) * 9 // 10]:>6g}{bare:>11g}"
            )


def coverage(models, sessions, rng):
    print(f"\nAt the last row, {sessions} sessions a cell, models pooled")
    print(f"{'true ratio':<11}{'onset':>6}{'probes':>8}{'95% covers':>12}{'drift':>8}{'steady':>8}")
    cells = [(ratio, 0, count) for ratio in (1.0, 0.9, 0.8, 0.7, 0.5) for count in (16, 100)]
    for ratio, onset, count in [*cells, (0.7, LATE, 100), (0.5, LATE, 100)]:
        truth = [1.0] * onset + [ratio] * (count - onset)
        runs = (session(rng, rng.choice(models), truth) for _ in range(sessions))
        found = [watch(*run, LIMITS, ALL_ROWS_ARE_IN).measurement for run in runs]
        covers = sum(m.interval[0] <= ratio <= m.interval[1] for m in found) / sessions
        drift, steady = (sum(m.verdict == word for m in found) / sessions for word in ("drift", "steady"))
        print(f"{ratio:<11}{onset:>6}{count:>8}{covers:>12.1%}{drift:>8.1%}{steady:>8.1%}", flush=True)


def main(path, sessions):
    rng, models = random.Random(2025), load(path)
    held_out = {name: own for name, own in load(path, "completion_tokens").items() if name not in models}
    held_out["simulated: normal, sd 0.7"] = [[rng.gauss(0, 0.7) for _ in range(200)] for _ in range(PROBES)]
    held_out["simulated: 1 in 10 barely thinks"] = [
        [rng.gauss(-3 * (n % 10 == 0), 0.3) for n in range(200)] for _ in range(PROBES)
    ]
    print("Simulated sessions: 8 probes, 5 clean samples each, noise resampled from real runs")
    false_alarms("Models whose pooled noise set the thresholds", models, sessions, rng)
    false_alarms("Held out", held_out, sessions, rng)
    delays(list(models.values()), sessions, rng)
    coverage(list(models.values()), sessions, rng)
    print(f"\n{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 1000)
