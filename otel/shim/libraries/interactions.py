"""Gemini's Interactions API in google-genai, which has a generated client of its own."""

import weakref
from collections.abc import Mapping
from functools import partial
from typing import Any

from ....conversation.data import Json
from ....conversation.forms.catalog import INTERACTIONS
from .. import probe_headers, sending
from ..clients import Library
from ..lines import Answered, Sender
from ..patching import Patches
from ..posting import Endpoint
from ..runtime import Shim
from ..tap import json_of
from . import responses
from .calling import Arguments, WatchedCall, awaited, blocking
from .unseen import report


def install(shim: Shim, patches: Patches) -> None:
    wrappers = {
        "BaseSDK.do_request": blocking(partial(_begin, shim)),
        "AsyncBaseSDK.do_request_async": awaited(partial(_begin, shim)),
    }
    patches.on_import("google.genai._gaos.basesdk", wrappers)


def _begin(shim: Shim, sdk: Any, hook_ctx: Any, request: Any, *rest: Any, **named: Any) -> "_Call | None":
    endpoint = Endpoint.at(str(request.url)) if request.method == "POST" and shim.watching() else None
    if endpoint is None or endpoint.form is not INTERACTIONS:
        return None
    body = json_of(request.content)
    if body.get("background"):
        report(shim, "a background interaction of google-genai")
        return None
    loop = sending.running_loop()
    headers = probe_headers.needed(request.headers)
    send = partial(_send, endpoint, hook_ctx, type(request), headers, loop and weakref.ref(loop))
    sender = shim.sender(sdk, _LIBRARY, send)
    return _Call(shim, endpoint, body, sender, Arguments((sdk, hook_ctx, request, *rest), named))


class _Call(WatchedCall):
    def __init__(self, shim: Shim, endpoint: Endpoint, body: Json, sender: Sender, own: Arguments) -> None:
        super().__init__(endpoint.begin(shim, body, sender))
        self._endpoint = endpoint
        self._own = own

    def with_body(self, body: Json) -> Arguments:
        sdk, hook_ctx, request, *rest = self._own.args
        url, content = self._endpoint.request(body)
        headers = {name: value for name, value in request.headers.items() if name != "content-length"}
        changed = request.__class__(
            "POST", url, headers=headers, content=content, extensions=request.extensions
        )
        return Arguments((sdk, hook_ctx, changed, *rest), self._own.kwargs)

    def receive(self, result: Any) -> None:
        if result.is_success:
            responses.receive(self.exchange, result)
        else:
            self.exchange.fail(str(result.status_code))


def _transport(sdk: Any) -> Any:
    is_async = hasattr(sdk, "do_request_async")
    return sdk.sdk_configuration.async_client if is_async else sdk.sdk_configuration.client


def _likeness(sdk: Any) -> int:
    """A key comes with each request. Any other credential is the client's own."""
    settings = sdk.sdk_configuration
    key = getattr(settings.security, "api_key", None)
    return hash((sdk.__class__, settings.server_url, key or id(_transport(sdk))))


def _is_closed(sdk: Any) -> bool:
    return getattr(_transport(sdk), "is_closed", False)


_LIBRARY = Library(_likeness, _is_closed)


def _never_an_error(_status: int) -> bool:
    """So that the SDK returns a refusal for us to read."""
    return False


def _send(
    endpoint: Endpoint,
    hook_ctx: Any,
    request_type: Any,
    needed: Json,
    loop: Any,
    sdk: Any,
    body: Json,
    ours: Mapping[str, str],
    timeout: float,
) -> Answered:
    url, content = endpoint.unstreamed().request(body)
    headers = needed | {"content-type": "application/json"} | dict(ours)
    timeouts = dict.fromkeys(("connect", "read", "write", "pool"), timeout)
    request = request_type("POST", url, headers=headers, content=content, extensions={"timeout": timeouts})
    arguments = hook_ctx, request, _never_an_error
    with responses.transport_errors():
        if hasattr(sdk, "do_request_async"):
            response = sending.on_loop(loop and loop(), partial(sdk.do_request_async, *arguments), timeout)
        else:
            response = sending.unwatched(partial(sdk.do_request, *arguments))
    return responses.answered(response)
