"""The built-in generators. A probe's id holds all that is needed to make it again."""

import re
from random import Random

from ..probe import Probe
from . import code, data, legal, logic, maths, medical
from .problem import Generator

# Part of a baseline's key. Raise it when a generator changes what it makes of a seed.
VERSION = 1
DOMAINS: dict[str, dict[str, Generator]] = {
    domain: {generator.__name__: generator for generator in module.GENERATORS}
    for domain, module in (
        ("math", maths),
        ("code", code),
        ("logic", logic),
        ("data", data),
        ("medical", medical),
        ("legal", legal),
    )
}
_ID = re.compile(r"\b([a-z]+)\.([a-z_]+)\.([1-5])\.(\d{1,12})\b")


def names(domain: str) -> list[str]:
    return list(DOMAINS[domain])


def generate(domain: str, name: str, difficulty: int, seed: int) -> Probe:
    id = f"{domain}.{name}.{difficulty}.{seed}"
    problem = DOMAINS[domain][name](Random(id), difficulty)
    return Probe(
        id=id,
        domain=domain,
        prompt=f"{problem.prompt}\n(ref. {id})",
        answer=str(problem.answer),
        difficulty=difficulty,
        trace="\n".join([*problem.steps, f"ANSWER: {problem.answer}"]),
        self_check=problem.self_check,
    )


def find(text: str) -> Probe | None:
    """The last generated probe whose id is in this text."""
    for domain, name, difficulty, seed in reversed(_ID.findall(text)):
        if name in DOMAINS.get(domain, ()):
            return generate(domain, name, int(difficulty), int(seed))
    return None
