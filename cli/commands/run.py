import argparse
import os
import signal
import sys
import sysconfig
from pathlib import Path
from typing import NoReturn

from ... import otel
from ...core.errors import InputError, Unavailable
from ..proxying import add_attaching


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "driftscope run [--proxy] [--attach] [--remedy NAME] -- COMMAND [ARGUMENT ...]"
    parser.add_argument(
        "--proxy", action="store_true", help="record it through a proxy, so that it need not be in Python"
    )
    add_attaching(parser)
    parser.add_argument("command", metavar="COMMAND", nargs=argparse.REMAINDER, help="such as: python app.py")


def run(args: argparse.Namespace) -> int:
    command: list[str] = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command or not command[0]:
        raise InputError("name a program, as in: driftscope run -- python app.py")
    if args.proxy:
        from ..proxied_program import run_behind_proxy

        return run_behind_proxy(command, args)
    if args.remedy:
        raise InputError("--remedy needs --proxy; a Python app passes middleware to instrument()")
    return _become(command, args.attach)


def _become(command: list[str], attach: bool) -> NoReturn:
    """The program takes this process's place, so its signals and exit code are its own."""
    startup = str(Path(otel.__file__).with_name("shim") / "startup")
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, (startup, os.environ.get("PYTHONPATH")))),
        "DRIFTSCOPE_RUN_FROM": f"{sys.implementation.cache_tag}:{sysconfig.get_path('purelib')}",
    }
    if attach:
        environment["DRIFTSCOPE_ATTACH"] = "1"
    sys.stdout.flush()
    # Python ignores this signal, and the program would inherit that.
    before = signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        signal.signal(signal.SIGPIPE, before)
        hint = f"; try: driftscope run -- python {command[0]}" if command[0].endswith(".py") else ""
        raise Unavailable(f"cannot run {command[0]}: {error.strerror}{hint}") from error
