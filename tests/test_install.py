"""A clean install outside the checkout: from a wheel and from git, with pip and with uv."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bench.screen import Terminal
from driftscope.core.store import Store
from tests.events import write_claude
from tests.otel.serving import Serve, sink
from tests.rig.model import ScriptedModel, Thinker
from tests.rig.origins import built_origins
from tests.rig.tmux import wait_for
from tests.rig.tools import install, installing, uv

pytestmark = pytest.mark.outside
ROOT = Path(__file__).parent.parent
NEWEST = "3.15"
APP = """
import sys, openai
from driftscope.otel import instrument, session
instrument()
with session("installed-app"):
    client = openai.OpenAI(base_url=sys.argv[1], api_key="dummy")
    client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hello"}])
"""
MIDDLEWARE = """
from driftscope import otel
from driftscope.discipline.middleware import checklist, correction, keep_rules
from driftscope.mitigation import routing
from driftscope.mitigation.middleware import checkpoints, prompt_rules, routes
for one in (checklist, correction, keep_rules, checkpoints(1), prompt_rules, routes):
    otel.add_middleware(one)
"""


def newest_python():
    if found := shutil.which(f"python{NEWEST}"):
        return found
    with installing("python", NEWEST) as (folder, missing):
        if missing:
            install(
                "micromamba", "create", "-y", "-p", folder / "env", "-c", "conda-forge", f"python={NEWEST}"
            )
    return folder / "env" / "bin" / "python"


@pytest.fixture
def origins(tmp_path_factory):
    return built_origins(tmp_path_factory.getbasetemp())


@pytest.mark.parametrize(
    ("installer", "origin", "version"),
    [
        ("pip", "wheel", "oldest"),
        ("uv", "git", "oldest"),
        ("pip", "git", "newest"),
        ("uv", "wheel", "newest"),
    ],
)
def test_the_demo_real_sessions_and_the_shim_work(home, origins, installer, origin, version):
    venv = home / "venv"
    python, driftscope = venv / "bin" / "python", venv / "bin" / "driftscope"
    install(sys.executable if version == "oldest" else newest_python(), "-m", "venv", venv)
    command = (
        (python, "-m", "pip", "install", "--no-compile")
        if installer == "pip"
        else (uv(), "pip", "install", "-p", python)
    )
    install(*command, origins[origin], "openai", cwd=home)

    def run(*arguments):
        return subprocess.run(arguments, cwd=home, capture_output=True, text=True, check=True).stdout

    def sessions():
        return {
            session["id"]: session
            for session in json.loads(run(driftscope, "sessions", "--json"))["sessions"]
        }

    (packages,) = venv.glob("lib/*/site-packages")
    assert not {"tui", "otel", "probes", "core", "cli", "tests", "bench"} & {
        p.name for p in packages.iterdir()
    }
    shipped = {path.relative_to(packages / "driftscope") for path in (packages / "driftscope").rglob("*")}
    source = [path for top in shipped if len(top.parts) == 1 for path in (ROOT / top).rglob("*.*")]
    assert {p.relative_to(ROOT) for p in source if "__pycache__" not in p.parts} <= shipped
    assert "driftscope" in run(driftscope, "completion", "zsh")

    terminal = Terminal(os.environ | {"TERM": "xterm-256color"}, "demo", program=[driftscope], cwd=home)
    try:
        terminal.read(120, "payments")
    finally:
        terminal.close()

    write_claude(home, "real", [1, 2])
    with (
        ScriptedModel(Thinker(tokens=500, noise=0)) as model,
        subprocess.Popen([driftscope, "serve"]) as serve,
    ):
        try:
            wait_for(lambda: list(home.rglob("listeners.json")), "the receiver")
            run(python, "-c", APP, model.openai_url)
            wait_for(lambda: "installed-app" in sessions(), "the app's session")
        finally:
            serve.terminate()
    assert {id: s["reasoning_tokens"] for id, s in sessions().items()} == {"real": 600, "installed-app": 500}


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_shim_installs_alone_and_reaches_a_backend_and_a_monitor(home, origins, installer):
    python = home / "venv" / "bin" / "python"
    install(sys.executable, "-m", "venv", home / "venv")
    command = (
        (python, "-m", "pip", "install") if installer == "pip" else (uv(), "pip", "install", "-p", python)
    )
    install(*command, f"{origins['git']}#subdirectory=shim-only", "openai", cwd=home)
    (packages,) = home.glob("venv/lib/*/site-packages")
    assert not {"textual", "rich", "numpy", "cryptography", "grpc"} & {
        path.name for path in packages.iterdir()
    }

    with ScriptedModel(Thinker(tokens=500, noise=0)) as model, sink() as backend, Serve():
        environment = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": backend.url}
        app = [python, "-c", MIDDLEWARE + APP, model.openai_url]
        done = subprocess.run(app, cwd=home, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Rules for reasoning" in model.requests[0].text and len(backend.spans()) == 1
    with Store.open(read_only=True) as store:
        assert store.session("installed-app").calls[0].reasoning_tokens == 500
    assert subprocess.run([python.with_name("driftscope"), "doctor"], capture_output=True).returncode == 0
    done = subprocess.run([python.with_name("driftscope"), "trends"], capture_output=True, text=True)
    assert done.returncode == 4 and "install driftscope itself" in done.stderr
