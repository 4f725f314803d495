"""LiteLLM's calls to an API that has no form here, such as Ollama's own or Cohere's, in its Chat translation.

They are recorded once LiteLLM has the reply, so they are neither changed nor asked.
"""

import sys
import time
from functools import cache, partial
from typing import Any
from urllib.parse import urlsplit

from ....conversation.data import Json, obj, string, without
from ....conversation.forms.catalog import CHAT, form_at
from ..exchange import Exchange
from ..lines import Destination
from ..patching import Method, Patches
from ..runtime import Shim
from ..safety import Shield
from ..tap import Tap, subclass_with

_THROUGH_THE_OPENAI_SDK = ("openai", "custom_openai", "azure")
_NO_SENDER = (
    "LiteLLM speaks this provider's own API, which driftscope cannot; use its OpenAI-compatible route"
)
_recording = Shield("reading a reply of LiteLLM")


def install(shim: Shim, patches: Patches) -> None:
    module = "litellm.litellm_core_utils.llm_response_utils.response_metadata"
    patches.on_import(module, {"ResponseMetadata.set_hidden_params": partial(_after_a_call, shim)})


def _after_a_call(shim: Shim, original: Method) -> Method:
    """LiteLLM passes every reply through this method, on the app's own thread, before it returns it."""

    def method(metadata: Any, logging_obj: Any, *args: Any, **kwargs: Any) -> Any:
        with _recording:
            if shim.watching() and not kwargs.get("cache_hit"):
                _record(shim, metadata.result, logging_obj)
        return original(metadata, logging_obj, *args, **kwargs)

    return method


def _record(shim: Shim, result: Any, log: Any) -> None:
    details: Json = log.model_call_details
    provider = string(details.get("custom_llm_provider"))
    settings = obj(details.get("litellm_params"))
    url = urlsplit(str(settings.get("api_base") or ""))
    compatible = sys.modules["litellm"].openai_compatible_providers
    seen = form_at(url.path) or provider in _THROUGH_THE_OPENAI_SDK or provider in compatible
    no_call = settings.get("mock_response") or details.get("cache_hit") or hasattr(log, "driftscope_recorded")
    if seen or no_call or log.call_type not in ("completion", "acompletion"):
        return
    log.driftscope_recorded = True
    params = {"model": log.model} | {name: details[name] for name in ("tools",) if details.get(name)}
    destination = Destination(CHAT, provider or "unknown", url.hostname, url.port)
    exchange = Exchange(shim, destination, params, list(log.messages), _NO_SENDER, sent=True)
    exchange.started = min(log.start_time.timestamp(), time.time())
    if not hasattr(result, "__anext__"):
        exchange.end(_as_json(result))
        return
    Tap(exchange, events=True).attach(result, _tapped)


def _as_json(reply: Any) -> Json:
    """Any count of reasoning is left out, as it may be LiteLLM's own guess."""
    body: Json = reply.model_dump(warnings=False)
    usage = without(obj(body.get("usage")), "completion_tokens_details", "reasoning_tokens")
    return body | {"usage": usage}


@cache
def _tapped(base: Any) -> Any:
    def passing(self: Any, chunk: Any) -> Any:
        with _recording:
            self.driftscope_tap.add(_as_json(chunk))
        return chunk

    def __next__(self: Any) -> Any:
        try:
            return passing(self, base.__next__(self))
        except BaseException as error:
            self.driftscope_tap.end(None if isinstance(error, StopIteration) else error)
            raise

    async def __anext__(self: Any) -> Any:
        try:
            return passing(self, await base.__anext__(self))
        except BaseException as error:
            self.driftscope_tap.end(None if isinstance(error, StopAsyncIteration) else error)
            raise

    return subclass_with(base, __next__, __anext__)
