"""Metrics are no longer sent to a backend that takes only traces, such as Jaeger or Phoenix.

The SDK's exporters tell why they failed only in their log, where they would repeat it every minute.
"""

import logging
import re
import threading
from typing import Any

from opentelemetry.sdk.metrics.export import MetricExporter, MetricExportResult

from .safety import log

_LOGGERS = (
    "opentelemetry.exporter.otlp.proto.http.metric_exporter",
    "opentelemetry.exporter.otlp.proto.grpc.exporter",
)
_NO_SUCH_ROUTE = re.compile(r"code: (?:404|405|StatusCode\.UNIMPLEMENTED)\b")


class _Refusal(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self.came = False
        self.exporting: int | None = None  # the thread. The app's own exporters share these loggers.

    def filter(self, record: logging.LogRecord) -> bool:
        if record.thread != self.exporting or not _NO_SUCH_ROUTE.search(record.getMessage()):
            return True
        self.came = True
        log.info("The backend takes no metrics, so none will be sent")
        return False


def stop_once_refused(exporter: MetricExporter) -> None:
    export: Any = exporter.export  # pyright: ignore[reportUnknownMemberType, reportUnknownVariableType]
    refusal = _Refusal()

    def export_unless_refused(*args: Any, **kwargs: Any) -> MetricExportResult:
        if refusal.came:
            return MetricExportResult.SUCCESS
        refusal.exporting = threading.get_ident()
        for name in _LOGGERS:
            logging.getLogger(name).addFilter(refusal)
        try:
            return export(*args, **kwargs)
        finally:
            for name in _LOGGERS:
                logging.getLogger(name).removeFilter(refusal)

    exporter.export = export_unless_refused
