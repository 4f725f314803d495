"""Reading the spans that the shim and the exporter write back into records."""

from collections.abc import Mapping, Sequence
from typing import Any, cast, get_args

import msgspec

from ...conversation.data import MOST_TOKENS
from ...core.records import (
    Basis,
    Call,
    Command,
    Compaction,
    Depth,
    Event,
    Origin,
    Prompt,
    SessionInfo,
    ToolKind,
    ToolUse,
    Visibility,
)
from ...core.sources import apportion
from .. import attributes as names

_STOP = {reason: stop for stop, reason in names.FINISH.items()}
_CALL_KINDS = ("reply", "step", "aux")
_TOOL_STATUSES = ("pending", "ok", "failed", "denied")
_TEST_REPORTS = ("passed", "failed")
_ORIGINS, _BASES, _VISIBILITIES, _TOOL_KINDS = map(get_args, (Origin, Basis, Visibility, ToolKind))
_decode_commands = msgspec.json.Decoder(tuple[Command, ...]).decode


def events_of(
    attributes: Mapping[str, Any],
    start: float,
    end: float,
    trace_id: str | None = None,
    span_id: str | None = None,
) -> list[Event]:
    """The records in one of our spans; none if it holds another kind. Raises ValueError on absurd values.

    Whatever arrives is telemetry, so its origin is `shim` or `otlp`, never `transcript`.
    """
    record = attributes.get(names.RECORD)
    if record not in ("call", "tooluse", "prompt", "compaction", "sessioninfo"):
        return []
    read = _Reader(attributes)
    session, id = read.text(names.CONVERSATION), read.text(names.ID) or read.text(names.RESPONSE_ID)
    if not session or not id:
        raise ValueError(f"a driftscope span needs {names.CONVERSATION} and {names.ID}")
    if record == "call":
        call = _call(read, session, id, start, max(end - start, 0) or None, trace_id, span_id)
        prompt = read.text(names.PROMPT_ID)
        return [Prompt(session=session, id=prompt, time=start), call] if prompt else [call]
    if record == "tooluse":
        return [_tool_use(read, session, id, start)]
    if record == "compaction":
        trigger, before, after = (
            read.text(names.TRIGGER),
            read.count(names.TOKENS_BEFORE),
            read.count(names.TOKENS_AFTER),
        )
        return [Compaction(session=session, id=id, time=start, trigger=trigger, before=before, after=after)]
    return [Prompt(session=session, id=id, time=start) if record == "prompt" else _info(read, session, start)]


class _Reader:
    """Typed access to attributes that came from outside."""

    def __init__(self, attributes: Mapping[str, Any]) -> None:
        self.get = attributes.get

    def text(self, name: str) -> str | None:
        value = self.get(name)
        if value is None or isinstance(value, str):
            return value
        raise ValueError(f"{name} is not text")

    def texts(self, name: str) -> tuple[str, ...]:
        value = self.get(name, ())
        if isinstance(value, list | tuple):
            items = tuple(cast(Sequence[Any], value))
            if all(isinstance(item, str) for item in items):
                return items
        raise ValueError(f"{name} is not a list of text")

    def count(self, name: str) -> int | None:
        value = self.get(name)
        if value is None:
            return None
        if type(value) in (int, float) and 0 <= value <= MOST_TOKENS:
            return int(value)
        raise ValueError(f"{name} is not a count from 0 to {MOST_TOKENS:,}")

    def share(self, name: str) -> float | None:
        value = self.get(name)
        if value is None or (type(value) in (int, float) and value >= 0 and value != float("inf")):
            return value
        raise ValueError(f"{name} is not a share")

    def flag(self, name: str) -> bool:
        return self.get(name) is True

    def choice(self, name: str, options: Sequence[str], default: str | None) -> Any:
        """A value that a later version added reads as the default."""
        value = self.get(name)
        return value if value in options else default

    def origin(self) -> Origin:
        return "shim" if self.choice(names.ORIGIN, _ORIGINS, "shim") == "shim" else "otlp"


def _call(
    read: _Reader,
    session: str,
    id: str,
    time: float,
    duration: float | None,
    trace_id: str | None,
    span_id: str | None,
) -> Call:
    total, reasoning = read.count(names.INPUT_TOKENS), read.count(names.REASONING_TOKENS)
    sources = tuple(read.count(name) or 0 for name in names.CONTEXT)
    provider, reasons = read.text(names.PROVIDER), read.texts(names.FINISH_REASONS)
    stop: Any = _STOP.get(reasons[0], "end") if reasons else "error" if read.get(names.ERROR_TYPE) else None
    return Call(
        session=session,
        id=id,
        time=time,
        origin=read.origin(),
        model=read.text(names.RESPONSE_MODEL) or read.text(names.REQUEST_MODEL),
        provider=None if provider == "unknown" else provider,
        effort=read.text(names.EFFORT),
        kind=read.choice(names.CALL_KIND, _CALL_KINDS, "reply"),
        thread=read.text(names.THREAD) or "",
        input_tokens=total,
        cache_read_tokens=read.count(names.CACHE_READ_TOKENS),
        cache_write_tokens=read.count(names.CACHE_WRITE_TOKENS),
        output_tokens=read.count(names.OUTPUT_TOKENS),
        output_partial=read.flag(names.OUTPUT_PARTIAL),
        reasoning_tokens=reasoning,
        basis="unknown" if reasoning is None else read.choice(names.BASIS, _BASES, "reported"),
        visibility=read.choice(names.VISIBILITY, _VISIBILITIES, "hidden"),
        depth=None
        if read.get(names.DEPTH[0]) is None
        else Depth(*(read.count(name) or 0 for name in names.DEPTH)),
        repetition=read.share(names.REPETITION),
        sources=None if not any(sources) else sources if total is None else apportion(sources, total),
        stop=stop,
        claims_tests_pass=read.flag(names.CLAIMS_TESTS_PASS),
        duration=duration,
        trace_id=trace_id,
        span_id=span_id,
    )


def _tool_use(read: _Reader, session: str, id: str, time: float) -> ToolUse:
    try:
        commands = _decode_commands(read.text(names.TOOL_COMMANDS) or "[]")
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"{names.TOOL_COMMANDS}: {error}") from error
    return ToolUse(
        session=session,
        id=id,
        time=time,
        name=read.text(names.TOOL_NAME) or "",
        kind=read.choice(names.TOOL_KIND, _TOOL_KINDS, "other"),
        thread=read.text(names.THREAD) or "",
        status=read.choice(names.TOOL_STATUS, _TOOL_STATUSES, "pending"),
        read=read.texts(names.TOOL_READ),
        edited=read.texts(names.TOOL_EDITED),
        created=read.texts(names.TOOL_CREATED),
        commands=commands,
        refused=read.flag(names.TOOL_REFUSED),
        background=read.flag(names.TOOL_BACKGROUND),
        report=read.choice(names.TOOL_REPORT, _TEST_REPORTS, None),
    )


def _info(read: _Reader, session: str, time: float) -> SessionInfo:
    return SessionInfo(
        session=session,
        id=session,
        time=time,
        agent=read.text(names.AGENT_NAME),
        origin=read.origin(),
        cwd=read.text(names.CWD),
        version=read.text(names.AGENT_VERSION),
        build=read.text(names.BUILD),
        context_window=read.count(names.CONTEXT_WINDOW),
        forked_from=read.text(names.FORKED_FROM),
        continues=read.text(names.CONTINUES),
    )
