"""The tmux pane that a process runs in: reading it, and typing only into an empty prompt."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

from ..core.errors import Unavailable
from ..core.text import one_line, printable
from .one_process import UNREADABLE_PROCESS, environment_of

_ECHO_SECONDS = 10
# A CLI takes an Enter that follows a paste at once as part of the paste.
_SETTLE_SECONDS = 0.5
_OBSTACLES = {
    "pane_in_mode": "its tmux pane is in copy mode",
    "pane_synchronized": "its tmux pane shares keys with others (synchronize-panes)",
    "pane_input_off": "its tmux pane takes no input",
}
_STYLE = re.compile(r"\x1b\[([\d;:]*)m")


class Screen(NamedTuple):
    styled: list[str]
    x: int  # of the cursor
    y: int
    title: str

    def line(self, offset: int = 0) -> str:
        """The line so far below the cursor's."""
        at = self.y + offset
        return printable(self.styled[at]).replace("\xa0", " ").rstrip() if 0 <= at < len(self.styled) else ""

    def text(self) -> str:
        return printable("\n".join(self.styled))

    def bright(self) -> str:
        """The cursor's line without its dim text, which is how a prompt shows a hint."""
        kept, dim = "", False
        for at, piece in enumerate(_STYLE.split(self.styled[self.y])):
            if at % 2 == 0:
                kept += "" if dim else piece
                continue
            for code in re.sub(r"[345]8;(?:5;\d+|2;\d+;\d+;\d+)", "colour", piece).split(";"):
                dim = code == "2" or (dim and code not in ("", "0", "22"))
        return printable(kept).replace("\xa0", " ").strip()


@dataclass(frozen=True)
class Server:
    socket: str

    @classmethod
    def of(cls, env: Mapping[str, str]) -> "Server | None":
        return cls(env["TMUX"].rsplit(",", 2)[0]) if env.get("TMUX") else None

    def run(self, *arguments: str, text: str = "") -> str:
        if not (program := shutil.which("tmux")):
            raise Unavailable("`tmux` is not on the PATH")
        command = [program, "-u", "-S", self.socket, *arguments]
        try:
            done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=30, check=False)
        except subprocess.TimeoutExpired as error:
            raise Unavailable("tmux does not answer") from error
        if done.returncode:
            raise Unavailable(f"tmux: {one_line(done.stderr.decode('utf-8', 'replace'))}")
        return done.stdout.decode("utf-8", "replace").removesuffix("\n")

    def panes(self) -> "dict[str, ListedPane]":
        """By their terminals. A server that does not answer has none."""
        try:
            lines = self.run("list-panes", "-aF", "#{pane_id} #{pane_tty} #{pane_title}").split("\n")
        except Unavailable:
            return {}
        fields = (line.split(" ", 2) for line in lines if line.count(" ") >= 2)
        return {terminal: ListedPane(Pane(self, id), title.strip()) for id, terminal, title in fields}

    def open_window(self, beside: str, name: str, command: Sequence[str]) -> "Pane":
        """In the tmux session of this pane. The user's view stays where it is."""
        window = self.run("display-message", "-p", "-t", beside, "#{window_id}")
        options = ("-d", "-a", "-P", "-F", "#{pane_id}", "-t", window, "-n", name)
        return Pane(self, self.run("new-window", *options, "--", *command))


@dataclass(frozen=True)
class Pane:
    server: Server
    id: str

    @classmethod
    def of(cls, pid: int | None) -> "Pane":
        """The pane whose keys go to this process. Its environment alone may be inherited, or out of date."""
        if pid is None:
            raise Unavailable("the session is not running")
        try:
            process = psutil.Process(pid)
            env, terminal, status = environment_of(process), terminal_of(pid), process.status()
        except UNREADABLE_PROCESS as error:
            raise Unavailable("the session is not running") from error
        pane = cls._named_in(env) if env else cls._with_terminal(terminal)
        if pane is None or pane.show("pane_tty") != terminal:
            raise Unavailable("the session does not run in a tmux pane")
        if status == psutil.STATUS_STOPPED:
            raise Unavailable("the session is suspended")
        return pane

    @classmethod
    def _named_in(cls, env: Mapping[str, str]) -> "Pane | None":
        server = Server.of(env)
        return cls(server, env["TMUX_PANE"]) if server and "TMUX_PANE" in env else None

    @classmethod
    def _with_terminal(cls, terminal: str) -> "Pane | None":
        """For a process whose environment is hidden: in our own server, or else the user's default one."""
        default = Path(os.environ.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}", "default")
        server = Server.of(os.environ) or Server(str(default))
        listed = server.panes().get(terminal)
        return listed.pane if listed else None

    def show(self, *names: str) -> str:
        return self.server.run("display-message", "-p", "-t", self.id, " ".join(f"#{{{n}}}" for n in names))

    def screen(self) -> Screen:
        x, y, title = self.show("cursor_x", "cursor_y", "pane_title").split(" ", 2)
        return Screen(
            self.server.run("capture-pane", "-pe", "-t", self.id).split("\n"), int(x), int(y), title
        )

    def has_shown(self, text: str) -> bool:
        """Whether the text's letters and digits are on the screen or in its recent history."""
        shown, wanted = self.server.run("capture-pane", "-pJ", "-S", "-2000", "-t", self.id), letters_of(text)
        return bool(wanted) and wanted in letters_of(shown)

    def visible_text(self) -> str:
        """Empty if the pane is gone."""
        try:
            return self.server.run("capture-pane", "-pJ", "-t", self.id)
        except Unavailable:
            return ""

    def go_to(self) -> None:
        """Brings it into the view of the user's tmux client."""
        self.server.run("select-window", "-t", self.id, ";", "select-pane", "-t", self.id)
        if not self.server.run("list-clients"):
            attach = shlex.join(["tmux", "-S", self.server.socket, "attach", "-t", self.id])
            raise Unavailable(f"no terminal is attached to its tmux; run: {attach}")
        self.server.run("switch-client", "-t", self.id)

    def require_empty(self, empty: Callable[[Screen], bool]) -> None:
        for flag, reason in zip(self.show(*_OBSTACLES).split(" "), _OBSTACLES.values(), strict=True):
            if flag == "1":
                raise Unavailable(reason)
        if not empty(self.screen()):
            raise Unavailable("its prompt is not empty, or a dialog is open")

    def type(self, text: str, echoed: Callable[[Screen], bool]) -> None:
        """Pastes, which no CLI takes as keys, and waits until the prompt shows the text and keeps it."""
        buffer = f"driftscope-{uuid.uuid4().hex}"
        self.server.run("load-buffer", "-b", buffer, "-", text=printable(text))
        self.server.run("paste-buffer", "-dpr", "-b", buffer, "-t", self.id)
        deadline = time.monotonic() + _ECHO_SECONDS
        while time.monotonic() < deadline:
            seen = echoed(self.screen())
            time.sleep(_SETTLE_SECONDS if seen else 0.05)
            if seen and echoed(self.screen()):
                return
        raise Unavailable("its prompt does not show just what was typed, so Enter was not pressed; clear it")

    def enter(self) -> None:
        self.server.run("send-keys", "-t", self.id, "Enter")


class ListedPane(NamedTuple):
    pane: Pane
    title: str


def terminal_of(pid: int) -> str:
    """psutil lists the terminals once, and so misses those opened while the monitor runs."""
    if sys.platform == "linux":
        return str(Path(f"/proc/{pid}/fd/0").readlink())
    named = subprocess.run(["ps", "-o", "tty=", "-p", str(pid)], capture_output=True, text=True, check=False)
    return f"/dev/{named.stdout.strip()}"


def letters_of(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)
