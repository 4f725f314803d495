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
7. Added once `diagnose` had named the first prompt, which asks for two sentences: 15 probes in the session
   with that request taken out of all six prompts.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from bench.study.app import App, collector
from driftscope.core.treatment import REMEDY_NAMES
from driftscope.monitor.demo.tape import PROBING, SESSION
from driftscope.probes.probe import INSTRUCTION
from driftscope.probes.sets import read_set

REMEDIES = tuple(name for name in REMEDY_NAMES if name != "routing")  # There is no second model.
# The commands of each step, with their options.
STEPS = {
    "diagnose": (("probe",), ("diagnose",)),
    "sweep": (("probe", "--sweep", "--max-samples", "15"),),
    **{name: (("mitigate", "--shortening", "--dry-run", "--only", name),) for name in REMEDIES},
}
IN_SESSION = "in the session"
FRESH = "fresh"
WITHOUT_BREVITY = "without brevity"
# The arms of each step, and how often each is asked.
DIRECT_STEPS = {"lookups": ((IN_SESSION, FRESH), 2), "brevity": ((WITHOUT_BREVITY,), 3)}
PROBES = {probe.id: probe for probe in read_set(Path(PROBING.set)).fixed}
_BREVITY = " Answer in two sentences."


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
            app.turn(SESSION, f"{case.output}What is wrong in src/{case.module}.py?{_BREVITY}")
        app.wait_until_stored()
    return app


def run(step, new_relay, model):
    with new_relay() as relay:
        app = _worked(relay, model)
        return {command[0]: app.command(*command, "--yes") for command in STEPS[step]}


def ask_directly(step, new_relay, model):
    """The app itself asks each probe that the baseline chose, in the ways that no command does."""
    with new_relay() as relay:
        app = _worked(relay, model)
        chosen = [probe["id"] for probe in app.command("baseline", "--yes")["probes"]]
    arms, repeats = DIRECT_STEPS[step]

    def ask(arm, probe_id, repeat):
        with new_relay() as relay:
            asker = App(relay, model, f"{arm}-{probe_id}-{repeat}")
            asker.history, question = _put(arm, probe_id, app.history)
            asker.turn(f"{arm}/{probe_id}/{repeat}", question)

    asked = [(arm, id, repeat) for repeat in range(repeats) for id in chosen for arm in arms]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ask, *zip(*asked, strict=True)))
    return {"probes": chosen}


def _put(arm, probe_id, history):
    """The history and the question."""
    if arm == IN_SESSION:
        return list(history), lookup_question(probe_id)
    if arm == FRESH:
        return [], LOOKUPS[probe_id][1].output + lookup_question(probe_id)
    edited = [message | {"content": message["content"].removesuffix(_BREVITY)} for message in history]
    return edited, PROBES[probe_id].question
