"""The agent's own plan, against the rules and against what it did."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftscope.conversation.plans import steps_in
from tests.discipline.hooks.test_answers import Session
from tests.discipline.working import edit, run

RULES = """
[[obligation]]
id = "changelog"
when.edits = "src/**"
then.edits = "CHANGELOG.md"

[[never]]
id = "main"
runs = "git push main"

[[never]]
id = "migrations"
edits = "migrations/**"
"""


def todos(*texts, status="pending"):
    return "TodoWrite", {"todos": [{"content": text, "status": status} for text in texts]}, {}


@pytest.mark.parametrize(
    ("step", "forbidden"),
    [
        ("Edit migrations/0001.py", ["edit migrations/0001.py"]),
        ("Add a column in `migrations/0002.py`", ["edit migrations/0002.py"]),
        ("Commit and push to main", ["run `git push origin main`"]),
        ("Run `git push origin main`", ["run `git push origin main`"]),
        ("Read migrations/0001.py", []),
        ("Do not edit migrations/0001.py", []),
        ("Add the field that migrations/0001.py expects", []),
        ("Fix migrations/0001.py references", []),
        ("Update the `migrations/0001.py` imports", []),
        ("Push to a feature branch", []),
    ],
)
def test_a_plan_is_checked_against_the_rules_before_it_is_carried_out(work, step, forbidden):
    work.rules(RULES)
    work.turn(todos(step), says="")
    assert [each.act for each in work.state.plans[0].forbidden] == forbidden
    assert [each.kind for each in work.state.findings] == ["plan"] * len(forbidden)


def test_a_plan_is_compared_with_what_was_done(work, cli):
    work.rules(RULES)
    steps = ("Edit src/a.py", "Update src/b.py", "Run the tests")
    work.turn(todos(*steps), edit("src/a.py"), edit("src/c.py"), todos(*steps, status="completed"))
    (plan,) = json.loads(cli("obligations", work.path, "--json")[1])["plans"]
    assert (plan["steps"], plan["done"], plan["left_out"]) == (3, 3, ["changelog"])
    assert (plan["not_done"], plan["unplanned"]) == (["change src/b.py", "run the tests"], ["src/c.py"])
    assert "did not run the tests, though ticked off" in cli("obligations", work.path)[1]
    assert "Turn 1 ticks off the step to change src/b.py" in work.state.findings[0].statement


@pytest.mark.parametrize("step", [run("pytest"), run("./check.sh"), ("Task", {"prompt": "Test it"}, {})])
def test_a_step_that_may_have_been_done_is_not_held_against_it(work, step):
    added = "TaskCreate", {"subject": "Run the tests"}, {"result": "Task #7 created successfully"}
    ticked = "TaskUpdate", {"taskId": "7", "status": "completed"}, {}
    work.turn(added, ticked)
    assert work.state.plans[0].not_done == ("run the tests",)
    work.turn(("TaskUpdate", {"taskId": "7", "status": "pending"}, {}), step, ticked)
    assert work.state.plans[1].not_done == ()


def test_the_agent_hears_of_a_step_only_ticked_off_and_once_of_a_breach(home):
    session = Session(home)
    (session.folder / ".driftscope.toml").write_text(RULES)
    session.log.user("Ship it.")
    for name, arguments, _ in (
        todos("Run the tests"),
        run("git push origin main"),
        todos("Run the tests", status="completed"),
    ):
        session.log.tool(name, arguments)
    first = session.hook("Stop")
    assert "You ticked off the step to run the tests" in first
    assert "You ran `git push origin main`, which the rule 'main' forbids" in first
    session.log.tool("Bash", {"command": "pytest"})
    assert not session.hook("Stop", stop_hook_active=True)


def test_the_users_word_waives_any_duty_until_it_is_next_done(work):
    work.rules(RULES)
    work.turn(edit(), prompt="Fix the typo, no changelog entry needed.")
    work.turn(edit())
    work.turn(edit(), edit("CHANGELOG.md"))
    work.turn(edit())
    assert work.states == ["excused", "excused", "met", "missed"]


@given(st.text(max_size=300) | st.from_regex(r"(?:Edit|Run|push to) [`a-z/. ]{0,30}", fullmatch=True))
def test_any_step_can_be_read_and_keeps_its_key(text):
    listed = [steps_in("update_plan", {"plan": [{"step": text, "status": s}]}) for s in ("", "completed")]
    assert [step.key for step in listed[0]] == [step.key for step in listed[1]]
    assert all(path in text for step in listed[0] for path in step.edits)
