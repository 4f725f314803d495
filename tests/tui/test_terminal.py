"""The monitor as a process on a pseudo-terminal."""

import os
import re
import select
import signal

import pytest

from bench.screen import Terminal


def output(terminal, until):
    seen = b""
    while until not in seen and select.select([terminal.master], [], [], 60)[0]:
        seen += os.read(terminal.master, 2**16)
    return seen.decode(errors="replace")


def styles(text):
    return {int(code) for codes in re.findall(r"\x1b\[([\d;]+)m", text) for code in codes.split(";")}


@pytest.mark.parametrize(
    ("variables", "coloured"),
    [({"TERM": "screen"}, True), ({"TERM": "xterm-256color", "NO_COLOR": "1"}, False)],
)
def test_sixteen_colours_and_none(variables, coloured):
    terminal = Terminal(os.environ | variables, "demo", "--no-mouse")
    try:
        drawn = output(terminal, b"scraper")
    finally:
        terminal.close()
    colours = styles(drawn) & {*range(30, 39), *range(40, 49), *range(90, 108)}
    assert bool(colours) == coloured
    assert not colours & {30, 38, 48}
    assert "▌" in drawn
    assert "\x1b[?1000h" not in drawn


@pytest.mark.parametrize("ending", ["q", "\x03", signal.SIGTERM])
def test_every_way_out_restores_the_terminal(ending):
    terminal = Terminal(os.environ | {"TERM": "xterm-256color"})
    try:
        output(terminal, b"No sessions yet")
        terminal.press(ending) if isinstance(ending, str) else terminal.process.send_signal(ending)
        assert "\x1b[?1049l" in output(terminal, b"\x1b[?1049l")
        assert terminal.process.wait(60) == 0
    finally:
        terminal.process.kill()
