"""Follows a page of the manual in a terminal, and holds the output that it shows against the real one."""

import re
from pathlib import Path

from tests.rig.tmux import wait_for

DOCS = Path(__file__).parents[2] / "docs"
_ENDED = "[the command has ended]"
# Figures and ids differ from run to run, and so does the padding around them.
_VARYING = re.compile(r"\b[0-9a-f]{8}\b|\b\w*\d[\w.,]*\b")


def blocks_of(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


def steps_of(page):
    """Each command of the page's console blocks, with the output that it shows."""
    parts = re.split(r"^\$ (.*)\n", "".join(blocks_of(page, "console")), flags=re.M)
    return list(zip(parts[1::2], parts[2::2], strict=True))


def first_missing(shown, real):
    """The first line of `shown` that `real` lacks in that order, or None. `…` stands for anything."""
    lines = iter(map(_plain, real.splitlines()))
    for line in shown.splitlines():
        pattern = ".*".join(re.escape(part.strip()) for part in _plain(line).split("…"))
        if line.strip(" …") and not any(re.fullmatch(pattern, each) for each in lines):
            return line
    return None


def _plain(line):
    return " ".join(_VARYING.sub("#", line).split())


class Reader:
    """Types each command into a pane of its own, and agrees to whatever it asks."""

    def __init__(self, tmux, folder, env):
        self.tmux, self.folder, self.env = tmux, folder, env

    def follow(self, command, shown):
        real = self.run(command)
        print(f"$ {command}\n{real}")
        assert first_missing(shown, real) is None, real

    def run(self, command):
        script = f"stty cols 100; {command}; echo '{_ENDED}'; sleep 1000"
        pane = self.tmux.open([f"PATH={self.env['PATH']}", "sh", "-c", script], self.folder, self.env)

        def printed():
            return self.tmux.run("capture-pane", "-pJ", "-S", "-", "-t", pane).rstrip()

        def stop():
            text = printed()
            return text.endswith(("[y/N]", _ENDED)) and text

        while (text := wait_for(stop, command, timeout=600, show=printed)).endswith("[y/N]"):
            self.tmux.press(pane, "y", "Enter")
            wait_for(lambda asked=text: printed() != asked, "the answer's echo")
        self.tmux.run("kill-pane", "-t", pane)
        return text.removesuffix(_ENDED)
