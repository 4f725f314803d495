"""Each real CLI runs our hooks. Its scripted model edits code and tries to stop."""

import json
import time

import pytest

from driftscope.core.treatment import CUE_NOTE
from driftscope.mitigation.rules import FLAG
from tests.rig.clis import AGENTS, ClaudeCode, Codex, GeminiCli
from tests.rig.model import Reply, ScriptedModel, Thinker

pytestmark = pytest.mark.outside

SENT_BACK = "Do these before you finish"
RULE = "Never rename the widget table."


class Forgetful:
    """Runs the tests only when it is told that it owes them."""

    def __init__(self, agent):
        self.agent, self.edited, self.tested = agent, False, False

    def __call__(self, request):
        if request.aside or "Fix the sum." not in request.text:
            return "Noted."
        if not self.edited:
            self.edited = True
            return Reply("", tool_calls=[self.agent.create("calc.py", "total = 2\n")])
        if SENT_BACK in request.text and not self.tested:
            self.tested = True
            return Reply("", tool_calls=[self.agent.shell("sh tests/run_tests.sh")])
        return "Done."


def prepare(agent, cli):
    (agent.cwd / "tests").mkdir()
    (agent.cwd / "tests" / "run_tests.sh").write_text("touch tests-ran\n")
    (agent.cwd / ".driftscope.toml").write_text(f'rules = ["{RULE}"]')
    agent.model.behaviour = Forgetful(agent)
    assert cli("hooks", "install", agent.name)[0] == 0


def start_with_hooks(agent):
    if not isinstance(agent, Codex):
        agent.start()
        return
    agent.ready = "Trust all"
    agent.start()
    trust_hooks(agent)


def trust_hooks(agent):
    def is_past_the_dialog():
        """It ignores the keys that come in its first moment."""
        screen = agent.screen()
        if "Trust all" in screen:
            agent.tmux.press(agent.pane, "Enter" if "› 2. Trust all" in screen else "Down")
            time.sleep(1)
        return Codex.ready in screen and "Trust all" not in screen

    agent.wait(is_past_the_dialog, "its prompt")


def ledger(agent, cli):
    (row,) = json.loads(cli("obligations", agent.session_id, "--json")[1])["obligations"]
    return row["due"], row["met"]


def test_headless_claude_code_is_sent_back_and_runs_the_tests(home, cli):
    with ScriptedModel() as model, ClaudeCode(home, model) as agent:
        prepare(agent, cli)
        agent.run("Fix the sum.")
        assert (agent.cwd / "tests-ran").exists()
        assert ledger(agent, cli) == (1, 1)
        assert model.requests[-1].text.count(SENT_BACK) >= 1 and "Plan the work" in model.requests[-1].text


def test_prompt_rules_reach_the_session_that_they_were_added_to(home, cli):
    with ScriptedModel() as model, ClaudeCode(home, model) as agent:
        assert cli("hooks", "install", agent.name)[0] == 0
        agent.run("Hello.")
        assert FLAG not in model.requests[-1].text
        assert cli("rules", "add", agent.session_id)[0] == 0
        agent.run("Go on.", resume=True)
        assert FLAG in model.requests[-1].text


def test_a_cue_that_brings_thinking_back_reaches_the_session_until_it_is_taken_off(home, cli):
    thinker = Thinker(tokens=200, noise=0.1, imitates=True, cure=CUE_NOTE, skips_in_drift=1)
    with ScriptedModel(thinker) as model, ClaudeCode(home, model) as agent:
        assert cli("hooks", "install", agent.name)[0] == 0
        for turn in range(3):
            agent.run(f"Explain part {turn}.", resume=turn > 0)
        code, out, err = cli("mitigate", agent.session_id, "--yes")
        assert (code, "6 of 6 with it" in out) == (0, True), out + err
        agent.run("Go on.", resume=True)
        assert cli("mitigate", agent.session_id, "--remove", "cue")[1] == "Taken off: cue.\n"
        agent.run("And on.", resume=True)
        assert model.requests[-1].text.count(CUE_NOTE) == 1


@pytest.mark.parametrize("kind", AGENTS)
def test_checklist_stop_and_restated_rules(home, cli, kind):
    with ScriptedModel() as model, kind(home, model) as agent:
        prepare(agent, cli)
        start_with_hooks(agent)

        def sent():
            return [f"{r.system}\n{r.text}" for r in model.requests]

        agent.submit("Fix the sum.", sent)
        agent.wait(lambda: (agent.cwd / "tests-ran").exists(), "the tests")
        stops = 1 if kind is Codex else 2  # Codex does not log a stop that was sent back.
        agent.wait(lambda: agent.turns_done() >= stops and agent.idle(), "the end of the turn")
        assert ledger(agent, cli) == (1, 1)
        assert "Plan the work" in sent()[0] and RULE not in sent()[-1]

        def row():
            return json.loads(cli("sessions", "--json")[1])["sessions"][0]

        def asked_to_summarise():
            return any("Fix the sum." in r.text for r in model.requests[seen:] + model.asides[asides_seen:])

        seen = len(model.requests)
        asides_seen = len(model.asides)
        agent.submit("/compress" if kind is GeminiCli else "/compact", asked_to_summarise)
        agent.wait(lambda: row()["compactions"] and agent.idle(), "the compaction")
        if kind is Codex:
            agent.wait(lambda: agent.turns_done() > stops, "the end of the compaction")
        assert row()["turns"] == 1
        agent.submit("What next?", lambda: "What next?" in sent()[-1])
        assert RULE in sent()[-1]
        if kind is ClaudeCode:
            agent.wait(lambda: "driftscope · context" in agent.screen(), "the status line")
            assert row()["context_window"] >= 200_000
