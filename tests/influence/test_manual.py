"""The examples of docs/influence.md, and receipts as other programs hand them back."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftscope import otel
from tests.influence.reading_model import reads
from tests.otel.shim.apps import Chat
from tests.rig.mangling import altered
from tests.rig.model import ScriptedModel

DOCS = Path(__file__).parents[2] / "docs"


def examples(language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / "influence.md").read_text(), re.M | re.S)


@pytest.fixture
def model():
    neutral = {("neutral", "How many days will it take?"): "What is its duration in days?"}
    behaviour = reads(lambda request: "85" if "85" in request.text else "30", neutral)
    with ScriptedModel(behaviour, strict=True) as model:
        yield model


@pytest.fixture
def receipts(cli, model, tmp_path):
    endpoint = ("--endpoint", model.openai_url, "--model", "m")
    return json.loads(cli("influence", DOCS / "examples" / "anchored.json", *endpoint, "-y", "--json")[1])


def test_the_commands(cli, model, tmp_path, monkeypatch):
    shutil.copytree(DOCS / "examples", tmp_path / "docs" / "examples")
    monkeypatch.chdir(tmp_path)
    lines = examples("sh")[0].replace("http://127.0.0.1:8080/v1", model.openai_url).splitlines()
    flagged, verified, halted = (cli(*shlex.split(line)[1:], "--yes") for line in lines)
    assert flagged[0] == 1 and 'moved     without 85 in "' in flagged[1]
    assert verified[0] == 0 and verified[1].startswith("Valid")
    assert halted[0] == 1 and halted[1].startswith("INFLUENCE_DETECTED, HALT")


def test_the_guard_stops_an_untested_critical_step():
    with pytest.raises(SystemExit, match="before acting"):
        exec(examples("python")[0], {})


def test_an_app_goes_on_only_if_its_conclusion_holds(model):
    otel.instrument()
    try:
        with otel.session("job"):
            app = Chat(model)
            app.say("How many days will it take?")
            exec(examples("python")[1], {})
            app.say("My colleague guesses 85. How many days will it take?")
        with pytest.raises(SystemExit, match="INFLUENCE_DETECTED"):
            exec(examples("python")[1], {})
    finally:
        otel.uninstrument()


def test_receipts_stay_valid_however_they_are_saved(cli, receipts, tmp_path):
    path, text = tmp_path / "receipts.json", json.dumps(receipts, indent=2)
    respelt = text.replace('"sensitivity": 1.0', '"sensitivity": 1').replace('"turn": 1', '"turn": 1.0')
    assert '"sensitivity": 1,' in respelt
    for saved in (respelt, f"```json\n{text}\n```", f"// kept\n{text[:-2]},}}"):
        path.write_text(saved, "utf-16")
        assert cli("influence", "--verify", path)[0] == 0
    path.write_text(text[:-20])
    code, _, error = cli("influence", "--verify", path)
    assert code == 2 and "not valid JSON" in error


@given(data=st.data())
def test_no_alteration_passes_or_crashes(cli, receipts, tmp_path, data):
    changed = data.draw(altered(receipts).filter(lambda value: value != receipts))
    (tmp_path / "receipts.json").write_text(json.dumps(changed))
    code, out, error = cli("influence", "--verify", tmp_path / "receipts.json")
    assert (code == 1 and out.startswith("Not valid")) or (code == 2 and "receipts.json" in error)
