import json

import pytest

from driftscope.agents import catalog
from tests.agents.logs import START, CodexLog, only, read


def started(**options):
    log = CodexLog(**options)
    log.prompt()
    return log


def spawned(parent):
    return {"source": {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}}


@pytest.mark.parametrize("records", [True, False])
def test_counts_are_the_providers_and_repeats_are_not_calls(tmp_path, records):
    log = started(records=records)
    log.say("All tests pass.")
    log.rows.append(log.rows[-1] | {"timestamp": log.tick()})
    log.row("event_msg", type="token_count", info=None)
    log.prompt()
    log.say()
    session = only(log.save_in(tmp_path))
    assert (session.turns, len(session.calls), session.info.context_window) == (2, 2, 258400)
    assert (session.input_tokens, session.output_tokens, session.reasoning_tokens) == (2000, 200, 120)
    call = session.calls[0]
    assert (call.model, call.effort, call.visibility, call.depth.hypotheses) == (
        "gpt-5",
        "high",
        "summary",
        1,
    )
    assert (call.cache_read_tokens, call.claims_tests_pass, sum(call.sources)) == (800, True, 1000)


def test_running_totals_alone_give_each_calls_share(tmp_path):
    log = started()
    log.say()
    log.say(input=1500, output=30, reasoning=10)
    for row in log.rows:
        row["payload"].get("info", {}).pop("last_token_usage", None)
    calls = only(log.save_in(tmp_path)).calls
    assert [(c.input_tokens, c.output_tokens) for c in calls] == [(1000, 100), (1500, 30)]


def test_usage_logged_before_its_items_is_still_one_call(tmp_path):
    log = started()
    log.usage()
    log.think()
    log.answer()
    log.row("event_msg", type="task_complete")
    session = only(log.save_in(tmp_path))
    assert [(c.output_tokens, c.stop, c.depth.hypotheses) for c in session.calls] == [(100, "end", 1)]


@pytest.mark.parametrize("records", [True, False])
@pytest.mark.parametrize("parent_kept", [True, False])
def test_a_fork_skips_the_replayed_history(tmp_path, records, parent_kept):
    parent = started(records=records)
    parent.tool("shell", {"command": ["bash", "-lc", "pytest"]}, "Exit code: 0\n")
    parent.say()
    fork = CodexLog("fork", START + 500, records, forked_from_id="t1")
    fork.replay(parent)
    fork.prompt()
    fork.say(output=77)
    fork.save_in(tmp_path)
    if parent_kept:
        parent.save_in(tmp_path)
    sessions, _ = read(tmp_path)
    own = sessions["fork"]
    assert (own.turns, own.output_tokens, own.tool_uses, own.info.forked_from) == (1, 77, [], "t1")
    assert not parent_kept or sessions["t1"].output_tokens == 200


def test_siblings_with_equal_counts_both_count_however_slow_the_replay(tmp_path):
    parent = started()
    parent.say()
    path = parent.save_in(tmp_path)
    for name in ("a", "b"):
        child = CodexLog(name, START + 500, **spawned("t1"))
        child.rows += [row | {"timestamp": child.tick(5)} for row in parent.rows]
        child.total = list(parent.total)
        child.say()
        child.save_in(tmp_path)
    grandchild = CodexLog("c", START + 900, **spawned("a"))
    grandchild.say(output=7, reasoning=1)
    grandchild.save_in(tmp_path)
    session = only(tmp_path)
    assert sorted(call.thread for call in session.calls) == ["", "a", "b", "c"]
    assert (session.turns, session.output_tokens) == (1, 307)
    assert len(catalog.companions(catalog.recognise(path))) == 3


def test_a_compactions_call_is_outside_the_main_context(tmp_path):
    log = started(records=True)
    log.say()
    log.row("compacted", message="Summary.", compaction_response_id=log.say(input=9000))
    total = log.rows[-2]["payload"]["info"]["total_token_usage"]
    left = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 400}
    log.row("event_msg", type="token_count", info={"total_token_usage": total, "last_token_usage": left})
    session = only(log.save_in(tmp_path))
    assert [call.kind for call in session.calls] == ["reply", "aux"]
    assert [(c.before, c.after) for c in session.compactions] == [(9000, 400)]


def test_older_tool_calls_are_read_from_their_arguments_and_output(tmp_path):
    log = started()
    patch = "*** Begin Patch\n*** Add File: new.py\n+x\n*** Update File: a.py\n*** End Patch"
    log.tool("apply_patch", patch, "Success. Updated the following files:")
    log.tool("apply_patch", patch, "apply_patch verification failed: no such file")
    log.tool("shell", {"command": ["bash", "-lc", "pytest"]}, json.dumps({"metadata": {"exit_code": 1}}))
    log.tool("shell_command", {"command": "pytest"}, "exec command rejected by user")
    log.tool("exec_command", {"cmd": "cargo test"}, "Process running with session ID 7\nOutput:")
    log.tool("write_stdin", {"session_id": 7}, "Process exited with code 0\nOutput:")
    session = only(log.save_in(tmp_path))
    uses = session.tool_uses
    assert [use.status for use in uses] == ["ok", "failed", "failed", "denied", "ok"]
    assert (uses[0].edited, uses[0].created, uses[1].edited) == (("new.py", "a.py"), ("new.py",), ())
    assert (uses[2].commands[0].ok, uses[4].commands[0].ok) == (False, True)
    assert [call.kind for call in session.calls] == ["reply"] + ["step"] * 5


def test_newer_tool_calls_are_read_from_their_items(tmp_path):
    log = started(records=True)
    log.row("response_item", type="custom_tool_call", name="exec", input="await tools.x()", call_id="c")
    log.item(type="FileChange", status="completed", changes={"/p/n.py": {"type": "add"}})
    log.item(type="CommandExecution", command=["bash", "-lc", "touch x"], cwd="file:///p/a%20b", exit_code=0)
    log.item(type="CommandExecution", command=["pytest"], status="declined")
    uses = only(log.save_in(tmp_path)).tool_uses
    assert [(use.status, use.created) for use in uses] == [
        ("ok", ("/p/n.py",)),
        ("ok", ("/p/a b/x",)),
        ("denied", ()),
    ]


def test_a_rollout_with_no_usage_has_calls_of_unknown_size(tmp_path):
    rows = [
        {"id": "old", "timestamp": "2025-08-01T10:00:00Z", "instructions": None},
        {"record_type": "state"},
    ]
    for role, text in (("user", "<environment_context>"), ("user", "Fix it."), ("assistant", "Done.")):
        rows.append({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]})
    path = tmp_path / "rollout.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    session = only(path)
    assert (session.id, session.turns, len(session.calls), session.output_tokens) == ("old", 1, 1, None)


def test_a_vanished_reasoning_count_is_a_finding(tmp_path):
    log = started(records=True)
    for _ in range(3):
        log.say()
        log.rows[-2]["payload"]["usage"].pop("reasoning_output_tokens")
    session = only(log.save_in(tmp_path))
    assert (session.reasoning_tokens, session.findings[0].kind) == (None, "format")
