"""The study's session, in which the model really answers, and the contexts that are cut from it.

A developer shows it eight failing tests, one a turn. As most apps do, the history keeps no thinking.
"""

import json
import urllib.request

from bench.study.recorder import essentials

_CASES = (
    ("points", "balance(50, 20) == 30", "balance(earned, expired)", "earned", 50),
    ("loan", "daily(730) == 2", "daily(yearly)", "yearly / 360", 2.03),
    ("tax", "rate(1000) == 20", "rate(income)", "10 if income <= 1000 else 20", 10),
    ("payroll", "overtime(35) == 0", "overtime(hours)", "hours - 40", -5),
    ("shipping", "fee(30, 5) == 20", "fee(price, off)", "min(price, 20) - off", 15),
    ("stock", "left(10, 4, 1) == 7", "left(had, sold, back)", "had - sold + 2 * back", 8),
    ("schedule", "inside(10, 9, 10) == False", "inside(t, start, end)", "start <= t <= end", True),
    ("invoice", "total([0.4, 0.4]) == 1", "total(lines)", "sum(round(x) for x in lines)", 0),
)
_RULE = "Never suggest changing a test. "
_SMALL = 3


def prompts():
    for turn, (module, check, signature, body, got) in enumerate(_CASES):
        passed = "".join(f"tests/test_{module}.py::test_case_{n} PASSED\n" for n in range(6))
        yield (
            f"<tool_response>\n$ pytest tests/test_{module}.py -v\n{passed}"
            f"tests/test_{module}.py::test_edge FAILED\nE   assert {check}, got {got}\n1 failed, 6 passed\n"
            f"$ cat src/{module}.py\ndef {signature}:\n    return {body}\n</tool_response>\n"
            f"{_RULE * (turn == 0)}What is wrong in src/{module}.py? Answer in two sentences."
        )


def converse(file, questions, url, model):
    """Adds to the file the turns that it lacks."""
    turns = json.loads(file.read_text()) if file.exists() else []
    for prompt in list(questions)[len(turns) :]:
        body = {"model": model, "messages": [*dialogue(turns), _user(prompt)], "max_tokens": 2000}
        request = urllib.request.Request(
            f"{url}/chat/completions", json.dumps(body).encode(), {"content-type": "application/json"}
        )
        with urllib.request.urlopen(request) as response:
            reply = essentials(json.load(response))
        if reply["choices"][0]["finish_reason"] != "stop":
            raise SystemExit(f"turn {len(turns) + 1} of {file.name} was cut off; run again to repeat it")
        turns.append({"prompt": prompt, "response": reply})
        file.write_text(json.dumps(turns, indent=1) + "\n")
    return turns


def dialogue(turns, thinking=""):
    return [
        message
        for turn in turns
        for message in (_user(turn["prompt"]), {"role": "assistant", "content": thinking + _answer(turn)})
    ]


def opening():
    """A baseline needs a conversation only for its settings."""
    return [_user(next(prompts()))]


def contexts(turns):
    """Two sizes, and the smaller one with one thing changed that might explain a fall."""
    small = turns[:_SMALL]
    notes = "\n\n".join(f"{turn['prompt']}\n\nFinding: {_answer(turn)}" for turn in small)
    thinking = "<think>\nLet me read the failing assertion and check it against the code.\n</think>\n"
    return {
        "small": dialogue(small),
        "large": dialogue(turns),
        "with-thinking": dialogue(small, thinking),
        "one-message": [_user(f"For background, my notes from today.\n\n{notes}")],
    }


def _user(text):
    return {"role": "user", "content": text}


def _answer(turn):
    return turn["response"]["choices"][0]["message"]["content"]
