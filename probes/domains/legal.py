"""Deadlines, shares and priorities under rules that are invented, and are no jurisdiction's law."""

from datetime import date, timedelta
from fractions import Fraction
from random import Random

from .problem import NAMES, Problem, bullets, listed, table

_ONLY = "Apply only these rules. "


def _day(number: int) -> date:
    return date(2031, 1, 1) + timedelta(number)


def limitation(rng: Random, level: int) -> Problem:
    injury, period = rng.randint(0, 200), 60 * level
    discovery, repose = injury + rng.randint(5, 25), period + rng.randint(25 * level, 60 * level)
    starts = sorted(rng.sample(range(injury, discovery + period - 5), level))
    stays = [(start, start + rng.randint(9, 45)) for start in starts]
    deadline, counted_to, steps = discovery + period, discovery, list[str]()
    for start, end in stays:
        added = max(end - max(start - 1, counted_to), 0)
        deadline, counted_to = deadline + added, max(counted_to, end)
        steps.append(f"The stay from {_day(start)} adds {added} days, to {_day(deadline)}.")
    return Problem(
        f"{_ONLY}A claim must be filed within {period} days, counted from the day after discovery. A "
        "stay pauses that count on each of its days, both ends included, and so moves the deadline later. "
        f"But the deadline is never more than {repose} days after the injury. "
        f"Injury: {_day(injury)}. Discovery: {_day(discovery)}. Stays: "
        f"{listed(f'{_day(a)} to {_day(b)}' for a, b in stays)}.\nWhat is the last day to file, as "
        "YYYY-MM-DD?",
        _day(min(deadline, injury + repose)),
        [*steps, f"The outer limit is {_day(injury + repose)}; the earlier date governs."],
        "Check that overlapping stays, and days before discovery, were not added; then compare with the "
        "outer limit.",
    )


def filing_chain(rng: Random, level: int) -> Problem:
    served = _day(rng.randint(0, 300))
    holidays = sorted(served + timedelta(n) for n in rng.sample(range(2, 13 * level), level + 1))
    papers = ("answer", "reply", "motion", "opposition", "rejoinder")[:level]
    rows = [(paper, rng.choice((5, 7, 10, 14, 21)), rng.choice(("mail", "hand"))) for paper in papers]

    def is_open(day: date) -> bool:
        return day.weekday() < 5 and day not in holidays

    day, steps = served, list[str]()
    for paper, days, service in rows:
        later = [day + timedelta(n) for n in range(1, 60)]
        day = [d for d in later if days >= 11 or is_open(d)][days - 1] + timedelta(
            3 if service == "mail" else 0
        )
        while not is_open(day):
            day += timedelta(1)
        steps.append(f"The {paper} is due on {day}.")
    weekday = ("Mon", "Tues", "Wednes", "Thurs", "Fri", "Satur", "Sun")[served.weekday()]
    return Problem(
        f"{_ONLY}A period starts the day after service. One under 11 days counts only court days, which are "
        "weekdays that are not holidays. If service was by mail, then add 3 calendar days. A deadline that "
        f"is not a court day moves to the next one. The complaint is served on {weekday}day {served}; each "
        "paper below responds to the one before, and is served on its deadline. Holidays: "
        f"{listed(holidays)}.\n{table('paper,days,previous_served_by', rows)}\nWhen is the last paper due, "
        "as YYYY-MM-DD?",
        day,
        steps,
        "Check the weekday of each deadline, and that mail days came after the count.",
    )


def intestacy(rng: Random, level: int) -> Problem:
    names = iter(NAMES)
    heir, share = "the deceased", Fraction(1)
    lines, steps = list[str](), list[str]()
    for depth in range(min(level + 1, 4)):
        children = [next(names) for _ in range(3)]
        last = depth == min(level, 3)
        fates = [
            "survives" if last else "died earlier",
            *(rng.choice(("survives", "survives", "disclaims", "died earlier")) for _ in range(2)),
        ]
        order = rng.sample(range(3), 3)
        lines.append(f"Children of {heir}: {listed(f'{children[n]} ({fates[n]})' for n in order)}.")
        share /= 1 + fates[1:].count("survives")
        heir = children[0]
        steps.append(f"{heir}'s line takes {share} of the descendants' part.")
    estate, debts, first = (
        rng.randint(40, 90 * level) * 10_000,
        rng.randint(1, 9) * 7000,
        rng.choice((50_000, 75_000)),
    )
    part = Fraction(estate - debts - first, 2)
    return Problem(
        f"{_ONLY}An estate of ${estate} first pays debts of ${debts}. The spouse takes ${first} and half of "
        "the rest. The remainder goes in equal shares to the children's lines, and so on downward. Whoever "
        "died earlier or disclaims is replaced by their children; a line with no taker is ignored. Nobody "
        f"has other children.\n{bullets(lines)}\nHow many dollars does {heir} take, rounded down?",
        int(part * share),
        [f"The descendants share ${part}.", *steps],
        "Check that the shares of all takers add up to the descendants' part.",
    )


def shared_fault(rng: Random, level: int) -> Problem:
    weights = [1] * (level + 2)
    for _ in range(20 - len(weights)):
        weights[rng.choice([0, 1, 1, *range(1, len(weights))])] += 1
    own, *faults = (5 * weight for weight in weights)
    economic, other, cap = (
        rng.randint(2, 18) * 20_000,
        rng.randint(2, 18) * 20_000,
        rng.choice((100_000, 200_000)),
    )
    rows = [
        (name, fault, rng.choice(("yes", "yes", "no")) if n else "yes")
        for n, (name, fault) in enumerate(zip(NAMES, faults, strict=False))
    ]
    rows[-1] = (rows[-1][0], rows[-1][1], "no")
    unpaid = sum(fault for _, fault, solvent in rows if solvent == "no")
    bearers = sum(fault for _, fault, solvent in rows if solvent == "yes" and fault >= own)
    first = faults[0]
    extra = Fraction(economic * unpaid * first, 100 * (bearers + own)) if first >= own else Fraction(0)
    base = Fraction((economic + min(other, cap)) * first, 100)
    return Problem(
        f"{_ONLY}The plaintiff, {own}% at fault, proves ${economic} of economic loss and ${other} for pain; "
        f"pain is capped at ${cap} before apportionment. Each defendant owes their percentage of both sums. "
        "An "
        "insolvent defendant's share of economic loss alone is spread, in proportion to fault, over the "
        "plaintiff and those solvent defendants at least as much at fault as the plaintiff.\n"
        f"{table('defendant,fault,solvent', rows)}\nHow many dollars does {NAMES[0]} owe, rounded down?",
        int(base + extra),
        [
            *(
                f"{name}, {fault}%, "
                f"{'cannot pay' if solvent == 'no' else 'shares' if fault >= own else 'is exempt'}."
                for name, fault, solvent in rows
            ),
            f"{NAMES[0]}'s own share is ${base}.",
            f"Of the insolvent {unpaid}%, {NAMES[0]} bears ${float(extra):.2f}.",
        ],
        "Check who shares the insolvent part, and that it leaves out damages for pain.",
    )


def lien_priority(rng: Random, level: int) -> Problem:
    days = rng.sample(range(1, 90), level + 2)
    rows = [
        (
            name,
            rng.choice(("loan", "loan", "purchase", "purchase", "tax")),
            day,
            day + rng.randint(1, 40),
            rng.randint(2, 15) * 10,
        )
        for name, day in zip(NAMES, days, strict=False)
    ]
    ranked = sorted(
        rows, key=lambda r: (r[1] != "tax", r[2] if r[1] == "purchase" and r[3] - r[2] <= 20 else r[3], r[0])
    )
    proceeds = sum(row[4] for row in ranked[: rng.randint(1, len(rows) - 1)]) + rng.randint(1, 19)
    left, paid = proceeds, dict[str, int]()
    for name, *_, amount in ranked:
        paid[name] = min(left, amount)
        left -= paid[name]
    return Problem(
        f"{_ONLY}Tax liens rank above all others. Otherwise liens rank by filing day, but a purchase lien "
        "filed within 20 days of attaching ranks from the day it attached. Ties go alphabetically. A sale "
        f"yields {proceeds}.\n{table('creditor,kind,attached,filed,owed', rows)}\nWhat is each paid? Give "
        "the amounts in the table's order, separated by commas.",
        listed(paid[row[0]] for row in rows),
        [f"Next is {name}, who is paid {amount}." for name, amount in paid.items()],
        "Check each purchase lien's 20 days, and that the payments add up to the proceeds.",
    )


def sentencing(rng: Random, level: int) -> Problem:
    rows = [
        (
            rng.choice("XYZ"[: 1 + (level + 1) // 2]),
            rng.randint(2, 16) * 6,
            rng.choice(("yes", "no")),
            rng.choice(("plea", "trial")),
        )
        for _ in range(1 + 2 * level)
    ]
    custody = rng.randint(2, 7)
    longest: dict[str, int] = {}
    steps: list[str] = []
    for incident, base, weapon, verdict in rows:
        months = base + 12 * (weapon == "yes")
        months = max(months * 2 // 3 if verdict == "plea" else months, 30 * (weapon == "yes"))
        longest[incident] = max(longest.get(incident, 0), months)
        steps.append(f"The count of {base} months in incident {incident} becomes {months}.")
    total = min(sum(longest.values()), 2 * max(longest.values()))
    return Problem(
        f"{_ONLY}A weapon adds 12 months to a count. A plea then takes off a third, but a count with a "
        "weapon is never under 30 months. Counts from one incident run concurrently, and incidents "
        f"consecutively, up to twice the longest count. Then credit {custody} months in custody.\n"
        f"{table('incident,months,weapon,conviction', rows)}\nHow many months remain?",
        total - custody,
        [*steps, f"The incidents give {listed(longest.values())}, so {total} months before credit."],
        "Check the minimum for weapons after each discount, and the overall limit.",
    )


def shareholder_vote(rng: Random, level: int) -> Problem:
    people = NAMES[: 2 + 2 * level]
    rows = [
        (
            name,
            rng.randint(1, 19) * 10,
            rng.choice("AAB"),
            rng.choice(("no", "no", "no", "yes")),
            rng.choice(("for", "against", *rng.choices(people[:n] or ("for",), k=2))),
        )
        for n, name in enumerate(people)
    ]
    cast: dict[str, str | None] = {}
    totals, steps = {"for": 0, "against": 0}, list[str]()
    for name, shares, kind, interested, vote in rows:
        cast[name] = side = None if interested == "yes" else cast.get(vote, vote)
        votes = min(shares * (3 if kind == "B" else 1), 300)
        if side:
            totals[side] += votes
        steps.append(f"{name}: {f'{votes} votes {side}' if side else 'not counted'}.")
    return Problem(
        f"{_ONLY}An A share has 1 vote and a B share 3, up to 300 votes for one holder's own shares. A name "
        "under vote is a proxy: the shares follow that holder's vote, through any further proxies. An "
        "interested holder's shares are void, and so is any proxy that reaches such a holder.\n"
        f"{table('holder,shares,class,interested,vote', rows)}\nHow many votes are for, and how many "
        "against? Give the two numbers, separated by a semicolon.",
        f"{totals['for']}; {totals['against']}",
        steps,
        "Follow each chain of proxies again, looking for an interested holder.",
    )


def tax_residence(rng: Random, level: int) -> Problem:
    day, trips = rng.randint(-25, -5), list[tuple[int, int, str]]()
    for _ in range(2 * level):
        end = day + rng.choice((1, *(rng.randint(8, 40) for _ in range(3))))
        trips.append((day, end, rng.choice(("work", "work", "study", "treatment"))))
        day = end + rng.randint(3, 20)
    total, steps = Fraction(0), list[str]()
    for start, end, purpose in trips:
        nights = 0 if end - start < 2 else max(min(end, 365) - max(start, 0), 0)
        counted = {
            "work": Fraction(nights),
            "study": Fraction(nights, 2),
            "treatment": Fraction(max(nights - 14, 0)),
        }[purpose]
        total += counted
        steps.append(
            f"The stay from {_day(start)} has {nights} days that can count, and counts {float(counted):g}."
        )
    return Problem(
        f"{_ONLY}For tax residence in 2031, count days of that year in the country, with the day of arrival "
        "and without the day of departure. A stay of a single night is transit and does not count. Study "
        "days count half. Of a stay for treatment, the first 14 days in 2031 do not count.\n"
        f"{table('arrived,left,purpose', ((_day(a), _day(b), p) for a, b, p in trips))}\nHow many days "
        "count, with the total rounded down?",
        int(total),
        steps,
        "Check the lengths of the months, and the stay that crosses New Year.",
    )


GENERATORS = (
    limitation,
    filing_chain,
    intestacy,
    shared_fault,
    lien_priority,
    sentencing,
    shareholder_vote,
    tax_residence,
)
