"""The openai and anthropic SDKs, which share their generated base client.

Every way to call a model (create, parse, stream, raw responses, beta, cloud variants) passes its `request`.
"""

import sys
import weakref
from collections.abc import Hashable, Iterator, Mapping
from contextvars import ContextVar
from copy import copy
from functools import lru_cache, partial
from inspect import isroutine
from operator import methodcaller
from typing import Any, cast

from ...conversation.data import Json, obj, objs, string
from ...conversation.forms.anthropic.betas import betas_of
from ...conversation.forms.base import Form, Part
from ...conversation.forms.catalog import ANTHROPIC, CHAT, RESPONSES
from . import probe_headers, sending, tap
from .clients import Library
from .exchange import Exchange
from .lines import Answered, Destination, Sender
from .patching import Method, Patches
from .runtime import Shim
from .safety import Shield

_FORMS: dict[str, Form] = {
    "/chat/completions": CHAT,
    "/responses": RESPONSES,
    "/v1/messages": ANTHROPIC,
    "/v1/messages?beta=true": ANTHROPIC,
}
_PROVIDERS = {
    "azure.com": "azure.ai.openai",
    "amazonaws.com": "aws.bedrock",
    "aiplatform.googleapis.com": "gcp.vertex_ai",
    "generativelanguage.googleapis.com": "gcp.gemini",
    "deepseek.com": "deepseek",
    "openrouter.ai": "openrouter",
    "groq.com": "groq",
    "mistral.ai": "mistral_ai",
    "api.x.ai": "x_ai",
}
_NOT_GIVEN = ("Omit", "NotGiven")
_calling: ContextVar[Exchange | None] = ContextVar("driftscope.calling", default=None)
_beginning, _receiving = Shield("reading a request"), Shield("reading a response")


def install(shim: Shim, patches: Patches) -> None:
    wrappers = {
        "SyncAPIClient.request": partial(_request, shim),
        "AsyncAPIClient.request": partial(_async_request, shim),
        "SyncAPIClient._process_response": _process_response,
        "AsyncAPIClient._process_response": _process_response,
    }
    for module in ("openai._base_client", "anthropic._base_client"):
        patches.on_import(module, dict(wrappers))


def _request(shim: Shim, original: Method) -> Method:
    def request(client: Any, cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        exchange = _begin(shim, client, options, _send)
        token = _calling.set(exchange)
        try:
            if exchange and exchange.body is not None:
                try:
                    return original(
                        client, cast_to, _with_body(client, options, exchange.body), *args, **kwargs
                    )
                except Exception as error:
                    if not exchange.falls_back(error, getattr(error, "status_code", None)):
                        raise
            return original(client, cast_to, options, *args, **kwargs)
        except BaseException as error:
            _fail(exchange, client, error)
            raise
        finally:
            _calling.reset(token)

    return request


def _async_request(shim: Shim, original: Method) -> Method:
    async def request(client: Any, cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        loop = sending.running_loop()
        exchange = _begin(shim, client, options, partial(_send_async, loop and weakref.ref(loop)))
        token = _calling.set(exchange)
        try:
            if exchange and exchange.body is not None:
                try:
                    changed = _with_body(client, options, exchange.body)
                    return await original(client, cast_to, changed, *args, **kwargs)
                except Exception as error:
                    if not exchange.falls_back(error, getattr(error, "status_code", None)):
                        raise
            return await original(client, cast_to, options, *args, **kwargs)
        except BaseException as error:
            _fail(exchange, client, error)
            raise
        finally:
            _calling.reset(token)

    return request


def _process_response(original: Method) -> Method:
    def process(client: Any, **kwargs: Any) -> Any:
        if exchange := _calling.get():
            with _receiving:
                _receive(exchange, kwargs["response"], kwargs.get("stream", False))
        return original(client, **kwargs)

    return process


def _begin(shim: Shim, client: Any, options: Any, send: Method) -> Exchange | None:
    with _beginning:
        form = _FORMS.get(options.url)
        if form is None or options.method.lower() != "post" or not shim.watching():
            return None
        params = _given(obj(options.json_data), obj(options.extra_json))
        messages = params.pop(form.key, None)
        listed = (
            form.build([Part("user", "text", messages)])
            if isinstance(messages, str)
            else list(messages or ())
        )
        url = client.base_url
        destination = _destination(form, url.scheme, url.host, url.port)
        headers = probe_headers.needed(options.headers) if options.headers else {}
        with shim.tracker.lock:
            handle = shim.tracker.clients.handle(client, _LIBRARY)
        return Exchange(
            shim, destination, params, listed, Sender(handle, partial(send, options.url, headers))
        )
    return None


def _with_body(client: Any, options: Any, body: Json) -> Any:
    changed = copy(options)
    changed.json_data, changed.extra_json = body, None
    if beta := _effort_beta(client, options.headers or {}, body):
        changed.headers = dict(options.headers or {}) | beta
    return changed


def _effort_beta(client: Any, headers: Mapping[str, Any], body: Json) -> dict[str, str]:
    """An effort that we set by a message needs a beta, which the app may not have asked for."""
    setting = [message for message in objs(body.get("messages")) if "output_config" in message]
    if not setting:
        return {}
    own = {name.lower(): value for name, value in (dict(client._custom_headers) | dict(headers)).items()}
    return {"anthropic-beta": ",".join(betas_of({"messages": setting}, string(own.get("anthropic-beta"))))}


def _likeness(client: Any) -> Hashable:
    """A transport that the app made itself may hold a proxy, a certificate or a key, so it counts too."""
    transport = None if type(client._client).__name__.endswith("HttpxClientWrapper") else id(client._client)
    keys = [value for value in obj(client.__dict__).values() if isinstance(value, str) or isroutine(value)]
    headers = [pair for pair in client._custom_headers.items() if not probe_headers.names_a_user(pair[0])]
    server = client.__class__.__name__, client.base_url, client._custom_query, transport
    return hash(repr((server, keys, headers, getattr(client, "credentials", None))))


_LIBRARY = Library(_likeness, methodcaller("is_closed"))


def _given(*sources: Json) -> Json:
    """The request's fields. One that can be read only once is put back as a list."""
    params: Json = {}
    for source in sources:
        for key, value in source.items():
            kind = value.__class__
            if kind.__name__ in _NOT_GIVEN:
                continue
            if kind is not list and kind is not str and isinstance(value, Iterator):
                value = source[key] = list(cast(Iterator[Any], value))
            params[key] = value
    return params


@lru_cache(maxsize=64)
def _destination(form: Form, scheme: str, host: str, port: int | None) -> Destination:
    default = "anthropic" if form is ANTHROPIC else "openai"
    provider = next((name for ending, name in _PROVIDERS.items() if host.endswith(ending)), default)
    return Destination(form, provider, host, port or (443 if scheme == "https" else 80))


def _receive(exchange: Exchange, response: Any, stream: bool) -> None:
    if not response.is_success or hasattr(response, "driftscope_tap"):
        return
    exchange.note_current_span()
    if not response.is_closed:
        tap.attach(response, exchange, stream)
    elif stream:
        exchange.assembler.feed(response.content + b"\n")
        exchange.end()
    else:
        exchange.end(tap.json_of(response.content))


def _fail(exchange: Exchange | None, client: Any, error: BaseException) -> None:
    if exchange:
        with _receiving:
            exchange.traced_by_sdk = getattr(client, "_tracer", None) is not None
        exchange.end(error=error)


def _post(url: str, needed: Json, client: Any, body: Json, ours: Mapping[str, str], timeout: float) -> Any:
    omit = sys.modules[client._build_headers.__module__].Omit()
    left_out = {name: omit for name in client._custom_headers if probe_headers.names_a_user(name)}
    options = {
        "headers": left_out | needed | _effort_beta(client, needed, body) | dict(ours),
        "timeout": timeout,
        "max_retries": 0,
    }
    return client.post(url, body=body, cast_to=object, options=options)


def _send(
    url: str, needed: Json, client: Any, body: Json, ours: Mapping[str, str], timeout: float
) -> Answered:
    try:
        return 200, {}, sending.unwatched(partial(_post, url, needed, client, body, ours, timeout))
    except Exception as error:
        return _refusal(error)


def _send_async(
    loop: Any, url: str, needed: Json, client: Any, body: Json, ours: Mapping[str, str], timeout: float
) -> Answered:
    post = partial(_post, url, needed, client, body, ours, timeout)
    try:
        return 200, {}, sending.on_loop(loop and loop(), post, timeout)
    except Exception as error:
        return _refusal(error)


def _refusal(error: Any) -> Answered:
    if status := getattr(error, "status_code", None):
        return status, dict(error.response.headers), error.body
    if any(kind.__name__ in ("APIConnectionError", "TimeoutError") for kind in error.__class__.__mro__):
        raise ConnectionError(str(error.__cause__ or error) or "timed out") from error
    raise error
