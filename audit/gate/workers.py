"""A harness that keeps running: one request a line on its input, and one reply a line on its output."""

import os
import queue
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from ...core import leftovers
from ...core.errors import Unavailable
from ...core.redaction import excerpt
from ...core.subject import Retryable

MOST_REPLY_BYTES = 64 * 2**20
_POLL_SECONDS = 0.1
_SECONDS_TO_EXIT = 2


def last_words(errors: IO[bytes]) -> str:
    """The end of what a harness wrote to this file, fit to show."""
    errors.seek(max(errors.seek(0, os.SEEK_END) - 200, 0))
    return excerpt(errors.read().decode(errors="replace"), 200)


class Workers:
    """As many processes as there are calls at once. Each is started when it is first needed."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._command = command
        self._folder = folder
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()

    def ask(self, request: bytes, timeout: float, cancel: threading.Event | None) -> bytes:
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            worker = _Worker(self._command, self._folder)
        try:
            reply = worker.ask(request, time.monotonic() + timeout, cancel)
        except BaseException:
            worker.end(patience=0)  # Its next line would answer the wrong request.
            raise
        self._idle.put(worker)
        return reply

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().end(_SECONDS_TO_EXIT)


class _Worker:
    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._name = command[0]
        self._held = ExitStack()
        self._errors = self._held.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 - closed in `end`
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                cwd=folder,
                start_new_session=True,
                preexec_fn=self._held.enter_context(leftovers.process_group()),
            )
        except (OSError, ValueError) as error:
            self._held.close()
            raise Unavailable(f"cannot start {self._name}: {error}") from error

    def ask(self, request: bytes, deadline: float, cancel: threading.Event | None) -> bytes:
        lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        # On a thread, since a harness that is stuck would block the write too.
        threading.Thread(target=lambda: lines.put(self._exchange(request)), daemon=True).start()
        while time.monotonic() < deadline and not (cancel and cancel.is_set()):
            with suppress(queue.Empty):
                return lines.get(timeout=_POLL_SECONDS) or self._ended()
        raise Retryable(f"{self._name} timed out")

    def end(self, patience: float) -> None:
        """The end of its input asks it to exit."""
        if patience and self._process.stdin:
            with suppress(OSError, subprocess.TimeoutExpired):
                self._process.stdin.close()
                self._process.wait(patience)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with suppress(OSError), self._held, self._process:
            pass

    def _exchange(self, request: bytes) -> bytes:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(request + b"\n")
            self._process.stdin.flush()
            return self._process.stdout.readline(MOST_REPLY_BYTES)
        except (OSError, ValueError):
            return b""

    def _ended(self) -> bytes:
        complaint = last_words(self._errors)
        raise Unavailable(f"{self._name} ended, though the build says `keep_running`: {complaint}")
