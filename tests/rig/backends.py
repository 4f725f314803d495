"""Real telemetry programs for the outside tier: Arize Phoenix and Prometheus's promtool."""

import shutil
import sys

from .tools import INSTALL_ENV, install, installing

# Phoenix fails at import without both bounds.
PHOENIX = ["arize-phoenix==20.26.1", "opentelemetry-sdk<1.46", "opentelemetry-instrumentation>=0.60b0"]


def phoenix():
    with installing("phoenix", PHOENIX) as (folder, missing):
        if missing:
            install(sys.executable, "-m", "venv", folder / "venv")
            install(folder / "venv/bin/pip", "install", "--quiet", "--no-compile", *PHOENIX)
    return folder / "venv/bin/phoenix"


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
