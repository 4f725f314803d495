"""Runs in a new tmux window and becomes the fresh session.

A tmux command holds 16 KB, too little for a brief, and the old session's environment holds keys that
belong neither in a command line nor in a file. So both are picked up here.
"""

import json
import os
import sys
from pathlib import Path

from .origin import Origin


def main(order_file: Path) -> None:
    order = json.loads(order_file.read_text())
    order_file.unlink()
    terminal = {name: os.environ[name] for name in ("TMUX", "TMUX_PANE", "TERM") if name in os.environ}
    os.chdir(order["cwd"])
    os.execve(
        order["command"][0],
        order["command"],
        {**Origin.of(order["pid"]).env, **terminal, "PWD": order["cwd"]},
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
