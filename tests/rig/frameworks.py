"""The frameworks that teams run, each in an environment of its own, and the variables that keep them here."""

import sys
from pathlib import Path

from tests.rig.bedrock import CREDENTIALS
from tests.rig.tools import install, installing, npm_bin, uv

ROOT = Path(__file__).parents[2]
SHIM = ROOT / "shim-only"
PYTHON_PACKAGES = [
    "aiobotocore==3.11.0",
    "anthropic==2.25.0",
    "google-genai==3.12.0",
    "langchain==1.7.1",
    "langchain-aws==1.10.6",
    "langchain-litellm==0.11.2",
    "langchain-openai==1.8.11",
    "langgraph==1.3.6",
    "langgraph-checkpoint-sqlite",
    "litellm[proxy]==1.108.22",
    "openai-agents==0.30.0",
    "openinference-instrumentation-langchain==0.1.90",
    "pydantic-ai-slim[openai,anthropic]==2.85.0",
]
NODE_PACKAGES = [
    "ai@7.1.5",
    "@ai-sdk/anthropic@4.0.119",
    "@ai-sdk/openai@4.0.133",
    "@ai-sdk/otel@1.0.185",
    "@opentelemetry/exporter-trace-otlp-http@0.223.3",
    "@opentelemetry/sdk-trace-node@2.12.2",
    "zod@4.6.7",
]


def python_with_frameworks():
    """A Python that has them all beside driftscope-shim, which is linked to the source."""
    recipe = [PYTHON_PACKAGES, (SHIM / "pyproject.toml").read_text(), str(ROOT)]
    with installing("python-frameworks", recipe) as (folder, missing):
        python = folder / "venv" / "bin" / "python"
        if missing:
            install(uv(), "venv", "--clear", "--python", sys.executable, folder / "venv")
            install(uv(), "pip", "install", "-p", python, "--editable", f"{SHIM}[probes]", *PYTHON_PACKAGES)
    return python


def node_with_vercel():
    """The program, and the folder in which it finds the packages."""
    with installing("vercel", NODE_PACKAGES) as (folder, missing):
        if missing:
            (folder / "package.json").write_text('{"private": true, "type": "module"}')
            install("npm", "install", "--no-audit", "--no-fund", *NODE_PACKAGES, cwd=folder)
    return npm_bin() / "node", folder / "node_modules"


def variables_for(model):
    return CREDENTIALS | {
        "ANTHROPIC_API_KEY": "dummy",
        "ANTHROPIC_BASE_URL": model.url,
        "AWS_BEDROCK_RUNTIME_ENDPOINT": model.url,
        "AWS_ENDPOINT_URL": model.url,
        "GEMINI_API_KEY": "dummy",
        "GOOGLE_GEMINI_BASE_URL": model.url,
        "OPENAI_API_KEY": "dummy",
        "OPENAI_BASE_URL": model.openai_url,
        "AWS_EC2_METADATA_DISABLED": "true",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        # The scripted model tunnels nothing, so what ignores those switches still stays on this machine.
        "HTTPS_PROXY": model.url,
        "NO_PROXY": "127.0.0.1,localhost",
    }
