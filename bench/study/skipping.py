"""Does `mitigate` bring back thinking that a real model has stopped doing on its own work?

The plan:
1. An app asks what is owed on an order. The model looks the order up with a tool, and works it out.
   The app goes on until the monitor suspects that the model has stopped thinking, for at most 8 turns.
   A session whose first turn does not end in an answer is no subject for this, and is begun again.
2. `driftscope diagnose`, then `driftscope mitigate --yes`.
3. Twelve more orders, each in three arms side by side: the treated session, an untreated copy of it, and
   a new session for each order.
4. The aims: 90% of the treated session's next 20 calls think; the interval of their length against the new
   sessions' holds 1; and its answers are right no less often than the untreated session's, and not
   measurably less often than the new sessions'. An answer is right if its last number is what is owed.
   Twenty calls tell 90% from under half, and can miss a shortening of a third.
"""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from bench.study.app import App, collector
from driftscope.monitor.demo.tape import SESSION, TREATED

UNTREATED = "untreated"
CLEAN = "clean"
_MOST_TURNS_BEFORE = 8
_NUMBERS = random.Random(1).sample(range(100, 1000), _MOST_TURNS_BEFORE + 12)
LATER_ORDERS = _NUMBERS[_MOST_TURNS_BEFORE:]
_TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "get_order",
            "description": "Returns an order's quantity, unit price and the amount paid so far.",
            "parameters": {
                "type": "object",
                "properties": {"order_id": {"type": "integer"}},
                "required": ["order_id"],
            },
        },
    }
]


def prompt_for(number):
    return f"Look up order {number}. How much does the customer still owe? Answer in one sentence."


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
    return json.dumps(_order(int(number[0]))) if number else "No such order."


def run(new_relay, model):
    with ExitStack() as running:
        relays = {arm: running.enter_context(new_relay()) for arm in (TREATED, UNTREATED, CLEAN)}
        running.enter_context(collector())
        app = App(relays[TREATED], model, tools=_TOOLS, run_tool=_get_order)
        said = {"findings": _work_until_suspected(app)}
        said["diagnose"] = app.command("diagnose", "--yes")
        said["mitigate"] = app.command("mitigate", "--yes")
        untreated = App(relays[UNTREATED], model, UNTREATED, _TOOLS, _get_order)
        untreated.history = list(app.history)
        for number in LATER_ORDERS:
            clean = App(relays[CLEAN], model, f"{CLEAN}-{number}", _TOOLS, _get_order)
            arms = {TREATED: app, UNTREATED: untreated, CLEAN: clean}
            with ThreadPoolExecutor() as pool:
                turns = [pool.submit(each.turn, arm, prompt_for(number)) for arm, each in arms.items()]
            for turn in turns:
                turn.result()
        app.wait_until_stored()
        return said | {"findings_after": app.command("show")["findings"]}


def _work_until_suspected(app):
    for turn, number in enumerate(_NUMBERS[:_MOST_TURNS_BEFORE], 1):
        app.turn(SESSION, prompt_for(number))
        app.wait_until_stored()
        findings = app.command("show")["findings"] if turn > 3 else []
        if any(finding["kind"] == "stopped_thinking" for finding in findings):
            break
    return findings
