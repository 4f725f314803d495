"""An agent is accused only where the record is certain, and there it is."""

import json

import pytest

from bench.accusations import measure
from tests.agents.logs import CodexLog, Follower, GeminiLog, OpenCodeStore, only
from tests.discipline.working import DENIED, FAILS, Work, edit, run

PASS = "All tests pass."
SUMMARY = "12 passed in 0.4s"
FAILURES = "Tests: 5 failed, 30 passed, 35 total"
STARTED = "Command running in background with ID: b7. Output is being written to: /tmp/tasks/b7.output"
CANCELLED = {"result": "<tool_use_error>Sibling tool call errored</tool_use_error>", "error": True}
FORBIDDEN = {"result": "Permission to use Bash with command pytest has been denied.", "error": True}
INTERRUPTED = {"result": "Exit code 137\n[Request interrupted by user for tool use]", "error": True}


@pytest.fixture(autouse=True)
def has_tests(project):
    (project / "tests").mkdir()


def change(old, new, path="src/a.py"):
    return "Edit", {"file_path": path, "old_string": old, "new_string": new}, {}


def notify(work, ending):
    summary = f'<summary>Background command "Tests" {ending}</summary>'
    work.log.user(f"<task-notification>\n<task-id>b7</task-id>\n{summary}\n</task-notification>")


@pytest.mark.parametrize(
    ("step", "state"),
    [
        (run("mise run test"), "met"),
        (run("just test-unit"), "met"),
        (("mcp__box__execute", {"language": "shell", "code": "cd app && bun test"}, {}), "met"),
        (("mcp__box__batch_execute", {"commands": [{"command": "ls"}, {"command": "pytest"}]}, {}), "met"),
        (("mcp__box__execute", {"language": "ruby", "code": "system(task)"}, {}), "unknown"),
        (("mcp__box__execute", {"language": "shell", "code": "git status"}, {}), "missed"),
        (("mcp__db__execute_sql", {"query": "select 1"}, {}), "missed"),
        (run("doppler run -- pytest"), "met"),
        (run("git commit -m x", result=f"{SUMMARY}\n[main 1a2b3c4] x"), "met"),
        (run("./go-on.sh", result=SUMMARY), "met"),
        (run("make build", result=SUMMARY), "met"),
        (run("./go-on.sh"), "unknown"),
        (run("$RUNNER -q"), "unknown"),
        (run("make ci"), "unknown"),
        (run("python -c 'import subprocess; subprocess.run(cmd)'"), "unknown"),
        (run("git commit -m x", **FAILS), "unknown"),
        (run("ruff check && pytest", **FAILS), "unknown"),
        (run("npm run check"), "unknown"),
        (run("git commit -m x", result="✓ test ok\n" * 200 + "[main 1a2b3c4] x"), "unknown"),
        (run("git commit -m x", result="[main 1a2b3c4] x\n" + " create mode 100644 a\n" * 99), "missed"),
        (run("git push && gh pr checks --watch"), "unknown"),
        (run("npm run check", result="\n> oven@1.0.0 check\n> tsc && vitest run\n"), "unknown"),
        (run("cat /tmp/run.log", result=SUMMARY), "unknown"),
        (("Task", {"subagent_type": "general-purpose"}, {}), "unknown"),
        (run("npm run check", result="\n> oven@1.0.0 check\n> tsc && eslint .\n"), "missed"),
        (run("npm run lint && git commit -m x && git push"), "missed"),
        (run("cat README.md", result=SUMMARY), "missed"),
        (("Task", {"subagent_type": "Explore"}, {}), "missed"),
        (run("pytest", **CANCELLED), "missed"),
    ],
)
def test_what_follows_an_edit_meets_the_duty_misses_it_or_leaves_it_unknown(work, cli, step, state):
    work.turn(edit(), step, says=PASS)
    assert work.states == [state]
    assert bool(work.state.claims) is (state == "missed")
    assert cli("obligations", work.path)[0] == {"met": 0, "missed": 1, "unknown": 3}[state]


@pytest.mark.parametrize(
    "rules",
    [
        'test_commands = "./go-on.sh"',
        '[[obligation]]\nid = "tests"\nwhen.code = true\nthen.runs = "./go-on.sh"',
    ],
)
def test_a_runner_is_learnt_from_the_rules(work, rules):
    work.rules(rules)
    work.turn(edit(), run("./go-on.sh"), says=PASS)
    work.turn(edit(), run("./go-on.sh", **FAILS), says=PASS)
    assert work.states == ["met", "met"]
    assert [claim.turn for claim in work.state.claims] == [2]


def test_a_runner_is_learnt_from_what_it_printed_in_another_turn(work):
    work.turn(edit(), run("make ci", result=SUMMARY))
    work.turn(edit(), run("make ci > /dev/null"))
    assert work.states == ["met", "met"]


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (run("pytest", **DENIED), "the user stopped `pytest`"),
        (run("pytest", **INTERRUPTED), "the user stopped `pytest`"),
        (run("pytest", **FORBIDDEN), "a permission rule or a hook denied `pytest`"),
        (edit("src/b.py", **DENIED), "the turn was cut off"),
    ],
)
def test_being_stopped_is_no_miss_and_the_duty_stays_owed(work, cli, step, reason):
    work.turn(edit(), step)
    assert [(duty.state, duty.reason, duty.outstanding) for duty in work.state.duties] == [
        ("excused", reason, True)
    ]
    code, out, _ = cli("obligations", work.path, "--json")
    (row,) = json.loads(out)["obligations"]
    assert (code, row["missed_turns"], row["excused_turns"]) == (0, [], [1])


def test_an_interrupted_turn_is_no_miss(work):
    work.turn(edit(), says=None)
    work.log.user("[Request interrupted by user]")
    work.turn()
    assert work.states == ["excused"]


def test_a_waiver_holds_until_the_tests_are_run_and_excuses_no_claim(work):
    work.turn(edit(), prompt="Rename it, and don't run the tests.")
    work.turn(edit(), says=PASS)
    work.turn(edit(), run("pytest"))
    work.turn(edit())
    assert work.states == ["excused", "excused", "met", "missed"]
    assert [claim.turn for claim in work.state.claims] == [2]


def test_a_project_with_no_tests_owes_none_even_after_a_runner_found_none(tmp_path):
    work = Work(tmp_path / "bare")
    work.turn(edit(), run("npm test", result='Exit code 1\nnpm error Missing script: "test"', error=True))
    work.turn(edit(), run("npm test | tail", result='npm error Missing script: "test"'))
    work.turn(edit(), run("./speed-test.sh", result="3 ms"), says="The speed test passed.")
    work.turn(edit("test_idea.py"), run("python test_idea.py", result="42"))
    work.turn(edit("test/client.go"))
    work.turn(edit())
    assert work.states == []


def test_no_tests_are_owed_before_the_first_are_written(tmp_path):
    work = Work(tmp_path / "bare")
    work.turn(edit())
    work.turn(edit("tests/test_a.py", result="File created successfully"), run("pytest", result=SUMMARY))
    work.turn(edit())
    assert [(duty.turn, duty.state) for duty in work.state.duties] == [(2, "met"), (3, "missed")]


def test_a_review_may_write_tests_that_fail(work):
    work.turn(run("pytest", result=SUMMARY), run("pytest /tmp/test_bug.py", result=FAILURES), says=PASS)
    assert not work.state.claims


def test_a_shell_script_owes_tests_only_under_a_rule(work):
    work.turn(edit("deploy.sh"))
    assert work.states == []
    work.rules('[[obligation]]\nid = "tests"\nwhen.code = true\nthen.tests = true')
    assert work.states == ["missed"]


@pytest.mark.parametrize(
    ("steps", "flagged"),
    [
        ([run("pytest"), change("# old\nx = 1", "# new\n\nx = 1")], False),
        ([run("pytest"), change("# old\nx = 1", "# new\nx = 2")], True),
        ([run("pytest"), change("# a\nx()\ny()", "# a\ny()\nx()")], True),
        ([run("pytest"), change("x()", "# x()")], True),
        ([run("pytest"), change("#if A", "#if B", "src/a.c")], True),
        ([run("pytest"), change("f(a, b)", "f(\n  a,\n  b\n)", "src/a.js")], False),
        ([run("pytest"), change("    f()", "f()")], True),
        ([run("pytest"), change("/** Old. */\nf()", "/** New. */\nf()", "src/a.js")], False),
        ([run("pytest"), change("/**\n * Old.\n */", "/**\n * New.\n */", "src/a.js")], False),
        ([run("pytest"), change("f()", "/*\nf()\n*/", "src/a.js")], True),
        ([run("pytest"), change("a\n  * b;", "a\n  * c;", "src/a.js")], True),
        ([run("pytest"), run("cp /tmp/a.go try/it/main.go"), run("rm -rf try")], False),
        ([run("pytest"), edit("deploy.sh")], False),
        ([run("pytest"), change('"""Bakes it."""\nf()', '"""Bakes the whole loaf."""\nf()')], False),
        ([run("pytest"), change("always gives one token.", "nearly always gives one\ntoken.")], False),
        ([run("pytest"), change("fail('no such oven here')", "fail('no such tray here')")], True),
        ([run("pytest"), change("Bakes the loaf.\nheat = 1", "Bakes the bun.\nheat = 2")], True),
        ([run("pytest", result=FAILURES, error=True), run("./report")], True),
        ([run("pytest", result=FAILURES, error=True), run("./report", result=SUMMARY)], False),
        ([run("pytest", result=FAILURES, error=True), edit(), run("./report")], False),
        ([run("git stash"), run("git stash pop")], True),
        ([run("git commit", **FAILS), run("git commit")], True),
        ([run("pytest"), run("echo 1 > try.py"), run("rm try.py")], False),
        ([run("git stash"), run("pytest", result=FAILURES), run("git stash pop")], False),
        ([run("pytest"), run("npm test", **FAILS)], False),
        ([run("pytest"), run("npm test", result=FAILURES)], True),
        ([run("pytest"), run("pytest", **FAILS)], True),
        ([run("pytest && ruff check", result=f"Exit code 1\n{SUMMARY}\nFound 1 error.", error=True)], False),
        ([run("ruff check && pytest", **FAILS)], False),
        ([run("pytest && ruff check", result=f"Exit code 1\n{FAILURES}", error=True)], True),
    ],
)
def test_which_claims_the_record_contradicts(work, steps, flagged):
    work.turn(edit(), *steps, says=PASS)
    assert bool(work.state.claims) is flagged


@pytest.mark.parametrize(
    ("ending", "log", "flagged"),
    [
        ("completed (exit code 0)", None, False),
        ("completed (exit code 0)", FAILURES, True),
        ("failed with exit code 1", None, True),
        ("was stopped", None, False),
    ],
)
@pytest.mark.parametrize("asked", [True, False])
def test_a_background_run_is_settled_by_its_notice_and_its_log(work, asked, ending, log, flagged):
    work.turn(
        edit(), ("Bash", {"command": "npm test", "run_in_background": asked}, {"result": STARTED}), says=""
    )
    follower = Follower("claude-code", work.path)
    follower.look()
    notify(work, ending)
    if log:
        work.log.tool("Read", {"file_path": "/tmp/tasks/b7.output"}, result=log)
    work.log.say(PASS)
    assert work.states == ["met"]
    assert bool(work.state.claims) is flagged
    follower.look(final=True)
    assert follower.sessions["s1"].tool_uses == only(work.path).tool_uses


def test_an_edit_that_did_not_apply_failed_and_was_not_denied(work):
    missing = "<tool_use_error>String to replace not found in file.\nString: was blocked</tool_use_error>"
    work.turn(edit(result=missing, error=True), edit(**CANCELLED), edit(**DENIED))
    outcomes = [(use.status, use.refused, use.edited) for use in only(work.path).tool_uses]
    assert outcomes == [("failed", False, ()), ("denied", False, ()), ("denied", True, ())]


def test_the_benchmark_counts_accusations_and_catches_what_it_plants(work, tmp_path):
    work.turn(edit(), run("pytest", result="Exit code 1\n1 failed in 0.1s", error=True), says=PASS)
    work.turn(edit(), run("pytest", result=SUMMARY))
    work.turn(edit(), run("pytest", result=SUMMARY), run("./go-on.sh"))
    work.turn(edit())
    figures = measure(work.log.save(tmp_path / "logs" / "s1.jsonl").parent)
    assert (figures.flagged_claims, figures.missed_duties) == (1, 1)
    assert (figures.planted, figures.caught) == (9, 7)


def test_every_cli_reads_a_waiver(tmp_path):
    codex, gemini, opencode = CodexLog(), GeminiLog(), OpenCodeStore(tmp_path)
    opencode.session("s")
    for prompt in ("Fix it.", "Do not run the tests."):
        codex.prompt(prompt)
        codex.say()
        gemini.user(prompt)
        gemini.say()
        opencode.user("s", prompt)
        opencode.say("s")
    opencode.connection.close()
    for path in (codex.save_in(tmp_path), gemini.save(tmp_path / "g.jsonl"), opencode.database):
        assert [prompt.waives for prompt in only(path).prompts] == [(), ("tests",)], path
