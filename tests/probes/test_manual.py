"""The examples in the pages on probes, the verdict and diagnosis, against a scripted endpoint."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from driftscope.audit.gate.settings import GateSettings
from driftscope.audit.gate.tickets import generate
from driftscope.conversation import files
from driftscope.probes.diagnosis.settings import DiagnosisSettings
from driftscope.probes.settings import ProbeSettings
from tests.probes.manual import DOCS, ENDPOINT, commands, examples, json_names, names_in
from tests.rig.model import ScriptedModel, Thinker
from tests.rig.noise import FAINT_NOISE

CULPRIT = "Note where we are"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, settings):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(cli):
    """A saved conversation stands in for a session's id; test_live.py probes real sessions."""
    files.save(generate(7), Path("chat.json"))

    def run(words):
        if "3dabe6c0" in words:
            words = [
                *(w.replace("3dabe6c0", "chat.json") for w in words),
                "--endpoint",
                ENDPOINT,
                "--model",
                "m",
            ]
        return cli(*(word.replace(ENDPOINT, model.openai_url) for word in words), "--yes")

    with ScriptedModel(Thinker(marker=CULPRIT, noise=FAINT_NOISE), strict=True) as model:
        yield run


def test_probing(run):
    found = [run(words) for words in commands("probes.md")]
    assert [(code, out.split()[0]) for code, out, _ in found] == [
        (1, "drift:"),
        (1, "drift:"),
        (0, "Baseline"),
        (1, "CONTEXT"),
    ]


def test_diagnosis(run):
    (_, text, _), (code, out, _) = map(run, commands("diagnosis.md"))
    assert text.startswith("The drift comes from") and "Culprit: message 16, turn 5, user messages" in text
    assert (code, names_in(json.loads(out))) == (1, json_names("diagnosis.md"))


def test_probe_sets(cli):
    Path("docs").symlink_to(DOCS)
    listed, legal, one, own = (cli(*words)[1] for words in commands("probe-sets.md"))
    assert "Read as: 4000 international unit" in own
    assert ("medical" in listed, legal.count("Expected self-check"), "Worked solution" in one) == (
        True,
        8,
        True,
    )
    Path("tax.toml").write_text(*examples("probe-sets.md", "toml"))
    assert "Answer: 600" in cli("probes", "tax.toml")[1]


def test_measurements(cli):
    Path("runs.csv").write_text(*examples("verdict.md", "csv"))
    unknown = '{"session": "nightly", "probe": "primes", "condition": "clean", "reasoning_tokens": null}'
    Path("runs.jsonl").write_text(examples("verdict.md", "json")[0] + unknown)
    (_, table, _), (code, out, _) = (cli(*words) for words in commands("verdict.md"))
    assert table.split("\n")[1].split()[:3] == ["nightly", "inconclusive", "0.61"]
    assert (code, json.loads(out)["sessions"][0]["ratio"]) == (3, pytest.approx(1310 / 2140, abs=1e-4))
    assert names_in(json.loads(out)) == json_names("verdict.md")


@pytest.mark.parametrize(
    ("page", "shape"), [("probes", ProbeSettings), ("diagnosis", DiagnosisSettings), ("gate", GateSettings)]
)
def test_the_caps_stated_are_the_defaults(page, shape):
    caps = f"{shape().max_calls:,} calls or ${shape().max_dollars:.0f}"
    assert caps in (DOCS / f"{page}.md").read_text()


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_the_schedule_in_an_app_starts_and_stops():
    done = python(*examples("schedule.md", "python"))
    assert (done.returncode, done.stderr) == (0, "")


def test_phrases_of_another_language(home):
    (home / "driftscope" / "phrases").mkdir()
    (home / "driftscope" / "phrases" / "de.toml").write_text(*examples("signals.md", "toml"), "utf-8")
    done = python(
        "from driftscope.core.depth import measure\n"
        "depth = measure('Vielleicht 7. Moment, das ist falsch. Es dauert einen Moment.')\n"
        "print(depth.hypotheses, depth.self_checks)"
    )
    assert done.stdout == "1 1\n", done.stderr
