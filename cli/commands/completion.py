"""`driftscope completion SHELL`."""

import argparse

import shtab

from ...core.errors import Exit
from ..registry import COMMANDS, load

_PATH_NAMES = ("PATH", "FILE", "TARGET", "CANDIDATE", "REFERENCE")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=shtab.SUPPORTED_SHELLS)


def run(args: argparse.Namespace) -> int:
    parser = argparse.ArgumentParser(prog="driftscope")
    commands = parser.add_subparsers()
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        load(name).configure(command)
        for action in command._actions:  # pyright: ignore[reportPrivateUsage]
            if action.metavar in _PATH_NAMES:
                vars(action)["complete"] = shtab.FILE
    print(shtab.complete(parser, args.shell))
    return Exit.OK
