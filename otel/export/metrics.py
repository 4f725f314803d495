"""Readings as OTLP gauges and as Prometheus text. Gauges have no temporality, so every backend takes them."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from ..verdicts import STORE_ID
from .spans import SCOPE, key_values, nanoseconds

Labels = tuple[tuple[str, str], ...]


class Metric(NamedTuple):
    name: str  # with dots; Prometheus gets underscores
    description: str
    points: dict[Labels, float]  # An unknown value has no point.
    counter: bool = False  # since the process started; for Prometheus only


def as_otlp(metrics: Iterable[Metric], store_id: str) -> bytes:
    request, now = ExportMetricsServiceRequest(), nanoseconds(time.time())
    group = request.resource_metrics.add()
    resource = {"service.name": "driftscope", "service.instance.id": store_id, STORE_ID: store_id}
    group.resource.attributes.extend(key_values(resource))
    scoped = group.scope_metrics.add()
    scoped.scope.name = SCOPE
    for metric in metrics:
        if metric.points and not metric.counter:
            gauge = scoped.metrics.add(name=metric.name, description=metric.description).gauge
            for labels, value in metric.points.items():
                gauge.data_points.add(
                    time_unix_nano=now, as_double=value, attributes=key_values(dict(labels))
                )
    return request.SerializeToString()


def as_prometheus(metrics: Iterable[Metric]) -> str:
    lines: list[str] = []
    for metric in metrics:
        name = metric.name.replace(".", "_") + ("_total" if metric.counter else "")
        lines += (
            f"# HELP {name} {metric.description}",
            f"# TYPE {name} {'counter' if metric.counter else 'gauge'}",
        )
        for labels, value in metric.points.items():
            pairs = ",".join(f'{label}="{_escaped(text)}"' for label, text in labels)
            lines.append(f"{name}{{{pairs}}} {value}" if pairs else f"{name} {value}")
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
