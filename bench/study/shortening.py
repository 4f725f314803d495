"""Why does a real model think less on a hard question after some work, and does any remedy cure that?

The plan:
1. An app shows the model six failing tests, one a turn, and the model explains each.
2. `driftscope probe`, then `diagnose`, set to search for a culprit even if size explains the drop.
3. `probe --sweep`, with 15 probes at each size.
4. `mitigate --shortening --only REMEDY --dry-run` for each remedy, with 10 probes in each arm. These run
   side by side, and share their clean and untreated replies.
5. Five questions that need one fact of the session, twice each: in the session, and in a fresh context with
   only the output that holds the fact. They are the probes, with one number to be looked up.
6. The aim is a length of 0.9 of clean, with answers no worse. Ten samples tell that from 0.6, and cannot
   rank remedies that are close.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from bench.study.app import App, collector
from driftscope.monitor.demo.tape import SESSION
from driftscope.probes.probe import INSTRUCTION

REMEDIES = ("rules", "replay", "cue", "effort", "flatten", "compaction", "handoff")
# The commands of each step, with their options.
STEPS = {
    "diagnose": (("probe",), ("diagnose",)),
    "sweep": (("probe", "--sweep", "--max-samples", "15"),),
    **{name: (("mitigate", "--shortening", "--dry-run", "--only", name),) for name in REMEDIES},
}
IN_SESSION = "in the session"
FRESH = "fresh"
_REPEATS = 2


class Case(NamedTuple):
    module: str
    passed: int
    error: str
    signature: str
    body: str

    @property
    def output(self):
        tests = f"tests/test_{self.module}.py"
        passed = "".join(f"{tests}::test_case_{n} PASSED\n" for n in range(self.passed))
        return (
            f"<tool_response>\n$ pytest {tests} -v\n{passed}{tests}::test_edge FAILED\n"
            f"E   {self.error}\n1 failed, {self.passed} passed\n"
            f"$ cat src/{self.module}.py\ndef {self.signature}:\n    return {self.body}\n</tool_response>\n"
        )


# Plain faults, since on subtler ones a 3B model argues with itself for thousands of tokens.
_CASES = (
    Case("points", 4, "assert balance(50, 20) == 30, got 50", "balance(earned, expired)", "earned"),
    Case("circle", 7, "NameError: name 'math' is not defined", "area(radius)", "math.pi * radius**2"),
    Case(
        "queue",
        9,
        "AttributeError: 'list' object has no attribute 'push'",
        "add(jobs, job)",
        "jobs.push(job)",
    ),
    Case("contact", 3, "KeyError: 'emial'", "email_of(user)", "user['emial']"),
    Case("history", 6, "IndexError: list index out of range", "latest(items)", "items[len(items)]"),
    Case("name", 5, "AttributeError: 'str' object has no attribute 'trim'", "clean(name)", "name.trim()"),
)
# By the id of the probe that each one is: its words, and the case that gives n.
LOOKUPS = {
    "equation": ("Solve 3x + n = 19", _CASES[0]),
    "product": ("What is 13 * n", _CASES[1]),
    "squares": ("What is n^2 - 4^2", _CASES[2]),
    "mean": ("What is the mean of 4, n and 14", _CASES[2]),
    "lcm": ("What is the least common multiple of 4 and n", _CASES[4]),
    "percent": ("What is 3 * n percent of 80", _CASES[5]),
}


def lookup_question(probe_id):
    words, case = LOOKUPS[probe_id]
    fact = f"the number of tests that passed in tests/test_{case.module}.py"
    return f"{words}, where n is {fact}?\n\n{INSTRUCTION}"


def _worked(relay, model):
    app = App(relay, model)
    with collector():
        for case in _CASES:
            app.turn(SESSION, f"{case.output}What is wrong in src/{case.module}.py? Answer in two sentences.")
        app.wait_until_stored()
    return app


def run(step, new_relay, model):
    with new_relay() as relay:
        app = _worked(relay, model)
        return {command[0]: app.command(*command, "--yes") for command in STEPS[step]}


def ask_lookups(new_relay, model):
    """Of the probes that the baseline chose."""
    with new_relay() as relay:
        app = _worked(relay, model)
        chosen = [probe["id"] for probe in app.command("baseline", "--yes")["probes"]]

    def ask(arm, probe_id, repeat):
        with new_relay() as relay:
            asker = App(relay, model, f"{arm}-{probe_id}-{repeat}")
            if arm == IN_SESSION:
                asker.go_on_from(app)
            needed = LOOKUPS[probe_id][1].output if arm == FRESH else ""
            asker.turn(f"{arm}/{probe_id}/{repeat}", needed + lookup_question(probe_id))

    asked = [(arm, id, repeat) for repeat in range(_REPEATS) for id in chosen for arm in (IN_SESSION, FRESH)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ask, *zip(*asked, strict=True)))
    return {"probes": chosen}
