"""LiteLLM, at its HTTP client, where the request and the counts are still the provider's own.

Its calls through the openai SDK are seen there. Those to an API that has no form here are `translated`.
"""

import inspect
import sys
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

from ....conversation.data import Json, obj
from .. import probe_headers, sending
from ..clients import Library, never_closed
from ..lines import Answered
from ..patching import Method, Patches
from ..posting import BETA_HEADER, Endpoint, effort_beta
from ..runtime import Shim
from ..tap import json_of
from . import aws_signing, responses, translated
from .calling import Arguments, WatchedCall, awaited, blocking

_LIBRARY = Library(id, never_closed)
_UNSIGNABLE = "this session's calls are signed for AWS, in a way that driftscope cannot repeat"
_signature_of = cache(inspect.signature)


def install(shim: Shim, patches: Patches) -> None:
    def wrap_blocking(original: Method) -> Method:
        return blocking(partial(_begin, shim, original))(original)

    def wrap_awaited(original: Method) -> Method:
        return awaited(partial(_begin, shim, original))(original)

    wrappers = {"HTTPHandler.post": wrap_blocking, "AsyncHTTPHandler.post": wrap_awaited}
    patches.on_import("litellm.llms.custom_httpx.http_handler", wrappers)
    patches.when_imported("litellm", partial(aws_signing.install, patches))
    translated.install(shim, patches)


def _begin(shim: Shim, post: Method, /, *args: Any, **kwargs: Any) -> "_Call | None":
    if not shim.watching():
        return None
    given = _signature_of(post).bind(*args, **kwargs)
    endpoint = Endpoint.at(str(given.arguments["url"]))
    if endpoint is None:
        return None
    body = _body_of(given.arguments)
    if endpoint.form.key not in body:
        return None
    return _Call(shim, endpoint, body, given)


def _body_of(arguments: Mapping[str, Any]) -> Json:
    content = arguments.get("json") or arguments.get("data") or arguments.get("content")
    if isinstance(content, str):
        content = content.encode(errors="replace")
    return json_of(content) if isinstance(content, bytes) else obj(content)


class _Call(WatchedCall):
    def __init__(self, shim: Shim, endpoint: Endpoint, body: Json, given: inspect.BoundArguments) -> None:
        own: Mapping[str, Any] = given.arguments.get("headers") or {}
        self._headers = {
            name.lower(): value for name, value in own.items() if name.lower() != "content-length"
        }
        self._signer = aws_signing.signer_of(self._headers) if aws_signing.is_signed(self._headers) else None
        self._endpoint = endpoint
        self._given = given
        if aws_signing.is_signed(self._headers) and not self._signer:
            super().__init__(endpoint.begin(shim, body, _UNSIGNABLE, changeable=False))
            return
        needed = probe_headers.needed(self._headers)
        send = partial(_send, endpoint, self._signer, needed, given.arguments.get("params"))
        sender = shim.sender(sys.modules["litellm"].module_level_client, _LIBRARY, send)
        super().__init__(endpoint.begin(shim, body, sender))

    def with_body(self, body: Json) -> Arguments:
        url, content, headers = _request(self._endpoint, self._signer, self._headers, body)
        changed = {"url": url, "data": content, "json": None, "content": None, "headers": headers}
        given = inspect.BoundArguments(self._given.signature, self._given.arguments.copy())
        given.arguments.update(
            {name: value for name, value in changed.items() if name in given.signature.parameters}
        )
        return Arguments(given.args, given.kwargs)

    def receive(self, result: Any) -> None:
        responses.receive(self.exchange, result)

    def status_of(self, error: Exception) -> object:
        return getattr(getattr(error, "response", None), "status_code", None)


def _request(
    endpoint: Endpoint, signer: Any, headers: dict[str, str], body: Json
) -> tuple[str, bytes, dict[str, str]]:
    url, content = endpoint.request(body)
    beta = effort_beta(endpoint.form, body, headers.get(BETA_HEADER, ""))
    headers = headers | beta | {"content-type": "application/json"}
    return url, content, aws_signing.signed(signer, url, content, headers) if signer else headers


def _send(
    endpoint: Endpoint,
    signer: Any,
    needed: Json,
    query: Json | None,
    handler: Any,
    body: Json,
    ours: Mapping[str, str],
    timeout: float,
) -> Answered:
    """Through LiteLLM's own blocking client, which has its settings for certificates and proxies."""
    url, content, headers = _request(endpoint.unstreamed(), signer, needed | dict(ours), body)
    post = partial(handler.client.post, url, content=content, headers=headers, params=query, timeout=timeout)
    with responses.transport_errors():
        return responses.answered(sending.unwatched(post))
