"""Opening a file in the user's editor."""

import os
import shlex
import subprocess
from pathlib import Path


def edit(path: Path) -> str | None:
    """Returns what went wrong, if anything. An exception would leave a suspended screen switched off."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        subprocess.run([*shlex.split(editor), str(path.absolute())], check=True)
    except (OSError, ValueError):
        return f"the editor `{editor}` could not be started (set EDITOR)"
    except subprocess.CalledProcessError:
        return f"the editor `{editor}` failed"
    return None
