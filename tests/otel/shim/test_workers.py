"""Apps with several worker processes, and several apps, beside a real monitor."""

import json
import time

import pytest

from driftscope.audit.incidents.log import incidents
from driftscope.audit.incidents.review import Reviewer
from driftscope.core.findings import session_findings
from driftscope.core.records import Measurement, ProbeResult
from driftscope.core.settings import Thresholds, load_settings
from tests.otel.shim.chat_server import Customer, forked_workers
from tests.rig.model import Reply, Thinker
from tests.rig.tmux import wait_for

BULK = "<document>\n" + "NOISE in a line of its own.\n" * 600 + "</document>"
BRIEF = "You are taking over"


@pytest.fixture
def incident(monitor, configure):
    """Opens an incident on a session, and returns a function that tells its state."""
    configure("[incidents]\ngrace_minutes = 0")

    def state():
        Reviewer(monitor).review(time.time(), load_settings())
        return incidents([monitor])[0].state

    def open_on(session):
        drop = Measurement(verdict="drift", ratio=0.3, interval=(0.2, 0.4), samples=20)
        monitor.add([ProbeResult(session=session, id="probe", time=time.time(), length=drop)])
        assert state() == "open"
        return state

    return open_on


def talk(customer, ports):
    for number, port in enumerate(ports):
        customer.say(port, f"Question {number}\n{BULK}" if not customer.history else f"Question {number}")


def severities(store, session):
    return {
        finding.kind: finding.severity for finding in session_findings(store.session(session), Thresholds())
    }


def test_a_handoff_reaches_every_worker_and_lapses_aloud_in_a_new_one(monitor, model, cli, incident):
    customer = Customer("ticket-1")
    with forked_workers(4) as ports:
        talk(customer, ports[:3])
        state = incident("ticket-1")
        code, out, _ = cli("handoff", "ticket-1", "--yes", "--json")
        assert (code, state()) == (0, "resolved")
        talk(customer, ports)
    for request in model.requests[-4:]:
        assert BRIEF in request.text and request.input_tokens < model.requests[0].input_tokens / 2
    assert len(monitor.session(json.loads(out)["successor"]).calls) == 4
    with forked_workers(1) as restarted:
        talk(customer, restarted)
    assert state() == "open"
    assert severities(monitor, "ticket-1").items() >= {"lapsed": "warning", "drift": "critical"}.items()


def test_a_compaction_and_rules_reach_every_worker(monitor, model, cli):
    customer = Customer("ticket-1")
    with forked_workers(3) as ports:
        talk(customer, ports[:2] * 4)
        code, _, err = cli("compact", "ticket-1", "--yes")
        assert code == 0, err
        assert cli("rules", "add", "ticket-1")[0] == 0
        talk(customer, ports)
    for request in model.requests[-3:]:
        assert request.text.count("NOISE") < 100 and "Rules for reasoning" in request.text
    assert len(monitor.session("ticket-1").compactions) == 1


@pytest.mark.parametrize("action", ["handoff", "compact"])
def test_an_action_that_reaches_one_worker_of_four_says_so_and_resolves_nothing(
    monitor, cli, incident, action
):
    with forked_workers(4) as ports:
        talk(Customer(None), ports[:1] * 8)
        [session] = monitor.session_ids()
        state = incident(session)
        code, out, _ = cli(action, session, "--yes")
        assert code == 3 and "reached 1 of 4 workers" in out
        time.sleep(1.2)  # for anything that the worker has to tell
        assert (state(), severities(monitor, session)["drift"]) == ("open", "critical")


def test_a_brief_larger_than_the_history_is_no_fix(monitor, cli, incident):
    with forked_workers(1) as [port]:
        Customer("ticket-1").say(port, "Hi")
        state = incident("ticket-1")
        _, out, err = cli("handoff", "ticket-1", "--yes", "--json")
    assert json.loads(out)["outcome"] == "no_gain" and "No fix" in err
    assert (state(), severities(monitor, "ticket-1")["drift"]) == ("open", "critical")


def test_scheduled_probes_survive_a_fork_and_count_the_turns_of_all_workers(monitor, model, configure):
    configure("[probes]\ncount = 5\nclean_samples = 3\nscreen_samples = 1\nbackoff = 0")
    model.behaviour = Thinker()
    with forked_workers(3, PROBE_EVERY="3") as ports:
        talk(Customer("ticket-1"), ports)
        wait_for(lambda: monitor.session("ticket-1").probe_results, "a verdict")


def test_two_services_with_one_session_name_stay_apart(monitor, model, cli):
    model.behaviour = lambda _: Reply("Noted.")
    billing, support = Customer("ticket-1001"), Customer("ticket-1001")
    with (
        forked_workers(1, OTEL_SERVICE_NAME="billing") as [first],
        forked_workers(1, OTEL_SERVICE_NAME="support") as [second],
    ):
        billing.say(first, f"My card is 4111\n{BULK}")
        support.say(second, f"My parcel is late\n{BULK}")
        sessions = {id: monitor.session(id) for id in monitor.session_ids()}
        assert {id: (one.info.agent, len(one.calls)) for id, one in sessions.items()} == {
            "ticket-1001": ("billing", 1),
            "ticket-1001@support": ("support", 1),
        }
        assert "parcel" not in cli("handoff", "ticket-1001", "--read-only")[1]
        assert cli("handoff", "ticket-1001@support", "--yes")[0] == 0
        billing.say(first, "Well?")
        support.say(second, "Well?")
    assert [BRIEF in request.text for request in model.requests[-2:]] == [False, True]
    assert "4111" not in model.requests[-1].text
    continued = {monitor.info(id).continues for id in monitor.session_ids()}
    assert continued == {None, "ticket-1001@support"}
