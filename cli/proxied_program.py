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
    try:
        program = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        raise Unavailable(f"cannot run {command[0]}: {error.strerror}") from error

    def pass_on(number: int, _frame: object) -> None:
        # A terminal sends its keys' signals to the program too.
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _is_in_the_foreground():
            program.send_signal(number)

    passed = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)
    before = {number: signal.signal(number, pass_on) for number in passed}
    try:
        status = program.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return status if status >= 0 else _KILLED_BY_SIGNAL - status


def _is_in_the_foreground() -> bool:
    for stream in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False
