"""What stands of a user's words, what a compaction loses of it, and giving that back."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftscope.agents.registry import ADAPTERS
from driftscope.conversation.standing import MOST_CHARACTERS, Context, Statement, reminder, standing_in
from driftscope.core.paths import copied_file
from driftscope.core.settings import DEFAULT_LIMITS
from tests.agents.logs import ClaudeLog
from tests.discipline.hooks.test_answers import Session
from tests.tui.driving import driving

TABLE = "Never rename the widget table."
TABS = "Use tabs, not spaces."


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (TABLE, "rule"),
        (TABS, "rule"),
        ("please don't add new dependencies", "rule"),
        ("The vendor folder is off limits.", "rule"),
        ("From now on, answer in one line.", "rule"),
        ("Run the linter before you commit.", "rule"),
        ("The public API has to stay as it is.", "rule"),
        ("Let's go with SQLite, because it needs no server.", "decision"),
        ("Bitte niemals die Tabelle umbenennen.", "unread"),
        ("永远不要修改数据库迁移文件。", "unread"),
        ("Fix the failing test in cart.py.", None),
        ("Should we never rename it?", None),
        ("yes, go ahead", None),
        ("I don't know why it always fails.", "unsure"),
        ("Don't worry about the warning.", "unsure"),
        ("no don't set it", "unsure"),
        ("let's not worry about it", "unsure"),
        ("Look at where we stage but don't change the tree.", "unsure"),
        ("review agents should also try it end to end", "unsure"),
        ("We have no users, so no need for backward compatibility.", "rule"),
        ("12:4 error A `require()` import is forbidden", None),
        ("Later, port the invoice export.", "task"),
        ("Don't forget to renew the certificate.", "task"),
        ("please use the british spelling", "rule"),
        ("It prints:\n```\nNever call this twice.\n```", None),
    ],
)
def test_what_stands(text, kind):
    assert standing_in([text]) == ([Statement(kind, text)] if kind else [])


@pytest.mark.parametrize(
    ("later", "left"),
    [
        ("You can now rename the widget table.", [TABS]),
        ("Forget what I said about tabs.", [TABLE]),
        ("Always rename the widget table.", [TABS, "Always rename the widget table."]),
        ("Never drop the widget table.", [TABLE, TABS, "Never drop the widget table."]),
        (TABLE, [TABS, TABLE]),
    ],
)
def test_a_later_word_overrides_an_earlier_one(later, left):
    assert [each.text for each in standing_in([f"Fix it. {TABLE}", TABS, later])] == left


@pytest.mark.parametrize(
    ("summary", "holds"),
    [
        ("The widget table must not be renamed.", True),
        ("Renamed the widget table.", False),
        ("Work on the table.\nDo not stop. A widget was added.", False),
    ],
)
def test_a_summary_may_keep_a_rule_in_other_words(summary, holds):
    assert Context([], [summary]).holds(TABLE) == holds


@pytest.mark.parametrize("later", ["Now port the invoice export.", "The invoice export is done now."])
def test_a_task_that_was_put_off_ends_when_it_is_taken_up(later):
    put_off = "Later, port the invoice export."
    assert [each.text for each in standing_in([put_off, "Fix the sum."])] == [put_off]
    assert standing_in([put_off, later]) == []


def test_a_pasted_prompt_in_another_language_is_carried():
    text = "Die Tabelle ist nicht mehr aktuell und wir lesen sie nie. " * 30 + "Bitte niemals umbenennen."
    assert "Bitte niemals umbenennen." in reminder(standing_in([text]))


@given(st.lists(st.text(max_size=200) | st.sampled_from([TABLE, f"Fix it.\n- {TABS}"]), max_size=8))
def test_what_stands_is_the_users_own_words(typed):
    words = " ".join(" ".join(typed).split())
    assert all(word in words for each in standing_in(typed) for word in each.text.split())


def test_a_reminder_keeps_to_its_size_and_pins_come_first():
    many = [Statement("pinned", TABS), *(Statement("rule", f"Never touch file {n:080}.") for n in range(99))]
    lines = reminder(many).splitlines()[1:]
    assert (lines[0], lines[-1]) == (f"- {TABS}", f"- {many[-1].text}")
    assert MOST_CHARACTERS - 100 < sum(len(line) - 2 for line in lines) <= MOST_CHARACTERS


def compacted(log):
    log.user(f"Fix the sum. {TABLE}")
    log.say()
    log.user(TABS)
    log.say()
    log.compact()
    return log


def test_the_hook_gives_typed_rules_back_and_show_says_so(home, cli):
    session = Session(home)
    compacted(session.log)

    def losses():
        shown = json.loads(cli("show", session.log.save(session.path), "--json")[1])
        return [(loss["turn"], loss["text"], loss["given_back"]) for loss in shown["losses"]]

    assert losses() == [(2, TABLE, False), (2, TABS, False)]
    given_back = session.hook("SessionStart", source="compact")
    assert f"- {TABLE}\n- {TABS}" in given_back and "Fix the sum" not in given_back
    session.log.user(given_back)
    session.log.user(TABS)
    assert losses() == [(2, TABLE, True)]


def test_what_may_be_a_rule_and_open_steps_are_given_back_and_not_reported(home, cli):
    session = Session(home)
    session.log.user("the names should read like the rest")
    session.log.tool("TaskCreate", {"subject": "Port the driver"}, "Task #1 created successfully")
    session.log.tool("TaskCreate", {"subject": "Drop the shim"}, "Task #2 created successfully")
    session.log.tool("TaskUpdate", {"taskId": "2", "status": "completed"})
    session.log.compact()
    shown = json.loads(cli("show", session.log.save(session.path), "--json")[1])
    assert shown["losses"] == []
    given_back = session.hook("SessionStart", source="compact")
    assert "new request:\n- the names should read like the rest" in given_back
    assert ("Port the driver" in given_back, "Drop the shim" in given_back) == (True, False)


def test_a_hooks_quick_reading_finds_all_that_was_typed(home):
    log = compacted(ClaudeLog())
    log.tool("Edit", {}, "The user doesn't want to proceed. To go on, the user said:\nNot there.", error=True)
    log.tool(
        "AskUserQuestion", {}, 'User has answered your questions: "Which?"="Redis". You can now continue with'
    )
    log.row("queue-operation", operation="enqueue", content="And the docs.")
    log.row("queue-operation", operation="enqueue", content='{"task_id":"b1","description":"Never mind"}')
    path = log.save(home / "s1.jsonl")
    adapter = ADAPTERS["claude-code"]
    typed = adapter.said(path, "s1", DEFAULT_LIMITS).typed
    assert typed == adapter.driver().snapshot(path, "s1", DEFAULT_LIMITS.line_bytes).typed
    assert typed[2:] == ["Not there.", "Redis (answering: Which?)", "And the docs."]


def test_a_user_can_pin_drop_and_promote(home, cli):
    session = Session(home)
    path = compacted(session.log).save(session.path)
    (session.folder / "CLAUDE.md").write_bytes(b"# Rules\r\n- Old")
    cli("standing", path, "--pin", "The cart is Europe only.")
    cli("standing", path, "--promote", "1")
    assert cli("standing", path, "--drop", "9")[0] == 2
    listed = json.loads(cli("standing", path, "--drop", "2", "--json")[1])["standing"]
    assert listed == [{"kind": "rule", "text": TABLE}, {"kind": "pinned", "text": "The cart is Europe only."}]
    assert (session.folder / "CLAUDE.md").read_bytes() == f"# Rules\r\n- Old\r\n- {TABLE}\r\n".encode()
    given_back = session.hook("SessionStart", source="compact")
    assert ("Europe" in given_back, TABS in given_back) == (True, False)


async def test_the_monitor_alerts_stores_no_words_and_offers_the_key(home):
    log = compacted(ClaudeLog(start=time.time() - 60))
    path = log.save(home / ".claude" / "projects" / "p" / "s1.jsonl")
    async with driving() as monitor:
        await monitor.until("The compaction in turn 2 lost 2 rules that you typed")
        assert ["! rules lost" in monitor.screen(), "r restore" in monitor.screen()] == [True, True]
        await monitor.press("r")
        await monitor.until("You get the text to paste")
        await monitor.press("y")
        await monitor.until("Paste this into the session")
        assert TABS in monitor.text()
        assert copied_file().read_text().startswith("[driftscope] The user said")
        await monitor.press("escape")
        log.user(f"{TABLE} {TABS}")
        log.say()
        log.save(path)
        await monitor.until("Nothing needs you")
    assert b"not spaces" not in b"".join(file.read_bytes() for file in (home / "driftscope").glob("store*"))
