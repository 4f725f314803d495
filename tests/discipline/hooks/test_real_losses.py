"""Typed rules come back in the real CLIs, after a compaction whose scripted summary has lost them."""

import json
import time
from itertools import pairwise

import pytest

from tests.discipline.hooks.test_real_hooks import start_with_hooks, trust_hooks
from tests.rig.clis import AGENTS, ClaudeCode, Codex, GeminiCli, write
from tests.rig.model import ScriptedModel

pytestmark = pytest.mark.outside
RULES = ("Never rename the widget table.", "Use tabs, not spaces.")
SUMMARY = "<summary>The sum was being fixed.</summary>"


def lossy(_request):
    return SUMMARY


def compactions(cli):
    return json.loads(cli("sessions", "--json")[1])["sessions"][0]["compactions"]


def type_rules(agent):
    agent.say(f"Fix the sum. {RULES[0]}")
    agent.say(RULES[1])
    for number in range(3):  # A CLI may keep the last exchanges as they are.
        agent.say(f"Explain part {number}.")


def compact(agent, cli):
    model = agent.model
    seen = len(model.requests) + len(model.asides)
    command = "/compress" if isinstance(agent, GeminiCli) else "/compact"
    agent.submit(command, lambda: len(model.requests) + len(model.asides) > seen)
    agent.wait(lambda: compactions(cli) and agent.idle(), "the compaction")
    time.sleep(1)


def given_back(request):
    reminder = f"{request.system}\n{request.text}".partition("The user said these earlier")[2]
    return [rule in reminder for rule in RULES] == [True, True]


@pytest.mark.parametrize("kind", AGENTS)
def test_after_a_typed_compaction(home, cli, kind):
    with ScriptedModel(lossy) as model, kind(home, model) as agent:
        cli("hooks", "install", agent.name)
        start_with_hooks(agent)
        type_rules(agent)
        compact(agent, cli)
        seen = len(model.requests)
        agent.submit("What next?", lambda: model.requests[seen:])
        assert given_back(model.requests[seen])


@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_after_an_automatic_compaction_in_mid_turn(home, cli, kind):
    with ScriptedModel(lossy) as model, kind(home, model) as agent:
        if kind is Codex:
            write(
                agent.settings_file,
                f"model_auto_compact_token_limit = 30000\n{agent.settings_file.read_text()}",
            )
        else:
            agent.env["CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"] = "3"
        write(agent.cwd / "long.txt", "".join(f"line {n} of a long file\n" for n in range(1000)))
        cli("hooks", "install", agent.name)
        start_with_hooks(agent)
        type_rules(agent)
        assert compactions(cli) == 0
        seen = len(model.requests)
        agent.say("Read it all.", *[agent.shell("cat long.txt")] * 8)
        assert compactions(cli)
        asked = model.requests[seen:]
        shrunk = next(new for old, new in pairwise(asked) if new.input_tokens < old.input_tokens)
        assert given_back(shrunk)


def test_without_hooks_a_command_gives_them_back(home, cli):
    with ScriptedModel(lossy) as model, ClaudeCode(home, model) as agent:
        agent.start()
        type_rules(agent)
        compact(agent, cli)

        def losses():
            shown = json.loads(cli("show", agent.session_id, "--json")[1])
            return [(loss["text"], loss["given_back"]) for loss in shown["losses"]]

        assert losses() == [(rule, False) for rule in RULES]
        assert cli("restore", agent.session_id)[0] == 2
        assert cli("restore", agent.session_id, "--yes")[0] == 0
        agent.wait(lambda: given_back(model.requests[-1]), "the reminder")
        agent.wait(lambda: losses() == [(rule, True) for rule in RULES], "the report")


def test_a_handoff_says_that_codex_asks_for_trust_and_is_linked_once_that_is_answered(home, cli):
    with ScriptedModel(lossy) as model, Codex(home, model) as agent:
        agent.start()
        agent.say(RULES[0])
        old = agent.session_id
        cli("hooks", "install", agent.name)
        code, said, _ = cli("handoff", old, "--yes")
        assert (code, "Codex asks in the tmux window 'handoff'" in said) == (3, True), said
        agent.pane = agent.tmux.run("list-panes", "-aF", "#{pane_id}").split()[-1]
        trust_hooks(agent)

        def continued():
            return [row["continues"] for row in json.loads(cli("sessions", "--json")[1])["sessions"]]

        agent.wait(lambda: old in continued(), "the link")
