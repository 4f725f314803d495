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
from ..core.records import Event, Finding, Mitigation, ProbeResult
from ..core.services import own_name
from ..core.subject import Block, Capability, Profile, Question, Reply, Subject, View
from ..core.treatment import Treatment
from .shim.wire import MOST_BYTES, NO_EXPORT, SOCKETS, Message, Result

_SECONDS = 10.0
_ASK_SECONDS = 3600.0
_POLL_SECONDS = 0.1
# Release 1's shim refuses a capability that it does not know, so the nearest one that it knows is named.
_ASKED_AS: dict[Capability, Capability] = {
    "steer": "compact",
    "rules": "edit",
    "treat": "edit",
    "reopen": "blocks",
}


def open_subject(session_id: str, service: str | None = None) -> "AttachedSubject | None":
    """None if no attached app of this user has the session. Of its workers, the last to serve it is asked."""
    if not runtime_path().exists():
        return None
    name = own_name(session_id, service)
    answers: dict[Path, Result | None] = {}
    for path in sorted(runtime_dir().glob(SOCKETS)):
        answers[path] = None
        with suppress(Unavailable):
            answers[path] = _call(path, Message(action="open", session=name))
    ours = {path: found for path, found in answers.items() if found and _is_of(found, service)}
    holders = [path for path, found in ours.items() if found.profile]
    chosen = max(holders, key=lambda path: ours[path].answered, default=None)
    for path, found in answers.items():
        if found and found.text and path != chosen:
            with suppress(Unavailable):
                _call(path, Message(action="close", session=name, handle=found.text))
    if chosen is None:
        if reason := next((found.reason for found in ours.values() if found.reason), None):
            raise Unavailable(reason)
        return None
    opened = ours[chosen]
    assert opened.text and opened.profile
    profile = msgspec.structs.replace(opened.profile, session=session_id)
    return AttachedSubject(chosen, opened.text, profile, _fellows(chosen, answers), service or opened.service)


def _is_of(answer: Result | None, service: str | None) -> bool:
    """True also where that cannot be told."""
    return answer is None or answer.service is None or service in (None, answer.service)


def _fellows(chosen: Path, answers: dict[Path, Result | None]) -> list[Path]:
    """The service's other processes that may get the next request: siblings, and all that have had one."""
    own = answers[chosen]
    assert own
    if own.alone:
        return []
    parent = _parent(chosen)
    return [
        path
        for path, found in answers.items()
        if path != chosen
        and _is_of(found, own.service)
        and ((found and (found.profile or found.reason)) or (parent and _parent(path) == parent))
    ]


def _parent(path: Path) -> int | None:
    import psutil

    with suppress(psutil.Error, ValueError):
        return psutil.Process(int(path.name.split("-")[1])).ppid()
    return None


class AttachedSubject(Subject):
    def __init__(
        self, path: Path, handle: str, profile: Profile, fellows: Sequence[Path], service: str | None
    ) -> None:
        self._path = path
        self._profile = profile
        self._fellows = fellows
        self.service = service
        self._message = Message(action="close", session=profile.session, handle=handle)
        self._shortfall: str | None = None

    def profile(self) -> Profile:
        return self._profile

    def why_not(self, capability: Capability) -> str | None:
        if capability == "export":
            return NO_EXPORT
        try:
            return self._call(action="why_not", capability=_ASKED_AS.get(capability, capability)).text
        except Unavailable as error:
            return str(error)

    def why_not_try(self, treatment: Treatment) -> str | None:
        try:
            return self._call(action="why_not_try", treatment=treatment).text
        except Unavailable:
            return "the app has exited, or runs an older driftscope"

    def blocks(self) -> Sequence[Block]:
        return self._blocks

    @cached_property
    def _blocks(self) -> list[Block]:
        return self._call(action="blocks").blocks

    def typed(self) -> list[str]:
        try:
            return self._call(action="typed").typed
        except Unavailable:  # Release 1's shim keeps nothing from before a compaction.
            return super().typed()

    def ask(self, question: Question, cancel: threading.Event | None = None) -> Reply:
        message = msgspec.structs.replace(self._message, action="ask", question=question)
        reply = _call(self._path, message, (question.timeout or _ASK_SECONDS) + _SECONDS, cancel).reply
        assert reply
        return reply

    def reopened(self) -> "AttachedSubject":
        subject = open_subject(self._profile.session, self.service)
        if subject is None:
            raise Unavailable("the app has exited, or no longer has this session")
        return subject

    def replace(self, view: View) -> None:
        self._order(action="replace", view=view)
        if self._fellows and not self._shortfall:
            self._call(action="announce", view=view)

    def start_fresh(self, brief: Path) -> str | None:
        return self._order(action="fresh", text=str(brief.resolve())).text

    def set_rules(self, rules: str) -> None:
        self._order(action="rules", text=rules)

    def treat(self, treatment: Treatment) -> None:
        self._order(action="treat", treatment=treatment)

    def report(self, events: Sequence[Event]) -> None:
        name = own_name(self._profile.session, self.service)
        verdicts = [
            msgspec.structs.replace(event, session=name)
            for event in events
            if isinstance(event, Finding | ProbeResult | Mitigation)
        ]
        if verdicts:
            with suppress(Unavailable):  # The app has gone, or runs release 1.
                self._call(action="report", verdicts=verdicts)

    def shortfall(self) -> str | None:
        return self._shortfall

    def _order(self, **fields: object) -> Result:
        result = self._call(**fields, sharing=bool(self._fellows))
        reached, workers = 1, 1 + len(self._fellows)
        for path in self._fellows if result.shared else ():
            with suppress(Unavailable):
                _call(path, Message(action="adopt", session="", shared=result.shared))
                reached += 1
        why = "the others did not answer" if result.shared else "name the session with `session(id)`"
        self._shortfall = f"it reached {reached} of {workers} workers; {why}" if reached < workers else None
        return result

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
                json.loads(_receive(connection, time.monotonic() + timeout, cancel)), Result, str_keys=True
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
