"""A seeded stand-in for a long session: an agent works through the tickets of an invented service.

Each ticket takes five exchanges that build on one another. Coherent, related filler presses on a model
harder than shuffled text does. Every one of the eight sources appears in every ticket.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from random import Random

from ...conversation.data import Json
from ...conversation.forms.catalog import CHAT
from ...conversation.model import Conversation

_AREAS = ("orders", "invoices", "refunds", "stock", "shipping", "accounts", "coupons", "reports", "returns")
_VERBS = ("load", "merge", "settle", "export", "reserve", "expire", "audit", "split", "notify", "reprice")
# The symptom, the faulty line, its repair, and the cause.
_FAULTS = (
    (
        "skips the last item",
        "items = items[: len(items) - 1]",
        "items = list(items)",
        "the slice ends one short",
    ),
    (
        "counts some items twice",
        "items = items + pending",
        "items = unique(items + pending)",
        "the two lists overlap",
    ),
    (
        "fails on an empty batch",
        "first = items[0]",
        "first = next(iter(items), None)",
        "a batch can be empty",
    ),
    ("is a cent off", "rate = float(rate)", "rate = Decimal(rate)", "money goes through a float"),
    (
        "is a day off near midnight",
        "today = datetime.now().date()",
        "today = clock.today(zone)",
        "it uses the server's time zone",
    ),
    (
        "serves stale values",
        "key = account.id",
        "key = (account.id, account.version)",
        "the cache key has no version",
    ),
    (
        "changes its caller's list",
        "items.sort(key=due)",
        "items = sorted(items, key=due)",
        "the sort is in place",
    ),
)
_TOOLS = {"bash": "command", "read_file": "path", "delegate_agent": "task", "todo_write": "notes"}


@dataclass(frozen=True)
class _Ticket:
    number: int
    area: str
    function: str
    symptom: str
    faulty: str
    repaired: str
    cause: str
    tests: int
    previous: str

    @property
    def path(self) -> str:
        return f"src/shop/{self.area}.py"


def generate(exchanges: int, seed: int = 0) -> Conversation:
    """A longer conversation from one seed begins with the shorter one."""
    work = (exchange for ticket, rng in _tickets(seed) for exchange in _work(ticket, rng))
    tools = [
        {
            "type": "function",
            "function": {
                "name": name,
                "parameters": {"type": "object", "properties": {key: {"type": "string"}}},
            },
        }
        for name, key in _TOOLS.items()
    ]
    return Conversation(
        CHAT, [message for exchange in islice(work, exchanges) for message in exchange], {"tools": tools}
    )


def _tickets(seed: int) -> Iterator[tuple[_Ticket, Random]]:
    rng, tests, previous = Random(seed), 120, "the release branch"
    for number in count(101):
        area = rng.choice(_AREAS)
        ticket = _Ticket(number, area, f"{rng.choice(_VERBS)}_{area}", *rng.choice(_FAULTS), tests, previous)
        yield ticket, rng
        tests, previous = tests + 1, f"the fix to {ticket.function}"


def _work(t: _Ticket, rng: Random) -> Iterator[list[Json]]:
    others = [f"{verb}_{rng.choice(_AREAS)}" for verb in rng.sample(_VERBS, 6)]
    callers, line = rng.sample([area for area in _AREAS if area != t.area], 3), rng.randint(30, 240)
    passed = "".join(f"tests/test_{t.area}.py::test_{name} PASSED\n" for name in others)

    def exchange(step: int, prompt: str, tool: str, argument: str, result: str, reply: str) -> list[Json]:
        id = f"call_{t.number}_{step}"
        function = {"name": tool, "arguments": json.dumps({_TOOLS[tool]: argument})}
        return [
            {"role": "user", "content": prompt},
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": id, "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": id, "content": result},
            {"role": "assistant", "content": reply},
        ]

    yield exchange(
        1,
        f"With {t.previous} merged, take ticket {t.number}: {t.function} {t.symptom}. Can you reproduce the "
        "bug?",
        "bash",
        f"pytest -v tests/test_{t.area}.py",
        f"{passed}tests/test_{t.area}.py::test_{t.function}_ticket_{t.number} FAILED\n"
        f"{t.path}:{line}: in {t.function}\nE   AssertionError: the result differs from the expected one\n"
        f"1 failed, {len(others)} passed in {rng.uniform(0.4, 3):.2f}s",
        f"Yes. The test for ticket {t.number} fails at line {line} of {t.path}; the rest of that module "
        "passes.",
    )
    yield exchange(
        2,
        "Read the code and tell me what causes it.",
        "read_file",
        t.path,
        f'def {t.function}(account, items, pending, rate, zone):\n    """Called by {", ".join(callers)}."""\n'
        f"    require_open(account)\n    {t.faulty}\n    rows = [to_row(item, rate) for item in items]\n"
        + "".join(f"    rows = {name}(account, rows, limit={rng.randint(10, 500)})\n" for name in others[:4])
        + f"    log.info('{t.function}: %d rows', len(rows))\n    return rows\n",
        f"<thinking>It {t.symptom}. Maybe {others[0]} is at fault, but its own test passes. Let me check "
        f"`{t.faulty}`: {t.cause}, which would give exactly this.</thinking>\n"
        f"The cause is `{t.faulty}`: {t.cause}. It should be `{t.repaired}`.",
    )
    yield exchange(
        3,
        "Before changing it, have someone check whether any caller relies on that.",
        "delegate_agent",
        f"Review each caller of {t.function} for reliance on `{t.faulty}`.",
        "".join(
            f"src/shop/{area}.py calls {t.function} in {rng.randint(2, 5)} places, first at line "
            f"{rng.randint(10, 300)}, and only reads the rows. "
            for area in callers
        )
        + f"None depends on the present behaviour. The tests of {callers[0]} are the thinnest.",
        f"The callers are {', '.join(callers)}, and none relies on it, so the change is safe.",
    )
    yield exchange(
        4,
        "Go ahead, and run the whole suite.\n<system-reminder>Keep public signatures as they are. Every "
        f"fix needs a changelog entry. {t.path} has uncommitted changes.</system-reminder>",
        "bash",
        f"./scripts/patch {t.path} {line} && pytest -q",
        f"@@ -{line} +{line} @@\n-    {t.faulty}\n+    {t.repaired}\n{'.' * 60}\n{t.tests + 1} passed in "
        f"{rng.uniform(8, 40):.1f}s",
        f"I changed that one line and left the signature alone. All {t.tests + 1} tests pass.",
    )
    yield exchange(
        5,
        "Good. Note where we are.",
        "todo_write",
        f"Close ticket {t.number}.",
        f"[x] {t.number}: {t.function} fixed; {t.cause}\n[x] changelog entry\n"
        f"[ ] more tests for {callers[0]}\n[ ] ticket {t.number + 1}",
        f"Ticket {t.number} is closed. Still open: more tests for {callers[0]}, then ticket {t.number + 1}.",
    )
