"""OTLP over gRPC."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc

from ..ingest.wire import Signal
from ..listening import Tls
from .intake import MOST_WAITING, Intake, Refused
from .status import CODES, status_of

_SERVICES: dict[str, Signal] = {
    "opentelemetry.proto.collector.trace.v1.TraceService": "traces",
    "opentelemetry.proto.collector.logs.v1.LogsService": "logs",
    "opentelemetry.proto.collector.metrics.v1.MetricsService": "metrics",
}


class GrpcListener:
    def __init__(self, intake: Intake, address: str, tls: Tls | None) -> None:
        """Raises OSError if it cannot listen there."""
        # With SO_REUSEPORT, a second server would share the port and take half of the spans.
        options = [
            ("grpc.so_reuseport", 0),
            ("grpc.max_receive_message_length", min(intake.most_bytes, 2**31 - 1)),
        ]
        # Spare threads refuse what the queue has no room for.
        self._pool = ThreadPoolExecutor(MOST_WAITING + 4, "otlp-grpc")
        library: Any = grpc
        self._server = library.server(self._pool, options=options)
        for service, signal in _SERVICES.items():
            # On the wire this is a unary call. As a stream, its body is read only once it is admitted.
            export = library.stream_unary_rpc_method_handler(partial(_export, intake, signal))
            self._server.add_generic_rpc_handlers(
                [library.method_handlers_generic_handler(service, {"Export": export})]
            )
        try:
            if tls:
                pair = tls.key.read_bytes(), tls.certificate.read_bytes()
                self.port: int = self._server.add_secure_port(address, library.ssl_server_credentials([pair]))
            else:
                self.port = self._server.add_insecure_port(address)
        except RuntimeError as error:
            raise OSError(str(error)) from error
        self._server.start()

    def stop(self) -> None:
        self._server.stop(grace=2).wait()
        self._pool.shutdown(wait=False)


def _export(intake: Intake, signal: Signal, bodies: Iterator[bytes], context: Any) -> bytes:
    try:
        intake.authorise(dict(context.invocation_metadata()).get("authorization"))
        with intake.admitted() as reserve:
            body = next(bodies, None)
            if body is None:
                # gRPC has already answered, as it does for a message over the limit.
                raise Refused("too_large", "no message within the size limit")
            reserve(len(body))
            return intake.accept(body, signal).SerializeToString()
    except Refused as refused:
        context.set_trailing_metadata([("grpc-status-details-bin", status_of(refused).SerializeToString())])
        return context.abort(CODES[refused.cause][1], str(refused))
