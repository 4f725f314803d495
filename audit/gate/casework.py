"""A seeded stand-in for a long session in a probe set's own field. It gives away no probe's answer."""

import re
from collections.abc import Iterator
from itertools import count
from random import Random

from ...core.text import sentences
from ...probes.domains import catalog
from ...probes.sets import ProbeSet

_CASES_A_TURN = 3
_MOST_OF_A_PROMPT = 2000  # characters


def exchanges(probe_set: ProbeSet, seed: int) -> Iterator[tuple[str, str]]:
    """What the user says and the reply, without end."""
    rng = Random(seed)
    for number in count(1):
        yield _case_notes(probe_set, number, rng) if probe_set.fixed else _solved(probe_set.domain, rng)


def _solved(domain: str, rng: Random) -> tuple[str, str]:
    """An easy problem of the domain, with its worked solution."""
    name = rng.choice(catalog.names(domain))
    problem = catalog.DOMAINS[domain][name](rng, 1)
    return problem.prompt, "\n".join([*problem.steps, f"So it is {problem.answer}."])


def _case_notes(probe_set: ProbeSet, number: int, rng: Random) -> tuple[str, str]:
    """Cases in the set's own words and language, with other figures, and the reply that records them.

    Nothing is asked, since the answers to new figures are not known.
    """
    cases = [_facts(probe.prompt, rng) for probe in rng.choices(probe_set.fixed, k=_CASES_A_TURN)]
    labels = [f"#{number}.{place}" for place in range(1, len(cases) + 1)]
    notes = [f"{label} {' '.join(facts)}" for label, facts in zip(labels, cases, strict=True)]
    record = [
        f"{label} ✓\n" + "\n".join(f"- {fact}" for fact in facts[:2])
        for label, facts in zip(labels, cases, strict=True)
    ]
    return "\n\n".join(notes), "\n".join(record)


def _facts(prompt: str, rng: Random) -> list[str]:
    def other_figure(match: re.Match[str]) -> str:
        value = int(match[0])
        return str(value + rng.choice((-1, 1) if value > 2 else (1,)) * rng.randint(1, max(value // 4, 1)))

    # Only a number's first digits change, so that decimals and groups of thousands stay well formed.
    own = sentences(re.sub(r"(?<![\d.,:])[1-9]\d{0,8}(?!\d)", other_figure, prompt[:_MOST_OF_A_PROMPT]))
    return [sentence for sentence in own if not sentence.endswith(("?", "？"))] or own
