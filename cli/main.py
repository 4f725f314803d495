"""The `driftscope` command: finds the subcommand, imports it alone, and turns errors into exit codes."""

import argparse
import importlib
import os
import sys
from collections.abc import Callable, Sequence
from typing import Protocol, cast

from ..core.errors import DriftscopeError, Exit
from ..core.text import printable

COMMANDS = {
    "demo": "the monitor on bundled sessions; needs no key or network",
    "sessions": "list sessions with their token counts",
    "show": "one session: calls, drift surface and findings",
    "serve": "collect without a screen",
    "export": "send past sessions to an OTLP backend",
    "run": "run a Python program with the shim on",
    "probes": "list and inspect probe sets",
    "baseline": "measure a model's reasoning in a clean context",
    "probe": "test whether a session's reasoning has drifted",
    "verdict": "the same statistics on your own measurements",
    "diagnose": "find what causes the drift",
    "compact": "tier 2: compact a session's context",
    "handoff": "tier 3: continue in a fresh session from a brief",
    "mitigate": "try each tier in order and measure its gain",
    "rules": "tier 1: add or remove the prompt rules",
    "routing": "tier 4: compare models' horizons and write a routing rule",
    "obligations": "the ledger of what the agent owes",
    "hooks": "install, remove or run agent hooks",
    "post-write": "log a change, update the changelog and run the checks",
    "influence": "test whether a conclusion survives other inputs",
    "gate": "compare a candidate build with a reference",
    "incidents": "list, acknowledge, annotate and resolve incidents",
    "alerts": "list, test and silence alert routes",
    "audit": "write a session's audit report",
    "doctor": "check the set-up",
    "prune": "remove old sessions from the store",
    "completion": "print a shell completion script",
}


class Command(Protocol):
    configure: Callable[[argparse.ArgumentParser], None]
    run: Callable[[argparse.Namespace], int]


def load(name: str) -> Command:
    return cast(Command, importlib.import_module(f".commands.{name.replace('-', '_')}", __package__))


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        status = _dispatch(arguments)
        sys.stdout.flush()
    except DriftscopeError as error:
        print(f"driftscope: {printable(str(error))}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Python would report it again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.OK
    except OSError as error:
        print(f"driftscope: {printable(str(error))}", file=sys.stderr)
        return Exit.COULD_NOT_RUN
    return status


def _dispatch(arguments: list[str]) -> int:
    if arguments and arguments[0] in COMMANDS:
        name = arguments.pop(0)
        summary = COMMANDS[name]
        parser = argparse.ArgumentParser(
            prog=f"driftscope {name}", description=f"{summary[0].upper()}{summary[1:]}."
        )
    else:
        name, parser = "monitor", _top_parser()
    command = load(name)
    command.configure(parser)
    return command.run(parser.parse_args(arguments))


def _top_parser() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:<12} {summary}" for name, summary in COMMANDS.items())
    return argparse.ArgumentParser(
        prog="driftscope",
        usage="driftscope [OPTIONS] [PATH ...]\n       driftscope COMMAND [--help] ...",
        description="top for an AI agent's reasoning. With no command, opens the monitor.",
        epilog=f"commands:\n{listing}\n\n"
        "exit codes: 0 fine, 1 a problem was found, 2 bad usage or input, 3 inconclusive, 4 could not run",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
