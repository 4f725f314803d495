"""Independent solvers. Each reads only a probe's prompt, and works by another method than its generator."""

import contextlib
import csv
import io
import itertools
import math
import re
import sqlite3
from datetime import date, timedelta
from fractions import Fraction
from functools import cache

import numpy as np


def numbers(text):
    return [int(n) for n in re.findall(r"\d+", text)]


def after(text, pattern):
    return re.search(pattern, text)[1]


def joined(items):
    return ", ".join(map(str, items))


def tables(text):
    blocks = re.findall(r"```\n(.*?)\n```", text, re.DOTALL)
    return [
        [[int(c) if c.isdigit() else c for c in row] for row in csv.reader(b.split("\n"))] for b in blocks
    ]


def rows(text):
    return tables(text)[0][1:]


def bullets(text):
    return re.findall(r"^- (.*)", text, re.MULTILINE)


def sql(text, query, names=("t",)):
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        for name, (header, *body) in zip(names, tables(text), strict=True):
            db.execute(f"CREATE TABLE {name} ({','.join(header)})")
            cells = [[None if cell == "NULL" else cell for cell in row] for row in body]
            db.executemany(f"INSERT INTO {name} VALUES ({','.join('?' * len(header))})", cells)
        return joined(value or 0 for value in db.execute(query).fetchone())


def only(items):
    (item,) = items
    return item


def power_mod(text):
    return pow(*numbers(text))


def divisors(text):
    n, limit = numbers(text)
    return len({d for k in range(1, math.isqrt(n) + 1) if n % k == 0 for d in (k, n // k) if d > limit})


def congruences(text):
    pairs = list(zip(numbers(text)[::2], numbers(text)[1::2], strict=True))
    whole = math.prod(m for _, m in pairs)
    return sum(r * whole // m * pow(whole // m, -1, m) for r, m in pairs) % whole


def exactly_one(text):
    _, limit, *factors = numbers(text)
    return sum(sum(n % f == 0 for f in factors) == 1 for n in range(1, limit + 1))


def lattice_paths(text):
    _, _, width, height, *rest = numbers(text)
    blocked = set(zip(rest[::2], rest[1::2], strict=True))

    def walk(x, y):
        if x > width or y > height or (x, y) in blocked:
            return 0
        return 1 if (x, y) == (width, height) else walk(x + 1, y) + walk(x, y + 1)

    return walk(0, 0)


def recurrence(text):
    _, a, _, b, p, _, q, _, last, modulus = numbers(text)
    term = cache(lambda n: (a, b)[n - 1] if n < 3 else p * term(n - 1) + q * term(n - 2) + n)
    return term(last) % modulus


def coin_sums(text):
    total, *coins = numbers(text)
    return sum(sum(paid) == total for paid in itertools.product(*(range(0, total + 1, c) for c in coins)))


def digit_sums(text):
    digits, total, banned = numbers(text)
    every = np.arange(10 ** (digits - 1), 10**digits)
    places = np.array([every // 10**k % 10 for k in range(digits)])
    return int(((places.sum(axis=0) == total) & (places != banned).all(axis=0)).sum())


def program(text):
    """Runs our own generated program, never a model's text."""
    with contextlib.redirect_stdout(io.StringIO()) as out:
        exec(after(text, r"(?s)```python\n(.*)```"), {})
    return out.getvalue().strip()


def subsets(items):
    return (set(c) for size in range(len(items) + 1) for c in itertools.combinations(items, size))


def knights(text):
    said = dict(line.split(": ") for line in bullets(text))

    def holds(claim, good):
        a, b = (name in good for name in re.findall(r"[A-Z][a-z]+", claim))
        return a == b if "same" in claim else (not a or not b) if " or " in claim else (a and not b)

    return joined(
        sorted(only(g for g in subsets(said) if all(holds(c, g) == (n in g) for n, c in said.items())))
    )


def queue_order(text):
    clues = [(*re.findall(r"[A-Z][a-z]+", clue), numbers(clue)) for clue in bullets(text)]

    def fits(order):
        gaps = ((order.index(b) - order.index(a), between) for a, b, between in clues)
        return all(abs(gap) - 1 == between[0] if between else gap > 0 for gap, between in gaps)

    return joined(only(filter(fits, itertools.permutations(after(text, "(.*) stand").split(", ")))))


def truth_count(text):
    def holds(line, true):
        premise, *options = (
            (letter in true) != bool(no) for no, letter in re.findall(r"(not )?\b([P-V])\b", line)
        )
        return not premise or sum(options) == 1

    letters = after(text, "false to (.*) satisfy").split(", ")
    return sum(all(holds(line, true) for line in bullets(text)) for true in subsets(letters))


def rule_chain(text):
    given, *rules = (re.findall(r"\b[A-Z]\b", line) for line in text.split("\n")[:-1])

    def proved(goal, trying=frozenset()):
        ways = (rule[:2] for rule in rules if rule[2] == goal and goal not in trying)
        return goal in given or any(all(proved(need, trying | {goal}) for need in way) for way in ways)

    return joined(filter(proved, sorted({*given, *itertools.chain(*rules)})))


def self_reference(text):
    lines = dict(enumerate(text.split("\n")[:-1], 1))

    def holds(line, true):
        k = numbers(line)[1]
        return (
            len(true) >= k
            if "least" in line
            else len(lines) - len(true) == k
            if "Exactly" in line
            else k not in true
        )

    return joined(sorted(only(t for t in subsets(lines) if {n for n in lines if holds(lines[n], t)} == t)))


def room_assignment(text):
    people = after(text, "Each of (.*) goes").split(", ")
    pairs = [(people.index(a), people.index(b)) for a, b in re.findall(r"(\w+)-(\w+)", text)]
    return sum(all(r[a] != r[b] for a, b in pairs) for r in itertools.product(range(3), repeat=len(people)))


def take_away(text):
    *moves, _, largest = numbers(text)
    wins = cache(lambda pile: any(move <= pile and not wins(pile - move) for move in moves))
    return sum(pile for pile in range(1, largest + 1) if not wins(pile))


def runoff(text):
    ballots = [re.findall("[A-G]", line) for line in bullets(text) for _ in range(numbers(line)[0])]
    order = []
    while ballots[0]:
        order.append(min((sum(b[0] == name for b in ballots), name) for name in ballots[0])[1])
        ballots = [[name for name in ballot if name != order[-1]] for ballot in ballots]
    return joined(order)


def grouped_median(text):
    paid = [row for row in rows(text) if row[2] != "void"]
    return int(np.ptp([np.median([n for r, n, _ in paid if r == region]) for region in {r[0] for r in paid}]))


def latest_record(text):
    newest = "SELECT max(version) FROM t WHERE account = o.account"
    return sql(text, f"SELECT sum(balance) FROM t o WHERE action != 'delete' AND version = ({newest})")


def left_join(text):
    return sql(text, after(text, "`(SELECT.*)`"), ("orders", "tags"))


def retention(text):
    first = "SELECT min(day) FROM t WHERE user = o.user"
    return sql(
        text, f"SELECT count(*) FROM (SELECT DISTINCT * FROM t) o WHERE day - ({first}) BETWEEN 2 AND 7"
    )


def sessions(text):
    gaps = "SELECT minute - lag(minute) OVER (PARTITION BY user ORDER BY minute) AS gap FROM t"
    return sql(text, f"SELECT sum(gap) FROM ({gaps}) WHERE gap <= 30")


def outliers(text):
    values = np.sort(numbers(text.split("\n")[0]))
    q1, q3 = np.median(values[: len(values) // 2]), np.median(values[(len(values) + 1) // 2 :])
    return values[np.abs(values - (q1 + q3) / 2) <= 2 * (q3 - q1)].sum()


def standardised_rate(text):
    return sql(text, "SELECT sum(a_sales) + sum(200 * a_sales * b_visitors / a_visitors) / 200 FROM t")


def funnel(text):
    paths = [" ".join(e for u, e in rows(text) if u == user) for user in {user for user, _ in rows(text)}]
    return joined(
        sum(bool(re.search(p, path)) for path in paths) for p in ("view", "view.*cart", "view.*cart.*pay")
    )


def renal_dosing(text):
    rate, cap = numbers(text)[:2]
    total = 0
    for age, sex, kg, creatinine, inhibitor in rows(text):
        top, bottom = (140 - age) * kg * (85 if sex == "F" else 100), 720 * int(creatinine.replace(".", ""))
        percent = 50 if top < 35 * bottom else 75 if top < 60 * bottom else 100
        total += min(rate * kg, cap) * percent // (2000 if inhibitor == "yes" else 1000) * 10
    return total


def rolling_limit(text):
    limit, chart = int(after(text, r"exceed (\d+)")), [0] * 300
    for hour, mg in rows(text):
        if not any(chart[max(hour - 3, 0) : hour]) and sum(chart[max(hour - 15, 0) : hour]) + mg <= limit:
            chart[hour] = mg
    return sum(chart)


def titration(text):
    rate, ceiling, readings = (
        numbers(text)[0],
        int(after(text, r"400 and (\d+)")),
        numbers(after(text, "Readings:(.*)")),
    )
    hourly = []
    for previous, reading in itertools.pairwise([60, *readings]):
        rate += (
            200 * (reading < 50)
            + 100 * (max(reading, previous) < 50)
            - 100 * (reading > 75)
            - 200 * (reading > 100)
        )
        rate = sorted((400, rate, ceiling))[1]
        hourly += [0 if reading > 100 else rate, *[rate] * 5]
    return sum(hourly)


def safe_regimen(text):
    clashes, drugs = [set(pair) for pair in re.findall(r"(\w+)\+(\w+)", text)], rows(text)
    size = len({drug[1] for drug in drugs})
    return max(
        sum(drug[2] for drug in chosen)
        for chosen in itertools.combinations(drugs, size)
        if len({drug[1] for drug in chosen}) == size
        and sum(drug[3] for drug in chosen) <= numbers(text)[0]
        and not any(clash <= {drug[0] for drug in chosen} for clash in clashes)
    )


def triage(text):
    def urgency(row):
        _, breaths, oxygen, systolic, copd = row
        oxygen += 4 * (copd == "yes")
        parts = [
            3 if breaths > 24 else 2 if breaths > 20 else 0,
            3 if oxygen < 91 else 1 if oxygen < 95 else 0,
            3 if systolic < 91 else 1 if systolic < 106 else 0,
        ]
        return -sum(parts) - (0 if 0 in parts else 2), systolic

    return joined(row[0] for row in sorted(rows(text), key=urgency))


def insulin(text):
    ratio, _, sensitivity = numbers(text)[:3]
    active, total = [Fraction(0)] * 40, 0
    for hour, glucose, carbs in rows(text):
        dose = math.floor(
            Fraction(carbs, ratio) + max(0, Fraction(glucose - 120, sensitivity) - active[hour])
        )
        dose = max(dose - 2, 0) if glucose < 90 else dose
        total += dose
        for later in (1, 2, 3):
            active[hour + later] += dose - Fraction(dose * later, 4)
    return total


def vaccine_series(text):
    shots, live = (numbers(days) for days in re.findall(r"on days: ([^.]*)", text))
    usable = [day for day in shots if not any(day in range(other + 1, other + 11) for other in live)]
    total = last = 0
    for gap in itertools.chain((42, 28), itertools.repeat(42)):
        if (last := next((day for day in usable if day + 4 >= last + gap), None)) is None:
            return total
        total += last
    return None


def opioid_rotation(text):
    daily = sum(mg * 24 / hours * float(f) * {"iv": 3, "oral": 1}[way] for _, mg, hours, f, way in rows(text))
    ratio = 12 if daily >= 300 else 8 if daily >= 100 else 4
    return int(daily * (0.5 if numbers(text)[0] >= 70 else 0.75) // (2 * ratio))


def dates(text):
    return [date.fromisoformat(day) for day in re.findall(r"\d{4}-\d\d-\d\d", text)]


def limitation(text):
    (left, repose), (injury, day, *stays) = numbers(text)[:2], dates(text)
    while left:
        day += timedelta(1)
        left -= not any(a <= day <= b for a, b in zip(stays[::2], stays[1::2], strict=True))
    return min(day, injury + timedelta(repose))


def filing_chain(text):
    day, *holidays = dates(text)
    assert f"{day:%A} {day}" in text
    for _, days, service in rows(text):
        day = np.datetime64(day)
        day = np.busday_offset(day, days, "backward", holidays=holidays) if days < 11 else day + days
        day = np.busday_offset(day + 3 * (service == "mail"), 0, "forward", holidays=holidays)
    return day


def intestacy(text):
    estate, debts, first = numbers(text)
    children = {after(line, "of (.*):"): re.findall(r"(\w+) \((.*?)\)", line) for line in bullets(text)}

    def takers(parent):
        lines = [
            {n: Fraction(1)} if fate == "survives" else takers(n) for n, fate in children.get(parent, ())
        ]
        return {name: share / sum(map(bool, lines)) for line in lines for name, share in line.items()}

    return takers("the deceased")[after(text, r"does (\w+) take")] * (estate - debts - first) // 2


def shared_fault(text):
    own, economic, pain, cap = numbers(text)[:4]
    owed = {name: Fraction(fault * (economic + min(pain, cap)), 100) for name, fault, _ in rows(text)}
    bearers = {"": own} | {
        name: fault for name, fault, solvent in rows(text) if solvent == "yes" and fault >= own
    }
    for _, fault, solvent in rows(text):
        if solvent == "no":
            owed["Ada"] += Fraction(fault * economic, 100) * bearers.get("Ada", 0) / sum(bearers.values())
    return math.floor(owed["Ada"])


def lien_priority(text):
    def rank(name, kind, attached, filed, _):
        return (0 if kind == "tax" else 1000) + (
            attached if kind == "purchase" and filed <= attached + 20 else filed
        ), name

    proceeds, liens = int(after(text, r"yields (\d+)")), rows(text)
    senior = [sum(other[4] for other in liens if rank(*other) < rank(*lien)) for lien in liens]
    return joined(
        sorted((0, proceeds - ahead, lien[4]))[1] for lien, ahead in zip(liens, senior, strict=True)
    )


def sentencing(text):
    count = "max((months + 12 * (weapon = 'yes')) * (3 - (conviction = 'plea')) / 3, 30 * (weapon = 'yes'))"
    incidents = f"SELECT max({count}) AS m FROM t GROUP BY incident"
    return sql(text, f"SELECT min(sum(m), 2 * max(m)) - {after(text, r'credit (.)')} FROM ({incidents})")


def shareholder_vote(text):
    holders = {row[0]: row for row in rows(text)}

    def side(name):
        return name if name not in holders else None if holders[name][3] == "yes" else side(holders[name][4])

    votes = [(side(name), min(300, shares * {"A": 1, "B": 3}[kind])) for name, shares, kind, *_ in rows(text)]
    return "; ".join(str(sum(n for own, n in votes if own == wanted)) for wanted in ("for", "against"))


def tax_residence(text):
    halves = 0
    for arrived, left, purpose in rows(text):
        stay = np.arange(arrived, left, dtype="datetime64[D]")
        days = [day for day in stay if len(stay) > 1 and str(day).startswith("2031")]
        halves += len(days[14:] if purpose == "treatment" else days) * (1 if purpose == "study" else 2)
    return halves // 2
