"""From drift to recovery and a fresh session, by keys in the real monitor, on live sessions."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from driftscope.core.store import Store
from driftscope.mitigation.compactor import ORIGINALS
from tests.mitigation.planted import CHEAP, CONSTRAINTS, CULPRIT, log_text, thinker
from tests.rig.clis import ClaudeCode, Codex, Playing
from tests.rig.model import ScriptedModel, ToolCall
from tests.rig.noise import FAINT_NOISE
from tests.rig.tmux import wait_for
from tests.tui.driving import driving

pytestmark = pytest.mark.outside
EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "agent.py"
PATIENCE = 400


class App:
    """The example agent, attached, with prompts on its standard input."""

    def __init__(self, home, model):
        self.cwd, self.model = home / "project", model
        self.cwd.mkdir()

    def __enter__(self):
        env = os.environ | {"OPENAI_BASE_URL": self.model.openai_url, "OPENAI_API_KEY": "dummy"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([sys.executable, EXAMPLE], cwd=self.cwd, env=env, **pipes)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def say(self, prompt, *tool_calls):
        with Playing(self.model, prompt, tool_calls):
            print(prompt, file=self.process.stdin, flush=True)
            assert self.process.stdout.readline()


@contextmanager
def planted(kind, home):
    with ScriptedModel(thinker(noise=FAINT_NOISE, shows_text=True)) as model, kind(home, model) as agent:
        agent.constraints = [" ".join(text.split()) for text in CONSTRAINTS] if kind is App else CONSTRAINTS
        for turn in range(3):
            (agent.cwd / f"{turn}.log").write_text(log_text(turn, culprit=turn == 1))
        yield agent


def work(agent):
    if not isinstance(agent, App):
        agent.start()
    for turn, constraint in enumerate(agent.constraints):
        read = ToolCall("read_file", {"path": f"{turn}.log"})
        agent.say(constraint, read if isinstance(agent, App) else agent.shell(f"cat {turn}.log"))


def stored(store):
    sessions = [store.session(name) for name in store.session_ids()]
    return max(sessions, key=lambda session: session.turns, default=None)


async def opened(tui, store, agent):
    await asyncio.to_thread(work, agent)
    await tui.until(lambda: (session := stored(store)) and len(session.main_calls) == 6, PATIENCE)
    await tui.until(lambda: (row := tui.app.screen.current_row()) and row.id == stored(store).id, PATIENCE)
    return stored(store).id


async def agree(tui, key, dialog, outcome):
    def shows(text):
        refusals = [note.message for note in tui.app._notifications if note.severity != "information"]
        assert not refusals
        return text in tui.text()

    tui.app.clear_notifications()
    await tui.press(key)
    await tui.until(lambda: shows(dialog), PATIENCE)
    shown = tui.text()
    await tui.press("y")
    await tui.until(lambda: shows(outcome), PATIENCE)
    return shown


@pytest.mark.timeout(1500)
@pytest.mark.parametrize("kind", [App, ClaudeCode, Codex])
async def test_probe_diagnose_compact_recover_and_hand_off(kind, home, configure):
    configure(CHEAP)
    with planted(kind, home) as agent, Store.open() as store:
        async with driving(size=(140, 50)) as tui:
            name = await opened(tui, store, agent)

            await agree(tui, "p", "Probe this session", "drift: down")
            await agree(tui, "d", "Diagnose this session", "Spent: ")
            await tui.press("escape")

            preview = await agree(tui, "c", "Compact this session", "all you typed is still there")
            assert "confirmed culprits go: 1 block" in preview and "turn 2" in preview
            assert ("cannot be undone" in preview) == (kind is not App)
            await agree(tui, "p", "Probe this session", "steady: ")

            await asyncio.to_thread(agent.say, "Carry on with the lexer.")
            later = agent.model.requests[-1]
            assert CULPRIT not in later.text and all(text in later.text for text in agent.constraints)

            await agree(tui, "h", "Hand off to a fresh session", "Handed off to session")
            if kind is App:
                await asyncio.to_thread(agent.say, "Begin.")
            requests = agent.model.requests
            await tui.until(lambda: any("# Handoff brief" in r.text for r in requests), PATIENCE)
            fresh = next(r for r in requests if "# Handoff brief" in r.text)
            assert all(text in fresh.text for text in agent.constraints)
            assert not any(item.kind == "result" for item in fresh.items)

            old = store.session(name)
            assert [result.length.verdict for result in old.probe_results][-1] == "steady"
            assert [(m.tier, m.outcome) for m in old.mitigations] == [(2, "applied"), (3, "applied")]
            assert store.session(old.mitigations[-1].successor).info.continues == name
            assert any(CULPRIT in text for text in store.documents.list(ORIGINALS).values())


@pytest.mark.parametrize("kind", [App, ClaudeCode])
async def test_automatic_action_takes_only_the_tiers_that_allow_it(kind, home, configure, cli):
    configure(f"{CHEAP}[mitigation]\nautomatic = [2]\nkeep_recent = 1\n")  # The culprit is second to last.
    with planted(kind, home) as agent, Store.open() as store:
        async with driving(size=(140, 50)) as tui:
            name = await opened(tui, store, agent)
            await agree(tui, "p", "Probe this session", "drift: down")
            await tui.until(
                lambda: store.session(name).probe_results[-1].length.verdict == "steady", PATIENCE
            )
        actions = [(m.tier, m.outcome, m.automatic) for m in store.session(name).mitigations]
        *gentler, last = actions
    assert (set(gentler), last) == ({(1, "no_gain", True)}, (2, "applied", True))


def test_the_commands_act_on_a_live_session_only_when_told_to(home, cli, configure):
    configure("[mitigation]\nkeep_recent = 1\n")  # The culprit is second to last.
    with planted(ClaudeCode, home) as agent:
        work(agent)
        name, before = agent.session_id, agent.transcript.read_bytes()
        for command in ("compact", "handoff"):
            assert cli(command, name)[0] == 2
            assert cli(command, name, "--read-only", "--yes")[0] == 0
            assert cli(command, name, "-o", home / f"{command}.json")[0] == 0
        assert (
            len(agent.tmux.panes()) == 1
            and b"compact_boundary" not in agent.transcript.read_bytes()[len(before) :]
        )
        assert CULPRIT not in (home / "compact.json").read_text()

        agent.type("half a thought")
        code, out, _ = cli("compact", name, "--yes", "--json")
        assert code == 4 and json.loads(out)["paste"].startswith("/compact [driftscope] When you summarise")
        agent.tmux.press(agent.pane, "C-u")
        wait_for(lambda: "half a thought" not in agent.screen())

        assert cli("hooks", "install", agent.name)[0] == 0
        code, _, error = cli("rules", "add", name)
        assert code == 2 and "restarted CLI" in error

        code, out, _ = cli("handoff", name, "--yes", "--json")
        assert code == 0 and len(agent.tmux.panes()) == 2
        wait_for(lambda: cli("rules", "add", json.loads(out)["successor"])[0] == 0, "the new session's hooks")
