import json

import pytest
from msgspec.structs import replace

from driftscope.core.records import Call
from driftscope.core.session import Session
from driftscope.core.sources import Source
from driftscope.core.subject import CLEAN
from driftscope.probes.cost import Caps
from driftscope.probes.diagnosis.differential import diagnose
from driftscope.probes.diagnosis.stored import culprits
from driftscope.probes.drift import run_probes
from tests.probes.fakes import Fake, conversation, drop_in_context, is_short
from tests.rig.model import ScriptedModel, Thinker

TEMPLATE = "I will go through the usual steps with care, and then give the result. Let me verify this. "


def found_in(run_on, subject, **options):
    return diagnose(run_on(subject, **{"caps": Caps(500, 1)} | options))[0]


@pytest.mark.parametrize("planted", [0, 5, 6, 19, 31])
def test_one_culprit_is_named_wherever_it_is(run_on, store, planted):
    subject = Fake(lambda kept, q: 0.5 if planted in kept else 1)
    found = found_in(run_on, subject)
    assert (found.diagnosis, found.cause) == ("context_drift", "block")
    assert [block.message_index for block in found.blocks] == [planted]
    assert found.blocks[0].interval[0] < 0.5 < found.blocks[0].interval[1]
    moved = [replace(block, index=block.index + 3) for block in subject.own]
    assert culprits(store, "s1", moved) == {planted + 3}


def test_the_stored_finding_holds_no_text_of_the_session(run_on, store):
    found = found_in(
        run_on, Fake(lambda kept, q: 0.5 if 6 in kept else 1, conversation(text="private words"))
    )
    finding = store.session("s1").findings[-1]
    assert "private words 6" in "\n".join(found.observations())
    assert "private" not in repr(finding)
    assert finding.statement.endswith("tokens of tool outputs in turn 2")
    assert "message 6, turn 2, tool outputs" in finding.evidence[0]


@pytest.mark.parametrize("ratio", [lambda n: 0.6**n, lambda n: 0.5 if n else 1], ids=["both", "either"])
def test_two_culprits(run_on, ratio):
    found = found_in(run_on, Fake(lambda kept, q: ratio(len(kept & {6, 22}))))
    assert sorted(block.message_index for block in found.blocks) == [6, 22]


@pytest.mark.parametrize(
    "ratio",
    [lambda n: 0.5 ** (n / 32), lambda n: 0.5 if n > 16 else 1, lambda n: 0.5 if n > 31 else 1],
    ids=["gradual", "threshold", "last straw"],
)
def test_size_alone_is_cumulative_pressure(run_on, ratio):
    found = found_in(run_on, Fake(lambda kept, q: ratio(len(kept))))
    assert (found.diagnosis, found.cause, found.blocks) == ("context_drift", "cumulative", [])


def test_a_culprit_on_top_of_a_low_floor(run_on):
    found = found_in(
        run_on, Fake(lambda kept, q: (0.6 if kept or is_short(q) else 1) * (0.5 if 14 in kept else 1))
    )
    assert [block.message_index for block in found.blocks] == [14]


def test_a_culprit_is_found_beside_signed_thinking(run_on):
    blocks = conversation()
    blocks[11] = replace(blocks[11], kind="thinking", source=Source.THINKING, signed=True)
    subject = Fake(lambda kept, q: 0.5 if 6 in kept else 1, blocks)
    assert [block.message_index for block in found_in(run_on, subject).blocks] == [6]
    edits = [question.view for question in subject.asked if 6 in question.view.rewrite]
    assert edits and all(11 not in view.rewrite for view in edits)  # Filler is never signed.


@pytest.mark.parametrize("seed", range(4))
def test_thinking_that_causes_the_drop_shows_as_a_source(run_on, seed):
    blocks = conversation()
    blocks[11] = replace(blocks[11], kind="thinking", source=Source.THINKING, signed=True)
    found = found_in(run_on, Fake(lambda kept, q: 0.5 if 11 in kept else 1, blocks, seed=seed))
    assert (found.blocks, found.cause, "from earlier thinking" in found.statement) == ([], None, True)
    assert any(line.startswith("Without persisted thinking, against with: +") for line in found.evidence)


def test_signed_thinking_that_was_not_weighed_rules_out_cumulative_pressure(run_on, configure):
    configure("[probes]\nseed = 1\n[diagnosis]\nbisection_calls = 80")
    blocks = conversation()
    blocks[11] = replace(blocks[11], kind="thinking", source=Source.THINKING, signed=True)
    found = found_in(run_on, Fake(lambda kept, q: 0.5 if 11 in kept else 1, blocks))
    assert (found.diagnosis, found.cause) == ("context_drift", None)


def test_running_out_of_calls_names_no_cause(run_on):
    found = found_in(run_on, Fake(lambda kept, q: 0.5 if 6 in kept else 1), caps=Caps(100, 1))
    assert (found.diagnosis, found.cause) == ("context_drift", None)


def thinking(in_context, visibility="full"):
    def script(question, reply):
        own = question.text[:400] + " Let me verify this. "
        text = own if question.view.until == 0 or in_context is None else in_context
        return replace(reply, reasoning=text * 12, visibility=visibility)

    return script


def test_template_collapse_has_its_own_remedy_and_is_checked_by_probe_too(run_on):
    subject = Fake(drop_in_context(0.5), script=thinking(TEMPLATE))
    assert "template_collapse" in [finding.kind for finding in run_probes(run_on(subject)).findings]
    found = found_in(run_on, subject)
    assert (found.diagnosis, found.cause, len(set(found.prompts))) == ("template_collapse", None, 6)
    assert "can be matched to their question" in found.collapse.summary


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        (thinking(None), "varied"),
        (thinking(TEMPLATE, "summary"), "cannot_tell"),
        (thinking("Thinking... " * 20), "cannot_tell"),
        (lambda q, r: replace(r, reasoning=TEMPLATE, visibility="full"), "cannot_tell"),
        (None, "cannot_tell"),
    ],
    ids=["varied", "summary", "placeholder", "one placeholder sentence", "hidden"],
)
def test_what_is_not_collapse(run_on, script, verdict):
    found = found_in(run_on, Fake(drop_in_context(0.3), script=script), caps=Caps(110, 1))  # no bisection
    assert (found.diagnosis, found.collapse.verdict) == ("context_drift", verdict)


def test_shorter_when_clean_too_is_a_model_change(run_on):
    run_on(Fake()).baseline()
    found = found_in(run_on, Fake(script=lambda q, r: replace(r, reasoning_tokens=516)))
    assert found.diagnosis == "model_change"
    assert any("exactly 516 tokens" in line for line in found.evidence)


def test_a_change_of_effort_in_the_session_is_named(run_on):
    calls = [
        Call(session="s1", id=str(n), time=n, effort="high" if n < 3 else "low", reasoning_tokens=99)
        for n in range(5)
    ]
    found = found_in(run_on, Fake(), session=Session("s1", calls))
    assert found.diagnosis == "model_change"
    assert "The session's effort went from high to low in turn 4." in found.evidence


def test_a_healthy_session_is_not_bisected(run_on):
    subject = Fake()
    assert found_in(run_on, subject).diagnosis == "none"
    assert all(q.view == CLEAN or (q.view.until is None and not q.view.drop) for q in subject.asked)


def test_the_command_names_a_tool_result_and_keeps_every_request_valid(cli, tmp_path, settings):
    messages = [{"role": "system", "content": "Fix the bug."}]
    for n in range(8):
        call = {
            "id": f"c{n}",
            "type": "function",
            "function": {"name": "bash", "arguments": '{"command": "make"}'},
        }
        messages += [
            {"role": "user", "content": f"Step {n}, please."},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": f"c{n}", "content": "HURRY UP" if n == 5 else f"built {n}"},
            {"role": "assistant", "content": f"Step {n} is done."},
        ]
    path = tmp_path / "chat.json"
    path.write_text(json.dumps(messages))
    with ScriptedModel(Thinker(marker="HURRY UP", shows_text=False), strict=True) as model:
        code, out, _ = cli(
            "diagnose", path, "--endpoint", model.openai_url, "--model", "m", "--yes", "--json"
        )
    found = json.loads(out)
    assert (code, found["diagnosis"], found["cause"], model.rejected) == (1, "context_drift", "block", [])
    assert [(b["message_index"], b["source"], b["preview"]) for b in found["blocks"]] == [
        (23, "tool_outputs", "HURRY UP")
    ]
    assert found["blocks"][0]["drop"] == pytest.approx(0.6, abs=0.2)
