"""The Unix socket through which this user's monitor reaches an attached app's sessions."""

import os
import socket
import threading
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path

import msgspec

from ...conversation.data import to_json
from ...core.errors import Unavailable
from ...core.paths import runtime_dir
from .adopting import adopt
from .local import LocalSubject, local_subject
from .runtime import Shim
from .tracker import new_id
from .wire import MOST_BYTES, Message, Result

_MOST_OPEN = 16
_READ_SECONDS = 30


class Server:
    def __init__(self, shim: Shim) -> None:
        self._shim, self._pid = shim, os.getpid()
        self._open: OrderedDict[str, LocalSubject] = OrderedDict()
        self._lock = threading.Lock()
        self._path = runtime_dir() / f"app-{self._pid}-{new_id()[:6]}.sock"
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(str(self._path))
        self._socket.listen()
        threading.Thread(target=self._accept, name="driftscope-attach", daemon=True).start()

    def close(self) -> None:
        if self._pid == os.getpid():
            self._path.unlink(missing_ok=True)
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _accept(self) -> None:
        with suppress(OSError, RuntimeError):
            while True:
                connection, _ = self._socket.accept()
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        connection.settimeout(_READ_SECONDS)
        with suppress(OSError), connection, connection.makefile("rb") as incoming:
            line = incoming.readline(MOST_BYTES)
            try:
                result = self._answer(msgspec.json.decode(line, type=Message))
            except Exception as error:
                result = Result.of_error(error)
            connection.sendall(to_json(msgspec.to_builtins(result)).encode() + b"\n")

    def _answer(self, message: Message) -> Result:
        if message.action == "open":
            result = self._opened(message.session)
            result.service = self._shim.providers.service()
            result.alone = self._shim.options.relays
            return result
        if message.action == "report":
            for verdict in message.verdicts:
                self._shim.export(verdict)
            return Result()
        if message.action == "adopt" and message.shared:
            adopt(self._shim, message.shared)
            return Result()
        with self._lock:
            subject = self._open.pop(message.handle, None)
            if subject and message.action != "close":
                self._open[message.handle] = subject
        if subject is None:
            raise Unavailable("the app no longer holds this copy of the session; open it again")
        return _perform(subject, message)

    def _opened(self, session: str) -> Result:
        try:
            subject = local_subject(self._shim, session)
        except Unavailable as error:
            return Result(reason=str(error))
        if subject is None:
            return Result()
        handle = new_id()
        with self._lock:
            self._open[handle] = subject
            if len(self._open) > _MOST_OPEN:
                self._open.popitem(last=False)
        return Result(text=handle, profile=subject.profile(), answered=subject.answered)


def _perform(subject: LocalSubject, message: Message) -> Result:
    match message.action:
        case "blocks":
            return Result(blocks=list(subject.blocks()))
        case "typed":
            return Result(typed=subject.typed())
        case "why_not":
            return Result(text=subject.why_not(message.capability))
        case "ask" if message.question:
            return Result(reply=subject.ask(message.question))
        case "fresh":
            successor = subject.start_fresh(Path(message.text))
            return Result(text=successor, shared=subject.shared if message.sharing else None)
        case "replace":
            subject.order(message.view)
            if message.sharing:
                return Result(shared=subject.shared)
            subject.announce(message.view)
        case "announce":
            subject.announce(message.view)
        case "rules":
            subject.set_rules(message.text)
            return Result(shared=subject.shared if message.sharing else None)
        case "why_not_try":
            return Result(text=subject.why_not_try(message.treatment))
        case "treat":
            subject.treat(message.treatment)
            return Result(shared=subject.shared if message.sharing else None)
        case _:
            pass
    return Result()
