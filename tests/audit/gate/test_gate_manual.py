"""The examples in docs/gate.md, against a scripted endpoint."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.audit.gate.test_gate_command import sound
from tests.probes.manual import ENDPOINT, commands, examples, json_names, names_in
from tests.rig.model import ScriptedModel

BUILD, HARNESS_BUILD = examples("gate.md", "toml")


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch, configure):
    configure("[probes]\nseed = 1\nscreen_samples = 1\nclean_samples = 2")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    with ScriptedModel(sound(marker="Be brief")) as model:
        build = BUILD.replace(ENDPOINT, model.openai_url)
        Path("reference.toml").write_text(build)
        Path("candidate.toml").write_text(build.replace("You maintain", "Be brief. You maintain"))
        yield model


def test_the_commands_and_their_json(cli):
    (_, text, _), (code, out, _) = (cli(*words, "--yes") for words in commands("gate.md"))
    found = json.loads(out)
    assert (text.split()[0], code, len(found["checkpoints"])) == ("fail:", 1, 2)
    assert names_in(found | {"spent": None, "margins": None}) == json_names("gate.md")


def test_the_harness(cli, model):
    Path("candidate.toml").write_text(HARNESS_BUILD)
    Path("harness.py").write_text(examples("gate.md", "python")[0].replace(ENDPOINT, model.openai_url))
    cli("gate", "reference.toml", "--reference", "reference.toml", "--yes", "--turns", 0)  # for the baseline
    code, out, _ = cli(*commands("gate.md")[0], "--yes", "--json", "--turns", 0, "--max-calls", 2)
    assert (code, json.loads(out)["checkpoints"][0]["samples"]) == (3, 2)


def test_the_ci_step():
    step = examples("gate.md", "yaml")[0].partition("run: |\n")[2]
    environment = os.environ | {"GITHUB_STEP_SUMMARY": "summary.md", "DRIFTSCOPE_API_KEY": "dummy"}
    done = subprocess.run(["sh", "-ec", step], env=environment, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert Path("summary.md").read_text().startswith("### Reasoning gate: fail")
    assert "<failure" in Path("gate.xml").read_text()
    assert json.loads(Path("reference.json").read_text())["probes"]
