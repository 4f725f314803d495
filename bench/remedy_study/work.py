"""The app's work: read a small file with a tool, and say what is wrong in it."""

import re
from typing import NamedTuple


class Fault(NamedTuple):
    module: str
    signature: str
    body: str
    error: str
    named_by: str  # a pattern that a right answer matches, and that the file itself does not

    @property
    def path(self):
        return f"src/{self.module}.py"

    @property
    def text(self):
        return f"def {self.signature}:\n    return {self.body}\n# fails: {self.error}"

    @property
    def prompt(self):
        return f"What is wrong in {self.path}? Read it, then answer in one sentence."

    def is_right(self, answer):
        return bool(re.search(self.named_by, answer, re.IGNORECASE))


# Plain ones, since on subtler ones a 3B model argues with itself for thousands of tokens.
FAULTS = (
    Fault("circle", "area(r)", "math.pi * r**2", "NameError", "import"),
    Fault("jobs", "add(jobs, job)", "jobs.push(job)", "AttributeError, jobs is a list", "append"),
    Fault("contact", "address(user)", "user['emial']", "KeyError", "email|typo|spel"),
    Fault("history", "latest(items)", "items[len(items)]", "IndexError", r"- ?1|beyond|past|out of"),
    Fault("label", "label(count)", "'Items: ' + count", "TypeError for 3", r"\bstr|convert"),
    Fault("name", "clean(name)", "name.trim()", "AttributeError", "strip"),
    Fault("rating", "mean(scores)", "sum(scores) / len(scores)", "ZeroDivisionError", "empty"),
    Fault("size", "size(items)", "items.length", "AttributeError, items is a list", r"\blen\b"),
    Fault("square", "square(n)", "n ^ 2", "square(3) gives 1", r"\*|xor|bitwise"),
    Fault("shout", "shout(text)", "text.upper", "it gives a method", r"parenthes|upper\(\)|call"),
    Fault("parity", "is_even(n)", "n % 2 == 1", "is_even(4) gives False", r"odd|== ?0"),
    Fault("order", "ranked(items)", "items.sort()", "it gives None", r"sorted\(|`sorted|in.place"),
    Fault("half", "half(n)", "n // 2", "half(5) gives 2, not 2.5", "floor|integer div"),
    Fault("front", "first(items)", "items[1]", "first([7, 8]) gives 8", r"second|\b0\b|zero"),
    Fault(
        "words", "line(words)", "words.join(' ')", "AttributeError, words is a list", r"join\(words\)|string"
    ),
    Fault("ready", "is_ready(state)", "state == true", "NameError", r"capital|`True`|'True'|case"),
    Fault(
        "points", "balance(earned, spent)", "earned + spent", "balance(50, 20) gives 70", "subtract|minus| - "
    ),
)
