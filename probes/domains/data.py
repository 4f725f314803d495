"""Data analysis on small tables, with the traps of real ones: repeats, nulls, ties and mixed groups."""

from fractions import Fraction
from itertools import pairwise
from random import Random
from statistics import median

from .problem import Problem, listed, table


def grouped_median(rng: Random, level: int) -> Problem:
    regions = ("east", "west", "north", "south")[: 2 + level // 2]
    rows = [(region, 2 * rng.randint(5, 49), "paid") for region in regions]
    for _ in range(6 * level - 1):
        rows.append(
            (rng.choice(regions), 2 * rng.randint(5, 49), rng.choice(("paid", "paid", "paid", "void")))
        )
    rng.shuffle(rows)
    groups = {
        region: sorted(n for r, n, status in rows if r == region and status == "paid") for region in regions
    }
    medians = [int(median(amounts)) for amounts in groups.values()]
    return Problem(
        f"{table('region,amount,status', rows)}\nIgnoring void rows, find each region's median amount. "
        "What is the largest median minus the smallest?",
        max(medians) - min(medians),
        [f"{region}: {listed(own)}, with median {median(own):g}." for region, own in groups.items()],
        "Check that the groups' sizes and the void rows add up to the table.",
    )


def latest_record(rng: Random, level: int) -> Problem:
    versions = rng.sample(range(1, 99), 6 * level)
    rows = [
        (rng.randint(1, 1 + 2 * level), v, rng.choice(("set", "set", "set", "delete")), rng.randint(5, 60))
        for v in versions
    ]
    latest = {account: (action, balance) for account, _, action, balance in sorted(rows)}
    return Problem(
        f"{table('account,version,action,balance', rows)}\nThis change log is out of order. Only an "
        "account's highest version counts, and if that is a delete the account is gone. What is the total "
        "balance?",
        sum(balance for action, balance in latest.values() if action == "set"),
        [
            f"Account {account} ends with {action}, {balance}."
            for account, (action, balance) in latest.items()
        ],
        "Scan the table again for a higher version of each account.",
    )


def left_join(rng: Random, level: int) -> Problem:
    keys = [*range(1, 3 + level), "NULL"]
    orders = [(rng.choice(keys), rng.randint(2, 30)) for _ in range(1 + 3 * level)]
    tags = [(rng.choice(keys), rng.choice("ab")) for _ in range(1 + 3 * level)]
    copies = [max(sum(key == other != "NULL" and tag == "a" for other, tag in tags), 1) for key, _ in orders]
    return Problem(
        f"orders:\n{table('customer,amount', orders)}\ntags:\n{table('customer,tag', tags)}\nWhat does this "
        "return? `SELECT SUM(amount) FROM orders o LEFT JOIN tags t ON o.customer = t.customer AND t.tag = "
        "'a'`",
        sum(n * amount for n, (_, amount) in zip(copies, orders, strict=True)),
        [
            f"The order ({key}, {amount}) gives {n} of the joined rows."
            for n, (key, amount) in zip(copies, orders, strict=True)
        ],
        "Check that NULL matches nothing, and that an unmatched order still appears once.",
    )


def retention(rng: Random, level: int) -> Problem:
    rows = [(f"u{rng.randint(1, 1 + 2 * level)}", rng.randint(1, 14)) for _ in range(1 + 7 * level)]
    days = {user: sorted(day for other, day in rows if other == user) for user, _ in sorted(rows)}
    back = {user: len({day for day in own if 2 <= day - own[0] <= 7}) for user, own in days.items()}
    return Problem(
        f"{table('user,day', rows)}\nA return day is a day on which a user is active, 2 to 7 days inclusive "
        "after that user's first day. Counting each user's day once, how many return days are there in all?",
        sum(back.values()),
        [f"{user} is active on {listed(own)}; return days: {back[user]}." for user, own in days.items()],
        "Check each user's first day, as the rows are not sorted.",
    )


def sessions(rng: Random, level: int) -> Problem:
    users = "abc"[: 2 + level // 3]
    rows = [(rng.choice(users), minute) for minute in rng.sample(range(0, 100 * level, 5), 1 + 6 * level)]
    minutes = {user: sorted(minute for other, minute in rows if other == user) for user in users}
    spent = {user: sum(b - a for a, b in pairwise(own) if b - a <= 30) for user, own in minutes.items()}
    return Problem(
        f"{table('user,minute', rows)}\nA user's session ends when more than 30 minutes pass before their "
        "next event. It lasts from its first event to its last. How many minutes do all sessions last in "
        "total?",
        sum(spent.values()),
        [f"User {user} has events at {listed(own)}: {spent[user]} minutes." for user, own in minutes.items()],
        "Check the gaps of exactly 30 minutes, which do not end a session.",
    )


def outliers(rng: Random, level: int) -> Problem:
    values = [rng.randint(40, 60) for _ in range(3 + 3 * level)] + [
        rng.choice((rng.randint(8, 35), rng.randint(65, 95))) for _ in range(level)
    ]
    rng.shuffle(values)
    ordered, half = sorted(values), len(values) // 2
    low, high = median(ordered[:half]), median(ordered[-half:])
    fences = (low - 1.5 * (high - low), high + 1.5 * (high - low))
    kept = [value for value in ordered if fences[0] <= value <= fences[1]]
    return Problem(
        f"Readings: {listed(values)}.\nQ1 and Q3 are the medians of the lower and upper halves, without the "
        "middle reading. Drop readings more than 1.5 IQR below Q1 or above Q3. What is the sum of the rest?",
        sum(kept),
        [
            f"Sorted: {listed(ordered)}.",
            f"Q1 = {low:g} and Q3 = {high:g}, so keep {fences[0]:g} to {fences[1]:g}.",
        ],
        "Count the sorted readings, and add the kept ones a second way.",
    )


def standardised_rate(rng: Random, level: int) -> Problem:
    rows: list[tuple[str, int, int, int]] = []
    for segment in "pqrstu"[: level + 1]:
        a, b = (rng.choice((10, 20, 40, 50)) for _ in range(2))
        rows.append((segment, a, rng.randint(1, a - 1), b))
    parts = [Fraction(sales * (a + b), a) for _, a, sales, b in rows]
    return Problem(
        f"{table('segment,a_visitors,a_sales,b_visitors', rows)}\nIf all visitors had seen variant A, and "
        "bought at A's rate for their own segment, how many sales would be expected? Round the total down.",
        int(sum(parts)),
        [
            f"Segment {s}: {sales}/{a} of {a + b} is {float(part):g}."
            for (s, a, sales, b), part in zip(rows, parts, strict=True)
        ],
        "Check that each segment uses its own rate, not the pooled one, and round only at the end.",
    )


def funnel(rng: Random, level: int) -> Problem:
    stages = ("view", "cart", "pay")
    rows = [(f"u{rng.randint(1, 1 + level)}", rng.choice(stages)) for _ in range(1 + 7 * level)]
    reached = dict.fromkeys(sorted(user for user, _ in rows), 0)
    for user, event in rows:
        reached[user] += reached[user] < len(stages) and event == stages[reached[user]]
    return Problem(
        f"{table('user,event', rows)}\nRows are in time order. The funnel is view, cart, pay, and a step "
        "counts only after the one before it has counted. How many users reach each step? Give three "
        "numbers, separated by commas.",
        listed(sum(n > stage for n in reached.values()) for stage in range(len(stages))),
        [f"{user} completes {n} of the steps." for user, n in reached.items()],
        "Check for events that came too early to count.",
    )


GENERATORS = (
    grouped_median,
    latest_record,
    left_join,
    retention,
    sessions,
    outliers,
    standardised_rate,
    funnel,
)
