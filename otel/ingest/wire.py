"""OTLP requests, in protobuf or JSON, as plain spans. A log record reads as a span with no length."""

import base64
import binascii
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import msgspec
from google.protobuf.message import DecodeError
from msgspec import Struct
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from ...core.settings import limits

Signal = Literal["traces", "logs", "metrics"]
_STATUS_ERROR = 2
# Levels of JSON above an attribute's value, and the fewest that each level of nesting in it adds.
_JSON_LEVELS_ABOVE, _JSON_LEVELS_EACH = 10, 3


class Malformed(ValueError):
    """The body is not an OTLP request."""


class Span(Struct, gc=False):
    name: str
    trace_id: str  # Ids are lower-case hex, and empty if absent or invalid.
    span_id: str
    parent_id: str
    start: float
    end: float
    failed: bool
    attributes: dict[str, Any]
    scope: str
    resource: dict[str, Any]
    is_log: bool = False


def from_protobuf(body: bytes, signal: Signal) -> list[Span]:
    try:
        if signal == "traces":
            return list(_protobuf_spans(ExportTraceServiceRequest.FromString(body)))
        if signal == "logs":
            return list(_protobuf_logs(ExportLogsServiceRequest.FromString(body)))
        ExportMetricsServiceRequest.FromString(body)
    except DecodeError as error:
        raise Malformed(f"not OTLP {signal} in protobuf: {error}") from error
    return []


def _protobuf_spans(request: ExportTraceServiceRequest) -> Iterator[Span]:
    for group in request.resource_spans:
        resource = _attributes(group.resource.attributes)
        for scoped in group.scope_spans:
            scope = scoped.scope.name
            for span in scoped.spans:
                yield Span(
                    span.name,
                    _id(span.trace_id, 16),
                    _id(span.span_id, 8),
                    _id(span.parent_span_id, 8),
                    span.start_time_unix_nano / 1e9,
                    span.end_time_unix_nano / 1e9,
                    span.status.code == _STATUS_ERROR,
                    _attributes(span.attributes),
                    scope,
                    resource,
                )


def _protobuf_logs(request: ExportLogsServiceRequest) -> Iterator[Span]:
    for group in request.resource_logs:
        resource = _attributes(group.resource.attributes)
        for scoped in group.scope_logs:
            for log in scoped.log_records:
                time = (log.time_unix_nano or log.observed_time_unix_nano) / 1e9
                ids, attributes = (_id(log.trace_id, 16), _id(log.span_id, 8)), _attributes(log.attributes)
                yield _log(log.event_name, ids, time, attributes, scoped.scope.name, resource)


def _log(
    name: str,
    ids: tuple[str, str],
    time: float,
    attributes: dict[str, Any],
    scope: str,
    resource: dict[str, Any],
) -> Span:
    # Codex puts a source location in the record's own name field.
    name = str(attributes.get("event.name") or name)
    return Span(name, *ids, "", time, time, False, attributes, scope, resource, is_log=True)


def _id(raw: bytes, size: int) -> str:
    return raw.hex() if len(raw) == size and any(raw) else ""


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    # Trying the two common kinds first saves asking which kind it is.
    return {
        pair.key: (value := pair.value).string_value or value.int_value or _value(value) for pair in pairs
    }


def _value(value: AnyValue) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    return getattr(value, kind) if kind and kind != "bytes_value" else None


class _Json(Struct, rename="camel", gc=False):
    """protobuf's own JSON parser is slow, and reads the hex ids as base64. Any field may be null."""


class _Array(_Json):
    values: "list[_Value] | None" = None


class _Map(_Json):
    values: "list[_Pair] | None" = None


class _Value(_Json):
    string_value: str | None = None
    int_value: int | float | str | None = None
    double_value: float | str | None = None
    bool_value: bool | None = None
    array_value: _Array | None = None
    kvlist_value: _Map | None = None


class _Pair(_Json):
    key: str = ""
    value: _Value | None = None


class _Part(_Json):
    """A resource, a scope or a status."""

    name: str | None = None
    attributes: list[_Pair] | None = None
    code: int | str | None = None


class _Item(_Json):
    """A span or a log record."""

    name: str | None = None
    event_name: str | None = None
    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    start_time_unix_nano: float | str | None = None
    end_time_unix_nano: float | str | None = None
    time_unix_nano: float | str | None = None
    observed_time_unix_nano: float | str | None = None
    attributes: list[_Pair] | None = None
    status: _Part | None = None


class _Scoped(_Json):
    scope: _Part | None = None
    spans: list[_Item] | None = None
    log_records: list[_Item] | None = None


class _Group(_Json):
    resource: _Part | None = None
    scope_spans: list[_Scoped] | None = None
    scope_logs: list[_Scoped] | None = None


class _Request(_Json):
    resource_spans: list[_Group] | None = None
    resource_logs: list[_Group] | None = None


_decode = msgspec.json.Decoder(_Request).decode


def from_json(body: bytes) -> list[Span]:
    deepest = limits().json_depth
    try:
        request = _decode(body)
        room = (deepest - _JSON_LEVELS_ABOVE) // _JSON_LEVELS_EACH
        groups = (*(request.resource_spans or ()), *(request.resource_logs or ()))
        return [span for group in groups for span in _json_group(group, room)]
    except RecursionError as error:
        raise Malformed(f"JSON nested deeper than the limit of {deepest}") from error
    except (msgspec.DecodeError, ValueError) as error:
        raise Malformed(f"not OTLP in JSON: {error}") from error


def _json_group(group: _Group, room: int) -> Iterator[Span]:
    resource = _json_attributes(group.resource.attributes if group.resource else None, room)
    for scoped in (*(group.scope_spans or ()), *(group.scope_logs or ())):
        scope = (scoped.scope.name if scoped.scope else None) or ""
        for span in scoped.spans or ():
            yield Span(
                span.name or "",
                _json_id(span.trace_id, 16),
                _json_id(span.span_id, 8),
                _json_id(span.parent_span_id, 8),
                _seconds(span.start_time_unix_nano),
                _seconds(span.end_time_unix_nano),
                span.status is not None and span.status.code in (_STATUS_ERROR, "STATUS_CODE_ERROR"),
                _json_attributes(span.attributes, room),
                scope,
                resource,
            )
        for log in scoped.log_records or ():
            time = _seconds(log.time_unix_nano) or _seconds(log.observed_time_unix_nano)
            ids = _json_id(log.trace_id, 16), _json_id(log.span_id, 8)
            yield _log(
                log.event_name or "", ids, time, _json_attributes(log.attributes, room), scope, resource
            )


def _seconds(nanoseconds: float | str | None) -> float:
    return float(nanoseconds or 0) / 1e9


def _json_id(text: str | None, size: int) -> str:
    """Hex, as specified; or base64, as a stock protobuf printer writes it."""
    if not text:
        return ""
    try:
        return _id(bytes.fromhex(text) if len(text) == 2 * size else base64.b64decode(text), size)
    except (ValueError, binascii.Error):
        return ""


def _json_attributes(pairs: list[_Pair] | None, room: int) -> dict[str, Any]:
    return {
        pair.key: value.string_value or _json_value(value, room)
        for pair in pairs or ()
        if (value := pair.value) is not None
    }


def _json_value(value: _Value, room: int) -> Any:
    if value.int_value is not None:
        return _number(value.int_value, int)
    if value.double_value is not None:
        return _number(value.double_value, float)
    if value.array_value is None and value.kvlist_value is None:
        return value.bool_value if value.string_value is None else value.string_value
    if room <= 0:
        raise RecursionError
    if value.kvlist_value is not None:
        return _json_attributes(value.kvlist_value.values, room - 1)
    return [_json_value(item, room - 1) for item in (value.array_value and value.array_value.values) or ()]


def _number(value: float | str, kind: type[int] | type[float]) -> float | str:
    """Text that is no number stays text, so that only a span which needs it is refused."""
    try:
        return kind(value) if isinstance(value, str) else value
    except ValueError:
        return value
