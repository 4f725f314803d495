"""Spans and metrics, read back from Datadog's own test agent."""

import os
import socket
import subprocess
from contextlib import ExitStack, suppress

import httpx
import pytest

from driftscope.core.store import Store
from driftscope.monitor.summaries.rows import RowFeed
from tests.events import write_claude
from tests.otel.serving import Serve, until
from tests.otel.shim.conftest import model  # noqa: F401
from tests.otel.shim.test_programs import environment, python  # noqa: F401
from tests.otel.test_team import APP
from tests.rig.backends import datadog_agent

pytestmark = pytest.mark.outside


class Agent:
    def __init__(self, http, grpc):
        self.http, self.grpc = f"http://127.0.0.1:{http}", f"http://127.0.0.1:{grpc}"

    def has(self, signal):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.http}/test/session/{signal}").json()

    def spans(self):
        groups = [group for request in self.has("traces") for group in request["resource_spans"]]
        spans = [span for group in groups for scope in group["scope_spans"] for span in scope["spans"]]
        return [
            {pair["key"]: next(iter(pair["value"].values())) for pair in span["attributes"]} for span in spans
        ]

    def metrics(self):
        groups = [group for request in self.has("metrics") for group in request["resource_metrics"]]
        return {
            one["name"]: one
            for group in groups
            for scope in group["scope_metrics"]
            for one in scope.get("metrics", ())
        }


@pytest.fixture
def agent():
    with ExitStack() as stack:
        ports = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(3)
        ]
    options = [
        word
        for pair in zip(("-p", "--otlp-http-port", "--otlp-grpc-port"), ports, strict=True)
        for word in pair
    ]
    with subprocess.Popen(
        [datadog_agent(), "--disable-llmobs-data-forwarding", *map(str, options)]
    ) as process:
        try:
            agent = Agent(*ports[1:])
            until(lambda: agent.has("traces") is not None, "the agent")
            yield agent
        finally:
            process.terminate()


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_the_shims_and_the_exporters_data_is_read_back(agent, model, home, configure, protocol):  # noqa: F811
    url = agent.grpc if protocol == "grpc" else agent.http
    os.environ.update(OTEL_EXPORTER_OTLP_ENDPOINT=url, OTEL_EXPORTER_OTLP_PROTOCOL=protocol)
    os.environ["OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"] = "delta"
    with Serve(), Store.open() as store:
        python(APP)
        until(lambda: RowFeed(store).changed(), "its summary")
    [span], [true] = agent.spans(), model.ledger
    assert (span["gen_ai.conversation.id"], int(span["gen_ai.usage.reasoning.output_tokens"])) == (
        "chat",
        true.reasoning_tokens,
    )
    usage = agent.metrics()["gen_ai.client.token.usage"]["histogram"]
    assert sorted(point["sum"] for point in usage["data_points"]) == sorted(
        [true.input_tokens, true.output_tokens]
    )
    assert usage["aggregation_temporality"] == "AGGREGATION_TEMPORALITY_DELTA"

    write_claude(home, "local", [1, 2])
    configure(f'[export]\nto = "{url}{"" if protocol == "grpc" else "/v1/traces"}"\nsettle_seconds = 0')

    def exported():
        own = [span for span in agent.spans() if span["gen_ai.conversation.id"] == "local"]
        return [
            int(span["gen_ai.usage.reasoning.output_tokens"])
            for span in own
            if span["driftscope.record"] == "call"
        ]

    with Serve():
        until(lambda: exported() == [300, 300], "the transcript's calls")
        points = until(lambda: agent.metrics().get("driftscope.sessions"), "the gauges")["gauge"][
            "data_points"
        ]
    assert [point["as_double"] for point in points] == [1]
