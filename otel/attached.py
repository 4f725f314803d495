"""The Subject of a Python app that runs with `instrument(attach=True)`, reached through its socket."""

import json
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from ..conversation.data import to_json
from ..core.errors import Unavailable
from ..core.paths import runtime_dir, runtime_path
from ..core.subject import Block, Capability, Profile, Question, Reply, Subject, View
from .shim.wire import MOST_BYTES, SOCKETS, Message, Result

_SECONDS = 10.0
_ASK_SECONDS = 3600.0
_POLL_SECONDS = 0.1


def open_subject(session_id: str) -> "AttachedSubject | None":
    """None if no attached app of this user has the session."""
    if not runtime_path().exists():
        return None
    for path in sorted(runtime_dir().glob(SOCKETS)):
        with suppress(Unavailable):
            result = _call(path, Message(action="open", session=session_id))
            if result.text and result.profile:
                return AttachedSubject(path, result.text, result.profile)
    return None


class AttachedSubject(Subject):
    def __init__(self, path: Path, handle: str, profile: Profile) -> None:
        self._path, self._profile = path, profile
        self._message = Message(action="close", session=profile.session, handle=handle)

    def profile(self) -> Profile:
        return self._profile

    def why_not(self, capability: Capability) -> str | None:
        try:
            return self._call(action="why_not", capability=capability).text
        except Unavailable as error:
            return str(error)

    def blocks(self) -> Sequence[Block]:
        return self._blocks

    @cached_property
    def _blocks(self) -> list[Block]:
        return self._call(action="blocks").blocks

    def ask(self, question: Question, cancel: threading.Event | None = None) -> Reply:
        message = msgspec.structs.replace(self._message, action="ask", question=question)
        reply = _call(self._path, message, (question.timeout or _ASK_SECONDS) + _SECONDS, cancel).reply
        assert reply
        return reply

    def replace(self, view: View) -> None:
        self._call(action="replace", view=view)

    def start_fresh(self, brief: Path) -> str | None:
        return self._call(action="fresh", text=str(brief.resolve())).text

    def set_rules(self, rules: str) -> None:
        """Adds these standing instructions to the session's later requests. Empty text takes them away."""
        self._call(action="rules", text=rules)

    def close(self) -> None:
        with suppress(Unavailable):
            self._call(action="close")

    def _call(self, **fields: object) -> Result:
        return _call(self._path, msgspec.structs.replace(self._message, **fields))


def _call(
    path: Path, message: Message, timeout: float = _SECONDS, cancel: threading.Event | None = None
) -> Result:
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_SECONDS)
            connection.connect(str(path))
            connection.sendall(to_json(msgspec.to_builtins(message)).encode() + b"\n")
            result = msgspec.convert(
                json.loads(_receive(connection, time.monotonic() + timeout, cancel)), Result
            )
    except ConnectionRefusedError as error:
        _remove_if_dead(path)
        raise Unavailable("the app has exited") from error
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise Unavailable("the app has exited, or does not answer") from error
    result.raise_error()
    return result


def _receive(connection: socket.socket, deadline: float, cancel: threading.Event | None) -> bytearray:
    received = bytearray()
    connection.settimeout(_POLL_SECONDS)
    while not received.endswith(b"\n"):
        if cancel and cancel.is_set():
            raise Unavailable("cancelled")
        if time.monotonic() > deadline or len(received) > MOST_BYTES:
            raise Unavailable("the app did not answer in time")
        with suppress(TimeoutError):
            if not (chunk := connection.recv(2**20)):
                break
            received += chunk
    return received


def _remove_if_dead(path: Path) -> None:
    """An app that was killed leaves its socket behind."""
    import psutil

    pid = path.name.split("-")[1]
    if pid.isdigit() and not psutil.pid_exists(int(pid)):
        path.unlink(missing_ok=True)
