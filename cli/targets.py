"""The arguments that name a TARGET and an endpoint."""

import argparse

from ..core.text import one_line
from ..monitor.actions.targets import Endpoint, Target, resolve
from ..monitor.summaries.rows import Row
from .output import note, report_skipped


def add_target(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "target",
        metavar="TARGET",
        nargs="?" if optional else None,
        help="`last`, `.` (the latest in this folder), words of a title, a session id or its start, "
        "a transcript file, or a conversation file",
    )


def add_endpoint(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where a conversation file is sent")
    group.add_argument("--endpoint", metavar="URL", help="an OpenAI-compatible server, ending in /v1")
    group.add_argument("--model", metavar="NAME", help="the model; by default the one the file names")
    group.add_argument(
        "--provider",
        metavar="API",
        help="openai (Responses), chat, anthropic, gemini, deepseek or openrouter",
    )


def endpoint_of(args: argparse.Namespace) -> Endpoint:
    return Endpoint(*(getattr(args, name, None) for name in ("endpoint", "model", "provider")))


def open_target(args: argparse.Namespace) -> Target:
    target = resolve(args.target, args.settings, endpoint_of(args))
    report_skipped(target.skipped)
    if target.file is None and not target.session.id.startswith(args.target):
        _say_which(target)
    return target


def _say_which(target: Target) -> None:
    """A name such as `last` may stand for another session than the user had in mind."""
    info = target.session.info
    row = target.labelled(Row(id=info.id, agent=info.agent, path=info.path))
    note(one_line(f"Session {row.id}: {row.title}" if row.title else f"Session {row.id}"))
