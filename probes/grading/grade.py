"""The outcome of grading, and what a grader is told."""

from typing import NamedTuple


class Grade(NamedTuple):
    correct: bool | None  # None: ungraded
    why: str = ""  # it is ungraded, or wrong where that is not plain


RIGHT = Grade(True)
WRONG = Grade(False)


def ungraded(why: str) -> Grade:
    return Grade(None, why)


class Asked(NamedTuple):
    question: str
    key: str
    tolerance: str
    language: str  # of the question and the key
