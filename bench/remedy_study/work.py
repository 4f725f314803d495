"""The app's work: read an order with a tool, and say what it comes to. Each has one right answer."""

import random
import re
from typing import NamedTuple

_GOODS = ("pens", "pads", "clips", "lamps", "mugs", "files", "rulers", "stamps")


class Order(NamedTuple):
    path: str
    text: str
    total: int

    @property
    def prompt(self):
        return f"There is a question in {self.path}. Read it, then answer in one sentence."

    def is_right(self, answer):
        """By the last figure in it, leaving out the file's name."""
        figures = re.findall(r"\d+(?:\.\d+)?", answer.replace(self.path, ""))
        return bool(figures) and float(figures[-1]) == self.total


def order(number):
    rng = random.Random(number)
    lines = [(name, rng.randint(3, 9), rng.randint(4, 19)) for name in rng.sample(_GOODS, 2)]
    paid = rng.randint(5, 20)
    text = (
        "".join(f"{count} {name} at ${price} each\n" for name, count, price in lines)
        + f"already paid: ${paid}\nHow much is still to be paid?"
    )
    return Order(f"orders/{chr(ord('a') + number)}.txt", text, sum(n * price for _, n, price in lines) - paid)
