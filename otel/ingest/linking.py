"""Deciding which spans are one call, and which session it belongs to, within and across requests.

A unique response id is the call's id wherever it is seen. Without one, the id comes from the first span
seen, and later spans find it in a bounded memory of recent calls.

A call's session is the first of: the conversation id on its span or resource; one on another span of its
trace, even if that arrives later; a digest of its opening messages; its trace id.
"""

import re
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ...core.records import Call
from .dialects import Sighting
from .values import INHERITED_SESSION, NAMED_SESSION, BoundedDict

REMEMBERED = 30_000
_ALIKE_KEPT = 32
_CLOCK_SLACK = 0.002
# Providers' ids end in a long random run. Ollama's `chatcmpl-417` and a mock's `resp_1` repeat.
_UNIQUE_ID = re.compile(r"^[-\w]{20,}$|[A-Za-z0-9]{12}|[0-9a-f]{8}-[0-9a-f]{4}-")
_start = attrgetter("call.time")
_end = attrgetter("end")


class _Known(Struct, gc=False):
    """A call that was seen lately."""

    call: Call  # its first sighting, with the best session so far
    response_id: str | None
    end: float
    scopes: tuple[str, ...]
    resource: dict[str, Any]


class Linker:
    def __init__(self) -> None:
        self._by_span: BoundedDict[tuple[str | None, str | None], _Known] = BoundedDict(REMEMBERED)
        self._by_parent: BoundedDict[tuple[str | None, str | None], _Known] = BoundedDict(REMEMBERED)
        self._by_response: BoundedDict[str, _Known] = BoundedDict(REMEMBERED)
        self._by_size: BoundedDict[int | None, tuple[_Known, ...]] = BoundedDict(REMEMBERED // 4)
        self._unnamed: BoundedDict[str, list[_Known]] = BoundedDict(REMEMBERED)
        self._sessions: BoundedDict[str, tuple[str, float]] = BoundedDict(REMEMBERED)
        self._awaits_tool: BoundedDict[tuple[str, str], bool] = BoundedDict(REMEMBERED)

    def session_of_trace(self, trace_id: str) -> tuple[str, float] | None:
        return self._sessions.get(trace_id)

    def call_of(self, response_id: str | None, trace_id: str, span_id: str) -> Call | None:
        """A call that was seen lately."""
        known = self._by_span.get((trace_id, span_id)) or self._by_response.get(response_id or "")
        return known.call if known else None

    def name_trace(self, trace_id: str, session: str) -> list[tuple[Call, dict[str, Any]]]:
        """A span named its conversation. Returns the earlier calls of its trace, which now move there."""
        self._sessions.keep(trace_id, (session, INHERITED_SESSION))
        if trace_id not in self._unnamed:
            return []
        moved = [k for k in self._unnamed[trace_id] if k.call.claim >= INHERITED_SESSION]
        for known in moved:
            if known.call.claim > INHERITED_SESSION:
                known.call = replace(known.call, session=session, claim=INHERITED_SESSION)
        # Given again each time, in case the request that first moved them could not be stored.
        return [(known.call, known.resource) for known in moved]

    def link(self, sightings: Iterable[Sighting]) -> Iterator[tuple[Call, dict[str, Any]]]:
        """Each sighting with its call's id and session, and its resource."""
        # In the order they ended, so inner spans come first and a resend gets the same ids.
        ordered = sorted(sightings, key=_start, reverse=True)
        ordered.sort(key=_end)
        found = [(seen, self._place(seen)) for seen in ordered]
        for memory in (self._by_response, self._by_span, self._by_parent, self._by_size):
            memory.trim()
        for seen, known in found:
            call, first = seen.call, known.call
            if call is not first:
                call.id, call.session, call.claim = first.id, first.session, first.claim
                call.kind, call.thread = first.kind, first.thread
            yield call, seen.resource

    def _place(self, seen: Sighting) -> _Known:
        call, trace_id = seen.call, seen.call.trace_id or ""
        inherited = self._sessions.get(trace_id) if call.claim > NAMED_SESSION else None
        if inherited and (inherited[1] < call.claim):
            call.session, call.claim = inherited
        unique = seen.response_id if seen.response_id and _UNIQUE_ID.search(seen.response_id) else None
        known = self._find(seen, unique)
        if known is None:
            known = self._add(seen, unique)
        else:
            self._join(known, seen)
        if unique:
            self._by_response[unique] = known
        if call.span_id:
            self._by_span[call.trace_id, call.span_id] = known
        if seen.parent_id:
            self._by_parent[call.trace_id, seen.parent_id] = known
        if trace_id and call.claim > NAMED_SESSION and not inherited:
            self._sessions.keep(trace_id, (known.call.session, max(known.call.claim, INHERITED_SESSION)))
        return known

    def _find(self, seen: Sighting, unique: str | None) -> _Known | None:
        call = seen.call
        if unique and (known := self._by_response.get(unique)):
            return known
        span = call.trace_id, call.span_id
        known, child = self._by_span.get(span), self._by_parent.get(span)
        if known and _same_span(known, seen):
            if child and known.call.span_id != call.span_id:
                _defer(call, known.call)
            return known
        if child and _wraps(call, seen.response_id, child.call, child.response_id):
            _defer(call, child.call)
            return child
        parent = self._by_span.get((call.trace_id, seen.parent_id)) if seen.parent_id else None
        if (
            parent
            and seen.scope not in parent.scopes[1:]
            and _wraps(parent.call, parent.response_id, call, seen.response_id)
        ):
            call.trust = max(call.trust, parent.call.trust + 1)
            return parent
        for known in self._by_size.get(call.input_tokens, ()):
            if seen.scope not in known.scopes and _alike(known, seen):
                return known
        return None

    def _add(self, seen: Sighting, unique: str | None) -> _Known:
        call = seen.call
        call.id = call.id or unique or _id_by_place(seen)
        if call.kind != "aux":
            thread = call.session, call.thread
            awaited = thread in self._awaits_tool
            if awaited and not seen.kind_known:
                call.kind = "step"
            if call.stop == "tool":
                self._awaits_tool.keep(thread, True)
            elif awaited and call.stop != "error":
                del self._awaits_tool[thread]
        known = _Known(call, seen.response_id, seen.end, (seen.scope,), seen.resource)
        alike = self._by_size.pop(call.input_tokens, ())
        self._by_size[call.input_tokens] = (known, *alike[: _ALIKE_KEPT - 1])
        if call.claim > INHERITED_SESSION and call.trace_id:
            waiting = self._unnamed.keep(call.trace_id, self._unnamed.get(call.trace_id, []))
            waiting[:] = [*waiting[-999:], known]
        return known

    def _join(self, known: _Known, seen: Sighting) -> None:
        call = seen.call
        known.response_id = known.response_id or seen.response_id
        if (call.trace_id, call.span_id) != (known.call.trace_id, known.call.span_id) or not call.duration:
            known.scopes = (*known.scopes[:8], seen.scope)
        if call.claim < known.call.claim:
            kind = call.kind if seen.kind_known else known.call.kind
            known.call = replace(known.call, session=call.session, claim=call.claim, kind=kind)
        elif seen.kind_known and call.kind != known.call.kind:
            known.call = replace(known.call, kind=call.kind)


def _id_by_place(seen: Sighting) -> str:
    call = seen.call
    place = f"{call.trace_id}/{call.span_id}" if call.duration else f"{call.span_id}/{call.time}"
    return f"{seen.response_id}/{place}" if seen.response_id else place


def _same_span(known: _Known, seen: Sighting) -> bool:
    """A log record may carry the id of a span around several calls, so it has to agree as well."""
    if seen.call.duration and known.call.duration:
        return True
    return known.response_id == seen.response_id and known.call.input_tokens == seen.call.input_tokens


def _wraps(outer: Call, outer_id: str | None, inner: Call, inner_id: str | None) -> bool:
    """Whether a parent span only repeats its child, rather than being a call that led to another."""
    if outer_id is not None and inner_id is not None and outer_id != inner_id:
        return outer.input_tokens is not None and _counts(outer) == _counts(inner)
    if outer.input_tokens is None or inner.input_tokens is None or outer_id == inner_id is not None:
        return True
    return outer.input_tokens >= inner.input_tokens or outer.output_tokens == inner.output_tokens


def _defer(outer: Call, inner: Call) -> None:
    """A wrapper may hold the totals of several calls; then none of its counts belongs to this one."""
    outer.trust = min(outer.trust, inner.trust - 1)
    if inner.input_tokens is not None and outer.input_tokens not in (None, inner.input_tokens):
        if outer.output_tokens != inner.output_tokens:
            outer.reasoning_tokens, outer.basis, outer.sources = None, "unknown", None
        outer.input_tokens = outer.output_tokens = outer.cache_read_tokens = outer.cache_write_tokens = None


def _alike(known: _Known, seen: Sighting) -> bool:
    """Two instrumentations of one call that do not share a trace: one span lies within the other."""
    first, second = known.call, seen.call
    if known.response_id and seen.response_id:
        if known.response_id != seen.response_id:
            return False
    elif first.output_tokens is None or first.output_tokens != second.output_tokens:
        return False
    if first.claim == second.claim == NAMED_SESSION and first.session != second.session:
        return False
    starts, ends = first.time - second.time, known.end - seen.end
    nested = (starts <= _CLOCK_SLACK and ends >= -_CLOCK_SLACK) or (
        starts >= -_CLOCK_SLACK and ends <= _CLOCK_SLACK
    )
    return nested and known.resource.get("service.name") == seen.resource.get("service.name")


def _counts(call: Call) -> tuple[int | None, int | None]:
    return call.input_tokens, call.output_tokens
