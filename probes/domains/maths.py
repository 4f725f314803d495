"""Number theory and counting."""

import math
from itertools import combinations
from random import Random

from .problem import Problem, listed


def power_mod(rng: Random, level: int) -> Problem:
    modulus = rng.choice(
        ((11, 13, 17), (23, 29, 31), (77, 91, 143), (323, 437, 667), (2021, 3127, 4087))[level - 1]
    )
    base, exponent = rng.randint(2, modulus - 2), rng.randint(5 * 6 ** (level - 1), 9 * 6 ** (level - 1))
    value, reached, steps = 1, 0, list[str]()
    for bit in f"{exponent:b}":
        reached, value = 2 * reached + int(bit), value * value * base ** int(bit) % modulus
        steps.append(f"{base}^{reached} leaves {value}.")
    return Problem(
        f"What is the remainder when {base}^{exponent} is divided by {modulus}?",
        value,
        steps,
        "Redo the squarings, or reduce the exponent by the order of the base and compare.",
    )


def divisors(rng: Random, level: int) -> Problem:
    primes = [2, 3, *sorted(rng.sample((5, 7, 11, 13)[: level + 1], (level + 1) // 2))]
    powers = [rng.randint(2, 1 + level), *(rng.randint(1, 1 + level // 2) for _ in primes[1:])]
    number = math.prod(p**k for p, k in zip(primes, powers, strict=True))
    found = [1]
    for prime, power in zip(primes, powers, strict=True):
        found = [d * prime**k for d in found for k in range(power + 1)]
    limit = rng.randint(math.isqrt(number) // 2, 2 * math.isqrt(number))
    small = sorted(d for d in found if d <= limit)
    factors = " * ".join(f"{p}^{k}" for p, k in zip(primes, powers, strict=True))
    return Problem(
        f"How many positive divisors of {number} are greater than {limit}?",
        len(found) - len(small),
        [
            f"{number} = {factors}, so it has {len(found)} divisors.",
            f"{len(small)} are too small: {listed(small)}.",
        ],
        "Check that no small divisor is missing, by pairing each divisor with its cofactor.",
    )


def congruences(rng: Random, level: int) -> Problem:
    moduli = sorted(
        rng.sample((5, 7, 8, 9, 11, 13, 17, 19, 23, 29, 31)[level - 1 : 2 * level + 1], level + 1)
    )
    remainders = [rng.randint(1, modulus - 1) for modulus in moduli]
    value, period, steps = 0, 1, list[str]()
    for modulus, remainder in zip(moduli, remainders, strict=True):
        value += period * ((remainder - value) * pow(period, -1, modulus) % modulus)
        period *= modulus
        steps.append(f"With the condition for {modulus}: n = {value} (mod {period}).")
    conditions = listed(f"{r} when divided by {m}" for m, r in zip(moduli, remainders, strict=True))
    return Problem(
        f"Find the smallest positive integer that leaves remainder {conditions}.",
        value,
        steps,
        "Divide the result by each modulus.",
    )


def exactly_one(rng: Random, level: int) -> Problem:
    factors = sorted(rng.sample((4, 6, 9, 10, 14, 15, 21, 22)[: level + 3], level + 1))
    limit = rng.randint(10 * 4**level, 25 * 4**level)
    total, steps = 0, list[str]()
    for size in range(1, len(factors) + 1):
        multiples = [math.lcm(*chosen) for chosen in combinations(factors, size)]
        count, weight = sum(limit // m for m in multiples), size * (-1) ** (size + 1)
        total += weight * count
        steps.append(f"Multiples of {listed(multiples)} number {count} in all, with weight {weight}.")
    return Problem(
        f"How many integers from 1 to {limit} are divisible by exactly one of {listed(factors)}?",
        total,
        steps,
        "Check that overlaps use least common multiples, not products.",
    )


def lattice_paths(rng: Random, level: int) -> Problem:
    width, height = level + rng.randint(2, 3), level + rng.randint(1, 3)
    blocked = sorted(rng.sample([(x, y) for x in range(1, width) for y in range(1, height)], level))
    row, steps = [1] + [0] * width, list[str]()
    for y in range(height + 1):
        for x in range(width + 1):
            row[x] = 0 if (x, y) in blocked else row[x] + (row[x - 1] if x else 0)
        steps.append(f"Paths to each point with y = {y}: {listed(row)}.")
    return Problem(
        f"A path goes from (0, 0) to ({width}, {height}) by unit steps right or up. "
        f"How many such paths avoid {listed(blocked)}?",
        row[-1],
        steps,
        "Count again by inclusion and exclusion over the forbidden points.",
    )


def recurrence(rng: Random, level: int) -> Problem:
    modulus = rng.choice(((7, 11), (13, 17), (29, 37), (61, 83), (211, 307))[level - 1])
    p, q, last = rng.randint(2, 2 + level), rng.randint(2, 3 + level), 1 + 4 * level
    terms = [rng.randint(1, 6), rng.randint(1, 6)]
    for n in range(3, last + 1):
        terms.append((p * terms[-1] + q * terms[-2] + n) % modulus)
    return Problem(
        f"Let a(1) = {terms[0]}, a(2) = {terms[1]} and a(n) = {p}*a(n-1) + {q}*a(n-2) + n. "
        f"What is the remainder when a({last}) is divided by {modulus}?",
        terms[-1],
        [f"Modulo {modulus}, the terms are {listed(terms)}."],
        "Recompute a term or two, and check the index of the last.",
    )


def coin_sums(rng: Random, level: int) -> Problem:
    coins = sorted(rng.sample((2, 3, 5, 7, 11, 13)[: level + 2], 3 + level // 3))
    total = rng.randint(4 + 7 * level, 8 + 9 * level)
    ways, steps = [1] + [0] * total, list[str]()
    for coin in coins:
        for amount in range(coin, total + 1):
            ways[amount] += ways[amount - coin]
        steps.append(f"With coins up to {coin}, the ways to make 0 to {total} are {listed(ways)}.")
    return Problem(
        f"In how many ways can {total} be paid with any number of coins worth {listed(coins)}, ignoring "
        "order?",
        ways[total],
        steps,
        "Count again by cases on the number of the largest coin.",
    )


def digit_sums(rng: Random, level: int) -> Problem:
    digits = level + 1
    total, banned = rng.randint(3 * digits, 6 * digits), rng.randint(1, 9)
    allowed = [digit for digit in range(10) if digit != banned]
    ways, steps = [int(s in allowed[1:]) for s in range(total + 1)], list[str]()
    for length in range(2, digits + 1):
        ways = [sum(ways[s - digit] for digit in allowed if digit <= s) for s in range(total + 1)]
        steps.append(f"Numbers of {length} digits, by digit sum from 0: {listed(ways)}.")
    return Problem(
        f"How many {digits}-digit positive integers have digit sum {total} and no digit {banned}?",
        ways[total],
        steps,
        "Check that no leading zero and no digit above 9 was counted.",
    )


GENERATORS = (power_mod, divisors, congruences, exactly_one, lattice_paths, recurrence, coin_sums, digit_sums)
