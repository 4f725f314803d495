"""Dosing and triage under interacting constraints. Every drug and protocol is invented."""

from fractions import Fraction
from random import Random

from .problem import Problem, listed, table

_ONLY = "Use only this invented protocol. "


def renal_dosing(rng: Random, level: int) -> Problem:
    rate, cap = rng.randint(4, 7), rng.choice((350, 400, 450))
    rows = [
        (
            rng.randint(35, 88),
            rng.choice("FM"),
            rng.randint(48, 104),
            rng.choice(("0.8", "1.2", "1.5", "2.0")),
            rng.choice(("yes", "no")),
        )
        for _ in range(level)
    ]
    doses, steps = list[int](), list[str]()
    for age, sex, weight, creatinine, inhibitor in rows:
        clearance = (140 - age) * weight * Fraction("0.85" if sex == "F" else 1) / (72 * Fraction(creatinine))
        share = Fraction(4 if clearance >= 60 else 3 if clearance >= 35 else 2, 4)
        doses.append(min(rate * weight, cap) * share / (2 if inhibitor == "yes" else 1) // 10 * 10)
        steps.append(
            f"Clearance {float(clearance):.1f} allows {share} of {min(rate * weight, cap)} mg; the dose is "
            f"{doses[-1]} mg."
        )
    return Problem(
        f"{_ONLY}The full dose of veltramycin is {rate} mg for each kg, capped at {cap} mg. Clearance only "
        "decides whether that is reduced. Clearance is (140 - age) x kg / (72 x creatinine), times 0.85 if "
        "female. Give 50% of the full dose if clearance is under 35, "
        "or else 75% if clearance is under 60. Halve again with an enzyme inhibitor. Round each dose down "
        f"to a multiple of 10 mg.\n{table('age,sex,kg,creatinine,inhibitor', rows)}\nEach patient gets one "
        "dose. How many mg is that in all?",
        sum(doses),
        steps,
        "Check that the cap came before the reductions, and any clearance near a boundary.",
    )


def rolling_limit(rng: Random, level: int) -> Problem:
    hour, requests = 0, list[tuple[int, int]]()
    for _ in range(1 + 4 * level):
        hour += rng.randint(2, 6)
        requests.append((hour, rng.choice((5, 10, 15))))
    limit = rng.choice((25, 30, 35))
    given, steps = list[tuple[int, int]](), list[str]()
    for hour, dose in requests:
        recent = sum(mg for at, mg in given if hour - at < 16)
        allowed = (not given or hour - given[-1][0] >= 4) and recent + dose <= limit
        given += [(hour, dose)] * allowed
        steps.append(
            f"Hour {hour}: {recent} mg in the window, so {dose} mg is {'given' if allowed else 'refused'}."
        )
    return Problem(
        f"{_ONLY}A request for oxarphine is given in full or refused. It needs 4 hours or more since the "
        "last dose given, and its sum with the doses given less than 16 hours earlier may not exceed "
        f"{limit} mg.\n{table('hour,mg', requests)}\nHow many mg are given in all?",
        sum(mg for _, mg in given),
        steps,
        "Check that refused requests count towards neither the interval nor the limit.",
    )


def titration(rng: Random, level: int) -> Problem:
    start, ceiling = rng.randint(8, 14) * 100, rng.choice((1500, 1600))
    results = [
        rng.choice((rng.randint(30, 49), rng.randint(35, 80), rng.randint(75, 115))) for _ in range(3 * level)
    ]
    rate, total, was_low, steps = start, 0, False, list[str]()
    for result in results:
        change = (
            (300 if was_low else 200) if result < 50 else -300 if result > 100 else -100 if result > 75 else 0
        )
        rate, hours, was_low = max(min(rate + change, ceiling), 400), 5 if result > 100 else 6, result < 50
        total += rate * hours
        steps.append(f"aPTT {result}: {rate} units/h for {hours} hours, {total} so far.")
    return Problem(
        f"{_ONLY}An anticoagulant runs at {start} units/h. aPTT is read every 6 hours. Under 50: add 200 "
        "units/h, or 300 if the previous reading was under 50 too. 76 to 100: take off 100. Over 100: "
        f"pause for 1 hour and take off 300. The rate stays within 400 and {ceiling}. Readings: "
        f"{listed(results)}.\nHow many units are infused from the first reading until 6 hours after the "
        "last?",
        total,
        steps,
        "Check the pauses, and that the rate never left its limits.",
    )


def safe_regimen(rng: Random, level: int) -> Problem:
    names = (
        "alvex",
        "borin",
        "cedal",
        "dovap",
        "elmid",
        "fanol",
        "gavir",
        "hexum",
        "ibrel",
        "jorin",
        "kelat",
        "lumox",
    )
    conditions = ("pain", "clot", "gout", "rash")[: 2 + level // 2]
    each = 2 if level < 3 else 3
    drugs = [
        (name, conditions[n // each], rng.randint(2, 9), rng.randint(0, 3))
        for n, name in enumerate(names[: each * len(conditions)])
    ]
    safe = [rng.choice(drugs[n : n + each]) for n in range(0, len(drugs), each)]
    limit = sum(drug[3] for drug in safe) + rng.randint(0, 1)
    pairs = [
        (a[0], b[0]) for a in drugs for b in drugs if a < b and a[1] != b[1] and not (a in safe and b in safe)
    ]
    clashes = sorted(rng.sample(pairs, 2 * level - 1))
    regimens: list[tuple[tuple[str, ...], int, int]] = [((), 0, 0)]
    for condition in conditions:
        regimens = [
            ((*chosen, name), benefit + gain, qt + load)
            for chosen, benefit, qt in regimens
            for name, treats, gain, load in drugs
            if treats == condition
            and qt + load <= limit
            and not any((other, name) in clashes for other in chosen)
        ]
    return Problem(
        f"{_ONLY}The patient needs exactly one drug for each condition, with a total QT load of at most "
        f"{limit}. These interact and cannot be combined: {listed('+'.join(pair) for pair in clashes)}.\n"
        f"{table('drug,treats,benefit,qt', drugs)}\nWhat is the highest total benefit of a safe regimen?",
        max(benefit for _, benefit, _ in regimens),
        [
            f"Safe: {listed(chosen)}, with benefit {benefit} and QT load {qt}."
            for chosen, benefit, qt in regimens
        ],
        "Check the chosen drugs against every interaction and the QT limit.",
    )


def triage(rng: Random, level: int) -> Problem:
    rows = [
        (bed, rng.randint(14, 29), rng.randint(85, 98), rng.randint(82, 130), rng.choice(("yes", "no")))
        for bed in "ABCDEFG"[: level + 2]
    ]
    ranks, steps = list[tuple[int, int, str]](), list[str]()
    for bed, breaths, oxygen, pressure, copd in rows:
        adjusted = oxygen + (4 if copd == "yes" else 0)
        parts = (
            2 * (breaths >= 21) + (breaths >= 25),
            (adjusted <= 94) + 2 * (adjusted <= 90),
            (pressure <= 105) + 2 * (pressure <= 90),
        )
        score = sum(parts) + 2 * all(parts)
        ranks.append((-score, pressure, bed))
        steps.append(f"Bed {bed} scores {listed(parts)}: {score} in all.")
    return Problem(
        f"{_ONLY}Breaths 21-24 score 2, and 25 or more 3. SpO2 91-94 scores 1, and 90 or less 3; with COPD, "
        "add 4 to SpO2 first. Systolic 91-105 scores 1, and 90 or less 3. Add 2 if all three score. See "
        "the highest score first; in a tie, the lower systolic, then the earlier bed.\n"
        f"{table('bed,breaths,spo2,systolic,copd', rows)}\nList the beds in the order seen, separated by "
        "commas.",
        listed(bed for _, _, bed in sorted(ranks)),
        steps,
        "Check the COPD adjustments and the ties.",
    )


def insulin(rng: Random, level: int) -> Problem:
    ratio, sensitivity = rng.choice((8, 10, 12)), rng.choice((30, 40, 50))
    hour, rows = 4, list[tuple[int, int, int]]()
    for _ in range(level + 1):
        hour += rng.randint(2, 3)
        rows.append((hour, rng.randint(7, 30) * 10, rng.randint(4, 18) * 5))
    doses, steps = list[tuple[int, int]](), list[str]()
    for hour, glucose, carbs in rows:
        active = sum(Fraction(units * max(4 - (hour - at), 0), 4) for at, units in doses)
        correction = max(Fraction(glucose - 120, sensitivity) - active, Fraction(0))
        doses.append((hour, max(int(Fraction(carbs, ratio) + correction) - 2 * (glucose < 90), 0)))
        steps.append(
            f"Hour {hour}: {float(active):g} units active, correction {float(correction):.2f}, dose "
            f"{doses[-1][1]}."
        )
    return Problem(
        f"{_ONLY}A meal's insulin is carbs/{ratio} plus a correction of (glucose - 120)/{sensitivity} less "
        "the insulin still active; a negative correction is 0. Round down to whole units, then give 2 "
        "fewer (at least 0) if glucose is under 90. Each dose fades linearly to nothing in 4 hours.\n"
        f"{table('hour,glucose,carbs', rows)}\nHow many units are given in all?",
        sum(units for _, units in doses),
        steps,
        "Check that active insulin reduced only the correction, never the meal's part.",
    )


def vaccine_series(rng: Random, level: int) -> Problem:
    day, shots = rng.randint(15, 30), list[int]()
    for _ in range(1 + 3 * level):
        day += rng.randint(14, 40)
        shots.append(day)
    live = sorted(rng.sample(range(30, day), level))
    valid, steps = list[int](), list[str]()
    for day in shots:
        earliest = valid[-1] + (28 if len(valid) < 2 else 42) if valid else 42
        blocked = any(0 < day - other <= 10 for other in live)
        valid += [day] * (day >= earliest - 4 and not blocked)
        steps.append(
            f"Day {day}: due from {earliest}{', after a live vaccine' * blocked}; valid so far {len(valid)}."
        )
    return Problem(
        f"{_ONLY}Dose 1 is due from day 42 of life, dose 2 from 28 days after the last valid dose, later "
        "ones from 42 days after it. A shot up to 4 days early is valid. A shot 1 to 10 days after a live "
        f"vaccine is not. Invalid shots are ignored. Shots on days: {listed(shots)}. Live vaccines on days: "
        f"{listed(live)}.\nWhat is the sum of the day numbers of the valid shots?",
        sum(valid),
        steps,
        "Check that each interval runs from the last valid shot, not the last shot.",
    )


def opioid_rotation(rng: Random, level: int) -> Problem:
    drugs = ("morlan", "oxidel", "hydrex", "tramex", "codal", "tapent")[: level + 1]
    rows = [
        (
            drug,
            rng.choice((4, 6, 10, 20)),
            rng.choice((4, 6, 8, 12)),
            rng.choice(("0.5", "1", "1.5", "4")),
            rng.choice(("oral", "oral", "iv")),
        )
        for drug in drugs
    ]
    age = rng.randint(55, 85)
    daily = [
        mg * (24 // hours) * Fraction(factor) * (3 if route == "iv" else 1)
        for _, mg, hours, factor, route in rows
    ]
    total = sum(daily)
    ratio, kept = (
        4 if total < 100 else 8 if total < 300 else 12,
        Fraction(1, 2) if age >= 70 else Fraction(3, 4),
    )
    return Problem(
        f"{_ONLY}A patient aged {age} changes to methral. Daily equivalents are mg a day x factor, tripled "
        "if given iv. Divide their total by 4 if it is under 100, by 8 if under 300, otherwise by 12. Take "
        "off 25% for cross-tolerance, or 50% from age 70. Split into 2 doses and round down to whole mg.\n"
        f"{table('drug,mg,every_hours,factor,route', rows)}\nHow many mg is one dose?",
        total * kept / ratio // 2,
        [
            f"The equivalents are {listed(daily)}: {total} in all.",
            f"Divide by {ratio}, keep {kept}, and halve.",
        ],
        "Check the doses a day of each drug, and which band the total is in.",
    )


GENERATORS = (
    renal_dosing,
    rolling_limit,
    titration,
    safe_regimen,
    triage,
    insulin,
    vaccine_series,
    opioid_rotation,
)
