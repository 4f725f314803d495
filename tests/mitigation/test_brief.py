import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftscope.conversation import briefs
from driftscope.mitigation import verbatim
from driftscope.mitigation.brief import SECTIONS
from tests.agents.logs import ClaudeLog
from tests.mitigation.planted import CONSTRAINTS, messages, saved


def brief_of(cli, home, conversation):
    code, out, _ = cli("handoff", saved(home, conversation), "-o", home / "brief.md", "--json")
    report, text = json.loads(out), (home / "brief.md").read_text()
    assert code == 0 and report["brief"] == text
    bodies = re.split(rf"^## (?:{'|'.join(SECTIONS)})$", text, flags=re.MULTILINE)[1:]
    return report, dict(zip(SECTIONS, map(str.strip, bodies), strict=True))


def call(name, arguments, result=None):
    function = {"name": name, "arguments": json.dumps(arguments)}
    asked = {"role": "assistant", "tool_calls": [{"id": name, "type": "function", "function": function}]}
    return [asked, {"role": "tool", "tool_call_id": name, "content": result}] if result else [asked]


def test_every_part_is_filled_from_the_session_and_no_transcript_gets_in(cli, home):
    said = "I chose SQLite because it needs no server. We'll use tabs. It is unclear why CI is slow. Keep v1?"
    conversation = [
        *messages(),
        {"role": "user", "content": "Deploy with API_KEY=hunter2hunter2 please."},
        *call("write_file", {"path": "src/parser.py", "content": "pass"}, "Written."),
        *call("TodoWrite", {"todos": [{"content": "Update the docs", "status": "pending"}]}, "ok"),
        {"role": "assistant", "content": said},
        *call("Task", {"prompt": "Audit the lexer"}),
    ]
    report, parts = brief_of(cli, home, conversation)
    assert "Fix the parser" in parts["Goal"]
    assert all(constraint in parts["History"] for constraint in CONSTRAINTS)
    assert ("hands off" in parts["Hard constraints"], "Fix the" in parts["Hard constraints"]) == (True, False)
    assert parts["Next step and failures"] == "- Next, by the agent's own list: Update the docs"
    assert "Not ticked off on its to-do list: Update the docs" in parts["Current state"]
    assert parts["Open questions"] == "- It is unclear why CI is slow.\n- Keep v1?"
    assert parts["Decisions and their reasons"] == "- I chose SQLite because it needs no server."
    assert "src/parser.py" in parts["Files changed"] and "Audit the lexer" in parts["Running sub-agents"]
    assert "handled item" not in report["brief"] and "hunter2" not in report["brief"]
    assert report["after"] < report["before"] / 10
    assert (home / "brief.md").stat().st_mode & 0o077 == 0


def test_a_part_with_nothing_known_says_so(cli, home):
    _, parts = brief_of(
        cli, home, [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hi."}]
    )
    assert [parts[name] for name in SECTIONS[5:-1]] == ["Nothing known."] * 6


def test_a_second_handoff_carries_the_constraints_and_not_the_first_brief(cli, home):
    first, _ = brief_of(cli, home, messages())
    continued = [{"role": "user", "content": first["brief"]}, {"role": "assistant", "content": "Going on."}]
    second, again = brief_of(cli, home, continued)
    assert "hands off" in again["Hard constraints"]
    assert all(text in again["History"] for text in ("You are a careful coding agent.", *CONSTRAINTS))
    assert second["brief"].count(briefs.BRIEF_TITLE) == 1


def test_the_editor_has_the_last_word(cli, home, monkeypatch):
    monkeypatch.setenv("EDITOR", "sed -i.bak s/plums/pears/")
    out = cli("handoff", saved(home), "-o", home / "my brief.md", "--edit", "--json")[1]
    assert "pears folder" in json.loads(out)["brief"]


@pytest.mark.parametrize(
    ("editor", "cause"), [("false", "failed"), ("no-such-editor", "could not be started")]
)
def test_a_failed_editor_is_named_and_the_brief_kept(cli, home, monkeypatch, editor, cause):
    monkeypatch.setenv("EDITOR", editor)
    code, _, errors = cli("handoff", saved(home), "-o", home / "brief.md", "--edit")
    assert code == 4 and f"`{editor}` {cause}" in errors
    assert "plums" in (home / "brief.md").read_text()


@given(st.lists(st.text("ab~#- \n", min_size=1).map(str.strip).filter(bool), max_size=4))
def test_any_text_comes_back_out_of_a_brief(texts):
    text = f"{briefs.BRIEF_TITLE}\n\n## {briefs.CONSTRAINTS}\n\n{verbatim.listed(texts)}\n\n## Next\n\n- no"
    assert list(briefs.unpacked(text)) == texts


def brief_of_log(cli, home, log):
    code, _, errors = cli("handoff", log.save(home / "s1.jsonl"), "-o", home / "brief.md")
    assert code == 0, errors
    return (home / "brief.md").read_text()


@pytest.mark.parametrize("heading", ["7. Pending Tasks:", "## Next steps", "<task_state>", "Then:"])
def test_the_end_of_a_long_summary_is_carried(cli, home, heading):
    log = ClaudeLog()
    log.user("Rework the firmware.")
    log.say()
    log.row("system", subtype="compact_boundary")
    history = "We read one more file.\n" * 600
    closing = "Please continue the conversation from where we left off without asking."
    log.user(f"{history}{heading}\n- Port the driver.\n{closing}", isCompactSummary=True)
    brief = brief_of_log(cli, home, log)
    assert "Port the driver." in brief
    assert "without asking" not in brief
    assert len(brief) < len(history) / 2


def test_a_heading_in_the_history_does_not_crowd_out_the_pending_tasks(cli, home):
    log = ClaudeLog()
    log.user("Rework the firmware.")
    log.say()
    log.row("system", subtype="compact_boundary")
    history = "Remaining:\n" + "We read one more file.\n" * 600
    log.user(f"Summary:\n{history}7. Pending Tasks:\n- Port the driver.", isCompactSummary=True)
    assert "Port the driver." in brief_of_log(cli, home, log)


def test_only_commands_that_ran_and_tell_something_are_listed(cli, home):
    log = ClaudeLog()
    log.user("Go.")
    log.tool("Bash", {"command": "bun test 2>&1 | tail -5"}, " 12 pass\n 0 fail")
    log.tool("Bash", {"command": "ls && git status"})
    log.tool("Bash", {"command": "cargo test"}, None)
    ran = [line for line in brief_of_log(cli, home, log).splitlines() if line.startswith("- Ran")]
    assert ran == ["- Ran `bun test` in turn 1: the output says that tests passed"]


def test_an_approved_plan_is_the_goal_and_binds_nobody(cli, home):
    log = ClaudeLog()
    log.user("Plan the move.")
    log.tool("ExitPlanMode", {"plan": "Burn it."}, "The user doesn't want to proceed.", error=True)
    log.tool("ExitPlanMode", {"plan": "# Move\n## Hard constraints\n1. Copy the tables."}, "Approved.")
    brief = brief_of_log(cli, home, log)
    assert "1. Copy the tables." in brief and "Burn it." not in brief
    successor = ClaudeLog()
    successor.user(brief)
    assert "Copy the tables" not in brief_of_log(cli, home, successor)


def test_compaction_keeps_a_long_reason_for_rejecting_a_call(cli, home):
    reason = " ".join(f"Rule {number} holds." for number in range(300))
    log = ClaudeLog()
    log.user("Go.")
    log.tool("Edit", {}, f"The user doesn't want to proceed. To go on, the user said:\n{reason}", error=True)
    for _ in range(8):
        log.tool("Bash", {"command": "ls"}, "a file\n" * 900)
    log.say()
    assert cli("compact", log.save(home / "s1.jsonl"), "-o", home / "out.json")[0] == 0
    assert reason in (home / "out.json").read_text()
