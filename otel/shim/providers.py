"""The tracer and meter providers to write to: the app's, or private ones set up from `OTEL_*` variables."""

import os
import socket
import sys
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.sdk.resources import OTELResourceDetector, Resource

from .. import attributes as names
from .safety import warn_once


class Providers:
    """A private provider is never made global, since that would switch on other libraries' tracing."""

    def __init__(
        self, tracers: trace.TracerProvider | None, meters: metrics.MeterProvider | None, service: str = ""
    ) -> None:
        """`service` is its name unless the environment has one. Without it, the script's name is used."""
        self._service = service
        self._tracers, self._meters = tracers, meters
        self._own: list[Any] = []

    def tracers(self) -> trace.TracerProvider | None:
        return self._tracers or app_tracers() or self._own_tracers

    def meters(self) -> metrics.MeterProvider | None:
        if self._meters:
            return self._meters
        provider = metrics.get_meter_provider()
        unset = type(provider).__name__ in ("_ProxyMeterProvider", "NoOpMeterProvider")
        return self._own_meters if unset else provider

    def resource(self) -> dict[str, Any]:
        """Not by `Resource.create`, which starts threads and so fails while the app exits."""
        resource = (
            getattr(self._tracers or app_tracers(), "resource", None) or OTELResourceDetector().detect()
        )
        attributes = dict(resource.attributes)
        if str(attributes.get("service.name", "unknown_service")).startswith("unknown_service"):
            script = Path(sys.argv[0])
            name = script.parent.name if script.stem == "__main__" else script.stem
            attributes["service.name"] = self._service or ("python" if name[:1] in ("", "-") else name)
        host = socket.gethostname()
        attributes.setdefault(names.HOST, host)
        if "KUBERNETES_SERVICE_HOST" in os.environ:  # There a host is named after its pod.
            attributes.setdefault(names.POD, host)
        return attributes

    def service(self) -> str:
        return str(self.resource()["service.name"])

    def flush(self) -> None:
        for provider in self._own:
            provider.force_flush()

    def close(self) -> None:
        for provider in self._own:
            provider.shutdown()

    @cached_property
    def _own_tracers(self) -> trace.TracerProvider | None:
        if not (protocol := _protocol("TRACES")):
            return None
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

        if protocol == "grpc":
            from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        else:
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        exporter = ConsoleSpanExporter() if protocol == "console" else OTLPSpanExporter()
        # Its own exit handler would hold the app for as long as a dead backend is retried.
        provider = TracerProvider(resource=Resource.create(self.resource()), shutdown_on_exit=False)
        provider.add_span_processor(BatchSpanProcessor(exporter))
        self._own.insert(0, provider)
        return provider

    @cached_property
    def _own_meters(self) -> metrics.MeterProvider | None:
        if not (protocol := _protocol("METRICS")):
            return None
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, PeriodicExportingMetricReader

        from .metrics_refusal import stop_once_refused

        if protocol == "grpc":
            from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter
        else:
            from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
        exporter = ConsoleMetricExporter() if protocol == "console" else OTLPMetricExporter()
        stop_once_refused(exporter)
        readers = [PeriodicExportingMetricReader(exporter)]
        provider = MeterProvider(readers, Resource.create(self.resource()), shutdown_on_exit=False)
        self._own.append(provider)
        return provider

    def prepare(self) -> None:
        """Sets up private providers now, so that the app's first call does not wait for it."""
        self.tracers()
        self.meters()


def app_tracers() -> trace.TracerProvider | None:
    provider = trace.get_tracer_provider()
    return None if type(provider) in (trace.ProxyTracerProvider, trace.NoOpTracerProvider) else provider


def _protocol(signal: str) -> str | None:
    """grpc, http/protobuf or console; None if the variables name no place for this signal."""

    def setting(name: str) -> str:
        own = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}")
        return (own or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")).strip().lower()

    variable = f"OTEL_{signal}_EXPORTER"
    chosen, endpoint = os.environ.get(variable, "").strip().lower(), setting("ENDPOINT")
    if chosen == "console":
        return chosen
    if "otlp" in chosen or (endpoint and not chosen):
        protocol = setting("PROTOCOL") or (
            "grpc" if endpoint.rstrip("/").endswith("4317") else "http/protobuf"
        )
        if protocol != "grpc" or find_spec("grpc"):
            return protocol
        warn_once(
            "grpc", "Nothing is exported: gRPC needs driftscope-shim[grpc]. Or use the backend's HTTP port"
        )
        return None
    if chosen not in ("", "none"):
        warn_once(variable, "%s=%s needs the app to set up a provider of its own", variable, chosen)
    return None
