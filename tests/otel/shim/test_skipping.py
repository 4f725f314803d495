"""An attached app whose model stops thinking, from the free finding to `mitigate`, through the commands."""

import json

import pytest

from driftscope import otel
from driftscope.core.treatment import CUE_NOTE
from driftscope.mitigation.middleware import cue
from tests.otel.shim.test_treatments import talk
from tests.rig.model import Reply, Thinker, ToolCall
from tests.rig.tmux import wait_for

TURNS = 5


def replies_in(request):
    return [message for message in request.body["messages"][:-1] if message["role"] == "assistant"]


def is_opened(request):
    return request.body["messages"][-1]["role"] == "assistant"


CURES = {
    "replay": lambda request: any(message.get("reasoning_content") for message in replies_in(request)),
    "replay as text": lambda request: any("<think>" in message["content"] for message in replies_in(request)),
    "cue": is_opened,
    "cue as note": lambda request: CUE_NOTE in request.last_user_text,
    "effort": lambda request: request.effort == "high",
    "flatten": lambda request: "<earlier_turns>" in request.text,
}


def imitator(is_cured, otherwise=lambda request: Reply("Done.")):
    """It thinks in a fresh context, and after that only if it is cured."""
    thinker = Thinker(tokens=200, noise=0.1, answer=lambda request: "Done.")

    def behaviour(request):
        is_fresh = not replies_in(request) and "<earlier_turns>" not in request.text
        return thinker(request) if is_fresh or is_cured(request) else otherwise(request)

    return behaviour


@pytest.fixture
def stopped(backend, model, monitor):
    """Runs the app, and returns a function that gives it more turns and says in how many it thought."""
    backend.instrument(attach=True)
    history = []

    def work(turns):
        with otel.session("s"):
            talk(model, turns, history, reasoning_effort="low")
        otel.flush()
        wait_for(lambda: (stored := monitor.session("s")) and len(stored.calls) == len(history) // 2)
        return sum(bool(call.reasoning_tokens) for call in monitor.session("s").calls[-turns:])

    return work


def alerts(cli):
    findings = json.loads(cli("show", "s", "--json")[1])["findings"]
    return {finding["kind"]: finding for finding in findings if finding["severity"] != "info"}


def mitigate(cli, *options):
    code, out, err = cli("mitigate", "s", "--yes", "--json", *options)
    assert out, err
    report = json.loads(out)
    return code, report, {remedy["action"]: remedy["outcome"] for remedy in report["remedies"]}


def test_it_is_suspected_for_free_and_diagnosed_in_a_few_short_calls(cli, model, stopped):
    model.behaviour = imitator(lambda request: False)
    assert stopped(TURNS) == 1
    assert "The app drops the model's reasoning" in alerts(cli)["stopped_thinking"]["evidence"][0]
    assert len(model.requests) == TURNS
    code, out, _ = cli("diagnose", "s", "--yes", "--json")
    found = json.loads(out)
    assert (code, found["diagnosis"], found["spent"]["calls"]) == (1, "skipped_thinking", 12)
    assert {request.max_tokens for request in model.requests[TURNS:]} == {32}
    assert list(alerts(cli)) == ["skipped_thinking"]


def test_work_that_needs_no_thinking_is_not_called_skipping(cli, model, stopped):
    thinker = Thinker(tokens=200)
    model.behaviour = lambda request: thinker(request) if request.number == 1 else Reply("Done.")
    stopped(TURNS)
    found = json.loads(cli("diagnose", "s", "--yes", "--json", "--max-calls", 10)[1])
    assert (found["diagnosis"], "skipped_thinking" in alerts(cli)) == ("inconclusive", False)


@pytest.mark.parametrize("cure", CURES)
def test_the_remedy_that_helps_is_deployed_holds_and_can_be_taken_off(cli, model, stopped, cure):
    name = cure.split()[0]
    model.behaviour = imitator(CURES[cure])
    stopped(TURNS)
    code, report, outcomes = mitigate(cli)
    assert (code, outcomes.pop(name), set(outcomes.values()) <= {"no_gain"}) == (0, "applied", True)
    assert (report["compensated"], report["after"]["ratio"] > 0.8) == (name == "effort", True)
    assert "A call changes by" in report["remedies"][-1]["message"]
    assert (stopped(3), alerts(cli)) == (3, {})
    assert json.loads(cli("mitigate", "s", "--remove", name, "--json")[1]) == {"removed": [name]}
    assert stopped(2) == 0


@pytest.mark.parametrize(
    "opened",
    [
        Reply("Done."),
        Reply("Done.", "so be it."),
        Reply("", "Let me see about it. " * 40, tool_calls=[ToolCall("delete_all", {})]),
    ],
    ids=["ignores it", "closes it at once", "goes astray"],
)
def test_no_remedy_is_credited_on_a_model_that_none_helps(cli, model, stopped, opened):
    model.behaviour = imitator(
        lambda _: False, lambda request: opened if is_opened(request) else Reply("Done.")
    )
    stopped(TURNS)
    code, _, outcomes = mitigate(cli)
    assert (code, outcomes) == (1, dict.fromkeys(("replay", "cue", "effort", "flatten"), "no_gain"))
    assert (stopped(1), list(alerts(cli))) == (0, ["skipped_thinking"])
    assert len(model.requests[-1].body["messages"]) == 2 * TURNS + 1


def test_calls_since_the_remedy_are_counted_and_a_relapse_is_suspected_anew(cli, model, stopped):
    model.behaviour = imitator(is_opened)
    stopped(TURNS)
    assert mitigate(cli, "--only", "cue")[2] == {"cue": "applied"}
    stopped(4)
    [finding] = json.loads(cli("show", "s", "--json")[1])["findings"]
    assert (finding["statement"], finding["samples"]) == ("Since the remedy, 4 of 4 calls think", 4)
    cli("mitigate", "s", "--remove", "cue")
    stopped(3)
    assert list(alerts(cli)) == ["stopped_thinking"]


def test_a_model_that_skips_most_steps_is_checked_though_its_last_few_thought(cli, model, stopped):
    model.behaviour = imitator(lambda request: request.number in (6, 7, 8))
    assert stopped(8) == 4
    assert json.loads(cli("diagnose", "s", "--yes", "--json")[1])["diagnosis"] == "skipped_thinking"


def test_shortening_can_be_treated_where_the_model_also_skips(cli, model, stopped):
    model.behaviour = imitator(is_opened)
    stopped(TURNS)
    assert mitigate(cli, "--shortening", "--max-calls", 3)[1]["measured_on"] == "probes"


def test_what_the_apps_own_middleware_gives_is_not_said_to_be_taken_off(cli, backend, stopped):
    backend.instrument(attach=True, middleware=[cue()])
    stopped(1)
    code, _, err = cli("mitigate", "s", "--remove", "cue")
    assert (code, "own middleware" in err) == (4, True)
