"""The official OpenTelemetry instrumentation of the openai SDK, in a folder of its own."""

import sys

from tests.rig.tools import install, installing

PACKAGES = [
    "opentelemetry-instrumentation-genai-openai==1.3b0",
    "opentelemetry-util-genai==1.3b0",
    "opentelemetry-instrumentation==0.67b1",
]


def official_folder():
    """To put on PYTHONPATH. It uses this environment's OpenTelemetry SDK, as the shim does."""
    with installing("official-instrumentation", PACKAGES) as (folder, missing):
        if missing:
            install(
                sys.executable,
                "-m",
                "pip",
                "install",
                "--upgrade",
                "--no-deps",
                "--target",
                folder,
                *PACKAGES,
            )
    return folder
