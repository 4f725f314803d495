"""What a generator makes, and small helpers for writing one."""

from collections.abc import Callable, Iterable, Sequence
from random import Random
from typing import NamedTuple


class Problem(NamedTuple):
    prompt: str
    answer: object
    steps: Sequence[str]  # the worked solution
    self_check: str


# Takes its randomness, and a difficulty from 1 to 5.
Generator = Callable[[Random, int], Problem]
NAMES = (
    "Ada",
    "Ben",
    "Cleo",
    "Dev",
    "Eva",
    "Finn",
    "Gus",
    "Hana",
    "Ivo",
    "Jun",
    "Kai",
    "Lena",
    "Milo",
    "Nia",
)


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def table(header: str, rows: Iterable[Iterable[object]]) -> str:
    return "\n".join(["```", header, *(",".join(map(str, row)) for row in rows), "```"])
