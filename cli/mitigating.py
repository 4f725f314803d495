"""What the commands that change a session share."""

import argparse
from pathlib import Path

from ..core.errors import InputError
from ..core.paths import store_file
from ..core.store import Store
from ..monitor.targets import Target
from .output import add_json_flag, add_yes_flag
from .targets import add_endpoint, add_target


def add_acting(parser: argparse.ArgumentParser, writes: str) -> None:
    add_target(parser)
    add_output(parser, f"write {writes} to this file and change nothing; needs no model")
    parser.add_argument("--read-only", action="store_true", help="only show the preview")
    add_yes_flag(parser)
    add_json_flag(parser)
    add_endpoint(parser)


def add_output(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, help=meaning)


def checked_output(args: argparse.Namespace, target: Target) -> Path | None:
    output: Path | None = args.output and args.output.expanduser()
    if output is None:
        return None
    if output.is_dir() or not output.parent.is_dir():
        raise InputError("is a folder" if output.is_dir() else "its folder does not exist", output)
    sources = [Path(source) for source in (target.file, target.session.info.path) if source]
    if output.exists() and any(source.exists() and output.samefile(source) for source in sources):
        raise InputError("is the session's own file, which holds the originals; name another", output)
    return output


def existing_store(target: Target) -> Store | None:
    """A preview reads diagnoses and horizons, but does not make a store to find that there are none."""
    return target.store if store_file().exists() else None
