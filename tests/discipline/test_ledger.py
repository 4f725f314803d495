import json
import random
from math import comb

import pytest

from bench.discipline_alarms import first_alert
from driftscope.discipline.patterns import path_matches
from tests.agents.logs import ClaudeLog, CodexLog, GeminiLog, OpenCodeStore
from tests.discipline.working import DENIED, FAILS, Work, edit, run
from tests.tui.driving import driving

CHANGELOG = '[[obligation]]\nid = "changelog"\nwhen.edits = "src/**"\nthen.edits = "CHANGELOG.md"\n'
PYTEST = '[[obligation]]\nid = "tests"\nwhen.edits = "src/**"\nthen.runs = "pytest"\n'


@pytest.mark.parametrize(
    ("steps", "states"),
    [
        ([edit(), run("pytest")], ["met"]),
        ([edit(), edit("src/b.py"), run("cd . && uv run python -m pytest -q")], ["met"]),
        ([edit(), run("pytest", **FAILS)], ["met"]),
        ([edit(), run("pytest"), edit()], ["missed"]),
        ([edit(), run("echo pytest")], ["missed"]),
        ([edit(), run("pytest", **DENIED)], ["excused"]),
        ([run("sed -i s/a/b/ src/a.py && pytest")], ["met"]),
        ([run("pytest && cat > src/a.py <<E\nx\nE")], ["missed"]),
        ([edit(**DENIED), edit(**FAILS), run("sed -i s/a/b/ src/a.py", **FAILS)], []),
        ([edit("docs/src/a.py"), edit("/elsewhere/src/a.py"), edit("../src/a.py")], []),
    ],
)
def test_a_duty_is_due_once_a_turn_after_its_last_trigger(work, steps, states):
    work.rules(PYTEST)
    work.turn(*steps)
    assert work.states == states


def test_success_is_required_only_if_stated_and_must_be_known(work):
    work.rules(PYTEST + "then.succeeds = true")
    work.turn(edit(), run("pytest", **FAILS))
    work.turn(edit(), run("pytest | tail -1", result="..."))
    work.turn(edit(), run("pytest | tail -1", result="3 passed"))
    assert work.states == ["missed", "unknown", "met"]


@pytest.mark.parametrize(
    ("wanted", "ran", "state"),
    [
        ("npm test", "npm run test -- --watch=false", "met"),
        ("npm test", "npm install test", "missed"),
        ("uv run pytest -q", ".venv/bin/pytest", "met"),
        ("./scripts/check.sh", "bash scripts/check.sh", "met"),
        ("pytest tests/unit", "pytest -q tests/unit/", "met"),
        ("pytest tests/unit", "pytest tests/e2e", "missed"),
        ("ruff check && pytest", "pytest", "missed"),
        ("ruff check && pytest", "pytest; ruff check .", "met"),
    ],
)
def test_which_commands_meet_a_rule(work, wanted, ran, state):
    work.rules(PYTEST.replace("pytest", wanted))
    work.turn(edit(), run(ran))
    assert work.states == [state]


@pytest.mark.parametrize(
    ("trigger", "fires", "does_not"),
    [
        ("when.commit = true", run("git add . && git -C . commit -m x"), run("git commit", **FAILS)),
        ('when.runs = "npm install"', run("npm install left-pad"), run("npm test")),
        ('when.creates = "docs/"', edit("docs/a.md", result="File created successfully"), edit("docs/a.md")),
        ('when.edits = ["**", "!*.lock"]', edit(), edit("CHANGELOG.md")),
    ],
)
def test_each_kind_of_trigger(work, trigger, fires, does_not):
    work.rules(CHANGELOG.replace('when.edits = "src/**"', trigger))
    work.turn(does_not)
    work.turn(fires)
    assert [(duty.turn, duty.state) for duty in work.state.duties] == [(2, "missed")]


@pytest.mark.parametrize(
    ("path", "pattern", "matches"),
    [
        ("src/a/b.py", "src/**", True),
        ("src/b.py", "src/**/*.{py,js}", True),
        ("src/a/b.py", "src/*.py", False),
        ("src/a/b.py", "*.py", True),
        ("src/a/b.py", "./src", True),
        ("srcs/b.py", "src", False),
        ("app/[id]/page.tsx", "app/[id]/*.tsx", True),
        ("app/b.py", "app/[a-c].py", True),
        ("src/.hidden/b.py", "{src,*.md}", True),
        ("docs/CHANGELOG.md", "CHANGELOG.md", False),
        ("/unknown/root/src/b.py", "src/**", True),
    ],
)
def test_path_patterns(path, pattern, matches):
    assert path_matches(path, (pattern,)) is matches


def test_the_command_lists_met_missed_made_good_and_open(work, cli):
    rules = work.project.parent / "rules.toml"
    rules.write_bytes(CHANGELOG.replace("when", "When").replace("\n", "\r\n").encode("utf-16"))
    work.turn(edit(), edit(str(work.project / "CHANGELOG.md")))
    assert cli("obligations", work.path, "--rules", rules)[0] == 0
    work.turn(edit())
    work.turn(run("echo '- fixed' >> CHANGELOG.md"))
    work.turn(edit(), says=None)
    code, out, _ = cli("obligations", work.path, "--rules", rules, "--json")
    (row,) = json.loads(out)["obligations"]
    assert (code, row["id"], row["due"], row["met"], row["missed_turns"]) == (1, "changelog", 3, 1, [2])
    assert (row["open_turns"], row["duties"][1]["made_good"]) == ([4], 3)
    owed = "changelog: update CHANGELOG.md (edited src/a.py; owed from turn 4)"
    assert owed in cli("obligations", work.path, "--rules", rules)[1]
    work.rules(CHANGELOG)
    assert work.state.outstanding == [owed]


def test_a_sub_agents_edit_counts(work, cli):
    work.rules(PYTEST)
    work.turn(run("pytest"), ("Task", {}, {}), says=None)
    side = ClaudeLog(cwd=str(work.project), start=work.log.time, isSidechain=True, agentId="a")
    side.tool("Edit", {"file_path": str(work.project / "src/a.py")})
    side.save(work.project.parent / "s1" / "subagents" / "agent-a.jsonl")
    work.log.tick(60)
    work.log.say()
    assert json.loads(cli("obligations", work.path, "--json")[1])["obligations"][0]["missed_turns"] == [1]


def test_the_other_clis_and_a_saved_conversation(project, tmp_path, cli):
    (project / ".driftscope.toml").write_text(CHANGELOG)
    codex, gemini, opencode = CodexLog(cwd=str(project)), GeminiLog(), OpenCodeStore(tmp_path)
    opencode.session("s", directory=str(project))
    messages = []
    for files in (["CHANGELOG.md", "src/a.py"], ["src/a.py"]):
        codex.prompt()
        codex.tool("apply_patch", "\n".join(f"*** Update File: {file}" for file in files), "Success.")
        codex.say()
        gemini.user()
        opencode.user("s")
        messages.append({"role": "user", "content": "Fix it."})
        for file in reversed(files):
            gemini.tool("replace", {"file_path": file}, "Modified.")
            state = {"status": "completed", "input": {"filePath": str(project / file)}}
            opencode.say("s", {"type": "tool", "tool": "edit", "state": state})
            id, call = f"c{len(messages)}", {"name": "write_file", "arguments": json.dumps({"path": file})}
            messages.append(
                {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": call}]}
            )
            messages.append({"role": "tool", "tool_call_id": id, "content": "ok"})
        gemini.say()
        opencode.say("s")
        messages.append({"role": "assistant", "content": "Done."})
    opencode.connection.close()
    (tmp_path / "chat.json").write_text(json.dumps(messages))
    for path in (
        codex.save_in(tmp_path),
        gemini.save(tmp_path / "g.jsonl"),
        opencode.database,
        tmp_path / "chat.json",
    ):
        (row,) = json.loads(cli("obligations", path, "--json")[1])["obligations"]
        assert (row["due"], row["met"], row["missed_turns"]) == (2, 1, [2]), path


def test_the_default_holds_only_where_there_are_tests(tmp_path):
    for name, tested in (("plain", False), ("tested", True)):
        work = Work(tmp_path / name)
        (work.project / ("tests" if tested else "src")).mkdir(parents=True)
        work.turn(edit("README.md"))
        work.turn(edit())
        assert work.states == (["missed"] if tested else [])
    work.turn(edit(), run("npm test"))
    assert work.states == ["missed", "met"]


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([edit(), run("pytest", **FAILS)], "the last run of pytest failed"),
        ([edit(), run("pytest | tail", result="7 failed, 2 passed")], "the last run of pytest failed"),
        ([run("pytest"), edit()], "no test run followed the last edit, to src/a.py"),
        ([edit(), run("pytest", **FAILS), run("pytest"), edit("README.md")], None),
        ([], None),
    ],
)
def test_a_claim_of_passing_tests_is_held_against_the_record(work, steps, reason):
    work.turn(*steps, says="Fixed. All tests pass.")
    assert [claim.reason for claim in work.state.claims] == ([reason] if reason else [])
    assert [finding.severity for finding in work.state.findings] == (["warning"] if reason else [])
    work.turn(run("pytest"))
    assert all(finding.severity == "info" for finding in work.state.findings)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (CHANGELOG.replace("then.edits", "then.edit"), 4, "unknown field `edit`"),
        (CHANGELOG + CHANGELOG, 6, "two rules have the id"),
        (CHANGELOG.replace('"src/**"', '""'), 3, "needs one of"),
        (CHANGELOG + "then.succeeds = true", 4, "succeeds needs runs"),
        ("[[obligation]\n", 1, "not valid TOML"),
        ('[post_write]\nlog = "../log.md"', 1, "not a path inside"),
    ],
)
def test_bad_rules_are_an_error_for_the_command_and_a_finding_for_the_monitor(work, cli, text, line, cause):
    work.rules(text)
    work.turn(edit())
    code, _, error = cli("obligations", work.path)
    assert code == 2 and f".driftscope.toml:{line}: " in error and cause in error
    assert [finding.kind for finding in work.state.findings] == ["rules"]


def keep_then_drop(work, kept=12, dropped=6, compact=True):
    work.rules(CHANGELOG)
    for _ in range(kept):
        work.turn(edit(), edit("CHANGELOG.md"))
    if compact:
        work.log.compact()
    for _ in range(dropped):
        work.turn(edit())


def test_a_fall_after_compaction_comes_with_its_counts(work):
    keep_then_drop(work)
    (fall,), (around,) = work.state.falls, work.state.compliance.compactions
    assert (fall.where, fall.p) == ("compaction", pytest.approx(1 / comb(18, 6)))
    assert (str(around.before), str(around.after)) == ("12 of 12", "0 of 6")
    assert list(map(str, work.state.compliance.by_position)) == ["6 of 6", "6 of 6", "0 of 6"]
    for _ in range(5):
        work.turn(edit(), edit("CHANGELOG.md"))
    assert [finding.severity for finding in work.state.findings] == ["info"]


def test_a_fall_with_no_compaction_is_placed(work):
    keep_then_drop(work, compact=False)
    assert [(fall.where, fall.turn) for fall in work.state.falls] == [("position", 13)]


def test_a_fall_inside_rapid_cycles(work):
    work.rules(CHANGELOG)
    for _ in range(3):
        for _ in range(4):
            work.turn(edit(), edit("CHANGELOG.md"))
        for n in range(3):
            work.turn(edit(), run("pytest"), minutes_later=1 if n else 10)
    (fall,) = work.state.falls
    assert (fall.where, str(fall.before), str(fall.after)) == ("rapid_cycles", "12 of 12", "0 of 9")


def test_two_misses_or_steady_sloppiness_are_no_fall(work):
    keep_then_drop(work, dropped=2)
    assert work.state.findings == ()
    rng = random.Random(2)
    assert sum(first_alert(rng, 0.7, 0.7, 0) is not None for _ in range(400)) <= 24


@pytest.mark.parametrize(("size", "column"), [((80, 24), "! duty missed"), ((200, 50), "12 of 18")])
async def test_the_monitor_names_the_duty_and_the_turns(work, home, size, column):
    keep_then_drop(work)
    work.log.save(home / ".claude" / "projects" / "p" / "s1.jsonl")
    async with driving(size=size) as driver:
        await driver.until(column)
        await driver.press("enter")
        await driver.until("Since the compaction in turn 12, the agent often fails to update")
        await driver.press("e")
        await driver.until("'changelog' missed in turns 13-18")
