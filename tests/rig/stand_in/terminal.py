"""A stand-in for a tmux server: real processes on real terminals, and the commands that driftscope uses."""

import getopt
import os
import re
import subprocess
from dataclasses import dataclass

from tests.rig.stand_in.programs import ProgramError
from tests.rig.tmux import Tmux, end_processes


@dataclass
class Pane:
    process: subprocess.Popen
    controller: int  # the file descriptor that keeps its terminal open
    terminal: str
    copy_mode: bool = False
    program: object = None  # once one has started: it takes `paste` and `press`, and gives `screen`

    def screen(self):
        """The lines, and the cursor's column and row."""
        return self.program.screen() if self.program else ([""], 0, 0)


class TmuxStandIn(Tmux):
    """Tests call `run` directly, and driftscope reaches it through the program `tmux`."""

    def __init__(self, env):
        self.env = env
        self.socket = f"{env['TMUX_TMPDIR']}/tmux-{os.getuid()}/default"
        self.by_id = {}
        self._buffers = {}

    def answer(self, invocation):
        options, command = getopt.getopt(invocation.arguments, "uS:")
        if dict(options).get("-S") != self.socket:
            raise ProgramError("no server running")
        return self.run(*command, text=invocation.stdin) + "\n"

    def run(self, command, *arguments, text=None, check=True):
        commands = {
            "capture-pane": ("peJS:t:", self._capture),
            "copy-mode": ("t:", self._copy_mode),
            "display-message": ("pt:", self._display),
            "list-panes": ("aF:", self._list),
            "load-buffer": ("b:", lambda options, _: self._buffers.update({options["-b"]: text})),
            "new-window": ("daPF:t:n:", lambda _, words: self.open(words, self.env["HOME"])),
            "paste-buffer": ("dprb:t:", self._paste),
            "send-keys": ("t:", self._send_keys),
        }
        if command not in commands:
            raise ProgramError(f"unknown command: {command}")
        letters, carry_out = commands[command]
        options, words = getopt.getopt(list(arguments), letters)
        return carry_out(dict(options), words) or ""

    def open(self, command, cwd, env=None):
        name = f"%{len(self.by_id)}"
        controller, terminal = os.openpty()
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env=self.env | (env or {}) | {"TMUX": f"{self.socket},{os.getpid()},0", "TMUX_PANE": name},
            preexec_fn=lambda: os.login_tty(terminal),
        )
        self.by_id[name] = Pane(process, controller, os.ttyname(terminal))
        os.close(terminal)
        return name

    def stop(self):
        while self.by_id:
            _, pane = self.by_id.popitem()
            end_processes([pane.process.pid])
            pane.process.wait()
            os.close(pane.controller)

    def _pane(self, options):
        if options["-t"] not in self.by_id:
            raise ProgramError(f"can't find pane: {options['-t']}")
        return self.by_id[options["-t"]]

    def _capture(self, options, _):
        return "\n".join(self._pane(options).screen()[0])

    def _copy_mode(self, options, _):
        self._pane(options).copy_mode = True

    def _display(self, options, words):
        pane = self._pane(options)
        _, column, row = pane.screen()
        values = {
            "pane_id": options["-t"],
            "pane_tty": pane.terminal,
            "pane_title": "",
            "pane_in_mode": int(pane.copy_mode),
            "pane_synchronized": 0,
            "pane_input_off": 0,
            "cursor_x": column,
            "cursor_y": row,
            "window_id": "@0",
        }
        return re.sub(r"#\{(\w+)\}", lambda found: str(values[found[1]]), words[0])

    def _list(self, options, _):
        return "\n".join(self._display({"-t": name}, [options["-F"]]) for name in list(self.by_id))

    def _paste(self, options, _):
        text = self._buffers.pop(options["-b"])
        program = self._pane(options).program
        if "-p" in options:
            program.paste(text)
            return
        for character in text:  # Unbracketed, it is taken as keys.
            program.press("Enter" if character == "\n" else character)

    def _send_keys(self, options, keys):
        pane = self._pane(options)
        for key in keys:
            if pane.copy_mode:
                pane.copy_mode = key != "q"
            else:
                pane.program.press(key)
