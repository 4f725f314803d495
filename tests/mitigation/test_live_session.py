"""The commands and the collector on a live session of the stand-in for Claude Code."""

import json

import pytest

from driftscope.core.store import Store
from tests.mitigation.planted import CHEAP, CONSTRAINTS, CULPRIT, log_text, quoting_the_culprit, thinker
from tests.otel.serving import Serve
from tests.rig.model import ScriptedModel
from tests.rig.noise import FAINT_NOISE
from tests.rig.stand_in.claude import ClaudeStandIn
from tests.rig.tmux import wait_for

# The culprit is the second result from the end. Each sample is a process, so there are few.
SETTINGS = f"{CHEAP}[mitigation]\nkeep_recent = 1\nrounds = 1\n"


@pytest.fixture
def agent(home, configure):
    configure(SETTINGS)
    with ScriptedModel(thinker(noise=FAINT_NOISE), strict=True) as model, ClaudeStandIn(home, model) as agent:
        agent.start()
        for turn, constraint in enumerate(CONSTRAINTS):
            (agent.cwd / f"{turn}.log").write_text(log_text(turn, culprit=turn == 1))
            agent.say(constraint, agent.shell(f"cat {turn}.log"))
        yield agent
    assert model.rejected == []


def next_request(agent):
    """What the session itself sends the model from now on."""
    agent.say("Carry on with the lexer.")
    return agent.model.requests[-1]


def stored(agent):
    with Store.open() as store:
        return store.session(agent.session_id)


def test_the_collector_mitigates_drift_once_by_the_tiers_that_allow_it(agent, cli, configure):
    configure(f"{SETTINGS}automatic = [2]\n")
    before = agent.transcript.read_bytes()
    code, out, _ = cli("probe", agent.session_id, "--yes", "--json")
    assert (code, json.loads(out)["verdict"]) == (1, "drift")
    assert json.loads(out)["spent"]["calls"] == len(agent.model.ledger) - 2 * len(CONSTRAINTS)
    assert (agent.transcript.read_bytes(), len(agent.sessions())) == (before, 1)

    with Serve() as serve:
        wait_for(lambda: len(stored(agent).probe_results) > 1, "a second verdict", show=serve.log.read_text)
    session = stored(agent)
    assert [result.length.verdict for result in session.probe_results] == ["drift", "steady"]
    assert [(m.action, m.outcome, m.automatic) for m in session.mitigations] == [
        ("rules", "no_gain", True),
        ("cue", "no_gain", True),
        ("compaction", "applied", True),
    ]
    assert agent.transcript.read_text().count("compact_boundary") == 1
    later = next_request(agent)
    assert CULPRIT not in later.text
    assert [text for text in CONSTRAINTS if text not in later.text] == []


def test_a_compaction_whose_summary_keeps_the_cause_is_no_recovery(agent, cli):
    agent.model.behaviour.answer = quoting_the_culprit
    code, out, _ = cli("mitigate", agent.session_id, "--yes", "--json")
    report = json.loads(out)
    assert (code, report["after"]["verdict"]) == (1, "drift")
    # The brief holds that summary, so a handoff would not help either.
    assert [tier["outcome"] for tier in report["tiers"]] == ["no_gain", "applied", "no_gain", "not_tried"]
    assert len(agent.tmux.panes()) == 1


def test_nothing_touches_a_session_that_no_remedy_helps(agent, cli):
    # The cause is something that was typed, which every remedy keeps.
    agent.model.behaviour = thinker(noise=FAINT_NOISE, marker=CONSTRAINTS[0])
    before = agent.transcript.read_bytes()
    code, out, _ = cli("mitigate", agent.session_id, "--yes", "--json")
    report = json.loads(out)
    assert [tier["outcome"] for tier in report["tiers"]] == ["no_gain", "no_gain", "no_gain", "not_tried"]
    assert (code, report["after"]["verdict"]) == (1, "drift")
    assert (agent.transcript.read_bytes(), len(agent.tmux.panes())) == (before, 1)


def test_compact_types_only_when_told_to_and_into_an_empty_prompt(agent, cli):
    before = agent.transcript.read_bytes()
    assert cli("compact", agent.session_id)[0] == 2
    assert cli("compact", agent.session_id, "--read-only", "--yes")[0] == 0
    agent.type("half a thought")
    code, out, _ = cli("compact", agent.session_id, "--yes", "--json")
    assert (code, json.loads(out)["paste"].split()[0]) == (4, "/compact")
    assert "/compact" not in agent.screen()
    assert agent.transcript.read_bytes() == before

    agent.tmux.press(agent.pane, "C-u")
    code, out, _ = cli("compact", agent.session_id, "--yes")
    assert (code, "all you typed is still there" in out) == (0, True)
    assert CULPRIT not in next_request(agent).text


def test_what_a_compaction_loses_of_the_users_words_is_handed_back(agent, cli):
    agent.keeps_commands = False  # Then only the model's summary could carry them, and it holds none.
    _, out, _ = cli("compact", agent.session_id, "--yes", "--json")
    assert CONSTRAINTS[0] not in next_request(agent).text
    assert [text for text in CONSTRAINTS if text not in json.loads(out)["paste"]] == []
    assert [m.detail for m in stored(agent).mitigations] == ["3 of 3 typed messages lost"]


def test_a_handoff_starts_a_linked_session_from_what_was_typed(agent, cli):
    before = agent.transcript.read_bytes()
    code, out, _ = cli("handoff", agent.session_id, "--yes", "--json")
    assert (code, list(agent.sessions())) == (0, [agent.session_id, json.loads(out)["successor"]])
    fresh = wait_for(lambda: [r for r in agent.model.requests if "# Handoff brief" in r.text])[0]
    assert CULPRIT not in fresh.text
    assert [text for text in CONSTRAINTS if text not in fresh.text] == []
    assert agent.transcript.read_bytes() == before
