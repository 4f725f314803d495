"""Real agents behind the real command, with the monitor in a terminal of 80 by 24."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import pytest

from driftscope.core.store import Store
from driftscope.core.treatment import CUE_NOTE
from tests.otel.serving import Serve
from tests.rig.clis import ClaudeCode, Codex, OpenCode, OpenCodeOnGpt, Playing
from tests.rig.frameworks import ROOT, node_with_vercel, variables_for
from tests.rig.model import ScriptedModel, Thinker, ToolCall
from tests.rig.tmux import Tmux, wait_for

pytestmark = pytest.mark.outside
DRIFTSCOPE = [sys.executable, "-m", "driftscope.cli"]
FEW_PROBES = "[probes]\ncount = 6\nclean_samples = 3\nscreen_samples = 1\nseed = 1"
FULL, FALLEN = 600, 240


@pytest.fixture
def model(configure):
    """It thinks less once it has read the build's log, unless it is told to think it through."""
    configure(FEW_PROBES)
    with ScriptedModel(Thinker(FULL, noise=0, marker="NOISE", cure=CUE_NOTE), strict=True) as model:
        yield model
    assert not model.rejected


class Screen:
    def __init__(self, tmux, cwd):
        self.tmux = tmux
        self.pane = tmux.open(DRIFTSCOPE, cwd, os.environ)
        tmux.run("resize-window", "-t", self.pane, "-x", 80, "-y", 24)

    def shows(self, pattern, timeout=120):
        def text():
            return self.tmux.screen(self.pane)

        return wait_for(lambda: re.search(pattern, text()), repr(pattern), timeout, text)

    def carry_out(self, key):
        """A key is not taken while the action before it is still ending."""

        def asked():
            self.tmux.press(self.pane, key)
            with suppress(TimeoutError):
                return self.shows("y go ahead", timeout=10)

        wait_for(asked, f"the plan of {key}", show=lambda: self.tmux.screen(self.pane))
        self.tmux.press(self.pane, "y")


def counts(calls):
    return [(call.input_tokens, call.output_tokens, call.reasoning_tokens) for call in calls]


def probe_and_treat(screen, model, say):
    """`say` has the agent take one more turn."""
    screen.shows(r"2 turns · 3 calls")
    with Store.open() as store:
        [id] = store.session_ids()
        own = list(model.ledger)
        wait_for(lambda: counts(store.session(id).main_calls) == counts(own), "exact counts")
        assert own[-1].reasoning_tokens == FALLEN

        screen.carry_out("p")
        screen.shows("Drift: the model thinks 60% less here")
        screen.carry_out("m")
        screen.shows("`cue` gains on forks")
        screen.tmux.press(screen.pane, "y")
        applied = wait_for(
            lambda: [one.action for one in store.session(id).mitigations if one.outcome == "applied"],
            "a remedy",
            show=lambda: screen.tmux.screen(screen.pane),
        )
        assert applied == ["cue"]

        say("And now?")
        assert "NOISE" in model.requests[-1].text and model.ledger[-1].reasoning_tokens == FULL
        own.append(model.ledger[-1])
        wait_for(lambda: counts(store.session(id).main_calls) == counts(own), "the treated call")
        assert (store.session_ids(), store.session(id).turns) == ([id], 3)


@pytest.mark.parametrize("name", ["claude-sonnet-4-6", "gpt-6"])
def test_a_typescript_agent_shows_live_is_probed_and_is_treated(home, model, name):
    node, packages = node_with_vercel()
    (home / "node_modules").symlink_to(packages)
    shutil.copy(ROOT / "docs" / "examples" / "agent.ts", home / "agent.mts")
    (home / "build.log").write_text("NOISE: an unused variable\n" * 200)
    os.environ.update(variables_for(model), MODEL=name, TERM="xterm-256color")
    tmux = Tmux(os.environ)
    command = [*DRIFTSCOPE, "run", "--proxy", "--attach", "--", node, "agent.mts"]
    with subprocess.Popen(
        command, cwd=home, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as agent:

        def say(prompt, *tool_calls):
            with Playing(model, prompt, tool_calls):
                print(prompt, file=agent.stdin, flush=True)
                assert agent.stdout.readline() == "ANSWER: 42\n"

        try:
            screen = Screen(tmux, home)
            say("Why does the build fail?", ToolCall("read_file", {"path": "build.log"}))
            say("Go on.")
            probe_and_treat(screen, model, say)
        finally:
            tmux.stop()
    assert agent.returncode == 0


@contextmanager
def behind_proxy(kind, home, model, *options):
    command = [*DRIFTSCOPE, "proxy", "--upstream", model.url, "--listen", "127.0.0.1:0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as proxy:
        try:
            # The agent is set up from these.
            model.url = proxy.stderr.readline().split()[1]
            model.openai_url = f"{model.url}/v1"
            with kind(home, model) as agent:
                (agent.cwd / "build.log").write_text("NOISE: an unused variable\n" * 200)
                yield agent
        finally:
            proxy.terminate()
        assert proxy.stderr.read() == ""


@pytest.mark.parametrize("kind", [OpenCode, OpenCodeOnGpt])
def test_opencode_shows_live_is_probed_and_is_treated(home, model, kind):
    with behind_proxy(kind, home, model, "--attach") as agent:
        agent.start()
        screen = Screen(agent.tmux, agent.cwd)
        agent.say("Why does the build fail?", agent.shell("cat build.log"))
        agent.say("Go on.")
        probe_and_treat(screen, model, agent.say)


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, OpenCode])
def test_a_cli_counts_once_and_its_fork_is_no_session(home, model, cli, kind):
    """Without `--attach` it is asked through a fork, whose calls pass the proxy too."""
    with Store.open() as store, ExitStack() as running:
        serve = running.enter_context(ExitStack())
        agent = running.enter_context(behind_proxy(kind, home, model))
        serve.enter_context(Serve())
        agent.run("Why does the build fail?", agent.shell("cat build.log"))
        own = counts(model.ledger)

        def relayed():
            events = [change.event for change in store.changes(0)]
            return {
                event.id
                for event in events
                if getattr(event, "origin", None) == "shim" and event.id[0] == "~"
            }

        wait_for(lambda: len(relayed()) == len(model.ledger) + len(model.asides), "the proxy's records")
        wait_for(lambda: store.session(agent.session_id).info.origin == "transcript", "the transcript")
        before = relayed()
        code, out, err = cli("probe", agent.session_id, "--yes", "--json", "--max-calls", 2)
        assert len(model.ledger) > len(own), (code, out, err)
        running.close()  # The proxy sends what it holds, and then `serve` ends.
        assert (store.session_ids(), relayed()) == ([agent.session_id], before)
        assert counts(store.session(agent.session_id).main_calls) == own
        assert json.loads(cli("sessions", "--json")[1])["sessions"][0]["turns"] == 1
