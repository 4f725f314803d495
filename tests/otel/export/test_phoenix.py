"""Phoenix binds its gRPC port on every interface, so its checks run in a network with only loopback."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig.backends import phoenix
from tests.rig.tools import CACHE, npm_bin, system_program

pytestmark = [pytest.mark.outside, pytest.mark.skipif(sys.platform != "linux", reason="needs namespaces")]


@pytest.mark.timeout(1200)
def test_spans_are_read_back_from_phoenix(monkeypatch):
    phoenix(), npm_bin()  # Installed while there is a network.
    monkeypatch.setenv("DRIFTSCOPE_TEST_TOOLS", str(CACHE))
    inside = ["sh", "-c", '"$0" link set lo up && exec "$@"', system_program("ip", "iproute2")]
    checks = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("phoenix_checks.py")]
    done = subprocess.run(
        ["unshare", "--map-root-user", "--net", *inside, *checks], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
