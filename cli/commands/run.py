import argparse
import os
import signal
import sys
import sysconfig
from pathlib import Path

from ... import otel
from ...core.errors import InputError, Unavailable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "driftscope run [--attach] -- COMMAND [ARGUMENT ...]"
    parser.add_argument(
        "--attach", action="store_true", help="let your monitor probe, compact and hand off its sessions"
    )
    parser.add_argument("command", metavar="COMMAND", nargs=argparse.REMAINDER, help="such as: python app.py")


def run(args: argparse.Namespace) -> int:
    """The program takes this process's place, so its signals and exit code are its own."""
    command: list[str] = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command or not command[0]:
        raise InputError("name a program, as in: driftscope run -- python app.py")
    startup = str(Path(otel.__file__).with_name("shim") / "startup")
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, (startup, os.environ.get("PYTHONPATH")))),
        "DRIFTSCOPE_RUN_FROM": f"{sys.implementation.cache_tag}:{sysconfig.get_path('purelib')}",
    }
    if args.attach:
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
