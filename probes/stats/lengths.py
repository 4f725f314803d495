"""The shape of the data: lengths in the order they were measured, each with its probe."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Lengths = Sequence[tuple[str, float]]
Floats = NDArray[np.float64]


def logs(tokens: Sequence[float]) -> Floats:
    """No thinking at all counts as one token: below every other length, and still finite."""
    return np.log(np.maximum(np.asarray(tokens, dtype=np.float64), 1.0))


def by_probe(lengths: Lengths, most: int | None = None) -> dict[str, list[float]]:
    """Each probe's values, or only its latest `most`."""
    groups: defaultdict[str, list[float]] = defaultdict(list)
    for probe, value in lengths:
        groups[probe].append(value)
    return {probe: values[-most:] if most else values for probe, values in groups.items()}


def paired(reference: Lengths, lengths: Lengths) -> list[tuple[str, float]]:
    """Those of `lengths` whose probe the reference has too."""
    known = {probe for probe, _ in reference}
    return [item for item in lengths if item[0] in known]
