"""How a session's CLI was started. A fork or a successor must reach the same endpoint as the same user."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from ...core.errors import Unavailable

# How many values an option takes: none, one, or all up to the next option.
Arity = Literal[0, 1, "*"]


@dataclass(frozen=True)
class Origin:
    """The live process's environment and arguments, or our own environment if it has ended."""

    env: Mapping[str, str]
    arguments: tuple[str, ...] = ()
    pid: int | None = None

    @classmethod
    def of(cls, pid: int | None) -> "Origin":
        if pid:
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if process.uids().real == os.getuid() and (env := process.environ()):
                    return cls(env, tuple(process.cmdline()[1:]), pid)
        return cls(dict(os.environ))

    def program(self, name: str) -> str:
        if found := shutil.which(name, path=self.env.get("PATH")):
            return str(Path(found).absolute())
        raise Unavailable(f"`{name}` is not on the PATH")

    def options(self, wanted: Mapping[str, Arity]) -> list[str]:
        """Those of these options that it was started with, and their values."""
        return [word for name, values in self._options(wanted) for word in (name, *values)]

    def value(self, name: str) -> str | None:
        return next((values[0] for _, values in self._options({name: 1}) if values), None)

    def _options(self, wanted: Mapping[str, Arity]) -> Iterator[tuple[str, list[str]]]:
        words = list(self.arguments)
        while words and (word := words.pop(0)) != "--":
            name, joined, value = word.partition("=")
            if name not in wanted:
                continue
            if joined:
                yield (word, []) if wanted[name] == 0 else (name, [value])
                continue
            ends = (at for at, later in enumerate(words) if later.startswith("-"))
            arity = wanted[name]
            count = next(ends, len(words)) if arity == "*" else arity
            yield name, words[:count]
            del words[:count]

    def fork_env(self, **added: str) -> dict[str, str]:
        """Without telemetry, which would show a fork as a session, and without the session's terminal."""
        unwanted = ("OTEL_", "TMUX", "CLAUDECODE", "GEMINI_TELEMETRY_", "GEMINI_CLI_IDE_")
        return {name: value for name, value in self.env.items() if not name.startswith(unwanted)} | added
