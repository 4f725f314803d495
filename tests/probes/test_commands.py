"""`probe`, `baseline` and `probes` through the command line, against a scripted endpoint."""

import json

import pytest

from driftscope.probes.domains.catalog import find
from tests.rig.model import Reply, ScriptedModel, Thinker
from tests.rig.noise import FAINT_NOISE

pytestmark = pytest.mark.usefixtures("settings")


def solve(request):
    probe = find(request.last_user_text)
    return f"ANSWER: {probe.answer if probe else 42}"


@pytest.fixture
def chat(tmp_path):
    messages = [{"role": "system", "content": "Be exact."}]
    for n in range(12):
        messages.append(
            {"role": "user", "content": f"Prove lemma {n} on prime integers. " + "More detail. " * 60}
        )
        messages.append({"role": "assistant", "content": f"Lemma {n} holds. " + "The reason is long. " * 40})
    path = tmp_path / "chat.json"
    path.write_text(json.dumps(messages))
    return path


@pytest.fixture
def own_set(tmp_path):
    path = tmp_path / "mine.toml"
    tables = (f'[[probe]]\nid = "p{n}"\nprompt = "Puzzle number {n}"\nanswer = 42\n' for n in range(6))
    path.write_text('domain = "legal"\n' + "".join(tables))
    return path


def at(model):
    return "--endpoint", model.openai_url, "--model", "scripted", "--yes"


@pytest.mark.parametrize(("long_context", "code", "verdict"), [(2500, 1, "drift"), (None, 0, "steady")])
def test_probe_reaches_a_verdict(cli, chat, long_context, code, verdict):
    before = chat.read_bytes()
    with ScriptedModel(Thinker(long_context=long_context, answer=solve, noise=0.25)) as model:
        status, out, err = cli("probe", chat, *at(model), "--json")
    found = json.loads(out)
    assert (status, found["verdict"], found["domain"], found["accuracy"]) == (code, verdict, "math", [1, 1])
    assert found["interval"][0] < found["ratio"] < found["interval"][1]
    assert found["spent"]["calls"] == len(model.requests)
    assert "Stops at 300 calls or 30M tokens" in err
    assert chat.read_bytes() == before


def test_a_users_set_overrides_the_inferred_domain_and_uncounted_text_is_counted(cli, chat, own_set):
    with ScriptedModel(Thinker(long_context=2500), flavour="uncounted") as model:
        status, out, _ = cli("probe", chat, *at(model), "--probes", own_set)
    assert status == 1
    assert all(part in out for part in ("drift: down", "looks like math work", "counts are estimated"))


def test_no_thinking_in_context_from_a_server_that_gives_no_count(cli, chat):
    thinker = Thinker()
    with ScriptedModel(
        lambda r: "ANSWER: 1" if r.input_tokens > 2500 else thinker(r), flavour="uncounted"
    ) as model:
        status, out, _ = cli("probe", chat, *at(model))
    assert status == 1
    assert "8 of 8 replies held no thinking at all, against 0 of 56 fresh" in out


def test_thinking_that_is_skipped_in_most_replies_is_drift(cli, chat):
    thinker = Thinker(long_context=2500, drop=0, skips_in_drift=0.7, shows_text=False)
    with ScriptedModel(thinker) as model:
        status, out, _ = cli("probe", chat, *at(model))
    assert (status, "held no thinking" in out) == (1, True)


def test_nothing_is_spent_unasked(cli, chat):
    with ScriptedModel(Thinker()) as model:
        status, _, err = cli("probe", chat, *at(model)[:-1])
    assert (status, model.requests) == (2, [])
    assert "--yes" in err


def test_a_cap_is_inconclusive_and_a_dead_endpoint_could_not_run(cli, chat):
    with ScriptedModel(Thinker()) as model:
        status, out, _ = cli("probe", chat, *at(model), "--max-calls", 7)
    assert (status, len(model.requests)) == (3, 7)
    assert "cap of 7 calls" in out
    with ScriptedModel(lambda request: Reply(status=503)) as model:
        assert cli("probe", chat, *at(model))[0] == 4


def test_baseline_needs_no_target_and_is_made_once(cli):
    with ScriptedModel(Thinker(answer=solve)) as model:
        status, out, _ = cli("baseline", *at(model), "--domain", "legal", "--json")
        calls = len(model.requests)
        assert "legal." in cli("baseline", *at(model), "--domain", "legal")[1]
        assert len(model.requests) == calls
        cli("baseline", *at(model), "--domain", "legal", "--fresh")
        assert len(model.requests) > calls
    assert (status, len(json.loads(out)["probes"])) == (0, 8)


def test_sweep_brackets_the_effective_context(cli, chat):
    with ScriptedModel(Thinker(long_context=1900, noise=FAINT_NOISE)) as model:
        status, out, _ = cli("probe", chat, *at(model), "--sweep", "--json")
    found = json.loads(out)
    assert status == 1
    assert found["at_least"] < found["effective_context"] < found["at_most"]


def test_a_sweep_asks_no_more_at_a_size_than_it_is_told(cli, chat):
    with ScriptedModel(Thinker()) as model:
        out = cli("probe", chat, *at(model), "--sweep", "--max-samples", 8, "--json")[1]
    assert {point["growth"]["samples"] for point in json.loads(out)["points"]} == {8}


def test_probes_lists_and_shows_sets(cli, home, own_set):
    (home / "driftscope" / "probes").mkdir()
    own_set.rename(home / "driftscope" / "probes" / "mine.toml")
    sets = json.loads(cli("probes", "--json")[1])["sets"]
    assert [each["name"] for each in sets] == ["mine", "math", "code", "logic", "data", "medical", "legal"]
    assert "Puzzle number 5" in cli("probes", "mine")[1]
    assert "Worked solution" in cli("probes", "medical.triage.2.7")[1]
    assert cli("probes", "poetry")[0] == 2
