"""The app's work: read a small file with a tool, and say what is wrong in it."""

from typing import NamedTuple


class Fault(NamedTuple):
    module: str
    signature: str
    body: str
    error: str

    @property
    def path(self):
        return f"src/{self.module}.py"

    @property
    def text(self):
        return f"def {self.signature}:\n    return {self.body}\n# fails: {self.error}"

    @property
    def prompt(self):
        return f"What is wrong in {self.path}? Read it, then answer in one sentence."


# Plain ones, since on subtler ones a 3B model argues with itself for thousands of tokens.
FAULTS = (
    Fault("circle", "area(r)", "math.pi * r**2", "NameError"),
    Fault("jobs", "add(jobs, job)", "jobs.push(job)", "AttributeError, jobs is a list"),
    Fault("contact", "address(user)", "user['emial']", "KeyError"),
    Fault("history", "latest(items)", "items[len(items)]", "IndexError"),
    Fault("label", "label(count)", "'Items: ' + count", "TypeError for 3"),
    Fault("name", "clean(name)", "name.trim()", "AttributeError"),
    Fault("rating", "mean(scores)", "sum(scores) / len(scores)", "ZeroDivisionError"),
)
