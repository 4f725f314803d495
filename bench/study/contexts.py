"""The study's conversations: a developer and an agent working through failing tests.

All hold the same kind of text. They differ in size, and in one thing each that might explain a fall.
"""

import random

_CASES = (
    ("invoice", "total", "rounds each line before adding", "add first and round once"),
    ("schedule", "next_slot", "treats the end of a slot as inside it", "use a strict comparison"),
    ("stock", "reserve", "counts returned items twice", "skip returns that were already booked"),
    ("shipping", "fee", "applies the discount after the cap", "apply the cap last"),
    ("payroll", "overtime", "starts the week on Sunday", "start the week on Monday"),
    ("tax", "bracket", "reads the upper limit as inclusive", "make the limit exclusive"),
    ("loan", "interest", "divides by 360", "divide by the days in the year"),
    ("points", "balance", "forgets expired points", "subtract those past their date"),
)


def exchanges(count):
    """(user, assistant, the thinking that the assistant might have shown) for each."""
    rng = random.Random(1)
    for module, function, fault, mend in _CASES[:count]:
        got, wanted, line = rng.randint(100, 499), rng.randint(500, 999), rng.randint(10, 90)
        passed = "".join(f"tests/test_{module}.py::test_case_{n} PASSED\n" for n in range(6))
        user = (
            f"I ran the {module} tests and one fails. What is wrong?\n\n$ pytest tests/test_{module}.py -v\n"
            f"{passed}tests/test_{module}.py::test_{function} FAILED\n"
            f"E   assert {got} == {wanted}\nsrc/{module}.py:{line}: in {function}\n1 failed, 6 passed"
        )
        assistant = (
            f"`{function}` in src/{module}.py {fault}, so it returns {got} where {wanted} is expected. "
            f"At line {line}, {mend}. Then run the tests again."
        )
        thinking = (
            f"The test wants {wanted} and gets {got}. Maybe {function} {fault}. Let me check line {line}. "
            f"Yes, that would give {got}. So the mend is to {mend}."
        )
        yield user, assistant, thinking


def dialogue(count, with_thinking=False):
    return [
        message
        for user, assistant, thinking in exchanges(count)
        for message in (
            {"role": "user", "content": user},
            {
                "role": "assistant",
                "content": f"<think>\n{thinking}\n</think>\n{assistant}" if with_thinking else assistant,
            },
        )
    ]


def as_one_message(count):
    """The same words with no assistant turn to imitate."""
    notes = "\n\n".join(f"{user}\n\nFinding: {assistant}" for user, assistant, _ in exchanges(count))
    return [{"role": "user", "content": f"For background, my notes from today.\n\n{notes}"}]


CONTEXTS = {
    "empty": [],
    "small": dialogue(3),
    "large": dialogue(8),
    "small-with-thinking": dialogue(3, with_thinking=True),
    "small-as-one-message": as_one_message(3),
}
