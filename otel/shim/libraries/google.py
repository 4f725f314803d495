"""The google-genai SDK, at its API client, so that each call of an automatic tool loop is seen.

`calling` does not serve here: a blocking stream is refused only once it is read, after its method returned.
"""

import json
import re
from collections.abc import AsyncIterator, Hashable, Iterator, Mapping
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from ....conversation.asking import PROBE_USER
from ....conversation.data import Json, array, obj, string, without
from ....conversation.forms.catalog import GEMINI
from .. import probe_headers, sending
from ..clients import Library
from ..exchange import Exchange
from ..lines import Answered, Destination
from ..patching import Method, Patches
from ..runtime import Shim
from ..safety import Shield
from . import responses

_PATH = re.compile(r"(.*/)?([^/:]+)(:(?:streamG|g)enerateContent.*)")
_beginning, _reading = Shield("reading a request"), Shield("reading a response")


def install(shim: Shim, patches: Patches) -> None:
    wrappers = {
        "BaseApiClient.request": _request,
        "BaseApiClient.request_streamed": _request_streamed,
        "BaseApiClient.async_request": _async_request,
        "BaseApiClient.async_request_streamed": _async_request_streamed,
    }
    patches.on_import(
        "google.genai._api_client", {name: partial(wrap, shim) for name, wrap in wrappers.items()}
    )


class _Call:
    """Takes the arguments that all four methods share."""

    def __init__(
        self,
        shim: Shim,
        client: Any,
        http_method: str,
        path: str,
        request_dict: Json,
        http_options: Any = None,
    ) -> None:
        self.arguments = client, http_method, path, request_dict, http_options
        self._own_arguments = self.arguments
        self._exchange: Exchange | None = None
        with _beginning:
            if (match := _PATH.fullmatch(path)) and shim.watching():
                self._begin(shim, match[1] or "", match[2], match[3])

    def _begin(self, shim: Shim, folder: str, model: str, action: str) -> None:
        client, method, _, request, options = self.arguments
        params = without(request, GEMINI.key, "_url", "_query") | {"model": model}
        address = urlsplit(client._http_options.base_url or "")
        provider = "gcp.vertex_ai" if client.vertexai else "gcp.gemini"
        destination = Destination(GEMINI, provider, address.hostname, address.port or 443)
        sender = shim.sender(client, _LIBRARY, partial(_send, folder))
        self._exchange = exchange = Exchange(
            shim, destination, params, array(request.get(GEMINI.key)), sender
        )
        if body := exchange.body:
            path = f"{folder}{body.get('model', model)}{action}"
            self.arguments = client, method, path, without(body, "model"), options

    def falls_back(self, error: BaseException) -> bool:
        """Whether to try again, with the app's own request. If not, the call has failed."""
        if self._exchange and self._exchange.falls_back(repr(error), getattr(error, "code", None)):
            self.arguments = self._own_arguments
            return True
        self.end(error)
        return False

    def answered(self, response: Any) -> Any:
        if self._exchange:
            with _reading:
                self._exchange.end(obj(json.loads(response.body or "{}")))
        return response

    def passing(self, chunk: Any) -> Any:
        if self._exchange:
            with _reading:
                self._exchange.assembler.add(obj(json.loads(chunk.body)))
        return chunk

    def end(self, error: BaseException | None = None) -> None:
        if self._exchange:
            self._exchange.end(error=error)

    def __del__(self) -> None:
        self.end()  # of a stream that was never read


def _request(shim: Shim, original: Method) -> Method:
    def request(*args: Any, **kwargs: Any) -> Any:
        call = _Call(shim, *args, **kwargs)
        while True:
            try:
                return call.answered(original(*call.arguments))
            except BaseException as error:
                if not call.falls_back(error):
                    raise

    return request


def _async_request(shim: Shim, original: Method) -> Method:
    async def request(*args: Any, **kwargs: Any) -> Any:
        call = _Call(shim, *args, **kwargs)
        while True:
            try:
                return call.answered(await original(*call.arguments))
            except BaseException as error:
                if not call.falls_back(error):
                    raise

    return request


def _request_streamed(shim: Shim, original: Method) -> Method:
    def request(*args: Any, **kwargs: Any) -> Iterator[Any]:
        call = _Call(shim, *args, **kwargs)
        while True:
            try:
                yield from map(call.passing, original(*call.arguments))
                break
            except BaseException as error:
                if not call.falls_back(error):
                    raise
        call.end()

    return request


def _async_request_streamed(shim: Shim, original: Method) -> Method:
    async def follow(call: _Call, chunks: Any) -> AsyncIterator[Any]:
        try:
            async for chunk in chunks:
                yield call.passing(chunk)
        except BaseException as error:
            call.end(error)
            raise
        finally:
            await chunks.aclose()
        call.end()

    async def request(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        call = _Call(shim, *args, **kwargs)
        while True:
            try:
                return follow(call, await original(*call.arguments))
            except BaseException as error:
                if not call.falls_back(error):
                    raise

    return request


def _likeness(client: Any) -> Hashable:
    options = client._http_options
    transport = options.httpx_client, options.client_args, client._credentials
    return hash(repr((client.api_key, client.project, options.base_url, options.headers, transport)))


def _is_closed(client: Any) -> bool:
    return getattr(client._httpx_client, "is_closed", False)


_LIBRARY = Library(_likeness, _is_closed)


def _send(folder: str, client: Any, body: Json, ours: Mapping[str, str], timeout: float) -> Answered:
    """One client serves both kinds of app, so its blocking side will do."""
    path = f"{folder}{string(body.get('model'))}:generateContent"
    # This SDK can replace a client's header, but not leave it out. One of Google's own names who pays.
    own = [name for name in obj(client._http_options.headers) if name.lower() != "x-goog-user-project"]
    headers = {name: PROBE_USER for name in own if probe_headers.names_a_user(name)} | dict(ours)
    options = {"headers": headers, "timeout": int(timeout * 1000), "retry_options": {"attempts": 1}}
    try:
        with responses.transport_errors():
            response = sending.unwatched(
                partial(client.request, "post", path, without(body, "model"), options)
            )
    except Exception as error:
        failed: Any = error
        if isinstance(getattr(error, "code", None), int):
            return failed.code, dict(getattr(failed.response, "headers", {})), failed.details
        raise
    return 200, dict(response.headers or {}), json.loads(response.body or "{}")
