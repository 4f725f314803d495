import logging

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from driftscope import otel
from driftscope.core.session import fold
from driftscope.otel.ingest.own_spans import events_of
from tests.otel.shim.apps import APPS
from tests.rig.model import Reply, ScriptedModel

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


@pytest.fixture(params=APPS)
def app(request, model):
    return APPS[request.param](model)
