"""Installs the outside programs that tests and benchmarks run, once, into a cache folder."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

# Installers alone get the real environment, for its proxy, registry and certificate settings.
INSTALL_ENV = dict(os.environ)
CACHE = Path(os.environ.get("DRIFTSCOPE_TEST_TOOLS") or Path.home() / ".cache" / "driftscope-tools")
NPM_PACKAGES = [
    "node@22",
    "@anthropic-ai/claude-code@2.1.358",
    "@openai/codex@0.177.3",
    "@google/gemini-cli@0.72.0",
    "opencode-ai@1.19.5",
    "ccusage@20.0.24",
]


def install(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, env=INSTALL_ENV, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}\n{done.stderr}")


@contextmanager
def installing(name, recipe):
    """Yields the tool's folder and whether it still has to be filled from this recipe."""
    folder = CACHE / name
    folder.mkdir(parents=True, exist_ok=True)
    stamp, wanted = folder / ".installed", json.dumps(recipe)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder, not stamp.exists() or stamp.read_text() != wanted
        stamp.write_text(wanted)


def npm_bin():
    """The folder with node, claude, codex, gemini, opencode and ccusage."""
    with installing("npm", NPM_PACKAGES) as (folder, missing):
        if missing:
            (folder / "package.json").write_text('{"private": true}')
            install("npm", "install", "--no-audit", "--no-fund", *NPM_PACKAGES, cwd=folder)
    return folder / "node_modules" / ".bin"


def uv():
    with installing("uv", "uv") as (folder, missing):
        if missing:
            install(sys.executable, "-m", "pip", "install", "--upgrade", "--target", folder, "uv")
    return folder / "bin" / "uv"


def system_program(name, package):
    """A program from PATH, installed with apt if it is missing and we are root."""

    def find():
        return shutil.which(name, path=f"{INSTALL_ENV['PATH']}:/usr/sbin")

    with installing("apt", None):
        if not find():
            if os.geteuid() or not shutil.which("apt-get"):
                raise RuntimeError(f"these tests need {name}; install the package {package}")
            install("apt-get", "update")
            install("apt-get", "install", "--yes", "--no-install-recommends", package)
    return find()
