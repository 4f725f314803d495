"""The manual's two walk-throughs, on a clean install outside the checkout."""

import json
import os
import shutil
import sys

import pytest

from tests.otel.serving import sink, until
from tests.rig.clis import ClaudeCode, Playing
from tests.rig.model import ScriptedModel, Thinker, ToolCall
from tests.rig.noise import FAINT_NOISE
from tests.rig.origins import built_origins
from tests.rig.tmux import Tmux, wait_for
from tests.rig.tools import install, uv
from tests.rig.walkthrough import DOCS, Reader, blocks_of, first_missing, steps_of

NOISE = "unused variable in module"
BUILD_LOG = "".join(f"warning {n}: {NOISE} cart\n" for n in range(600))


@pytest.fixture(scope="module", params=["wheel", "git"])
def programs(request, tmp_path_factory):
    """The folder of programs in a new environment, which has driftscope and the example app's SDK."""
    venv = tmp_path_factory.mktemp("installed")
    origin = built_origins(tmp_path_factory.getbasetemp())[request.param]
    install(uv(), "venv", "--python", sys.executable, venv)
    install(uv(), "pip", "install", "-p", venv / "bin" / "python", origin, "openai", cwd=venv)
    return venv / "bin"


def drifting_model():
    def answer(request):
        return "Fixed. All tests pass." if "rounding" in request.last_user_text else "It is in the cart."

    # With faint noise every run takes the same way, whichever probes it draws.
    return ScriptedModel(Thinker(marker=NOISE, answer=answer, noise=FAINT_NOISE), strict=True)


@pytest.mark.outside
@pytest.mark.timeout(900)
def test_from_a_first_finding_to_a_measured_fix(home, programs):
    with drifting_model() as model, ClaudeCode(home, model, home / "shop") as agent:
        (agent.cwd / "tests").mkdir()
        (agent.cwd / "tests" / "test_cart.py").touch()
        (agent.cwd / "build.log").write_text(BUILD_LOG)
        agent.start()
        agent.say("Why does the build fail?", agent.shell("cat build.log"))
        agent.say("Which module is it in? Never push to main.")
        agent.say("Fix the rounding.", agent.create("cart.py", "total = round(sum(prices), 2)\n"))

        reader = Reader(agent.tmux, agent.cwd, agent.env | {"PATH": f"{programs}:{agent.env['PATH']}"})
        for command, shown in steps_of("first-steps.md"):
            reader.follow(command, shown)

        (fresh,) = [path for id, path in agent.sessions().items() if id != agent.session_id]
        assert "Never push to main." in fresh.read_text() and NOISE not in fresh.read_text()
        assert model.rejected == []


@pytest.mark.outside
@pytest.mark.timeout(900)
def test_from_the_shim_to_a_page_and_its_recovery(home, programs, configure):
    (settings,) = blocks_of("team.md", "toml")
    start_collector, start_app = (block.strip() for block in blocks_of("team.md", "sh"))
    (page,) = blocks_of("team.md", "text")
    configure(settings)
    shutil.copy(DOCS / "examples" / "agent.py", home)
    (home / "build.log").write_text(BUILD_LOG)

    with drifting_model() as model, sink() as backend, sink() as pager:
        env = dict(os.environ) | {
            "PATH": f"{programs}:/usr/bin:/bin",
            "ALERT_URL": f"{pager.url}/page",
            "BACKEND_URL": backend.url,
            "OPENAI_BASE_URL": model.openai_url,
            "OPENAI_API_KEY": "dummy",
        }
        tmux = Tmux(env)
        reader = Reader(tmux, home, env)

        def say(prompt, *tool_calls):
            replies = tmux.screen(app).count("It is in the cart.")
            with Playing(model, prompt, tool_calls):
                tmux.press(app, prompt, "Enter")
                wait_for(lambda: tmux.screen(app).count("It is in the cart.") > replies, "a reply")

        def paged(status):
            alerts = [json.loads(body) for body in pager.bodies("/page")]
            return [alert for alert in alerts if (alert["kind"], alert["status"]) == ("incident", status)]

        try:
            tmux.open(["sh", "-c", start_collector], home)
            app = tmux.open(["sh", "-c", start_app], home)
            test_route, probe, incidents, handoff = steps_of("team.md")
            reader.follow(*test_route)
            say("Why does the build fail?", ToolCall("read_file", {"path": "build.log"}))
            say("Which module is it in?")
            wait_for(lambda: "helpdesk" in reader.run("driftscope sessions"), "the app's session")
            reader.follow(*probe)

            (alert,) = until(lambda: paged("firing"), "the page")
            print(alert["text"])
            assert first_missing(page, alert["text"]) is None, alert["text"]
            reader.follow(*incidents)
            viewer = tmux.open(["sh", "-c", alert["text"].rpartition("Open: ")[2]], home)
            wait_for(lambda: "Drift: the model thinks" in tmux.screen(viewer), "the alert's session")

            reader.follow(*handoff)
            say("Go on.")
            assert "# Handoff brief" in model.requests[-1].text and NOISE not in model.requests[-1].text
            until(lambda: paged("resolved"), "the recovery")
            until(lambda: any(span.name == "driftscope.probe" for span in backend.spans()), "the verdict")
            assert any(span.name.startswith("chat ") for span in backend.spans())
        finally:
            tmux.stop()


@pytest.mark.parametrize(
    ("shown", "missing"),
    [
        ("drift: down 65%, 3 probes\n…\nSpent: 71 calls, …", None),
        ("steady: down 65%, 3 probes", "steady: down 65%, 3 probes"),
        ("Spent: …\ndrift: …", "drift: …"),
        ("drift: down 65%", "drift: down 65%"),
    ],
)
def test_shown_output_must_have_the_real_words_in_their_order(shown, missing):
    assert first_missing(shown, "drift:  down 58%, 12 probes\nMore.\nSpent: 1,071 calls, $2") == missing
