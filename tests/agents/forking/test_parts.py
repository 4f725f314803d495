"""The parts of forking that need no CLI."""

import sys
import threading

import pytest

from driftscope.agents.claude_code.snapshot import ClaudeSnapshot
from driftscope.agents.forking.child import Child, StopConditions
from driftscope.agents.forking.failures import failure
from driftscope.agents.forking.origin import Origin
from driftscope.agents.forking.snapshot import write_rows
from driftscope.agents.tmux import Screen
from driftscope.core.subject import QuotaExhausted, Retryable, View


def test_only_the_wanted_options_are_carried():
    words = ("--tools", "A", "B", "--resume", "x", "--agent=r", "--bare", "prompt", "--", "--agent", "no")
    wanted = {"--tools": "*", "--agent": 1, "--bare": 0}
    assert Origin({}, words).options(wanted) == ["--tools", "A", "B", "--agent", "r", "--bare"]


def test_a_hint_is_dim_but_a_colour_that_holds_a_2_is_not():
    def bright(line):
        return Screen([line], 0, 0, "").bright()

    assert bright("\x1b[1m›\x1b[0m \x1b[2mAsk anything\x1b[0m") == "›"
    assert bright("› \x1b[38;5;2mgreen \x1b[38;2;2;2;2mdraft") == "› green draft"


def test_a_child_that_never_answers_times_out(home):
    command = [sys.executable, "-c", "import time; time.sleep(600)"]
    with (
        pytest.raises(Retryable, match="no reply"),
        Child(command, home, {}, StopConditions(0.2, [threading.Event()])) as child,
    ):
        child.prompt("x" * 2**20)
        child.wait()


def test_a_child_gets_time_to_exit_by_itself(home):
    script = "import sys, time; sys.stdin.read(); time.sleep(0.3); open('saved', 'w')"
    with Child([sys.executable, "-c", script], home, {}, StopConditions(60, [])) as child:
        child.let_exit()
    assert (home / "saved").exists()


@pytest.mark.parametrize(
    ("rest", "delay"),
    [
        ("limit: 15. Please retry in 26.5s.", 26.5),
        ("Please retry in 500ms.", 0.5),
        ("Suggested retry after 60s.", 60),
        ('"quotaId": "RequestsPerMinute"}, {"retryDelay": "26s"}', 26),
        ('"quotaId": "RequestsPerDay"}, {"retryDelay": "26s"}', None),
        ("limit: 0, Please retry in 26s.", None),
        ("Please retry in 4000s.", None),
        ("Check your plan.", None),
    ],
)
def test_an_exceeded_quota_is_waited_for_only_if_it_is_soon_renewed(rest, delay):
    error = failure("gemini", f"You exceeded your current quota. {rest}")
    assert type(error) is (Retryable if delay else QuotaExhausted)
    assert getattr(error, "retry_after", None) == delay


@pytest.mark.parametrize(
    ("usage", "hour_cache", "tier"),
    [
        ({"cache_creation": {"ephemeral_1h_input_tokens": 9}, "speed": "fast"}, True, "fast"),
        ({"cache_creation": {"ephemeral_5m_input_tokens": 9}, "service_tier": "priority"}, False, "priority"),
        ({"service_tier": "standard", "speed": "standard"}, False, None),
    ],
)
def test_a_replys_usage_tells_how_the_session_is_billed(home, usage, hour_cache, tier):
    message = {"role": "assistant", "model": "claude-opus-5-6", "content": "Done.", "usage": usage}
    row = {"uuid": "a", "parentUuid": None, "type": "assistant", "message": message}
    snapshot = ClaudeSnapshot(write_rows(home / "session.jsonl", [row]), "s", 2**20)
    assert (snapshot.hour_cache, snapshot.tier) == (hour_cache, tier)


def test_a_rewound_branch_and_damaged_lines_are_no_part_of_the_context(home):
    def row(name, parent, role):
        return {"uuid": name, "parentUuid": parent, "type": role, "message": {"role": role, "content": name}}

    rows = [
        row("a", None, "user"),
        row("b", "a", "assistant"),
        row("undone", "b", "user"),
        row("c", "b", "user"),
    ]
    path = write_rows(home / "session.jsonl", [*rows, row("d", "c", "assistant")])
    path.write_bytes(path.read_bytes() + b'\xff\x00\n[1]\n{"uuid": "half')
    snapshot = ClaudeSnapshot(path, "s", 2**20)
    assert [block.text for block in snapshot.blocks] == ["a", "b", "c", "d"]
    edited = snapshot.edited(snapshot.edit(View(drop=frozenset([1]))))
    assert [(each["parentUuid"], each["uuid"]) for each in edited] == [(None, "a"), ("a", "c"), ("c", "d")]
