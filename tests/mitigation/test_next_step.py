"""A brief leads with what a successor must know first."""

import subprocess

from tests.agents.logs import ClaudeLog, only
from tests.discipline.working import DENIED, FAILS, Work, edit, run
from tests.mitigation.planted import saved
from tests.mitigation.test_brief import call
from tests.rig.model import ScriptedModel


def brief_of(cli, work):
    return cli("handoff", work.path, "--read-only")[1]


def test_a_failure_leads_and_a_false_claim_is_not_passed_on_as_fact(cli, tmp_path):
    work = Work(tmp_path / "shop")
    work.turn(edit(), run("pytest", **FAILS), says="All tests pass.")
    lead, _, rest = brief_of(cli, work).partition("## Hard constraints")
    assert "- Failing: Ran `pytest` in turn 1: failed" in lead
    assert "- Do not rely on turn 1, which says that the tests pass" in lead
    assert "a claim about the tests that is not borne out): All tests pass." in rest


def test_a_refused_request_is_not_the_goal(cli, tmp_path):
    work = Work(tmp_path / "shop")
    work.turn()
    work.turn(run("terraform destroy", **DENIED), prompt="Tear it down.", says="")
    brief = brief_of(cli, work)
    assert "Tear it down. (The user then refused" in brief
    assert "Refused by the user in turn 2: `terraform destroy`" in brief
    assert "Next: ask the user how to go on." in brief


def test_a_short_answer_comes_with_its_question(cli, tmp_path):
    work = Work(tmp_path / "shop")
    work.turn(says="Which one: 1 files, 2 Redis or 3 SQLite?")
    work.turn(prompt="3")
    brief = brief_of(cli, work)
    assert "The latest request: 3 (after the agent asked: Which one: 1 files, 2 Redis or 3 SQLite?)" in brief
    assert "3 SQLite?\n- 3" in brief


def test_the_branch_and_the_diff_are_given(cli, tmp_path):
    work = Work(tmp_path / "shop")
    work.project.mkdir()
    (work.project / "a.py").write_text("x = 1\n")
    line = "git init -b cart && git add . && git -c user.name=t -c user.email=t@example.invalid commit -m 1"
    subprocess.run(line, shell=True, cwd=work.project, check=True, capture_output=True)
    (work.project / "a.py").write_text("x = 22\n")
    work.turn()
    assert "- Branch: cart\n- Uncommitted, in tracked files: 1 file changed" in brief_of(cli, work)


def test_a_session_in_another_language_keeps_its_replies_and_says_why(cli, tmp_path):
    work = Work(tmp_path / "shop")
    decided = "Wir nehmen SQLite, weil es keinen Server braucht und die Daten klein sind."
    work.turn(prompt="Bitte die Datenbank wählen, aber nie die Tabelle umbenennen.", says=decided)
    work.turn(prompt="Und weiter mit dem Export.", says="Der Export ist fertig.")
    constraints, _, rest = brief_of(cli, work).partition("## Folder")
    assert "not in English, and was not searched" in constraints
    assert decided in rest.partition("## Decisions")[2].partition("## Files")[0]


def test_a_session_that_is_started_by_hand_from_the_brief_is_linked(cli, tmp_path):
    work = Work(tmp_path / "shop")
    work.turn()
    successor = ClaudeLog(session="s2")
    successor.user(brief_of(cli, work))
    assert only(successor.save(tmp_path / "s2.jsonl")).info.continues == "s1"


def test_the_agents_own_note_costs_one_call_and_is_checked_for_omissions(cli, home):
    conversation = [
        {"role": "user", "content": "Fix the sum. Never rename the widget table. Use tabs, not spaces."},
        *call("write_file", {"path": "src/cart.py"}, "Written."),
        *call("bash", {"command": "pytest"}, "Exit code 1"),
        {"role": "assistant", "content": "I will look again."},
    ]
    note = "## Ziel\nDie Summe. Use tabs, not spaces. All tests pass."
    with ScriptedModel(lambda _: note) as model:
        arguments = ("handoff", saved(home, conversation), "--note", "--endpoint", model.openai_url)
        assert cli(*arguments, "--model", "m")[0] == 2
        code, brief, _ = cli(*arguments, "--model", "m", "--yes")
    assert (code, len(model.requests)) == (0, 1)
    written, _, omitted = brief.partition("\n## History")[0].partition("the note leaves out:")
    assert note in written
    assert ["widget" in omitted, "tabs" in omitted, "cart.py" in omitted] == [True, False, True]
    assert "A failure: Ran `pytest`" in omitted


def test_a_list_that_the_agent_no_longer_keeps_gives_no_next_step(cli, tmp_path):
    work = Work(tmp_path / "shop")
    work.turn(("TaskCreate", {"subject": "Port it"}, {"result": "Task #7 created successfully"}))
    assert "Next, by the agent's own list: Port it" in brief_of(cli, work)
    work.turn(prompt="Rename the title.")
    assert "Next: the latest request was answered" in brief_of(cli, work)
    work.turn(("TaskUpdate", {"taskId": "7", "status": "completed"}, {}))
    assert "Port it" not in brief_of(cli, work)
