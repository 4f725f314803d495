"""What a user installs from: a git URL, and a wheel."""

import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from tests.rig.tools import install, uv

ROOT = Path(__file__).parents[2]


@cache
def built_origins(folder):
    """A repository of the tracked files as they are now, and the wheel built from its source archive."""
    source, built = folder / "source", folder / "built"
    tracked = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, text=True, check=True)
    for name in tracked.stdout.split("\0"):
        if (ROOT / name).is_file() or (ROOT / name).is_symlink():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name, follow_symlinks=False)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (("init",), ("add", "."), (*author, "commit", "-m", "Source")):
        install("git", *arguments, cwd=source)
    install(uv(), "build", "--python", sys.executable, "--out-dir", built, source)
    return {"wheel": next(built.glob("*.whl")), "git": f"git+{source.as_uri()}"}
