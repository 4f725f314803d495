"""A CLI run as a fork: its lines of JSON until a deadline, and the end of all that it started."""

import os
import queue
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from ...conversation.data import Json, to_json
from ...core import leftovers
from ...core.errors import Unavailable
from ...core.subject import Retryable
from .connections import FORK_VARIABLE
from .failures import failure
from .snapshot import json_object

_POLL = 0.05
_SECONDS_TO_EXIT = 10
_SECONDS_AFTER_A_SIGNAL = 2


@dataclass(frozen=True)
class StopConditions:
    timeout: float
    events: Sequence[threading.Event]

    @property
    def cancelled(self) -> bool:
        return any(event.is_set() for event in self.events)

    def check_cancelled(self) -> None:
        if self.cancelled:
            raise Unavailable("cancelled")


class Child:
    def __init__(
        self, command: Sequence[str], cwd: Path, env: Mapping[str, str], stop: StopConditions
    ) -> None:
        self._name, self._stop = Path(command[0]).name, stop
        self._deadline = time.monotonic() + stop.timeout
        self._check()
        self._held = ExitStack()
        self._errors = self._held.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 - closed on exit
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        try:
            self._process = subprocess.Popen(
                command,
                cwd=cwd,
                env={**env, "PWD": str(cwd), FORK_VARIABLE: "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                start_new_session=True,
                preexec_fn=self._held.enter_context(leftovers.process_group()),
            )
        except (OSError, ValueError) as error:
            self._held.close()
            raise Unavailable(f"could not start {self._name}: {error}") from error
        threading.Thread(target=self._pump, daemon=True).start()

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        # Whatever still runs is asked first, so that it takes back its own locks and process records.
        for ending in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, ending)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_SECONDS_AFTER_A_SIGNAL)
        self._held.close()
        self._write(b"", last=True)

    def let_exit(self) -> None:
        """Call it only once the CLI will make no more paid calls.

        A signal may catch it while it saves a renewed login, and so log the user out.
        """
        self._write(b"", last=True)
        deadline = time.monotonic() + _SECONDS_TO_EXIT
        while self._process.poll() is None and time.monotonic() < deadline and not self._stop.cancelled:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_POLL)

    def prompt(self, text: str) -> None:
        """Written from a thread, since a CLI that is stuck would not read a long one."""
        threading.Thread(
            target=self._write, args=(text.encode("utf-8", "replace"), True), daemon=True
        ).start()

    def send(self, message: Json) -> None:
        self._write(f"{to_json(message)}\n".encode())

    def lines(self) -> Iterator[bytes]:
        while True:
            self._check()
            try:
                line = self._lines.get(timeout=_POLL)
            except queue.Empty:
                continue
            if not line:
                return
            yield line

    def messages(self) -> Iterator[Json]:
        return filter(None, map(json_object, self.lines()))

    def wait(self) -> None:
        for _ in self.lines():
            pass

    def ended_early(self) -> Unavailable:
        self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - 400, 0))
        return failure(self._name, self._errors.read().decode("utf-8", "replace") or "ended with no reply")

    def _check(self) -> None:
        self._stop.check_cancelled()
        if time.monotonic() > self._deadline:
            raise Retryable(f"{self._name} gave no reply in {self._stop.timeout:g} s")

    def _write(self, data: bytes, last: bool = False) -> None:
        if stdin := self._process.stdin:
            with suppress(OSError, ValueError):  # It has ended, and its output says why.
                stdin.write(data)
                stdin.flush()
            if last:
                with suppress(OSError):
                    stdin.close()

    def _pump(self) -> None:
        if stdout := self._process.stdout:
            with stdout:
                for line in stdout:
                    self._lines.put(line)
        self._lines.put(b"")
