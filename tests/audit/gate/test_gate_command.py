"""`gate` through the command line, against scripted endpoints and a real harness process."""

import json
import signal
import subprocess
import sys
import threading
from xml.etree import ElementTree

import psutil
import pytest
from markdown_it import MarkdownIt

from driftscope.audit.gate.tickets import generate
from driftscope.conversation import files
from driftscope.probes.domains.catalog import find
from tests.rig.model import Reply, ScriptedModel, Thinker
from tests.rig.noise import FAINT_NOISE


def solve(request):
    return f"ANSWER: {find(request.last_user_text).answer}"


def sound(**options):
    """To pass within 15% takes hundreds of calls a checkpoint at real noise; bench/gate.py measures that."""
    return Thinker(**{"noise": FAINT_NOISE, "answer": solve, "shows_text": False} | options)


def exchanges(request):
    return sum(message["role"] == "user" for message in request.body["messages"]) - 1


@pytest.fixture(autouse=True)
def quick(configure):
    configure("[probes]\nseed = 1\nbackoff = 0\nscreen_samples = 1\nclean_samples = 2")


@pytest.fixture
def gate(cli, tmp_path):
    def build(name, model):
        text = model if isinstance(model, str) else f'endpoint = "{model.openai_url}"\nmodel = "m"'
        (tmp_path / name).write_text(text)
        return tmp_path / name

    def run(candidate, reference, *flags):
        code, out, err = cli(
            "gate", build("new.toml", candidate), "--reference", build("old.toml", reference), "--yes", *flags
        )
        return code, json.loads(out) if "--json" in flags and out else out, err

    return run


def test_a_sound_build_passes(gate, tmp_path):
    with ScriptedModel(sound(), strict=True) as old, ScriptedModel(sound(seed=1), strict=True) as new:
        code, found, err = gate(new, old, "--json", "--junit", tmp_path / "gate.xml")
    assert (code, found["result"], old.rejected, new.rejected) == (0, "pass", [], [])
    assert [point["turn"] for point in found["checkpoints"]] == [0, 50, 200]
    assert all(
        0.85 <= p["interval"][0] <= p["ratio"] <= p["interval"][1] <= 1.15 for p in found["checkpoints"]
    )
    assert {exchanges(request) for request in new.requests} == {0, 50, 200}
    assert "calls in ~" in err
    suite = ElementTree.parse(tmp_path / "gate.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["4", "0", "0"]


def test_a_build_that_shrinks_only_late_fails(gate, tmp_path):
    with ScriptedModel(sound()) as old, ScriptedModel(sound(long_context=25_000, drop=0.3)) as new:
        code, out, _ = gate(new, old, "--junit", tmp_path / "gate.xml", "--markdown", tmp_path / "gate.md")
    assert code == 1
    assert [line.split()[0] for line in out.split("\n") if "fail: more than 15% shorter" in line] == ["200"]
    failed = ElementTree.parse(tmp_path / "gate.xml").findall(".//testcase[failure]")
    assert [case.get("name") for case in failed] == ["turn 200"]
    assert "| 100% / 100% | 16 / 16 | fail: more than 15% shorter |" in (tmp_path / "gate.md").read_text()


@pytest.mark.parametrize(
    ("change", "reason"), [({"tokens": 900}, "more than 15% longer"), ({"answer": None}, "less accurate")]
)
def test_longer_or_less_accurate_fails(gate, change, reason):
    with ScriptedModel(sound()) as old, ScriptedModel(sound(**change)) as new:
        code, found, _ = gate(new, old, "--json", "--turns", "2")
    assert (code, found["checkpoints"][0]["reason"]) == (1, reason)


def test_out_of_calls_is_inconclusive_and_the_next_run_resumes(gate, tmp_path):
    with ScriptedModel(sound(noise=0.2)) as old, ScriptedModel(sound(noise=0.2, seed=1)) as new:
        code, first, plan = gate(
            new, old, "--json", "--turns", "0,3", "--max-calls", 70, "--junit", tmp_path / "j.xml"
        )
        assert (code, first["result"], len(old.requests) + len(new.requests)) == (3, "inconclusive", 70)
        assert first["calls_needed"] > 0
        assert ("takes about 826 calls" in plan, "Stops at 70 calls" in plan) == (True, True)
        assert ElementTree.parse(tmp_path / "j.xml").findall(".//error")
        code, second, _ = gate(new, old, "--json", "--turns", "0,3")
        assert (code, sum(point["samples"] for point in second["checkpoints"])) == (0, len(new.requests))


def test_a_run_that_is_interrupted_resumes(gate, tmp_path):
    thinker, reached = sound(seed=1), threading.Event()

    def hang_after_two_batches(request):
        if request.number <= 32:
            return thinker(request)
        reached.set()
        return Reply(delay=600)

    with ScriptedModel(sound()) as old, ScriptedModel(hang_after_two_batches) as new:
        flags = ("--turns", "0,3,5")
        gate(new, old, *flags, "--max-calls", 1)  # writes the build files
        command = [sys.executable, "-m", "driftscope.cli", "gate", "new.toml", "--reference", "old.toml"]
        with subprocess.Popen([*command, *flags, "--yes"], cwd=tmp_path) as process:
            assert reached.wait(120)
            process.send_signal(signal.SIGINT)
        assert process.returncode == 130
        new.behaviour, before = thinker, len(new.ledger)
        code, found, err = gate(new, old, *flags, "--json")
    assert (code, "Resumes an undecided run of 64 calls" in err) == (0, True)
    assert sum(point["samples"] for point in found["checkpoints"]) == len(new.ledger) - before + 32


@pytest.mark.parametrize("provider", ["responses", "anthropic", "gemini"])
def test_generated_work_is_valid_for_every_api(gate, provider):
    with ScriptedModel(sound(marker="Be brief"), strict=True) as model:
        old = f'endpoint = "{model.url}"\nprovider = "{provider}"\nmodel = "m"\n'
        code, found, _ = gate(old + 'system_prompt = "Be brief."', old, "--json", "--turns", "6")
    assert (code, model.rejected) == (1, [])
    assert found["checkpoints"][0]["ratio"] == pytest.approx(0.4, abs=0.05)


def test_a_saved_reference_is_reused_and_a_decided_candidate_is_not(gate, tmp_path):
    flags, behaviour = ("--turns", "0,3", "--saved-reference", tmp_path / "reference.json"), sound(seed=1)
    with ScriptedModel(sound()) as old, ScriptedModel(behaviour) as new:
        assert gate(new, old, *flags)[0] == 0
        calls, behaviour.tokens = len(old.requests), 300
        assert (gate(new, old, *flags)[0], len(old.requests)) == (1, calls)
        assert "will be replaced" in gate(new, old, *flags, "--seed", 5)[2]


def test_recorded_context_token_sizes_and_system_prompts(gate, tmp_path):
    recorded = generate(12, seed=3).with_system_text("The recorded prompt.")
    files.save(recorded, tmp_path / "chat.json")
    with ScriptedModel(sound(marker="Be brief"), strict=True) as model:
        common = f'endpoint = "{model.openai_url}"\nmodel = "m"\n'
        old, new = (
            common + 'conversation = ["chat.json", "chat.json"]',
            common + 'system_prompt = "Be brief."',
        )
        code, _, err = gate(new, old)
        assert (code, "24 exchanges, too few for turn 50" in err, model.requests) == (2, True, [])
        code, found, _ = gate(new, old, "--tokens", "0,1k", "--json")
    assert (code, model.rejected) == (1, [])
    assert 1000 <= found["checkpoints"][1]["context_tokens"] < 1500
    assert {request.system for request in model.requests} == {"The recorded prompt.", "Be brief."}


HARNESS = """
import json, sys
request = json.load(sys.stdin)
late = sum(message["role"] == "user" for message in request["messages"]) > 3
print(json.dumps({"text": "ANSWER: 1", "reasoning_tokens": (300 if late else 600) + request["sample"] % 20}))
"""


def test_a_harness_of_the_users_own(gate, tmp_path):
    (tmp_path / "harness.py").write_text(HARNESS)
    with ScriptedModel(sound(answer=lambda request: "ANSWER: 1")) as old:
        code, found, _ = gate(
            f'command = ["{sys.executable}", "-S", "harness.py"]', old, "--json", "--turns", "0,3"
        )
    assert (code, [point["result"] for point in found["checkpoints"]]) == (1, ["pass", "fail"])


LASTING_HARNESS = """
import json, os, sys
for line in sys.stdin:
    with open("starts", "a") as log:
        print(os.getpid(), json.loads(line)["reasoning_effort"], file=log)
    print(json.dumps({"text": "ANSWER: 1", "reasoning_tokens": 200}), flush=True)
"""


def test_a_harness_can_keep_running(gate, tmp_path):
    (tmp_path / "harness.py").write_text(LASTING_HARNESS)
    build = f'command = ["{sys.executable}", "-S", "harness.py"]\nkeep_running = true\neffort = "low"'
    with ScriptedModel(sound(answer=lambda request: "ANSWER: 1")) as old:
        code, _, _ = gate(build, old, "--turns", "0")
    pids, efforts = zip(*map(str.split, (tmp_path / "starts").read_text().splitlines()), strict=True)
    assert (code, set(efforts), len(set(pids)) <= 4 < len(pids)) == (1, {"low"}, True)
    assert not any(map(psutil.pid_exists, map(int, pids)))


def test_a_build_has_its_own_effort_and_tools(gate, tmp_path):
    tool = {"name": "refund", "description": "Refunds an order.", "input_schema": {"type": "object"}}
    (tmp_path / "tools.json").write_text(json.dumps([tool]))
    with ScriptedModel(sound()) as old, ScriptedModel(sound(seed=1), strict=True) as new:
        build = f'endpoint = "{new.openai_url}"\nmodel = "m"\neffort = "high"\ntools = "tools.json"'
        assert gate(build, old, "--quick", "--turns", "0")[0] == 0
    assert {(request.effort, *request.tools) for request in new.requests} == {("high", "refund")}
    assert not any("refund" in request.tools or request.effort == "high" for request in old.requests)


@pytest.mark.parametrize(
    ("change", "code", "reason"),
    [
        ({"tokens": 480}, 0, "no drop of 30%"),
        ({"tokens": 900}, 0, "no drop of 30%"),
        ({"tokens": 300}, 1, "% shorter"),
        ({"long_context": 0, "drop": 0, "skips_in_drift": 0.45}, 1, ""),
    ],
)
def test_a_quick_gate_fails_only_on_a_large_drop(gate, change, code, reason):
    with ScriptedModel(sound()) as old, ScriptedModel(sound(**change)) as new:
        status, found, _ = gate(new, old, "--json", "--quick", "--turns", "2")
    assert (status, reason in found["checkpoints"][0]["reason"]) == (code, True)


def test_a_harness_that_gives_no_count_is_unknown_and_not_short(gate):
    with ScriptedModel(sound()) as old:
        code, found, _ = gate(
            """command = ["echo", '{"text": "ANSWER: 1"}']""", old, "--json", "--turns", "0"
        )
    assert (code, found["checkpoints"][0]["ratio"], found["calls_needed"]) == (3, None, None)
    assert "no reasoning count" in found["stopped"]


def test_with_no_hard_probe_it_does_not_ask_for_more_calls(gate):
    with ScriptedModel(sound(tokens=30)) as model:
        code, out, _ = gate(model, model, "--turns", "0")
    assert (code, "0 probes proved hard" in out, "more calls" in out) == (3, True, False)


@pytest.mark.parametrize(
    ("build", "code", "message"),
    [
        ('model = "m"', 2, "needs `endpoint`"),
        ('model = "m"\nendpont = "x"', 2, "new.toml:2: "),
        ('model = "m"\nendpoint = "localhost"', 2, "new.toml: the endpoint 'localhost' is not a URL"),
        ('command = "a \'b"', 2, "command: No closing"),
        ('command = "./missing"', 4, "cannot start ./missing"),
        ("command = \"sh -c 'echo broken >&2; exit 3'\"", 4, "exited with 3: broken"),
        ("command = \"sh -c 'exit 75'\"", 4, "tried again (5 attempts)"),
        ('command = "echo hello"', 4, "did not print a reply as JSON"),
    ],
)
def test_a_bad_build(gate, build, code, message):
    with ScriptedModel(sound()) as old:
        status, _, err = gate(build, old, "--turns", "0")
    assert (status, message in err) == (code, True), err


def test_an_endpoints_words_stay_text_in_the_reports(gate, tmp_path):
    with ScriptedModel(sound()) as old, ScriptedModel(lambda request: Reply(status=400)) as new:
        build = f'endpoint = "{new.openai_url}"\nmodel = "<img src=x>|[a](b) @all http://a \\u001b[31m"'
        code, _, _ = gate(
            build, old, "--turns", "0", "--markdown", tmp_path / "g.md", "--junit", tmp_path / "g.xml"
        )
    assert code == 4
    page = MarkdownIt().render((tmp_path / "g.md").read_text())
    assert "&lt;img src=x&gt;|[a](b) @\u200ball http:\u200b//a" in page
    assert "<img src=x>" in ElementTree.parse(tmp_path / "g.xml").find("testsuite/system-out").text
