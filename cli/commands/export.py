"""`driftscope export`: sends past sessions to an OTLP backend."""

import argparse
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.errors import Exit, InputError
from ...core.settings import Settings
from ...core.text import plural
from ..output import Progress, add_json_flag, note, print_json, report_skipped, say

if TYPE_CHECKING:
    from ...core.session import Session


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", nargs="*", type=Path, help="files or folders; by default every local session"
    )
    parser.add_argument(
        "--to", metavar="URL", help="HTTP if it ends in /v1/traces, else gRPC; by default `to` under [export]"
    )
    parser.add_argument(
        "--header",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="a request header; may be repeated",
    )
    parser.add_argument("--private", action="store_true", help="also send paths and program names")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    from msgspec.structs import replace

    from ...otel.export.backend import Backend
    from ...otel.export.sending import OLD_HOURS, send_sessions
    from ...otel.export.settings import ExportSettings
    from ...otel.secrets import expand

    settings: ExportSettings = args.settings.table(ExportSettings)
    settings = replace(settings, private=settings.private or args.private)
    url = args.to or expand(settings.to or "", "export.to")
    if not url:
        raise InputError("name the backend with --to URL, such as http://localhost:4318/v1/traces")
    if any("=" not in header for header in args.header):
        raise InputError("--header takes NAME=VALUE")
    # The configured keys are for the configured backend, not for wherever --to points.
    configured = settings if args.to in (None, settings.to) else ExportSettings()
    headers = configured.headers | dict(header.split("=", 1) for header in args.header)
    sent: list[str] = []
    with (
        closing(Backend(url, headers, configured.certificate)) as backend,
        Progress() as progress,
    ):
        sessions = _sessions(args.paths, args.settings, progress, sent)
        tally = send_sessions(backend, sessions, args.settings.overriding(settings), progress)
    if tally.rejected:
        note(f"{backend.name} rejected {plural(tally.rejected, 'span')}: {tally.reason}")
    if tally.old:
        note(
            f"{plural(tally.old, 'span')} began over {OLD_HOURS} hours ago. "
            "Some backends, such as Datadog, accept such spans and never show them."
        )
    if args.json:
        counts = {"spans": tally.spans, "rejected": tally.rejected, "old": tally.old}
        print_json({"to": backend.name, "sessions": sent} | counts)
    else:
        say(f"Sent {plural(tally.spans, 'span')} of {plural(len(sent), 'session')} to {backend.name}")
    return Exit.PROBLEM if tally.rejected else Exit.OK


def _sessions(
    paths: list[Path], settings: Settings, progress: Progress, sent: list[str]
) -> "Iterator[Session]":
    from ...core.store import Store
    from ...monitor.sources.files import read_all
    from ...monitor.sources.transcripts import catch_up
    from ...otel.export.spans import is_local

    if paths:
        sessions, skipped = read_all(paths, progress, settings.limits)
        report_skipped(skipped)
        sent += sessions
        yield from sessions.values()
        return
    with Store.open() as store:
        catch_up(store, settings)
        for id in reversed(store.session_ids()):
            if (session := store.session(id)) and is_local(session):
                sent.append(id)
                yield session
