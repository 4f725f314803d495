"""Telling the user of a model client that the shim does not see, since silence would pass for health."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ....core.errors import DriftscopeError
from ... import unseen_notes
from ..patching import Method, Patches
from ..runtime import Shim
from ..safety import log

_WAY_OUT = "Use its OpenAI-compatible API through the openai SDK or `driftscope proxy`, or call `record`."
_CLIENTS = (
    "azure.ai.inference",
    "cerebras.cloud.sdk",
    "cohere",
    "dashscope",
    "fireworks",
    "google.generativeai",
    "groq",
    "ibm_watsonx_ai",
    "llama_cpp",
    "mistralai",
    "ollama",
    "openrouter",
    "replicate",
    "together",
    "vertexai.generative_models",
    "xai_sdk",
    "zhipuai",
)
_SOCKETS = {
    "openai.resources.responses.responses": ("Responses.connect", "AsyncResponses.connect"),
    "openai.resources.beta.responses.responses": ("Responses.connect", "AsyncResponses.connect"),
    "openai.resources.realtime.realtime": ("Realtime.connect", "AsyncRealtime.connect"),
    "google.genai.live": ("AsyncLive.connect",),
    "google.genai._interactions_websocket": ("InteractionWebSocketConnection.__init__",),
}


def install(shim: Shim, patches: Patches) -> None:
    for module in _CLIENTS:
        patches.when_imported(module, partial(report, shim, f"the package {module}", _WAY_OUT))
    for module, methods in _SOCKETS.items():
        what = f"a WebSocket of {module.partition('.resources')[0].partition('._')[0]}"
        told = partial(report, shim, what, "Its calls over HTTP are recorded.")
        patches.on_import(module, dict.fromkeys(methods, partial(_telling, told)), optional=True)


def _telling(tell: Callable[[], None], original: Method) -> Method:
    def method(*args: Any, **kwargs: Any) -> Any:
        tell()
        return original(*args, **kwargs)

    return method


def report(shim: Shim, what: str, way_out: str = "") -> None:
    """Once in a process, in the app's log and for `doctor`."""
    if what in shim.unseen:
        return
    shim.unseen.add(what)
    said = f"does not record the model calls made with {what}. {way_out}".rstrip()
    log.warning("driftscope %s", said)
    with suppress(OSError, DriftscopeError):  # The app's home may be read-only.
        unseen_notes.leave(f"in {shim.providers.service()}, the shim {said}")
