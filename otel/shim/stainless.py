"""The openai and anthropic SDKs, which share their generated base client.

Every way to call a model (create, parse, stream, raw responses, beta, cloud variants) passes its `request`.
"""

from collections.abc import Iterator
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any, cast

from ...conversation.data import Json, obj
from ...conversation.failures import NO_CACHE
from ...conversation.forms.base import Form, Part
from ...conversation.forms.catalog import ANTHROPIC, CHAT, RESPONSES
from . import sending, tap
from .exchange import Exchange
from .lines import Route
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
            return original(client, cast_to, options, *args, **kwargs)
        except BaseException as error:
            _fail(exchange, client, error)
            raise
        finally:
            _calling.reset(token)

    return request


def _async_request(shim: Shim, original: Method) -> Method:
    async def request(client: Any, cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        exchange = _begin(shim, client, options, partial(_send_async, sending.running_loop()))
        token = _calling.set(exchange)
        try:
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
        route = _route(form, url.scheme, url.host, url.port)
        exchange = Exchange(shim, route, params, listed, partial(send, client, options.url, options.headers))
        if exchange.body is not None:
            options.json_data, options.extra_json = exchange.body, None
        return exchange
    return None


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
def _route(form: Form, scheme: str, host: str, port: int | None) -> Route:
    default = "anthropic" if form is ANTHROPIC else "openai"
    provider = next((name for ending, name in _PROVIDERS.items() if host.endswith(ending)), default)
    return Route(form, provider, host, port or (443 if scheme == "https" else 80))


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


def _options(headers: object, timeout: float) -> Json:
    """The app's own headers go along, but for those that ask the SDK for a raw response."""
    own = {name: value for name, value in obj(headers).items() if not name.lower().startswith("x-stainless")}
    return {"headers": own | NO_CACHE, "timeout": timeout, "max_retries": 0}


def _send(
    client: Any, url: str, headers: object, body: Json, timeout: float
) -> tuple[int, dict[str, str], object]:
    try:
        return (
            200,
            {},
            sending.unwatched(
                lambda: client.post(url, body=body, cast_to=object, options=_options(headers, timeout))
            ),
        )
    except Exception as error:
        return _refusal(error)


def _send_async(
    loop: Any, client: Any, url: str, headers: object, body: Json, timeout: float
) -> tuple[int, dict[str, str], object]:
    post = partial(client.post, url, body=body, cast_to=object, options=_options(headers, timeout))
    try:
        return 200, {}, sending.on_loop(loop, post, timeout)
    except Exception as error:
        return _refusal(error)


def _refusal(error: Any) -> tuple[int, dict[str, str], object]:
    if status := getattr(error, "status_code", None):
        return status, dict(error.response.headers), error.body
    if any(kind.__name__ in ("APIConnectionError", "TimeoutError") for kind in error.__class__.__mro__):
        raise ConnectionError(str(error.__cause__ or error) or "timed out") from error
    raise error
