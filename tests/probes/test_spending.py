"""Prices, caps, and the record of what driftscope's own calls cost."""

import json
import signal
import subprocess
import sys
import threading

import pytest
from msgspec.structs import replace

from driftscope.core.store import Store
from driftscope.core.subject import Profile
from driftscope.monitor.collector.metrics import Dashboard
from driftscope.probes.cost import Caps
from driftscope.probes.drift import plan_probes, run_probes
from driftscope.probes.settings import ProbeSettings
from driftscope.probes.tariff import tariff_of
from tests.audit.probing import drifting_chat
from tests.probes.fakes import Fake, conversation
from tests.probes.hosted import CLAUDE, GPT, SYSTEM, TALK
from tests.rig.model import Reply, ScriptedModel, Thinker


def tariff(model, **facts):
    return tariff_of(Profile(kind="app", label="", session="s", model=model, **facts), ProbeSettings())


@pytest.mark.parametrize(
    ("model", "facts", "relative"),
    [
        ("claude-opus-9-9", {}, "claude-opus-4-5"),
        ("claude-haiku-9", {}, "claude-haiku-5-5"),
        ("gpt-9-sol", {}, "gpt-5"),
        ("gemini-9-pro", {}, "gemini-2.5-pro"),
        ("our-deployment", {"server": "example.openai.azure.com:443"}, "gpt-5"),
    ],
)
def test_a_hosted_model_with_no_price_costs_no_less_than_its_relative(model, facts, relative):
    assumed = tariff(model, **facts)
    assert assumed.basis == "assumed"
    assert assumed.cold(100_000, 300, 1000) >= tariff(relative).cold(100_000, 300, 1000)


def test_a_local_model_is_given_no_price():
    assert tariff("smollm3-3b", server="127.0.0.1:8089").cold(1000, 1, 1) is None


def test_an_hours_cache_and_a_faster_tier_cost_more():
    usual, hour, fast = (
        tariff("claude-opus-4-5", **facts).cold(100_000, 0, 0)
        for facts in ({}, {"hour_cache": True}, {"tier": "fast"})
    )
    assert (usual, hour, fast) == pytest.approx((0.625, 1.0, 3.75))


def test_a_price_that_the_user_sets_is_used(run_on, settings):
    settings("[probes.prices.fake]", "input = 1", "output = 100")
    report = run_probes(run_on(Fake(), caps=Caps(3, 10)))
    spent = report.spent
    assert spent.dollars == pytest.approx((spent.input_tokens + 100 * spent.output_tokens) / 1e6)
    assert "at the price that you set" in "".join(plan_probes(run_on(Fake()).setup))


def test_tokens_are_capped_where_there_is_no_price(run_on, settings):
    run_on(Fake()).baseline()
    settings("max_total_tokens = 100_000")
    report = run_probes(run_on(Fake(blocks=conversation(tokens=1000))))
    assert "cap of 100k tokens" in report.stopped.reason
    assert 60_000 < report.spent.input_tokens <= 100_000


def test_the_plans_worst_case_is_not_passed_by_the_dearest_replies(run_on, configure):
    def dearest(question, reply):
        if len(subject.asked) == 1:
            return None
        together.wait()
        return replace(reply, output_tokens=32_000)

    together = threading.Barrier(4, timeout=60)
    subject = Fake(script=dearest, model="claude-opus-4-5")
    run = run_on(subject, caps=Caps(300, 1))
    worst = run.setup.estimate(10).worst_dollars()
    assert 3 < run_probes(run).spent.dollars <= worst


def test_what_was_spent_is_stored_and_shown(cli, tmp_path, settings):
    chat = drifting_chat(tmp_path)
    with ScriptedModel(Thinker(long_context=2500)) as model:
        route = ("--endpoint", model.openai_url, "--model", "gpt-5")
        found = json.loads(cli("probe", chat, *route, "--quick", "--yes", "--json")[1])
    stored = json.loads(cli("spent", "--json")[1])
    assert stored["calls"] == len(model.requests)
    assert stored["dollars"] == pytest.approx(found["spent"]["dollars"])
    assert f"In all: {len(model.requests)} calls" in cli("spent")[1]
    with Store.open() as store:
        exported = {name: points for name, _, points, *_ in Dashboard(store).metrics()}
    by_action = (("action", "probe"),)
    assert exported["driftscope.spent.calls"] == {by_action: len(model.requests)}
    assert exported["driftscope.spent.dollars"] == {by_action: pytest.approx(stored["dollars"])}


@pytest.mark.parametrize(("name", "is_assumed"), [("gpt-5", False), ("gpt-9-sol", True)])
def test_an_assumed_price_stays_marked_in_the_record(cli, tmp_path, name, is_assumed):
    with ScriptedModel(Thinker(long_context=2500)) as model:
        route = ("--endpoint", model.openai_url, "--model", name, "--max-calls", "3")
        said = cli("probe", drifting_chat(tmp_path), *route, "--quick", "--yes")[1]
    listed = cli("spent")[1]
    assert ["assumed price" in said, "assumed price" in listed, "~0." in listed] == [is_assumed] * 3


def test_an_interrupted_run_keeps_what_it_paid_for(cli, tmp_path, settings):
    thinker = Thinker()
    in_context = []
    hangs = threading.Event()
    over = threading.Event()

    def hang_at_the_second_in_context(request):
        in_context.extend([request] * (request.input_tokens > 2500))
        if len(in_context) > 1:
            hangs.set()
            over.wait(60)
        return thinker(request)

    with ScriptedModel(hang_at_the_second_in_context) as model:
        route = ("--endpoint", model.openai_url, "--model", "gpt-5", "--yes", "--json")
        command = [sys.executable, "-m", "driftscope.cli", "probe", drifting_chat(tmp_path), *route]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as running:
            assert hangs.wait(60)
            running.send_signal(signal.SIGINT)
            out, _ = running.communicate(timeout=60)
        over.set()
    found = json.loads(out)
    assert (running.returncode, found["verdict"], found["samples"]) == (130, "inconclusive", 1)
    assert json.loads(cli("spent", "--json")[1])["calls"] == found["spent"]["calls"] > 56


@pytest.mark.parametrize(
    ("provider", "name"), [("anthropic", CLAUDE), ("openai", GPT), ("gemini", "gemini-2.5-flash")]
)
def test_a_sound_route_passes_its_check_and_the_report_names_nothing(cli, tmp_path, provider, name):
    chat = tmp_path / "private-project.json"
    chat.write_text(json.dumps([{"role": "system", "content": SYSTEM}, *TALK]))
    with ScriptedModel(lambda _: Reply("ANSWER: 1", reasoning_tokens=900), strict=True) as model:
        route = ("--endpoint", model.url, "--provider", provider, "--model", name)
        code, out, _ = cli("check-route", chat, *route, "--yes", "--json", "-o", tmp_path / "route.md")
    results = {check["name"]: check["result"] for check in json.loads(out)["checks"]}
    assert results == dict.fromkeys(("answers", "thinks", "count", "context", "cache", "cost"), "ok")
    assert (code, len(model.requests), model.rejected) == (0, 4, [])
    report = (tmp_path / "route.md").read_text()
    assert [word for word in ("private", "127.0.0.1", "Be careful", name) if word in report] == [name]


def test_a_route_that_neither_thinks_nor_caches_fails_its_check(cli, tmp_path):
    def forgetful(request):
        model.cache.wait(86_400)
        return Reply("ANSWER: 1", reasoning_tokens=0)

    chat = tmp_path / "chat.json"
    chat.write_text(json.dumps([{"role": "system", "content": SYSTEM}, *TALK]))
    with ScriptedModel(forgetful) as model:
        route = ("--endpoint", model.url, "--provider", "openai", "--model", GPT)
        code, out, _ = cli("check-route", chat, *route, "--yes", "--json")
    failed = [check["name"] for check in json.loads(out)["checks"] if check["result"] == "fails"]
    assert (code, failed) == (1, ["thinks", "cache", "cost"])
