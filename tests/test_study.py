"""The study's figures follow from its tapes, through today's commands on a real attached app."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from bench.study import report, shortening, skipping
from bench.study.__main__ import run_side_by_side
from bench.study.relay import Relay
from driftscope.monitor.demo.tape import FOLDER, TREATED, read_tape
from tests.rig.model import Reply, ScriptedModel

MANUAL = " ".join((Path(__file__).parents[1] / "docs" / "study.md").read_text().split())


def is_in_the_manual(text):
    return " ".join(text.split()) in MANUAL


def rows_of(table):
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in table.splitlines()[2:]]


@pytest.mark.parametrize("table", [report.arms_table, report.depth_table])
def test_the_manual_shows_the_tables_of_the_tapes(table):
    assert is_in_the_manual(table())


def test_the_manual_quotes_the_questions_that_were_asked_directly():
    without_brevity, _, fresh = (length for _, length, _ in rows_of(report.direct_table()))
    assert is_in_the_manual(f"just as short, at {without_brevity}")
    assert is_in_the_manual(f"the question needs gave {fresh}")


def check_sweep(table):
    smallest, *_, largest = rows_of(table)
    for size, length, _ in (smallest, largest):
        assert is_in_the_manual(f"{length} at {size}")


def check_remedies(table):
    tried = [row for row in rows_of(table) if row[2]]
    assert len(tried) == 6
    assert all(message.startswith("Not deployed") for *_, message in tried)
    name, before, after, _ = max(tried, key=lambda row: row[2])
    assert is_in_the_manual(f"The best, {name}, went from {before} to {after}")


def test_skipped_thinking_is_suspected_diagnosed_treated_and_seen_to_recover():
    said = run_side_by_side(["skipping"], FOLDER)["skipping"]
    assert [finding["kind"] for finding in said["findings"]] == ["stopped_thinking"]
    assert (said["diagnose"]["diagnosis"], said["diagnose"]["spent"]["calls"]) == ("skipped_thinking", 12)
    outcomes = [(remedy["action"], remedy["outcome"]) for remedy in said["mitigate"]["remedies"]]
    assert outcomes == [("replay", "no_gain"), ("cue", "applied")]
    [after] = said["findings_after"]
    assert all(tokens for _, tokens in report.thoughts_of(TREATED))
    for words in (said["diagnose"]["statement"], said["mitigate"]["notes"][1], after["statement"]):
        assert is_in_the_manual(words), words


@pytest.mark.outside
def test_the_commands_give_the_published_results_on_shorter_thinking():
    said = run_side_by_side(list(shortening.STEPS), FOLDER)
    check_sweep(report.sweep_table(said))
    check_remedies(report.remedies_table(said))
    assert is_in_the_manual(report.with_interval(said["diagnose"]["probe"]))
    assert is_in_the_manual(said["diagnose"]["diagnose"]["statement"])


@pytest.mark.parametrize(
    ("answer", "is_right"),
    [("$141 is owed on order 237.", True), ("189 - 48 = 141.00", True), ("141, or 143", False), ("", False)],
)
def test_an_answer_is_graded_by_its_last_number(answer, is_right):
    assert skipping.is_right(237, answer) == is_right


def test_steps_side_by_side_share_replies_and_none_gets_one_twice(tmp_path):
    tape = tmp_path / "tape.jsonl"
    body = {"model": "m", "messages": [{"role": "user", "content": "Why?"}]}

    def step(endpoint):
        with Relay(tape, endpoint) as relay:
            replies = (httpx.post(f"{relay.url}/chat/completions", json=body) for _ in range(3))
            return [json.dumps(reply.json()["choices"]) for reply in replies]

    with (
        ScriptedModel(lambda request: Reply(f"Reply {request.number}.")) as model,
        ThreadPoolExecutor() as pool,
    ):
        first, second = pool.map(step, [model.openai_url] * 2)
    assert first == second == step(None)
    assert (len(set(first)), len(model.requests), len(read_tape(tape))) == (3, 3, 3)
