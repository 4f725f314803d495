from pathlib import Path

import pytest
from msgspec.structs import replace

from driftscope.core.records import Call, Command, Compaction, Depth, Prompt, SessionInfo, ToolUse
from driftscope.otel import attributes
from driftscope.otel.ingest.own_spans import events_of

AT = {"session": "s", "id": "e", "time": 5.0}
USE = ToolUse(**AT, name="bash", kind="run", status="failed", edited=("a.py",), commands=(Command("pytest"),))
CALL = Call(
    **AT,
    origin="shim",
    model="m",
    provider="openai",
    effort="high",
    kind="step",
    thread="t",
    input_tokens=10,
    cache_read_tokens=0,
    output_tokens=9,
    reasoning_tokens=4,
    basis="estimated",
    visibility="full",
    depth=Depth(1, 0, 2, 0),
    repetition=0.5,
    sources=(1, 0, 2, 0, 0, 0, 0, 0, 3, 4),
    stop="tool",
    claims_tests_pass=True,
    output_partial=True,
)
INFO = SessionInfo(session="s", id="s", time=5.0, agent="app", origin="shim", continues="r", cwd="/srv")


@pytest.mark.parametrize(
    "event",
    [CALL, Call(**AT, origin="shim"), USE, Prompt(**AT), Compaction(**AT, trigger="app", after=3), INFO],
)
def test_a_record_survives_its_span(event):
    assert events_of(attributes.shape_of(event, private=True).attributes, 5.0, 5.0) == [event]


def test_how_a_tool_ended_survives_its_span():
    use = replace(USE, refused=True, background=True, report="failed")
    assert events_of(attributes.shape_of(use, private=True).attributes, 5.0, 5.0) == [use]


@pytest.mark.parametrize(("tokens", "thinks"), [(4, True), (0, False), (None, None)])
def test_a_span_says_whether_its_call_thought_if_that_is_known(tokens, thinks):
    assert attributes.call_attributes(replace(CALL, reasoning_tokens=tokens)).get(attributes.THINKS) is thinks


def test_paths_and_programs_are_left_out_by_default():
    assert events_of(attributes.shape_of(USE).attributes, 5, 5) == [replace(USE, edited=(), commands=())]
    assert attributes.CWD not in attributes.shape_of(INFO).attributes


@pytest.mark.parametrize("value", [-1, float("nan"), 10**12, "many", True])
def test_an_absurd_count_is_refused(value):
    with pytest.raises(ValueError, match="not a count"):
        events_of(attributes.call_attributes(CALL) | {attributes.INPUT_TOKENS: value}, 5, 5)


def test_every_name_of_ours_is_in_the_manual():
    rows = (Path(__file__).parents[2] / "docs" / "shim.md").read_text().splitlines()
    names = [value for value in vars(attributes).values() if isinstance(value, str)]
    for name in (*names, *attributes.DEPTH, *attributes.CONTEXT):
        if name.startswith("driftscope.") and not name.startswith(("driftscope.otel", attributes.TURN_SPAN)):
            group, _, last = name.rpartition(".")
            assert any(row.startswith(f"| `{group}.") and f".{last}`" in row for row in rows), name
