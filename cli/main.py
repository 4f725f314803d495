"""The `driftscope` command: finds the subcommand, imports it alone, and turns errors into exit codes."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import DriftscopeError, Exit, Unavailable
from ..core.text import printable
from . import streams
from .registry import COMMANDS, COMMANDS_BY_JOB, load

__all__ = ["main"]

# One reports the settings' faults, and the others stand in the way of an agent, an app or a shell.
_RUN_WHATEVER_THE_SETTINGS = ("doctor", "hooks", "post-write", "run", "completion")
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None and sys.stdout is sys.__stdout__:
        streams.prepare()
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except DriftscopeError as error:
        return _fail(str(error), error.exit_code)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        return _fail(str(error), Exit.COULD_NOT_RUN)
    except ModuleNotFoundError as error:
        way_out = "driftscope-shim leaves it out; install driftscope itself, such as with `uv tool install`"
        return _fail(f"this needs the package {error.name}. {way_out}", Exit.COULD_NOT_RUN)
    except Exception as error:
        # Python's own exit code for this is 1, which would be read as a verdict.
        from ..core.failure_log import failure_log, log_failure

        cause = log_failure(error, "a command")
        return _fail(f"a fault of its own: {cause}. The traceback is in {failure_log()}", Exit.COULD_NOT_RUN)
    return status


def _fail(message: str, status: Exit) -> int:
    for stream, text in ((sys.stdout, ""), (sys.stderr, f"driftscope: {printable(message)}\n")):
        try:
            print(text, end="", file=stream, flush=True)
        except OSError:
            streams.discard(stream.fileno())  # On a full disk Python would try again, and exit with 120.
    return status


def _dispatch(arguments: list[str]) -> int:
    if sys.platform == "win32":
        raise Unavailable("this needs Linux or macOS. On Windows, install and run it inside WSL")
    if arguments[:1] == ["help"] and not Path("help").exists():
        arguments = [*arguments[1:], "--help"]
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
    parsed = parser.parse_args(arguments)
    if name not in _RUN_WHATEVER_THE_SETTINGS:
        from ..core.settings import load_settings
        from ..monitor.config.tables import require_known_tables

        parsed.settings = load_settings()
        require_known_tables(parsed.settings)
    status = command.run(parsed)
    # A command that spends has by now shown what it measured before Ctrl-C.
    return _INTERRUPTED if getattr(parsed, "interrupted", False) else status


def _top_parser() -> argparse.ArgumentParser:
    # The commands go in the description, which argparse prints before the monitor's options.
    lines = ["top for an AI agent's reasoning. With no command, opens the monitor."]
    for job, commands in COMMANDS_BY_JOB.items():
        lines.append(f"\n{job}:")
        lines.extend(f"  {name:<12} {summary}" for name, summary in commands.items())
    return argparse.ArgumentParser(
        prog="driftscope",
        usage="driftscope [OPTIONS] [PATH ...]\n       driftscope COMMAND [--help] ...",
        description="\n".join(lines),
        epilog="exit codes: 0 fine, 1 a problem was found, 2 bad usage or input,\n"
        "            3 inconclusive, 4 could not run",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
