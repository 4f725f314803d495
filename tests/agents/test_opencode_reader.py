import pytest

from driftscope.agents import catalog
from tests.agents.logs import Follower, OpenCodeStore, only, read


@pytest.fixture
def store(tmp_path):
    store = OpenCodeStore(tmp_path)
    store.session("s")
    yield store
    store.connection.close()


@pytest.fixture(params=["database", "storage"])
def path(request, store):
    return getattr(store, request.param)


def bash(status, **state):
    return {
        "type": "tool",
        "tool": "bash",
        "state": {"status": status, "input": {"command": "pytest"}, **state},
    }


def test_disjoint_counts_are_added_up(store, path):
    store.user("s")
    store.say("s", bash("completed", metadata={"exit": 1}), {"type": "step-finish", "tokens": {"input": 10}})
    store.user("s", "[driftscope] Run the tests.")
    store.say("s", bash("error", error="The user rejected permission"))
    session = only(path)
    assert (session.turns, session.input_tokens, session.output_tokens) == (1, 2000, 500)
    assert (session.reasoning_tokens, [use.status for use in session.tool_uses]) == (
        400,
        ["failed", "denied"],
    )


def test_older_versions_had_reasoning_inside_output(store, path):
    store.session("s", version="0.15.0")
    store.say("s", tokens={"output": 250})
    store.say("s", tokens={"output": 250, "total": 1250})
    store.say("s", tokens={"output": 250, "total": 1450})
    assert [call.output_tokens for call in only(path).calls] == [250, 250, 450]


def test_an_older_message_holds_a_call_for_each_step(store, path):
    steps = [{"type": "step-finish", "tokens": {"input": n, "output": 5}} for n in (100, 200)]
    store.say("s", bash("completed"), steps[0], {"type": "text", "text": "Done."}, steps[1])
    assert [(call.input_tokens, call.stop) for call in only(path).calls] == [(100, "tool"), (200, "end")]


def test_a_zero_beside_reasoning_is_not_a_count(store, path):
    parts = {"type": "reasoning", "text": "In short."}, {"type": "text", "text": "word" * 50}
    store.say("s", *parts, tokens={"output": 350, "reasoning": 0})
    (call,) = only(path).calls
    assert (call.reasoning_tokens, call.basis) == (300, "estimated")


def test_sub_agents_forks_and_compaction(store, path):
    history = [store.user("s"), store.say("s")]
    for child in ("a", "b"):
        store.session(child, parent="s")
        store.say(child, created=history[1]["created"] + 9000)
    history += [store.message("s", {"role": "user"}, [{"type": "compaction", "auto": True}])]
    history += [store.say("s", summary=True)]
    store.session("fork")
    for message in history:
        store.message("fork", message["data"], message["parts"], created=message["created"])
    store.user("fork")
    store.say("fork")
    sessions, _ = read(path)
    assert {id: (s.turns, len(s.calls), len(s.compactions)) for id, s in sessions.items()} == {
        "s": (1, 4, 1),
        "fork": (1, 1, 0),
    }
    assert (len(sessions["s"].main_calls), sessions["fork"].info.forked_from) == (1, "s")


def test_rows_that_change_in_place_are_followed(store, path):
    store.user("s")
    follower = Follower("opencode", path)
    none = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
    streaming = store.say("s", bash("running"), tokens=none, time={})
    store.user("s", "Queued meanwhile.")
    follower.look()
    assert follower.sessions["s"].calls == []
    stamp = catalog.stamp(follower.transcript)
    store.say("s", bash("completed"), id=streaming["id"], created=streaming["created"])
    store.say("s")
    assert catalog.stamp(follower.transcript) != stamp
    follower.look()
    assert follower.sessions["s"].events() == only(path).events()
    assert follower.look() == []


def test_a_damaged_row_is_reported_and_the_rest_counts(store):
    damaged = store.say("s")
    store.say("s")
    store.connection.execute("UPDATE message SET data = '{\"role' WHERE id = ?", (damaged["id"],))
    sessions, (skip,) = read(store.database)
    assert len(sessions["s"].calls) == 1 and damaged["id"] in skip.reason


def test_reading_leaves_no_file_behind(store):
    store.say("s")
    store.connection.close()
    assert len(only(store.database).calls) == 1
    assert [path.name for path in store.database.parent.iterdir()] == ["opencode.db"]
