"""The shim's switches, from arguments or else the environment."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from ...core.sources import Source
from .safety import warn_once

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
MEMORY = "DRIFTSCOPE_MEMORY_MEGABYTES"
_TOOL_SOURCES = "DRIFTSCOPE_TOOL_SOURCES"
DEFAULT_MEGABYTES = 16
SOURCE_OF_KIND = {
    "document": Source.DOCUMENT,
    "subagent": Source.SUBAGENT,
    "notes": Source.NOTES,
    "reminder": Source.REMINDER,
    "tool": Source.TOOL,
}
_CAPTURE_MODES = ("", "false", "no_content", "true", "span_only", "event_only", "span_and_event")


@dataclass(frozen=True)
class Options:
    attach: bool
    export_paths: bool
    digest: bool
    content_in_spans: bool
    content_in_events: bool
    most_bytes: int
    probe_headers: tuple[tuple[str, str], ...]
    tool_sources: tuple[tuple[str, Source], ...]
    relays: bool = False  # The calls are those of other programs, so no other process serves its sessions.
    shares_folder: bool = True  # The paths in tool calls are of this machine, and of the current folder.


def switched_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() in ("1", "true", "yes", "on")


def options_of(
    attach: bool | None = None,
    capture_content: bool | None = None,
    export_paths: bool | None = None,
    digest: bool | None = None,
    memory_megabytes: float | str | None = None,
    probe_headers: Mapping[str, str] | None = None,
    tool_sources: Mapping[str, str] | None = None,
) -> Options:
    mode = (
        os.environ.get(CAPTURE, "").strip().lower()
        if capture_content is None
        else str(capture_content).lower()
    )
    if mode not in _CAPTURE_MODES:
        warn_once(CAPTURE, "%s=%s is not understood, so no text is captured", CAPTURE, mode)
    return Options(
        attach=switched_on("DRIFTSCOPE_ATTACH") if attach is None else attach,
        export_paths=switched_on("DRIFTSCOPE_EXPORT_PATHS") if export_paths is None else export_paths,
        digest=switched_on("DRIFTSCOPE_INPUT_DIGEST") if digest is None else digest,
        content_in_spans=mode in ("true", "span_only", "span_and_event"),
        content_in_events=mode in ("event_only", "span_and_event"),
        most_bytes=_most_bytes(os.environ.get(MEMORY) if memory_megabytes is None else memory_megabytes),
        probe_headers=tuple((probe_headers or {}).items()),
        tool_sources=tuple(_tool_sources(tool_sources)),
    )


def _tool_sources(given: Mapping[str, str] | None) -> Iterator[tuple[str, Source]]:
    if given is None:
        entries = (entry.partition("=") for entry in os.environ.get(_TOOL_SOURCES, "").split(","))
        given = {name.strip(): kind.strip().lower() for name, _, kind in entries if name.strip()}
    for name, kind in given.items():
        if kind in SOURCE_OF_KIND:
            yield name, SOURCE_OF_KIND[kind]
        else:
            kinds = ", ".join(SOURCE_OF_KIND)
            warn_once(f"tool {name}", "The tool %r is mapped to %r; use one of %s", name, kind, kinds)


def _most_bytes(megabytes: str | float | None) -> int:
    if megabytes not in (None, ""):
        with suppress(ValueError, OverflowError):
            if (size := int(float(megabytes) * 2**20)) > 0:
                return size
        warn_once(MEMORY, "%r is no number of megabytes, so the limit is %d", megabytes, DEFAULT_MEGABYTES)
    return DEFAULT_MEGABYTES * 2**20
