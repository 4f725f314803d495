"""The collector's OTLP jobs: receiving spans into the store, and exporting from it."""

import os
import random
import time
from functools import partial

import msgspec

from ...core import services
from ...core.paths import runtime_dir
from ...core.settings import ConfigTable, Settings, Thresholds
from ...core.text import plural
from ...core.userfiles import write_atomic
from ...otel.export.backend import Backend, NotSent
from ...otel.export.live import LiveExporter, store_id
from ...otel.export.metrics import as_otlp, as_prometheus
from ...otel.export.settings import ExportSettings
from ...otel.ingest.evaluations import with_stored_calls
from ...otel.listening import Tls
from ...otel.receiver import Page, Receiver
from ...otel.receiver.server import OFF, check_address
from ...otel.secrets import expand
from ..jobs import Job, JobContext
from .health import health, own_metrics
from .metrics import Dashboard

_METRICS_SECONDS = 30
_LONGEST_WAIT = 60


class OtlpSettings(ConfigTable, frozen=True):
    table_name = "otlp"

    grpc: str = "127.0.0.1:14317"
    http: str = "127.0.0.1:14318"
    token: str | None = None
    tls_certificate: str | None = None
    tls_key: str | None = None

    def tls(self) -> Tls | None:
        return Tls.of(self.tls_certificate, self.tls_key)


def listening(settings: Settings, grpc: str | None = None, http: str | None = None) -> OtlpSettings:
    """The command line, else the environment, else the settings. Raises InputError on a bad value."""
    saved = settings.table(OtlpSettings)
    environment = os.environ.get
    chosen = OtlpSettings(
        grpc=grpc or environment("DRIFTSCOPE_OTLP_GRPC") or saved.grpc,
        http=http or environment("DRIFTSCOPE_OTLP_HTTP") or saved.http,
        token=environment("DRIFTSCOPE_OTLP_TOKEN") or expand(saved.token or "", "otlp.token") or None,
        tls_certificate=environment("DRIFTSCOPE_OTLP_TLS_CERTIFICATE") or saved.tls_certificate,
        tls_key=environment("DRIFTSCOPE_OTLP_TLS_KEY") or saved.tls_key,
    )
    for address in {chosen.grpc, chosen.http} - {OFF}:
        check_address(address, chosen.token)
    chosen.tls()
    return chosen


class ReceiverJob(Job):
    interval = 1.0

    def __init__(self, context: JobContext) -> None:
        super().__init__(context)
        settings = listening(context.settings, context.otlp_grpc, context.otlp_http)
        self._token, self._dashboard = settings.token, Dashboard(self.store)
        self._tls = settings.tls()
        pages = {
            "/healthz": Page(lambda: health(context), "application/json", needs_token=False),
            "/metrics": Page(self._metrics, "text/plain; version=0.0.4; charset=utf-8"),
        }
        self._receiver = Receiver(
            lambda events: self.store.add(with_stored_calls(self.store, events)),
            settings.grpc,
            settings.http,
            settings.token,
            pages,
            store_id(self.store),
            partial(services.owner, self.store),
            context.settings.limits,
            self._tls,
        )
        self._announced: dict[str, str] | None = None

    def tick(self) -> None:
        receiver = self._receiver
        receiver.start()
        for name in ("grpc", "http"):
            self.context.set_problem(f"listener/{name}", receiver.problems.get(name))
        self.context.set_problem("receiver/store", receiver.intake.store_problem)
        self.context.set_problem("spans/unread", receiver.intake.warning)
        if receiver.intake.is_queueing:
            self.context.spans_queue.set()
        else:
            self.context.spans_queue.clear()
        if receiver.addresses != self._announced:
            access = {"token": self._token, "certificate": self._tls and str(self._tls.certificate)}
            known = {"pid": os.getpid(), **receiver.addresses}
            known |= {name: value for name, value in access.items() if value}
            write_atomic(runtime_dir() / "listeners.json", msgspec.json.encode(known), 0o600)
            self._announced = dict(receiver.addresses)

    def stop(self) -> None:
        (runtime_dir() / "listeners.json").unlink(missing_ok=True)
        self._receiver.stop()

    def _metrics(self) -> tuple[int, str]:
        return 200, as_prometheus(
            [*self._dashboard.metrics(), *own_metrics(self.context, self._receiver.intake)]
        )


class ExportJob(Job):
    interval = 1.0

    def __init__(self, context: JobContext) -> None:
        super().__init__(context)
        self._settings = ExportSettings()
        self._thresholds = Thresholds()
        self._live: tuple[Backend, LiveExporter] | None = None
        self._dashboard = Dashboard(self.store)
        self._metrics_due = 0.0

    def tick(self) -> None:
        self._follow_settings()
        if self._live is None:
            return
        backend, exporter = self._live
        try:
            while exporter.step() and not self.context.stopping.is_set():
                # A backend that works now and then is not backed off from.
                self.interval = ExportJob.interval
        except NotSent as error:
            # A fixed wait can fall in step with a backend that refuses for part of each minute.
            wait = min(self.interval * 2, _LONGEST_WAIT) * random.uniform(0.75, 1)
            self.interval = min(max(wait, error.retry_after), _LONGEST_WAIT)
            raise NotSent(f"{error}; export will resume from the store", error.kind) from error
        self.interval = ExportJob.interval
        if exporter.failure:
            self.context.note_failure("export/session", exporter.failure)
            exporter.failure = None
        if exporter.tally.rejected:
            rejected = (
                f"{backend.name} rejected {plural(exporter.tally.rejected, 'span')}: {exporter.tally.reason}"
            )
            self.context.problems["export/rejected"] = rejected
        if self._settings.metrics and time.monotonic() >= self._metrics_due:
            self._send_metrics(backend)

    def stop(self) -> None:
        if self._live:
            self._live[0].close()
        self._live, self._settings = None, ExportSettings()

    def _follow_settings(self) -> None:
        settings = self.context.settings.table(ExportSettings)
        thresholds = self.context.settings.thresholds
        if (settings, thresholds) != (self._settings, self._thresholds):
            self.stop()
            if settings.to:
                backend = Backend(expand(settings.to, "export.to"), settings.headers, settings.certificate)
                self._live = backend, LiveExporter(self.store, backend, settings, thresholds)
            self._settings = settings
            self._thresholds = thresholds
            self._metrics_due = 0.0

    def _send_metrics(self, backend: Backend) -> None:
        self._metrics_due, problem = time.monotonic() + _METRICS_SECONDS, None
        try:
            backend.send("metrics", as_otlp(self._dashboard.metrics(), store_id(self.store)))
        except NotSent as error:
            if error.kind == "unsupported":  # Jaeger and Phoenix take traces only.
                self._metrics_due = float("inf")
            else:
                problem = str(error)
        self.context.set_problem("export/metrics", problem)
