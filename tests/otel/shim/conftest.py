import logging
import os

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from driftscope import otel
from driftscope.core.paths import runtime_path
from driftscope.core.session import fold
from driftscope.monitor.monitor import Monitor
from driftscope.otel.ingest.own_spans import events_of
from tests.otel.shim.apps import APPS
from tests.rig.model import Reply, ScriptedModel
from tests.rig.tmux import wait_for

THOUGHT = "Maybe it is the lexer. Let me verify that."


class Backend:
    """The app's own providers, in memory."""

    def __init__(self):
        self._exporter, self.metrics = InMemorySpanExporter(), InMemoryMetricReader()
        self.tracers, self._meters = TracerProvider(), MeterProvider([self.metrics])
        self.tracers.add_span_processor(SimpleSpanProcessor(self._exporter))
        self.faults_expected = False

    def instrument(self, **options):
        otel.instrument(tracer_provider=self.tracers, meter_provider=self._meters, **options)

    @property
    def spans(self):
        return self._exporter.get_finished_spans()

    @property
    def lapses(self):
        """The severity of each finding that says that a change has stopped."""
        found = [span.attributes for span in self.spans]
        return [
            one["driftscope.finding.severity"]
            for one in found
            if one.get("driftscope.finding.kind") == "lapsed"
        ]

    @property
    def sessions(self):
        read = (events_of(span.attributes, span.start_time / 1e9, span.end_time / 1e9) for span in self.spans)
        return sorted(fold(event for events in read for event in events).values(), key=lambda s: s.started)

    @property
    def session(self):
        [session] = self.sessions
        return session


@pytest.fixture
def backend(caplog):
    """The shim, switched on. A fault that it hides from the app still fails the test."""
    caplog.set_level(logging.DEBUG, "driftscope.shim")
    backend = Backend()
    backend.instrument()
    yield backend
    otel.uninstrument()
    faults = [
        record.getMessage() for record in caplog.get_records("call") if "failed while" in str(record.msg)
    ]
    assert bool(faults) == backend.faults_expected, faults


@pytest.fixture
def model():
    with ScriptedModel(lambda request: Reply(f"Answer {request.number}.", THOUGHT), strict=True) as model:
        yield model
    assert not model.rejected


@pytest.fixture
def monitor(model, tmp_path, monkeypatch):
    """The store of a real monitor, and an environment in which programs find it and the model."""
    monkeypatch.chdir(tmp_path)
    os.environ.update(OPENAI_BASE_URL=model.openai_url, OPENAI_API_KEY="dummy", MODEL="m")
    os.environ.update(ANTHROPIC_BASE_URL=model.url, ANTHROPIC_API_KEY="dummy")
    with Monitor.start() as monitor:
        monitor.collect()
        wait_for((runtime_path() / "listeners.json").exists, "the receiver")
        yield monitor.stores[0]


@pytest.fixture(params=APPS)
def app(request, model):
    return APPS[request.param](model)


@pytest.fixture(params=[name for name, kind in APPS.items() if kind.has_async])
def async_app(request, model):
    return APPS[request.param](model)
