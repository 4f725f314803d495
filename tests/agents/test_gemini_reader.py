import pytest

from driftscope.agents import catalog
from driftscope.core.sources import SLOT, Source
from tests.agents.logs import START, Follower, GeminiLog, only


@pytest.fixture
def chats(tmp_path):
    (tmp_path / "app" / "chats").mkdir(parents=True)
    (tmp_path / "app" / ".project_root").write_text("/p")
    return tmp_path / "app" / "chats"


@pytest.fixture
def log():
    log = GeminiLog("abcdef12-0000")
    log.user("<session_context>facts</session_context>")
    log.user()
    return log


@pytest.mark.parametrize("whole", [False, True])
def test_a_message_logged_again_is_one_call_and_output_gains_the_thoughts(log, chats, whole):
    log.tool("run_shell_command", {"command": "pytest"}, "Output: 1 failed\nExit Code: 1")
    log.tool("write_file", {"file_path": "n.py"}, "Successfully created and wrote to new file")
    log.tool("replace", {"file_path": "a.py"}, "", status="cancelled")
    log.say()
    log.user("/stats")
    session = only(log.save_whole(chats / "s.json") if whole else log.save(chats / "s.jsonl"))
    assert (session.turns, session.info.cwd, session.info.context_window) == (1, "/p", None)
    assert (len(session.calls), session.output_tokens, session.reasoning_tokens) == (4, 1000, 800)
    assert [call.depth.self_checks for call in session.calls] == [1] * 4
    assert [(u.status, u.created) for u in session.tool_uses] == [
        ("failed", ()),
        ("ok", ("n.py",)),
        ("denied", ()),
    ]


def test_compaction_is_found_and_its_copies_are_not_turns(log, chats):
    log.tool("read_file", {"file_path": "a.py"}, "x" * 2000)
    log.say(context=9000)
    log.compress()
    log.user("And now?")
    log.say()
    session = only(log.save(chats / "s.jsonl"))
    assert (session.turns, len(session.calls), [c.before for c in session.compactions]) == (2, 3, [9000])
    before, after = (call.sources[SLOT[Source.DOCUMENT]] for call in session.calls[1:])
    assert 500 <= before < 550 and after == 0


def test_a_hook_sending_the_agent_back_is_not_a_turn(log, chats):
    log.say()
    log.user("Run the tests.", displayContent=[{"text": "Fix it."}])
    log.say()
    log.user("Fix it.")
    assert only(log.save(chats / "s.jsonl")).turns == 2


def test_a_sub_agent_counts_in_its_parent(log, chats):
    log.say(context=5000)
    path = log.save(chats / "session-2026-05-28T10-00-abcdef12.jsonl")
    side = GeminiLog("side", START + 50, "subagent")
    side.user()
    side.say()
    side_path = side.save(chats / "abcdef12-0000" / "side.jsonl")
    session = only(chats)
    assert (session.turns, session.context_tokens, session.calls[1].thread) == (1, 5000, "side")
    assert [t.path for t in catalog.companions(catalog.recognise(path))] == [side_path]


def test_a_whole_file_caught_mid_rewrite_is_read_later(log, chats):
    log.say()
    path = log.save_whole(chats / "s.json")
    follower = Follower("gemini-cli", path)
    follower.look()
    log.say()
    text = log.save_whole(path).read_text()
    path.write_text(text[:300])
    follower.look()
    path.write_text(text)
    follower.look()
    assert (len(follower.sessions["abcdef12-0000"].calls), follower.skipped) == (2, [])
