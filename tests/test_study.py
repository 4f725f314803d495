"""The study's figures follow from its recording, through today's commands."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bench.study import report, session
from bench.study.__main__ import ONE_ROUND, Step, main
from bench.study.pack import RESULTS
from driftscope.monitor.demo.recording import takes
from driftscope.monitor.demo.tape import TAPE
from tests.rig.model import ScriptedModel, Thinker


@pytest.fixture
def commands_in_this_process(cli, monkeypatch):
    def driftscope(step, *arguments):
        monkeypatch.chdir(step.folder)
        monkeypatch.setenv("DRIFTSCOPE_HOME", str(step.home))
        return cli(*arguments)[1]

    monkeypatch.setattr(Step, "driftscope", driftscope)


def unpack(folder):
    turns = [{"prompt": t.question, "response": t.response} for t in takes() if t.context == "session"]
    (folder / "session.turns.json").write_text(json.dumps(turns))
    contexts = session.contexts(turns) | {"clean": []}
    # The recording names these contexts and does not hold their text. Any text finds their replies.
    for name in ("compacted", "handed-off"):
        contexts[name] = [
            *session.dialogue(turns[:1]),
            {"role": "user", "content": name},
            {"role": "assistant", "content": "Noted."},
        ]
        (folder / f"{name}.json").write_text(json.dumps({"messages": contexts[name]}))
    with (folder / "replies.jsonl").open("w") as file:
        for asked, take in enumerate(takes()):
            if take.context in contexts:
                messages = [*contexts[take.context], {"role": "user", "content": take.question}]
                print(
                    json.dumps({"asked": asked, "messages": messages, "response": take.response}), file=file
                )


def figures(output):
    found = output["sessions"][0] if "sessions" in output else output
    return {name: found[name] for name in ("verdict", "ratio", "interval", "samples")}


def output_word(found):
    """What a reader would make of the figures alone."""
    low, high = found["interval"]
    if high < 1 and found["ratio"] <= 0.8:
        return "drift"
    return "steady" if low > 0.8 else "inconclusive"


def run(folder, model, *steps):
    main([str(folder), "--endpoint", model.openai_url, "--model", "smollm3-3b", *steps])
    return {step: json.loads((folder / f"{step}.result.json").read_text())["output"] for step in steps}


@pytest.mark.usefixtures("commands_in_this_process")
def test_the_recording_gives_the_published_results_with_no_call_to_a_model(tmp_path):
    unpack(tmp_path)
    with ScriptedModel() as model:
        outputs = run(tmp_path, model, "small", "large", *ONE_ROUND, "control")
    published = json.loads(RESULTS.read_text())
    assert model.requests == []
    for step, output in outputs.items():
        assert figures(output) == figures(published[step]["output"]), step
        assert output_word(figures(output)) == figures(output)["verdict"], step


def test_a_study_asks_for_each_reply_once_and_resumes(tmp_path, request):
    with ScriptedModel(Thinker(tokens=500, noise=0.05), flavour="uncounted") as model:
        assert run(tmp_path, model, "baseline")["baseline"]["usable"]
        assert len(model.requests) == 22
        (tmp_path / "baseline.result.json").unlink()
        request.getfixturevalue("commands_in_this_process")
        assert run(tmp_path, model, "baseline", "one-message")["one-message"]["samples"] == 7
        assert len(model.requests) == 22 + 8 + 7  # the session's turns, and one round


@pytest.mark.parametrize("table", report.TABLES)
def test_the_manual_shows_the_tables_of_the_recording(table):
    assert "\n".join(table()) in (Path(__file__).parents[1] / "docs" / "study.md").read_text()


def test_the_remedy_study_replays_from_its_tape_through_a_real_app(tmp_path):
    tape = shutil.copy(TAPE, tmp_path)
    with ScriptedModel() as model:
        route = ("--endpoint", model.openai_url, "--model", "smollm3-3b")
        command = [sys.executable, "-m", "bench.remedy_study", tape, *route]
        done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert (done.returncode, model.requests) == (0, []), done.stderr
    said = dict(next(iter(json.loads(line).items())) for line in done.stdout.splitlines())
    assert [finding["kind"] for finding in said["findings"]] == ["stopped_thinking"]
    assert (said["diagnose"]["diagnosis"], said["diagnose"]["spent"]["calls"]) == ("skipped_thinking", 12)
    manual = (Path(__file__).parents[1] / "docs" / "study.md").read_text()
    for remedy in said["mitigate"]["remedies"]:
        assert f"| `{remedy['action']}` | {remedy['message']} |" in manual
