"""Joining two sightings of one event, so that it counts once whatever their order."""

from collections.abc import Iterable
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import replace

from .records import Call, Evaluation, Event, SessionInfo, ToolUse
from .sources import apportion
from .text import digest

E = TypeVar("E", bound=Event)

_ORIGIN_RANK = {"transcript": 0, None: 1, "shim": 2, "otlp": 3}
_BASIS_RANK = {"unknown": 0, "estimated": 1, "reported": 2}
_VISIBILITY_RANK = {"hidden": 0, "summary": 1, "full": 2}
# A streamed reply's early lines have no stop yet, or one that a later line corrects.
_STOP_RANK = {None: 0, "abandoned": 1, "error": 2, "end": 3, "length": 4, "tool": 5}
_GROWING_FIELDS = (
    *("input_tokens", "cache_read_tokens", "cache_write_tokens", "hour_cache_write_tokens"),
    *("output_tokens", "duration"),
)
_NAME_FIELDS = ("model", "provider", "effort", "prompt")
_INFO_FIELDS = tuple(
    name for name in SessionInfo.__struct_fields__ if name not in ("session", "id", "time", "claim")
)
# Release 1 made its keys from the fields before these, and a stored key must not change.
_PLACE_FIELDS = ("host", "pod", "environment")


def key(event: Event) -> str:
    """An event's identity. Each distinct SessionInfo is kept, to be combined in order by `combine_info`."""
    if type(event) is SessionInfo:
        is_placed = event.host or event.pod or event.environment
        fields = _INFO_FIELDS if is_placed else _INFO_FIELDS[: -len(_PLACE_FIELDS)]
        return f"SessionInfo:{event.session}:{digest(*(str(getattr(event, name)) for name in fields))}"
    return f"{type(event).__name__}:{event.id}"


def merge(a: E, b: E) -> E:
    if a == b:
        return a
    if isinstance(a, Call) and isinstance(b, Call):
        return cast(E, _merge_calls(a, b))
    if isinstance(a, SessionInfo):
        return a if a.time >= b.time else b
    if isinstance(a, Evaluation):  # The sighting that knows its session best also knows its call.
        return min(a, b, key=lambda event: (event.claim, msgspec.json.encode(event)))
    owner = min(a, b, key=lambda event: (event.claim, event.session, event.time))
    fuller = max(a, b, key=_fullness)
    return replace(fuller, session=owner.session, time=owner.time, claim=owner.claim)


def with_reported_reasoning(calls: list[Call], provisional: Iterable[Call]) -> list[Call]:
    """A CLI may not log the provider's count, which the proxy has seen. The other counts pair the two."""
    reported = {
        (c.input_tokens, c.output_tokens): c for c in provisional if c.basis == "reported" and c.input_tokens
    }

    def corrected(call: Call) -> Call:
        seen = reported.get((call.input_tokens or 0, call.output_tokens))
        if seen is None or call.basis == "reported":
            return call
        return replace(call, reasoning_tokens=seen.reasoning_tokens, basis=seen.basis)

    return [*map(corrected, calls)] if reported else calls


def combine_info(session: str, sightings: Iterable[SessionInfo]) -> SessionInfo:
    """For each field the latest known value, with local files believed over telemetry."""
    values: dict[str, Any] = {}
    time = 0.0
    for info in sorted(sightings, key=lambda i: (-_ORIGIN_RANK[i.origin], i.time, key(i))):
        known = {name: value for name in _INFO_FIELDS if (value := getattr(info, name)) is not None}
        if info.origin in ("shim", "otlp"):
            known.pop("path", None)
        values |= known
        time = max(time, info.time)
    return SessionInfo(session=session, id=session, time=time, **values)


def _fullness(event: Event) -> tuple[bool, bool, int, bytes]:
    body = msgspec.json.encode(replace(event, session="", time=0.0, claim=0))
    answered = not isinstance(event, ToolUse) or event.status != "pending"
    ended = not isinstance(event, ToolUse) or not event.background
    return answered, ended, len(body), body


def _merge_calls(a: Call, b: Call) -> Call:
    owner = min(a, b, key=lambda c: (_ORIGIN_RANK[c.origin], c.claim, c.session, c.time, c.thread, c.kind))
    values: dict[str, Any] = {name: _best(a, b, name) for name in _GROWING_FIELDS + _NAME_FIELDS}
    counted = max(a, b, key=lambda c: (_BASIS_RANK[c.basis], _belief(c), c.reasoning_tokens or 0))
    read = max(a, b, key=_text_seen)
    traced = max(a, b, key=lambda c: (c.trace_id is not None, _belief(c), c.trace_id or "", c.span_id or ""))
    return replace(
        owner,
        **values,
        trust=max(a, b, key=_belief).trust,
        output_partial=max((_belief(call), call.output_partial) for call in (a, b))[1],
        reasoning_tokens=counted.reasoning_tokens,
        basis=counted.basis,
        visibility=read.visibility,
        depth=read.depth,
        repetition=read.repetition,
        sources=_sources(a, b, values["input_tokens"]),
        pieces=max(a.pieces, b.pieces, key=lambda pieces: (len(pieces), pieces)),
        stop=max(a.stop, b.stop, key=_STOP_RANK.__getitem__),
        claims_tests_pass=a.claims_tests_pass or b.claims_tests_pass,
        trace_id=traced.trace_id,
        span_id=traced.span_id,
    )


def _belief(call: Call) -> tuple[int, int]:
    return -_ORIGIN_RANK[call.origin], call.trust


def _best(a: Call, b: Call, name: str) -> Any:
    """The known value, else the more believed, else the larger: counts grow while a reply streams."""
    first, second = getattr(a, name), getattr(b, name)
    if first is None or second is None:
        return second if first is None else first
    return max((_belief(a), first), (_belief(b), second))[1]


def _text_seen(call: Call) -> tuple[int, int, tuple[int, ...], float]:
    depth = msgspec.structs.astuple(call.depth) if call.depth else ()
    repetition = -1 if call.repetition is None else call.repetition
    return _VISIBILITY_RANK[call.visibility], sum(depth), depth, repetition


def _sources(a: Call, b: Call, total: int | None) -> tuple[int, ...] | None:
    known = [(_belief(c), sum(c.sources), -c.sources[-1], c.sources) for c in (a, b) if c.sources]
    if not known:
        return None
    sources = max(known)[-1]
    return sources if total is None else apportion(sources, total)
