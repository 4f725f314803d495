"""`run --proxy`: one program, with a proxy of its own for as long as it runs."""

import argparse
import logging
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError, Unavailable
from ..core.failure_log import failure_log
from ..core.paths import data_dir
from ..core.settings import DEFAULT_LIMITS, Limits, load_settings
from .output import note
from .proxying import proxy_for

_KILLED_BY_SIGNAL = 128
_PASSED_ON = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)


class _Provider(NamedTuple):
    name: str
    variables: tuple[str, ...]  # by which its clients take a base URL
    url: str


_PROVIDERS = (
    _Provider("anthropic", ("ANTHROPIC_BASE_URL",), "https://api.anthropic.com"),
    _Provider("openai", ("OPENAI_BASE_URL", "OPENAI_API_BASE"), "https://api.openai.com/v1"),
    _Provider("gemini", ("GOOGLE_GEMINI_BASE_URL",), "https://generativelanguage.googleapis.com"),
)


def run_behind_proxy(command: list[str], args: argparse.Namespace) -> int:
    """Each provider's upstream is the one that the program would have called."""
    urls = {one: next(filter(None, map(os.environ.get, one.variables)), one.url) for one in _PROVIDERS}
    upstreams = [f"{provider.name}={url}" for provider, url in urls.items()]
    if sys.stderr.isatty():
        _log_to_a_file()
    with proxy_for(args, upstreams, _limits(), Path(command[0]).name, shares_folder=True) as proxy:
        environment = dict(os.environ)
        for provider, url in urls.items():
            ending = "/v1" if url.rstrip("/").endswith("/v1") else ""
            environment |= dict.fromkeys(provider.variables, f"{proxy.url}/{provider.name}{ending}")
        environment |= _bypassing_the_networks_proxy()
        status = _wait_for(command, environment)
        if not proxy.calls:
            names = ", ".join(provider.variables[0] for provider in _PROVIDERS)
            note(f"driftscope: no model call came through. The program must take its base URL from {names}.")
    return status


def _limits() -> Limits:
    """A fault in the settings must not keep the program from running."""
    with suppress(InputError):
        return load_settings().limits
    return DEFAULT_LIMITS


def _log_to_a_file() -> None:
    """The terminal is the program's."""
    data_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
    logging.getLogger().addHandler(logging.FileHandler(failure_log(), encoding="utf-8", delay=True))


def _bypassing_the_networks_proxy() -> dict[str, str]:
    if not any(name.lower() in ("http_proxy", "all_proxy") for name in os.environ):
        return {}
    own = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    return dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(filter(None, (own, "127.0.0.1"))))


def _wait_for(command: list[str], environment: dict[str, str]) -> int:
    program: subprocess.Popen[bytes] | None = None
    early: list[int] = []  # The program can be running before Popen has returned.

    def pass_on(number: int, _frame: object) -> None:
        if program is None:
            early.append(number)
        # A terminal sends its keys' signals to the program too.
        elif number not in (signal.SIGINT, signal.SIGQUIT) or not _is_in_the_foreground():
            program.send_signal(number)

    # One that is ignored, as under nohup, must stay so for the program.
    passed = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, pass_on) for number in passed}
    try:
        program = _started(command, environment)
        for number in early:
            program.send_signal(number)
        status = program.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return status if status >= 0 else _KILLED_BY_SIGNAL - status


def _started(command: list[str], environment: dict[str, str]) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        raise Unavailable(f"cannot run {command[0]}: {error.strerror}") from error


def _is_in_the_foreground() -> bool:
    for stream in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False
