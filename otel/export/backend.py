"""Sending OTLP. The SDK's exporters drop what they cannot send and do not say why; this one does neither."""

import gzip
import os
import re
from collections.abc import Mapping
from typing import Any, Literal
from urllib.parse import urlsplit

import httpx
from google.protobuf.message import DecodeError
from google.rpc import status_pb2
from opentelemetry.util.re import parse_env_headers

from ...core.errors import InputError, Unavailable
from ...core.text import one_line
from ..secrets import expand
from .trust import Trust

Signal = Literal["traces", "metrics"]
_SECONDS = 20
_TRACES_PATH = "/v1/traces"
_METHODS = {
    "traces": "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    "metrics": "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
}
Kind = Literal["outage", "too_large", "unsupported", "refused"]
_KINDS: dict[int | str, Kind] = {
    **dict.fromkeys(
        (429, 502, 503, 504, "UNAVAILABLE", "DEADLINE_EXCEEDED", "ABORTED", "CANCELLED"), "outage"
    ),
    **dict.fromkeys((404, 405, "UNIMPLEMENTED"), "unsupported"),
    **dict.fromkeys((413, "RESOURCE_EXHAUSTED"), "too_large"),
}


class NotSent(Unavailable):
    def __init__(self, message: str, kind: Kind, retry_after: float = 0) -> None:
        super().__init__(message)
        self.kind: Kind = kind
        self.retry_after = retry_after


class Backend:
    def __init__(
        self, url: str, headers: Mapping[str, str] | None = None, certificate: str | None = None
    ) -> None:
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            host, _ = parts.hostname, parts.port
        except ValueError as error:
            raise InputError(f"the export address is not a URL: {error}") from error
        path = parts.path.rstrip("/")
        if not host or parts.scheme not in ("http", "https") or (path and not path.endswith(_TRACES_PATH)):
            raise InputError(
                f"export to http(s)://HOST:PORT{_TRACES_PATH} for HTTP, or to http(s)://HOST:PORT for gRPC"
            )
        address = parts.netloc.rpartition("@")[2]
        self.name = f"{parts.scheme}://{address}{path}"  # without any password or query
        self._parts, self._headers = parts._replace(path=path), _headers(headers or {})
        trust = Trust.of(certificate) if parts.scheme == "https" else None
        verify = trust.context() if trust else True
        self._http = httpx.Client(timeout=_SECONDS, verify=verify) if path else None
        self._channel = None if path else _channel(address, trust)

    def send(self, signal: Signal, body: bytes) -> bytes:
        """The backend's answer, in protobuf. Raises NotSent."""
        return self._post(self._http, signal, body) if self._http else self._call(signal, body)

    def close(self) -> None:
        connection: Any = self._http or self._channel
        connection.close()

    def _post(self, client: httpx.Client, signal: Signal, body: bytes) -> bytes:
        url = self._parts._replace(path=self._parts.path.removesuffix("traces") + signal).geturl()
        headers = self._headers | {"content-type": "application/x-protobuf", "content-encoding": "gzip"}
        try:
            reply = client.post(url, content=gzip.compress(body, 1), headers=headers)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise NotSent(f"cannot reach {self.name}: {error or type(error).__name__}", "outage") from error
        is_protobuf = "protobuf" in reply.headers.get("content-type", "")
        if reply.is_success:
            return reply.content if is_protobuf else b""
        wait = reply.headers.get("retry-after", "")
        raise NotSent(
            f"{self.name} answered {reply.status_code}: {one_line(_reason(reply, is_protobuf))}",
            _KINDS.get(reply.status_code, "refused"),
            int(wait) if re.fullmatch("[0-9]{1,6}", wait) else 0,
        )

    def _call(self, signal: Signal, body: bytes) -> bytes:
        import grpc

        channel: Any = self._channel
        try:
            return channel.unary_unary(_METHODS[signal])(
                body, timeout=_SECONDS, metadata=tuple(self._headers.items())
            )
        except grpc.RpcError as error:
            failure: Any = error
            code = failure.code().name
            message = f"{self.name} answered {code} over gRPC: {one_line(failure.details() or '')}"
            hint = f" (for HTTP, end the URL in {_TRACES_PATH})" if code == "UNAVAILABLE" else ""
            raise NotSent(message + hint, _KINDS.get(code, "refused")) from error


def _channel(address: str, trust: Trust | None) -> object:
    import grpc

    library: Any = grpc
    options = [("grpc.max_reconnect_backoff_ms", 5000)]
    if trust:
        return library.secure_channel(address, library.ssl_channel_credentials(*trust.contents()), options)
    return library.insecure_channel(address, options)


def _headers(configured: Mapping[str, str]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for variable in ("OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"):
        headers |= parse_env_headers(os.environ.get(variable, ""), liberal=True)
    for name, value in configured.items():
        headers[name.lower()] = expand(value, f"the export header {name}")
    for name, value in headers.items():
        if not re.fullmatch(r"[a-z0-9_.-]+", name) or not re.fullmatch(r"[ -~]*", value):
            raise InputError(f"the export header {name!r} has a character that a header cannot hold")
    return headers


def _reason(reply: httpx.Response, is_protobuf: bool) -> str:
    try:
        status: Any = status_pb2.Status.FromString(reply.content if is_protobuf else b"")
    except DecodeError:
        return reply.reason_phrase
    return status.message or reply.text or reply.reason_phrase
