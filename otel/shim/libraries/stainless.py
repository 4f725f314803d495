"""The openai and anthropic SDKs, which share their generated base client.

Every way to call a model (create, parse, stream, raw responses, beta, cloud variants) passes its `request`.
"""

import sys
import weakref
from collections.abc import Hashable, Iterator, Mapping
from copy import copy
from functools import partial
from inspect import isroutine
from operator import methodcaller
from typing import Any, cast

from ....conversation.data import Json, obj, string
from ....conversation.forms.base import Form
from ....conversation.forms.catalog import form_at
from .. import probe_headers, sending
from ..clients import Library
from ..exchange import Exchange
from ..lines import Answered
from ..patching import Method, Patches
from ..posting import BETA_HEADER, destination_of, effort_beta
from ..runtime import Shim
from ..safety import Shield
from . import calling, responses
from .calling import Arguments, WatchedCall

_NOT_GIVEN = ("Omit", "NotGiven")
_receiving = Shield("reading a response")


def install(shim: Shim, patches: Patches) -> None:
    wrappers = {
        "SyncAPIClient.request": calling.blocking(partial(_begin, shim, False)),
        "AsyncAPIClient.request": calling.awaited(partial(_begin, shim, True)),
        "SyncAPIClient._process_response": _process_response,
        "AsyncAPIClient._process_response": _process_response,
    }
    for module in ("openai._base_client", "anthropic._base_client"):
        patches.on_import(module, dict(wrappers))


def _process_response(original: Method) -> Method:
    def process(client: Any, **kwargs: Any) -> Any:
        if exchange := calling.current.get():
            with _receiving:
                _receive(exchange, kwargs["response"], kwargs.get("stream", False))
        return original(client, **kwargs)

    return process


def _begin(
    shim: Shim, is_async: bool, client: Any, cast_to: Any, options: Any, *rest: Any, **named: Any
) -> "_Call | None":
    form = form_at(options.url.partition("?")[0])
    if form is None or options.method.lower() != "post" or not shim.watching():
        return None
    params = _given(obj(options.json_data), obj(options.extra_json))
    given = params.pop(form.key, None)
    messages = form.messages_in(given) if isinstance(given, str) else list(given or ())
    url = client.base_url
    destination = destination_of(form, url.scheme, url.host, url.port)
    headers = probe_headers.needed(options.headers) if options.headers else {}
    post = partial(_post, form, options.url, headers)
    if is_async:
        loop = sending.running_loop()
        send = partial(_send_async, loop and weakref.ref(loop), post)
    else:
        send = partial(_send, post)
    sender = shim.sender(client, _LIBRARY, send)
    exchange = Exchange(shim, destination, params, messages, sender)
    return _Call(exchange, Arguments((client, cast_to, options, *rest), named))


class _Call(WatchedCall):
    """Its reply is read where the SDK has the HTTP response, in `_process_response`."""

    def __init__(self, exchange: Exchange, own: Arguments) -> None:
        self.exchange = exchange
        self._own = own

    def with_body(self, body: Json) -> Arguments:
        client, cast_to, options, *rest = self._own.args
        changed = copy(options)
        changed.json_data = body
        changed.extra_json = None
        if beta := _effort_beta(self.exchange.destination.form, client, options.headers or {}, body):
            changed.headers = dict(options.headers or {}) | beta
        return Arguments((client, cast_to, changed, *rest), self._own.kwargs)

    def fail(self, error: BaseException) -> None:
        self.exchange.traced_by_sdk = getattr(self._own.args[0], "_tracer", None) is not None
        super().fail(error)


def _effort_beta(form: Form, client: Any, headers: Mapping[str, Any], body: Json) -> dict[str, str]:
    own = {name.lower(): value for name, value in (dict(client._custom_headers) | dict(headers)).items()}
    return effort_beta(form, body, string(own.get(BETA_HEADER)))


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


def _receive(exchange: Exchange, response: Any, stream: bool) -> None:
    if response.is_success and not hasattr(response, "driftscope_tap"):
        exchange.note_current_span()
        responses.receive(exchange, response, stream)


def _post(
    form: Form, url: str, needed: Json, client: Any, body: Json, ours: Mapping[str, str], timeout: float
) -> Any:
    omit = sys.modules[client._build_headers.__module__].Omit()
    left_out = {name: omit for name in client._custom_headers if probe_headers.names_a_user(name)}
    options = {
        "headers": left_out | needed | _effort_beta(form, client, needed, body) | dict(ours),
        "timeout": timeout,
        "max_retries": 0,
    }
    return client.post(url, body=body, cast_to=object, options=options)


def _send(post: Method, client: Any, body: Json, ours: Mapping[str, str], timeout: float) -> Answered:
    try:
        return 200, {}, sending.unwatched(partial(post, client, body, ours, timeout))
    except Exception as error:
        return _refusal(error)


def _send_async(
    loop: Any, post: Method, client: Any, body: Json, ours: Mapping[str, str], timeout: float
) -> Answered:
    try:
        return 200, {}, sending.on_loop(loop and loop(), partial(post, client, body, ours, timeout), timeout)
    except Exception as error:
        return _refusal(error)


def _refusal(error: Any) -> Answered:
    if status := getattr(error, "status_code", None):
        return status, dict(error.response.headers), error.body
    if sending.is_of_kind(error, "APIConnectionError", "TimeoutError"):
        raise ConnectionError(str(error.__cause__ or error) or "timed out") from error
    raise error
