import psutil
import pytest

from tests.rig.clis import AGENTS
from tests.rig.model import ScriptedModel
from tests.rig.tmux import alive


@pytest.mark.outside
@pytest.mark.parametrize("kind", AGENTS)
def test_each_cli_runs_tools_and_leaves_no_process(kind, home):
    with ScriptedModel() as model, kind(home, model) as agent:
        agent.start()
        agent.say("Write it and read it.", agent.create("a.txt", "plum\n"), agent.shell("rev a.txt"))
        assert any(item.kind == "result" and "mulp" in item.text for r in model.requests for item in r.items)
        assert agent.transcript.exists()
        started = psutil.Process(int(agent.tmux.show(agent.pane, "pid"))).children(recursive=True)
    assert started and not any(map(alive, started))
