"""Real telemetry programs: Arize Phoenix, Datadog's test agent and Prometheus's promtool."""

import shutil
import sys

from .tools import INSTALL_ENV, install, installing, uv

DATADOG = "ddapm-test-agent==1.69.1"
# Phoenix fails at import without both bounds.
PHOENIX = ["arize-phoenix==20.26.1", "opentelemetry-sdk<1.46", "opentelemetry-instrumentation>=0.60b0"]


def phoenix():
    with installing("phoenix", PHOENIX) as (folder, missing):
        if missing:
            install(sys.executable, "-m", "venv", folder / "venv")
            install(folder / "venv/bin/pip", "install", "--quiet", "--no-compile", *PHOENIX)
    return folder / "venv/bin/phoenix"


def datadog_agent():
    with installing("datadog", DATADOG) as (folder, missing):
        if missing:
            install(uv(), "venv", "--clear", "--python", sys.executable, folder / "venv")
            install(uv(), "pip", "install", "-p", folder / "venv/bin/python", DATADOG)
    return folder / "venv/bin/ddapm-test-agent"


def promtool():
    """Unpacked, not installed: the Debian package would start a server."""
    if found := shutil.which("promtool", path=INSTALL_ENV["PATH"]):
        return found
    with installing("prometheus", ["promtool"]) as (folder, missing):
        if missing:
            install("apt-get", "update")
            install("apt-get", "download", "prometheus", cwd=folder)
            for package in folder.glob("*.deb"):
                install("dpkg", "-x", package, folder)
                package.unlink()
    return folder / "usr/bin/promtool"
