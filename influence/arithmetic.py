"""Whether a number can be worked out from others, and what it becomes when one of them changes."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import permutations, product
from typing import NamedTuple

Operation = Callable[[float, float], float]
_OPERATIONS: tuple[Operation, ...] = (
    operator.add,
    operator.sub,
    operator.mul,
    lambda a, b: a / b if b else math.nan,
    lambda a, b: a * b / 100,
    lambda a, b: a * (1 + b / 100),
    lambda a, b: a * (1 - b / 100),
)
MOST_OPERANDS = 10  # to choose from


class Sum(NamedTuple):
    """Worked from left to right."""

    operands: tuple[float, ...]
    operations: tuple[Operation, ...]

    def result(self, old: float = math.nan, new: float = math.nan) -> float:
        """With `new` in the place of `old`."""
        total, *rest = (new if operand == old else operand for operand in self.operands)
        for operation, operand in zip(self.operations, rest, strict=True):
            total = operation(total, operand)
        return total


def sums_giving(result: float, values: Sequence[float]) -> list[Sum]:
    """The shortest, of two or three of the values. None are needed for a result that is one of them."""
    if result in values:
        return []
    for size in (2, 3):
        # A result may have been rounded to two decimals.
        slack = 1e-9 * abs(result) if result.is_integer() else 0.005
        if found := [each for each in _sums(values, size) if abs(each.result() - result) <= slack]:
            return found
    return []


def _sums(values: Sequence[float], size: int) -> Iterator[Sum]:
    for operands in permutations(values[:MOST_OPERANDS], size):
        yield from (Sum(operands, operations) for operations in product(_OPERATIONS, repeat=size - 1))
