"""Bedrock's Converse API, through boto3 or aiobotocore."""

import re
import weakref
from collections.abc import AsyncIterator, Hashable, Iterator, Mapping
from functools import cache, partial
from inspect import iscoroutinefunction
from typing import Any
from urllib.parse import urlsplit

from ....conversation.asking import PROBE_USER
from ....conversation.data import Json, obj, string, without
from ....conversation.forms.catalog import CONVERSE
from .. import sending
from ..clients import Library, never_closed
from ..exchange import Exchange
from ..lines import Answered
from ..patching import Patches
from ..posting import destination_of
from ..runtime import Shim
from ..tap import Tap, subclass_with
from .calling import Arguments, WatchedCall, awaited, blocking
from .unseen import report

_SEEN = ("Converse", "ConverseStream")
_WRITES_NO_TEXT = re.compile("embed|rerank|image|canvas|reel|stability")


def install(shim: Shim, patches: Patches) -> None:
    begin = partial(_begin, shim)
    patches.on_import("botocore.client", {"BaseClient._make_api_call": blocking(begin)})
    patches.on_import("aiobotocore.client", {"AioBaseClient._make_api_call": awaited(begin)})


def _begin(shim: Shim, client: Any, operation_name: str, api_params: Json) -> "_Call | None":
    model = string(api_params.get("modelId"))
    if not model or not shim.watching():
        return None
    if operation_name.startswith("InvokeModel") and not _WRITES_NO_TEXT.search(model):
        report(shim, "Bedrock's InvokeModel", "Call Converse in its place.")
    if operation_name not in _SEEN:
        return None
    url = urlsplit(string(client.meta.endpoint_url))
    destination = destination_of(CONVERSE, url.scheme, url.hostname or "", url.port)
    loop = sending.running_loop()
    sender = shim.sender(client, _LIBRARY, partial(_send, loop and weakref.ref(loop)))
    params = without(api_params, CONVERSE.key, "modelId") | {"model": model}
    exchange = Exchange(shim, destination, params, list(api_params.get(CONVERSE.key, ())), sender)
    return _Call(exchange, client, operation_name)


class _Call(WatchedCall):
    def __init__(self, exchange: Exchange, client: Any, operation_name: str) -> None:
        super().__init__(exchange)
        self._client = client
        self._operation_name = operation_name

    def with_body(self, body: Json) -> Arguments:
        return Arguments((self._client, self._operation_name, _api_params(body)), {})

    def receive(self, result: Any) -> None:
        stream = result.get("stream")
        if stream is None:
            self.exchange.end(result)
            return
        Tap(self.exchange, events=True).attach(stream, _tapped)

    def status_of(self, error: Exception) -> object:
        return _status_of(error)


def _api_params(body: Json) -> Json:
    messages = CONVERSE.arranged(body, body[CONVERSE.key])
    return without(body, "model") | {"modelId": body["model"], CONVERSE.key: messages}


def _status_of(error: Exception) -> int | None:
    if type(error).__name__ == "ParamValidationError":  # The client refuses what the service would.
        return 400
    return _metadata_of(error).get("HTTPStatusCode")


def _metadata_of(error: Exception) -> Json:
    return obj(obj(getattr(error, "response", None)).get("ResponseMetadata"))


@cache
def _tapped(base: Any) -> Any:
    """A loop over it may be left and taken up again, so only closing or dropping it ends the call early."""

    def __iter__(self: Any) -> Iterator[Json]:
        tap: Tap = self.driftscope_tap
        try:
            for event in base.__iter__(self):
                tap.add(event)
                yield event
        except Exception as error:
            tap.end(error)
            raise
        tap.end()

    async def __aiter__(self: Any) -> AsyncIterator[Json]:
        tap: Tap = self.driftscope_tap
        try:
            async for event in base.__aiter__(self):
                tap.add(event)
                yield event
        except Exception as error:
            tap.end(error)
            raise
        tap.end()

    def close(self: Any) -> None:
        self.driftscope_tap.end()
        base.close(self)

    return subclass_with(base, __aiter__ if hasattr(base, "__aiter__") else __iter__, close)


def _likeness(client: Any) -> Hashable:
    return client.__class__.__module__, client.meta.endpoint_url, id(client._request_signer._credentials)


_LIBRARY = Library(_likeness, never_closed)


def _send(loop: Any, client: Any, body: Json, _headers: Mapping[str, str], timeout: float) -> Answered:
    """A call takes no headers, timeout or retries of its own here: those of the app's client hold."""
    ask = partial(client.converse, **_api_params(body), requestMetadata={PROBE_USER: "1"})
    try:
        if iscoroutinefunction(client._make_api_call):
            return 200, {}, sending.on_loop(loop and loop(), ask, timeout)
        return 200, {}, sending.unwatched(ask)
    except Exception as error:
        if status := _status_of(error):
            return status, obj(_metadata_of(error).get("HTTPHeaders")), {"message": str(error)}
        if sending.is_of_kind(error, "ConnectionError", "HTTPClientError"):
            raise ConnectionError(str(error)) from error
        raise
