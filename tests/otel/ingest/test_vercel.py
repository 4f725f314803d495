"""The manual's settings for the Vercel AI SDK, run on the real one."""

import os
import re
import subprocess

import pytest

from driftscope.core.store import Store
from tests.otel.serving import Serve
from tests.rig.frameworks import ROOT, node_with_vercel, variables_for
from tests.rig.model import ScriptedModel

AROUND = """
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { openai } from "@ai-sdk/openai";
const spanProcessors = [new BatchSpanProcessor(new OTLPTraceExporter())];
const provider = new NodeTracerProvider({ spanProcessors });
provider.register();
const model = openai("gpt-6"), prompt = "Hi";
EXAMPLE
await provider.shutdown();
"""


@pytest.mark.outside
def test_the_manuals_settings_give_the_session_and_the_reasoning_count(home):
    node, packages = node_with_vercel()
    (home / "node_modules").symlink_to(packages)
    [example] = re.findall(r"^```ts\n(.*?)^```", (ROOT / "docs" / "otlp.md").read_text(), re.M | re.S)
    (home / "app.mts").write_text(AROUND.replace("EXAMPLE", example))
    with ScriptedModel() as model, Serve() as serve, Store.open() as store:
        variables = os.environ | variables_for(model) | {"OTEL_EXPORTER_OTLP_ENDPOINT": serve.url}
        subprocess.run([node, "app.mts"], cwd=home, env=variables, check=True)
        [call] = store.session("ticket-7").calls
    assert (call.reasoning_tokens, call.basis) == (model.ledger[0].reasoning_tokens, "reported")
