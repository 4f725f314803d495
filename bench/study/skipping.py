"""Does `mitigate` bring back thinking that a real model has stopped doing on its own work?

The plan:
1. An app asks what is owed on an order. The model looks the order up with one tool, and answers with another.
   The app goes on until the monitor suspects that the model has stopped thinking, for at most 8 turns.
   A session whose first turn does not end in the right answer is no subject for this, and is begun again.
2. `driftscope diagnose`, then `driftscope mitigate --yes`.
3. Twenty more orders, each in three arms side by side: the treated session, an untreated copy of it, and
   a new session for each order.
4. The aims: 90% of the treated session's next 20 calls think; the interval of their length against the new
   sessions' holds 1; and its answers are right no less often than the untreated session's, and not
   measurably less often than the new sessions'. An answer is right if its last number is what is owed.
   Twenty calls tell 90% from under half, and can miss a shortening of a third.
5. Added afterwards, as an opened thought often ended with no reply: the treated arm once more, in an app
   that then asks again.

Of three discarded starts, two never answered their first turn. The third kept answers as tool calls, and then
only every other step skipped. The cue's words matter: after "I" alone, in place of its own "I need to", the
model claimed to have looked the order up. Putting its thoughts back as well did not prevent empty replies.
"""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from bench.study.app import FINAL_ANSWER, App, collector
from driftscope import otel
from driftscope.monitor.demo.tape import SESSION, TREATED

UNTREATED = "untreated"
CLEAN = "clean"
RETRYING = "treated, retrying"
_MOST_TURNS_BEFORE = 8
_NUMBERS = random.Random(1).sample(range(100, 1000), _MOST_TURNS_BEFORE + 20)
LATER_ORDERS = _NUMBERS[_MOST_TURNS_BEFORE:]


def _tool(name, purpose, parameter, **schema):
    parameters = {"type": "object", "properties": {parameter: schema}, "required": [parameter]}
    function = {"name": name, "description": purpose, "parameters": parameters}
    return {"type": "function", "function": function}


_TOOLS = [
    _tool(
        "get_order",
        "Returns an order's quantity, unit price and the amount paid so far.",
        "order_id",
        type="integer",
    ),
    _tool(
        FINAL_ANSWER,
        "Provides a final answer to the given problem.",
        "answer",
        type="string",
        description="The final answer to the problem",
    ),
]


def prompt_for(number):
    return f"How much is still owed on order {number}? Look it up first."


def is_right(number, answer):
    order = _order(number)
    numbers = [float(each) for each in re.findall(r"\d+(?:\.\d+)?", answer) if each != str(number)]
    return numbers[-1:] == [order["quantity"] * order["unit_price"] - order["paid"]]


def _order(number):
    draw = random.Random(number)
    quantity = draw.randint(3, 9)
    price = draw.randint(12, 39)
    paid = draw.randint(5, quantity * price - 5)
    return {"order_id": number, "quantity": quantity, "unit_price": price, "paid": paid}


def _get_order(arguments):
    number = re.search(r"\d+", arguments)
    return f"Observation:\n{json.dumps(_order(int(number[0])))}" if number else "No such order."


def run(new_relay, model):
    with ExitStack() as running:
        relays = {arm: running.enter_context(new_relay()) for arm in (TREATED, UNTREATED, CLEAN)}
        running.enter_context(collector())
        app = App(relays[TREATED], model, tools=_TOOLS, run_tool=_get_order)
        said = {"findings": _work_until_suspected(app)}
        turns_before = sum(message["role"] == "user" for message in app.history)
        said["diagnose"] = app.command("diagnose", "--yes")
        said["mitigate"] = app.command("mitigate", "--yes")
        if not any(remedy["outcome"] == "applied" for remedy in said["mitigate"]["remedies"]):
            return said
        untreated = App(relays[UNTREATED], model, UNTREATED, _TOOLS, _get_order)
        untreated.go_on_from(app)
        for number in LATER_ORDERS:
            clean = App(relays[CLEAN], model, f"{CLEAN}-{number}", _TOOLS, _get_order)
            arms = {TREATED: app, UNTREATED: untreated, CLEAN: clean}
            with ThreadPoolExecutor() as pool:
                turns = [pool.submit(each.turn, arm, prompt_for(number)) for arm, each in arms.items()]
            for turn in turns:
                turn.result()
        app.wait_until_stored()
        said["findings_after"] = app.command("show")["findings"]
        _work_with_retries(App(relays[TREATED], model, "retrying", _TOOLS, _get_order), app, turns_before)
        return said


def _work_with_retries(app, treated, turns_before):
    """From the same point of the same session, with the same remedy."""
    for number in _NUMBERS[:turns_before]:
        app.turn(SESSION, prompt_for(number))
    otel.subject(app.session).treat(otel.subject(treated.session).profile().treatment)
    app.retries = 2
    for number in LATER_ORDERS:
        app.turn(RETRYING, prompt_for(number))


def _work_until_suspected(app):
    for turn, number in enumerate(_NUMBERS[:_MOST_TURNS_BEFORE], 1):
        app.turn(SESSION, prompt_for(number))
        app.wait_until_stored()
        findings = app.command("show")["findings"] if turn > 3 else []
        if any(finding["kind"] == "stopped_thinking" for finding in findings):
            break
    return findings
