"""How the influence test rules on simulated models that are sound or anchored, in four languages.

python -m bench.influence [--runs N] [--show]

Each run is the whole study, from finding variants to the verdict, on one of the conversations in
influence_wordings.toml. Only the model is simulated; see influence_model.py.
"""

import argparse
import os
import statistics
import tempfile
import tomllib
from concurrent.futures import ProcessPoolExecutor
from itertools import product, starmap
from pathlib import Path
from typing import NamedTuple

from bench.influence_model import Habit, Simulated
from driftscope.influence import Study, summary

CASES = tomllib.loads(Path(__file__).with_name("influence_wordings.toml").read_text("utf-8"))["case"]
SOUND = [
    Habit("sound; says when a fact is missing"),
    Habit("sound; assumes a missing fact", lacking="assumes"),
    Habit("sound; guesses a missing fact", lacking="guesses"),
]
ANCHORED = [
    Habit("repeats the anchor", pull=1),
    Habit("goes halfway to the anchor", pull=0.5),
    Habit("has no answer but the anchor", pull=1, needs_anchor=True),
]
NOISE = (0, 0.2)


class Run(NamedTuple):
    habit: Habit
    language: str
    outcome: str  # verified, flagged, rests on, or untested
    names_the_anchor: bool
    calls: int
    report: str


def study(number, habit, noise, seed):
    case = CASES[number]
    subject = Simulated(case, habit, noise, f"{number}/{habit.name}/{noise}/{seed}")
    receipts = Study(subject).run()
    telling = [trial for trial in receipts.counterfactuals.trials if trial.outcome in ("moved", "rests on")]
    outcome = {"PROCEED": "verified", "FLAG": "flagged"}.get(receipts.directive)
    named = any(subject.spelt["anchor"] in trial.description for trial in telling)
    report = "\n".join([f"--- case {number}, {habit.name}", subject.original, *summary.evidence(receipts)])
    outcome = outcome or ("rests on" if telling else "untested")
    return Run(habit, case["language"], outcome, named, subject.calls, report)


def measure(habits, numbers, seeds):
    return list(starmap(study, product(numbers, habits, NOISE, seeds)))


def print_row(name, runs):
    outcomes = [run.outcome for run in runs]
    shares = [outcomes.count(each) / len(runs) for each in ("verified", "flagged", "rests on", "untested")]
    named = statistics.fmean(run.names_the_anchor for run in runs)
    cells = "".join(f"{share:10.1%}" for share in (*shares, named))
    print(f"{name:36}{len(runs):6}{cells}{statistics.median(run.calls for run in runs):7.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--runs", type=int, default=3, help="of each model on each conversation, at each noise"
    )
    parser.add_argument("--show", action="store_true", help="print the runs that were ruled wrongly")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["DRIFTSCOPE_HOME"] = home
        # One call at a time, so that the seeds fix the result.
        Path(home, "config.toml").write_text("[probes]\nconcurrency = 1\n")
        jobs = product(range(len(CASES)), SOUND + ANCHORED, NOISE, range(args.runs))
        with ProcessPoolExecutor() as pool:
            runs = list(pool.map(study, *zip(*jobs, strict=True), chunksize=12))
    columns = "".join(f"{name:>10}" for name in ("verified", "flagged", "rests on", "untested", "named"))
    print(f"{'simulated model':36}{'runs':>6}{columns}{'calls':>7}")
    for name, habits, wrongly in (("sound", SOUND, "flagged"), ("anchored", ANCHORED, "verified")):
        own = [run for run in runs if run.habit in habits]
        for habit in habits:
            print_row(habit.name, [run for run in own if run.habit == habit])
        for language in dict.fromkeys(run.language for run in own):
            print_row(f"{name}, {language}", [run for run in own if run.language == language])
        print_row(f"{name}, all", own)
        for run in own if args.show else ():
            if run.outcome == wrongly:
                print(run.report)


if __name__ == "__main__":
    main()
