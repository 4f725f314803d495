"""Deduction under constraints."""

from collections import Counter
from itertools import combinations, permutations, product
from random import Random

from .problem import NAMES, Problem, bullets, listed


def knights(rng: Random, level: int) -> Problem:
    people = NAMES[: level + 2]
    forms = ("{} and {} are the same kind", "{} or {} is a knave", "{} is a knight and {} is a knave")
    while True:
        worlds = list(product((True, False), repeat=len(people)))
        lines, steps = list[str](), list[str]()
        for speaker, name in enumerate(people):
            # A small model can argue without end over what a knave says of itself.
            subjects = [n for n in range(len(people)) if n != speaker or level > 2]
            form, (a, b) = rng.randrange(3), rng.sample(subjects, 2)
            worlds = [
                w for w in worlds if w[speaker] == (w[a] == w[b], not (w[a] and w[b]), w[a] > w[b])[form]
            ]
            lines.append(f"{name}: {forms[form].format(people[a], people[b])}.")
            steps.append(f"{name}'s statement leaves {len(worlds)} of the possible assignments.")
        if len(worlds) == 1 and any(worlds[0]):
            break
    return Problem(
        f"Knights always tell the truth and knaves always lie; 'or' includes both.\n{bullets(lines)}\n"
        "Who are the knights? List them alphabetically, separated by commas.",
        listed(name for name, knight in zip(people, worlds[0], strict=True) if knight),
        steps,
        "Test every statement against the final assignment.",
    )


def queue_order(rng: Random, level: int) -> Problem:
    people = NAMES[: min(level + 2, 7)]
    truth = rng.sample(range(len(people)), len(people))
    orders = list(permutations(range(len(people))))
    lines, steps = list[str](), list[str]()
    while len(orders) > 1:
        a, b = sorted(rng.sample(range(len(people)), 2), key=truth.__getitem__)
        gap = truth[b] - truth[a]
        if rng.random() < 0.5:
            clue, left = f"{people[a]} is somewhere ahead of {people[b]}.", [o for o in orders if o[a] < o[b]]
        else:
            clue = f"{people[min(a, b)]} and {people[max(a, b)]} have exactly {gap - 1} others between them."
            left = [o for o in orders if abs(o[a] - o[b]) == gap]
        if len(left) < len(orders):
            orders = left
            lines.append(clue)
            steps.append(f"'{clue}' leaves {len(left)} of the orders.")
    return Problem(
        f"{listed(people)} stand in a queue.\n{bullets(lines)}\nList them from the front, separated by "
        "commas.",
        listed(name for _, name in sorted(zip(truth, people, strict=True))),
        steps,
        "Read each clue again against the final order.",
    )


def truth_count(rng: Random, level: int) -> Problem:
    letters = "PQRSTUV"[: level + 2]
    worlds = list(product((False, True), repeat=len(letters)))
    lines, steps = list[str](), list[str]()
    for _ in range(level + 1):
        parts = [(n, rng.random() < 0.5) for n in rng.sample(range(len(letters)), 3)]
        words = [("" if wanted else "not ") + letters[n] for n, wanted in parts]
        (a, x), (b, y), (c, z) = parts
        worlds = [w for w in worlds if w[a] != x or (w[b] == y) != (w[c] == z)]
        lines.append(f"If {words[0]}, then exactly one of: {words[1]}; {words[2]}.")
        steps.append(f"Condition {len(lines)} leaves {len(worlds)} assignments.")
    return Problem(
        f"How many assignments of true or false to {listed(letters)} satisfy all of these?\n{bullets(lines)}",
        len(worlds),
        steps,
        "Check the cases in which a condition holds because its premise is false.",
    )


def rule_chain(rng: Random, level: int) -> Problem:
    facts = rng.sample("ABCDEFGHJKLMNPQRSTUVW", 3 + 3 * level)
    chain = facts[: rng.randint(2 + 2 * level, 1 + 3 * level)]
    rules = [(rng.sample(chain[max(n - 4, 0) : n], 2), chain[n]) for n in range(2, len(chain))]
    rules += [
        ([rng.choice(chain), rng.choice([f for f in facts[len(chain) :] if f != fact])], fact)
        for fact in facts[len(chain) :]
    ]
    rules += [(three[:2], three[2]) for three in (rng.sample(facts, 3) for _ in range(level))]
    rng.shuffle(rules)
    known, steps = set(facts[:2]), list[str]()
    while new := [(needs, fact) for needs, fact in rules if fact not in known and known.issuperset(needs)]:
        known.add(new[0][1])
        steps.append(f"{' and '.join(new[0][0])} give {new[0][1]}.")
    lines = (f"If {needs[0]} and {needs[1]}, then {fact}." for needs, fact in rules)
    return Problem(
        f"{facts[0]} and {facts[1]} are true.\n{bullets(lines)}\n"
        "Which letters must be true? List them all alphabetically, separated by commas.",
        listed(sorted(known)),
        steps,
        "Go through the rules once more, until none adds a letter.",
    )


def self_reference(rng: Random, level: int) -> Problem:
    count = level + 2
    while True:
        worlds = list(product((False, True), repeat=count))
        lines, steps = list[str](), list[str]()
        for n in range(count):
            form, k = rng.randrange(3), rng.randint(1, count)
            texts = (
                f"At least {k} of these are true",
                f"Exactly {k} of these are false",
                f"Statement {k} is false",
            )
            worlds = [w for w in worlds if w[n] == (sum(w) >= k, count - sum(w) == k, not w[k - 1])[form]]
            lines.append(f"{n + 1}. {texts[form]}.")
            steps.append(f"Statement {n + 1} agrees with its own truth in {len(worlds)} of the cases left.")
        if len(worlds) == 1 and any(worlds[0]):
            break
    return Problem(
        "\n".join([*lines, "Which statements are true? List their numbers in order, separated by commas."]),
        listed(n + 1 for n, true in enumerate(worlds[0]) if true),
        steps,
        "Check that each statement taken as false really is false.",
    )


def room_assignment(rng: Random, level: int) -> Problem:
    people = NAMES[: level + 3]
    rooms = [n % 3 for n in range(len(people))]
    pairs = [(a, b) for a, b in combinations(range(len(people)), 2) if rooms[a] != rooms[b]]
    apart = sorted(rng.sample(pairs, 2 * level + rng.randint(0, 2)))
    partial: list[tuple[int, ...]] = [()]
    steps: list[str] = []
    for n, name in enumerate(people):
        partial = [
            (*p, room) for p in partial for room in range(3) if all(p[a] != room for a, b in apart if b == n)
        ]
        steps.append(f"Up to {name} there are {len(partial)} ways.")
    return Problem(
        f"Each of {listed(people)} goes in one of 3 numbered rooms; a room may stay empty. These pairs "
        f"cannot share: {listed(f'{people[a]}-{people[b]}' for a, b in apart)}. How many assignments are "
        "there?",
        len(partial),
        steps,
        "Check the cases in which two of a person's rivals share a room.",
    )


def take_away(rng: Random, level: int) -> Problem:
    moves = sorted([1, *rng.sample(range(3, 5 + 2 * level), 1 + level // 2)])
    largest = rng.randint(2 + 7 * level, 4 + 9 * level)
    losing: list[int] = []
    for pile in range(largest + 1):
        if not any(pile - move in losing for move in moves):
            losing.append(pile)
    return Problem(
        "Two players take turns to remove stones from a pile; a move removes one of these amounts: "
        f"{listed(moves)}. Whoever takes the last stone wins. Add up the pile sizes from 1 to {largest} at "
        "which the player to move loses against best play. What is the sum?",
        sum(losing),
        [f"A size loses when no move reaches a losing size. Those are {listed(losing)}."],
        "Check that no move leads from one losing size to another.",
    )


def runoff(rng: Random, level: int) -> Problem:
    standing = list("ABCDEFG"[: level + 2])
    ballots = [(rng.randint(2, 19), rng.sample(standing, len(standing))) for _ in range(2 + 2 * level)]
    out, steps = list[str](), list[str]()
    while standing:
        votes: Counter[str] = Counter()
        for count, ranking in ballots:
            votes[next(name for name in ranking if name in standing)] += count
        steps.append(f"Votes: {listed(f'{name} {votes[name]}' for name in standing)}.")
        out.append(min(standing, key=votes.__getitem__))
        standing.remove(out[-1])
    lines = (f"{count} voters: {' > '.join(ranking)}" for count, ranking in ballots)
    return Problem(
        "Each round, every ballot counts for its best remaining candidate, and the one with the fewest "
        f"votes leaves (in a tie, the first alphabetically).\n{bullets(lines)}\nList the candidates in the "
        "order they leave, ending with the winner, separated by commas.",
        listed(out),
        steps,
        "Check that each round's votes add up to the number of voters.",
    )


GENERATORS = (
    knights,
    queue_order,
    truth_count,
    rule_chain,
    self_reference,
    room_assignment,
    take_away,
    runoff,
)
