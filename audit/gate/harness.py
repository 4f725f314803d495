"""The user's own harness as a Subject: a program that reads one request and prints one reply."""

import json
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec

from ...conversation.data import obj, to_json
from ...conversation.forms.catalog import form_of_reply
from ...conversation.model import Conversation
from ...conversation.replies import read_reply
from ...core import leftovers
from ...core.errors import Unavailable
from ...core.redaction import excerpt
from ...core.subject import Block, Capability, Profile, Question, Reply, Retryable, Subject
from ...core.text import digest
from .workers import MOST_REPLY_BYTES, Workers, last_words

TRY_AGAIN = 75  # EX_TEMPFAIL
_TIMEOUT = 3600.0


class _Plain(msgspec.Struct):
    text: str
    reasoning: str = ""
    reasoning_tokens: int | None = None
    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    output_tokens: int | None = None
    truncated: bool = False


class HarnessSubject(Subject):
    def __init__(
        self,
        command: Sequence[str],
        build: Path,
        model: str | None,
        context: Conversation,
        workers: Workers | None,
    ) -> None:
        """Without `workers`, the program is started anew for each request."""
        self._command = command
        self._folder = build.parent
        self._model = model
        self._context = context
        self._workers = workers

    def close(self) -> None:
        if self._workers:
            self._workers.close()

    def profile(self) -> Profile:
        return Profile(
            kind="conversation",
            label=excerpt(" ".join(self._command), 60),
            session=self._context.id,
            model=self._model,
            effort=self._context.effort,
            fingerprint=digest(*self._command, *self._file_digests(), self._context.system),
            context_tokens=self._context.tokens,
            fixed_tokens=self._context.fixed_tokens,
        )

    def why_not(self, capability: Capability) -> str | None:
        return None if capability in ("blocks", "ask", "edit") else "a harness has no live session"

    def blocks(self) -> Sequence[Block]:
        return self._context.blocks

    def ask(self, question: Question, cancel: threading.Event | None = None) -> Reply:
        context = (
            self._context.apply(question.view).instructed(question.rules).followed_by(question.text or "")
        )
        request = context.body() | {"model": question.model or self._model, "sample": question.sample}
        run = self._workers.ask if self._workers else self._run
        output = run(to_json(request).encode(), question.timeout or _TIMEOUT, cancel)
        try:
            answer = obj(json.loads(output))
            if form := form_of_reply(answer):
                return read_reply(form.name, answer)
            return _reply(msgspec.convert(answer, _Plain, strict=False))
        except (ValueError, RecursionError) as error:
            shown = excerpt(output.decode(errors="replace"), 80)
            raise Unavailable(
                f"{self._command[0]} did not print a reply as JSON ({error}): {shown}"
            ) from error

    def _run(self, request: bytes, timeout: float, cancel: threading.Event | None) -> bytes:
        with (
            tempfile.TemporaryFile() as given,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
            leftovers.process_group() as report,
        ):
            given.write(request)
            given.seek(0)
            try:
                process = subprocess.Popen(
                    self._command,
                    stdin=given,
                    stdout=out,
                    stderr=err,
                    cwd=self._folder,
                    start_new_session=True,
                    preexec_fn=report,
                )
            except (OSError, ValueError) as error:
                raise Unavailable(f"cannot start {self._command[0]}: {error}") from error
            status = _wait(process, time.monotonic() + timeout, cancel)
            complaint = last_words(err)
            out.seek(0)
            output = out.read(MOST_REPLY_BYTES)
        if status is None or status == TRY_AGAIN:
            raise Retryable(
                f"{self._command[0]} {'timed out' if status is None else 'asked to be tried again'}"
            )
        if status:
            raise Unavailable(f"{self._command[0]} exited with {status}: {complaint}")
        return output

    def _file_digests(self) -> list[str]:
        """Of the files that the command names, so that an edited harness is another build."""
        digests: list[str] = []
        for argument in self._command:
            with suppress(OSError, ValueError):
                path = self._folder / argument
                if path.is_file() and path.stat().st_size < 2**20:
                    digests.append(sha256(path.read_bytes()).hexdigest())
        return digests


def _wait(process: "subprocess.Popen[bytes]", deadline: float, cancel: threading.Event | None) -> int | None:
    try:
        while time.monotonic() < deadline and not (cancel and cancel.is_set()):
            with suppress(subprocess.TimeoutExpired):
                return process.wait(0.1)
        return None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _reply(plain: _Plain) -> Reply:
    return Reply(
        status="truncated" if plain.truncated else "complete",
        text=plain.text,
        reasoning=plain.reasoning,
        visibility="full" if plain.reasoning else "hidden",
        reasoning_tokens=plain.reasoning_tokens,
        basis="unknown" if plain.reasoning_tokens is None else "reported",
        input_tokens=plain.input_tokens,
        cache_read_tokens=plain.cache_read_tokens,
        output_tokens=plain.output_tokens,
    )
