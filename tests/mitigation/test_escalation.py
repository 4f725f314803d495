"""`mitigate` on a saved conversation, against scripted models that each need another tier."""

import json
from dataclasses import replace

import pytest

from driftscope.core.records import Measurement
from driftscope.core.settings import Thresholds
from driftscope.core.store import Store
from driftscope.core.treatment import ACTIONS
from driftscope.mitigation import routing
from driftscope.mitigation.escalation import is_cured
from driftscope.probes import horizon
from tests.mitigation.planted import CHEAP, CONSTRAINTS, CULPRIT, messages, saved, thinker
from tests.rig.model import ScriptedModel
from tests.rig.noise import FAINT_NOISE

RULE = "Difficulty sets the depth"


@pytest.fixture
def mitigate(cli, home, configure):
    configure(CHEAP)

    def run(behaviour, *arguments, culprit_in="tool"):
        source = saved(home, messages(culprit_in))
        with ScriptedModel(behaviour, strict=True) as model:
            code, out, err = cli(
                "mitigate", source, "--endpoint", model.openai_url, "--json", "--yes", *arguments
            )
        assert out and not model.rejected, err
        report = json.loads(out)
        return code, report, [tier["outcome"] for tier in report["tiers"]]

    return run


def measure_horizons(**sizes):
    steady, drift = (
        Measurement(verdict="steady", ratio=1, samples=9),
        Measurement(verdict="drift", ratio=0.5, samples=9),
    )
    with Store.open() as store:
        for model, (holds, fails) in sizes.items():
            points = [horizon.Point(holds, steady), horizon.Point(fails, drift)]
            horizon.record(store, Thresholds(), model, "code", None, points, floor=steady)


def test_a_healthy_session_is_left_alone(mitigate):
    code, report, outcomes = mitigate(thinker(), culprit_in=None)
    assert (code, report["before"]["verdict"], outcomes) == (0, "steady", [])


def test_it_stops_at_the_first_tier_that_cures(mitigate, home):
    code, report, outcomes = mitigate(thinker(cure=RULE), "-o", home / "out.json")
    assert (code, outcomes) == (0, ["applied"])
    assert report["before"]["ratio"] < 0.6 < 0.8 < report["after"]["ratio"]
    assert RULE in (home / "out.json").read_text()


def test_rules_that_stop_clean_reasoning_get_no_credit(mitigate):
    usual = thinker()

    def behaviour(request):
        reply, clean = usual(request), len(request.items) < 4
        return (
            replace(reply, reasoning="", reasoning_tokens=0)
            if clean and RULE in request.raw.decode()
            else reply
        )

    _, report, outcomes = mitigate(behaviour)
    assert outcomes[0] == "no_gain"
    assert report["tiers"][0]["after"]["ratio"] < 0.6


def test_rules_that_lengthen_all_reasoning_get_no_credit(mitigate, home):
    plain, wordy = thinker(), thinker(tokens=1500)
    code, report, outcomes = mitigate(
        lambda r: (wordy if RULE in r.text else plain)(r), "-o", home / "out.json"
    )
    assert (code, outcomes) == (0, ["no_gain", "applied"])
    assert "lengthens clean reasoning too" in report["tiers"][0]["message"]
    assert not any(text in (home / "out.json").read_text() for text in (RULE, CULPRIT))
    with Store.open() as store:
        [name] = store.session_ids()
        logged = store.session(name).mitigations
    assert [
        (m.tier, m.outcome, m.after.verdict == "drift") for m in logged if m.action in ACTIONS.values()
    ] == [
        (1, "no_gain", True),
        (2, "applied", False),
    ]


def test_a_deep_drop_that_outlasts_compaction_leads_to_a_handoff(mitigate):
    code, report, outcomes = mitigate(thinker(), "--dry-run", culprit_in="reply")
    assert (code, outcomes) == (1, ["no_gain", "no_gain", "proposed", "not_tried"])
    assert report["after"]["verdict"] == "drift"
    assert report["after"]["ratio"] < 0.6 < report["tiers"][2]["after"]["ratio"]


@pytest.mark.parametrize("cause", [{"imitates": True}, {"marker": CONSTRAINTS[0]}], ids=["replies", "typed"])
def test_where_no_tier_takes_the_cause_away_it_says_so_and_deploys_nothing(mitigate, home, cause):
    # By chance, one or two trials in a hundred show a gain where there is none. Seed 0 is such a case.
    code, report, outcomes = mitigate(thinker(seed=1, **cause), "-o", home / "out.json", culprit_in=None)
    assert (code, report["after"]["verdict"], len(outcomes)) == (1, "drift", 4)
    assert set(outcomes) == {"no_gain", "not_tried"}
    assert json.loads((home / "out.json").read_text())["messages"] == messages(None)


def test_a_shallow_drop_does_not(mitigate):
    _, _, outcomes = mitigate(thinker(drop=0.26, noise=0.01), culprit_in="reply")
    assert outcomes[:3] == ["no_gain", "no_gain", "not_tried"]


def test_what_no_other_remedy_cures_goes_to_a_measured_peer(mitigate):
    measure_horizons(m=(500, 4000), peer=(50_000, 90_000))
    weak = thinker(imitates=True, noise=FAINT_NOISE)
    strong = replace(weak, imitates=False)
    code, _, outcomes = mitigate(
        lambda request: (weak if request.model == "m" else strong)(request), culprit_in=None
    )
    assert (code, outcomes) == (0, ["no_gain", "no_gain", "no_gain", "applied"])
    [route] = routing.load()
    assert (route.model, route.to, len(route.evidence)) == ("m", "peer", 3)


def test_a_route_needs_horizons_that_do_not_overlap_and_one_maker(cli):
    measure_horizons(
        **{"gpt-5-mini": (8000, 30_000), "gpt-5": (20_000, 90_000), "claude-opus-5": (95_000, 200_000)}
    )
    assert cli("routing", "--write")[0] == 3 and routing.load() == ()
    measure_horizons(**{"gpt-5": (60_000, 90_000)})
    assert (
        "Written: Hard code calls to gpt-5-mini above 8.0k tokens go to gpt-5."
        in cli("routing", "--write")[1]
    )
    assert "drift at 30k tokens" in routing.routes_file().read_text()
    assert json.loads(cli("routing", "--remove", "--json")[1])["routes"] == []


def test_a_local_model_is_not_routed_to_an_agent_clis(cli):
    measure_horizons(
        **{"qwen3-4b": (2000, 8000), "qwen3-32b": (9000, 30_000), "claude-opus-5": (95_000, 200_000)}
    )
    cli("routing", "--write")
    assert [(route.model, route.to) for route in routing.load()] == [("qwen3-4b", "qwen3-32b")]


def test_a_peer_must_have_been_measured_on_the_same_server(cli, home):
    measure_horizons(small=(2000, 8000), large=(900_000, 1_000_000))

    def probe(name, server):
        cli("probe", saved(home, messages(None)), "--endpoint", server.openai_url, "--model", name, "--yes")

    (home / "driftscope" / "config.toml").write_text(CHEAP)
    steady = thinker(noise=FAINT_NOISE)
    with ScriptedModel(steady) as one, ScriptedModel(steady) as other:
        probe("small", one)
        probe("large", other)
        assert json.loads(cli("routing", "--json")[1])["proposed"] == []
        probe("large", one)
        assert [route["to"] for route in json.loads(cli("routing", "--json")[1])["proposed"]] == ["large"]


def test_nothing_is_spent_unasked_or_read_only(cli, home):
    with ScriptedModel() as model:
        command = ("mitigate", saved(home), "--endpoint", model.openai_url)
        assert cli(*command)[0] == 2
        code, out, _ = cli(*command, "--read-only", "--yes", "--json")
        assert (code, json.loads(out)["before"]["ratio"]) == (3, None) and "calls" in out
    assert not model.requests


def test_a_diagnosed_culprit_is_what_compaction_removes(mitigate, cli, home):
    with ScriptedModel(thinker()) as model:
        assert (
            cli(
                "diagnose",
                saved(home, messages("reply")),
                "--endpoint",
                model.openai_url,
                "--model",
                "other",
                "--yes",
            )[0]
            == 1
        )
    code, _, outcomes = mitigate(thinker(), "--model", "other", culprit_in="reply")
    assert (code, outcomes) == (0, ["no_gain", "applied"])


@pytest.mark.parametrize(("ratio", "recovered"), [(0.97, True), (0.7, False)])
def test_a_gain_that_leaves_only_a_small_doubt_ends_the_escalation(ratio, recovered):
    assert is_cured(Measurement(verdict="inconclusive", ratio=ratio), Thresholds()) is recovered
    assert not is_cured(Measurement(verdict="drift", ratio=ratio), Thresholds())
