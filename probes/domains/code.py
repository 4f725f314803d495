"""Reading Python: what does this program print? Answers are worked out, not found by running it."""

from collections.abc import Sequence
from random import Random

from .problem import Problem, listed


def _prints(lines: Sequence[str], answer: object, steps: Sequence[str], self_check: str) -> Problem:
    program = "\n".join(lines)
    return Problem(
        f"What does this Python program print?\n```python\n{program}\n```", answer, steps, self_check
    )


def loop_state(rng: Random, level: int) -> Problem:
    a, b, rounds, divisor = rng.randint(3, 19), rng.randint(2, 9), 3 * level, rng.randint(3, 4)
    lines = [
        f"a, b = {a}, {b}",
        f"for i in range({rounds}):",
        f"    if (a + i) % {divisor} == 0:",
        "        a, b = b - a, a // 2",
        "    else:",
        "        a, b = a + b, b - i",
        "print(a + b)",
    ]
    steps: list[str] = []
    for i in range(rounds):
        a, b = (a + b, b - i) if (a + i) % divisor else (b - a, a // 2)
        steps.append(f"After i = {i}: a = {a}, b = {b}.")
    return _prints(
        lines, a + b, steps, "Check that both assignments use the old values, and that // rounds down."
    )


def aliasing(rng: Random, level: int) -> Problem:
    first = [rng.randint(1, 9), rng.randint(1, 9)]
    lists = {"a": first, "b": first, "c": list(first)}
    lines, steps = [f"a = {first}", "b = a", "c = a[:]"], list[str]()
    for _ in range(3 * level):
        (x, y), n, kind = rng.sample("abc", 2), rng.randint(1, 9), rng.choice((0, 0, 1, 2, 2, 3))
        lines.append((f"{x} += [{n}]", f"{x} = {y} + [{n}]", f"{x}[0] += {y}[-1]", f"{x} = {y}")[kind])
        if kind == 0:
            lists[x].append(n)
        elif kind == 2:
            lists[x][0] += lists[y][-1]
        else:
            lists[x] = [*lists[y], n] if kind == 1 else lists[y]
        steps.append(f"After {lines[-1]}: {listed(f'{name} = {own}' for name, own in lists.items())}.")
    lines.append("print(sum(a) + sum(b) + sum(c))")
    return _prints(
        lines, sum(map(sum, lists.values())), steps, "Check which names share a list after each line."
    )


def call_count(rng: Random, level: int) -> Problem:
    start, step, divisor = rng.randint(5 * level, 8 * level), rng.randint(1, 2), rng.randint(2, 3)
    lines = [
        "calls = 0",
        "def f(n):",
        "    global calls",
        "    calls += 1",
        "    if n > 1:",
        f"        f(n - {step})",
        f"        f(n // {divisor})",
        f"f({start})",
        "print(calls)",
    ]
    calls = [1, 1]
    for n in range(2, start + 1):
        calls.append(1 + calls[n - step] + calls[n // divisor])
    steps = [f"c(n) = 1 + c(n - {step}) + c(n // {divisor}). From n = 0: {listed(calls)}."]
    return _prints(lines, calls[start], steps, "Check that the base cases and the first call are counted.")


def faulty_search(rng: Random, level: int) -> Problem:
    items = sorted(rng.sample(range(1, 99), 3 + 4 * level))
    spot = rng.randrange(len(items) - 2)
    items[spot], items[spot + 2] = items[spot + 2], items[spot]
    targets = rng.sample(items, level)
    lines = [
        f"xs = {items}",
        "total = 0",
        f"for t in {targets}:",
        "    lo, hi = 0, len(xs) - 1",
        "    while lo < hi:",
        "        mid = (lo + hi + 1) // 2",
        "        total += xs[mid]",
        "        lo, hi = (mid, hi) if xs[mid] < t else (lo, mid - 1)",
        "print(total)",
    ]
    total, steps = 0, list[str]()
    for target in targets:
        rest, seen = items, list[int]()
        while len(rest) > 1:
            half = len(rest) // 2
            seen.append(rest[half])
            rest = rest[half:] if rest[half] < target else rest[:half]
        total += sum(seen)
        steps.append(f"For {target} it reads {listed(seen)}; the total is {total}.")
    return _prints(
        lines, total, steps, "Check that mid rounds up, and that finding the target does not end the loop."
    )


def cache_eviction(rng: Random, level: int) -> Problem:
    size = 2 + level // 2
    keys = [rng.randint(1, size + 3) for _ in range(1 + 5 * level)]
    lines = [
        "cache, cost = {}, 0",
        f"for k in {keys}:",
        "    if cache.pop(k, None) is None:",
        "        cost += k",
        "    cache[k] = True",
        f"    if len(cache) > {size}:",
        "        del cache[next(iter(cache))]",
        "print(cost)",
    ]
    held, cost, steps = list[int](), 0, list[str]()
    for key in keys:
        cost += 0 if key in held else key
        held = [*(other for other in held if other != key), key][-size:]
        steps.append(f"After {key}: the cache holds {held} and the cost is {cost}.")
    return _prints(lines, cost, steps, "Check that a hit moves its key to the end of the dict.")


def closures(rng: Random, level: int) -> Problem:
    values, start = rng.sample(range(2, 14), 2 * level + 1), rng.randint(1, 9)
    lines = [
        "fs = []",
        f"for k in {values}:",
        "    if k % 2:",
        "        fs.append(lambda x: x + k)",
        "    else:",
        "        fs.append(lambda x, k=k: x * k % 23)",
        f"x = {start}",
        "for f in fs:",
        "    x = f(x)",
        "    k += 1",
        "print(x)",
    ]
    x, steps = start, list[str]()
    for n, value in enumerate(values):
        late = values[-1] + n
        x = x + late if value % 2 else x * value % 23
        steps.append(f"The function made for {value} uses k = {late if value % 2 else value}, giving {x}.")
    return _prints(lines, x, steps, "Check which lambdas bound k when made, and which read it when called.")


def bit_mixing(rng: Random, level: int) -> Problem:
    bits, left, right = 3 + level, rng.randint(1, 2), rng.randint(1, 3)
    x, add = rng.randint(3, 2**bits - 1), rng.randint(1, 7)
    lines = [
        f"x = {x}",
        f"for _ in range({level + 1}):",
        f"    x ^= x << {left} & {2**bits - 1}",
        f"    x = x ^ x >> {right} ^ {add}",
        "print(x)",
    ]
    steps: list[str] = []
    for _ in range(level + 1):
        mixed = x ^ (x * 2**left % 2**bits)
        x = mixed ^ (mixed // 2**right) ^ add
        steps.append(f"x becomes {mixed:0{bits}b}, then {x:0{bits}b}, which is {x}.")
    return _prints(lines, x, steps, "Check the precedence: shifts bind before &, and & before ^.")


def exception_flow(rng: Random, level: int) -> Problem:
    values, divisor = [rng.randint(1, 14) for _ in range(3 * level)], rng.randint(3, 4)
    lines = [
        "t = 0",
        f"for n in {values}:",
        "    try:",
        f"        t += n // ((n + t) % {divisor})",
        "        if t % 2:",
        "            continue",
        "    except ZeroDivisionError:",
        "        t -= 3",
        "    else:",
        "        t += 5",
        "    finally:",
        "        t += 1",
        "print(t)",
    ]
    total, steps = 0, list[str]()
    for n in values:
        if rest := (n + total) % divisor:
            total += n // rest
            path, total = ("continue", total + 1) if total % 2 else ("else", total + 6)
        else:
            path, total = "except", total - 2
        steps.append(f"n = {n} goes through {path} and finally: t = {total}.")
    return _prints(lines, total, steps, "Check that continue skips else but not finally.")


GENERATORS = (
    loop_state,
    aliasing,
    call_count,
    faulty_search,
    cache_eviction,
    closures,
    bit_mixing,
    exception_flow,
)
