"""Handing a relayed call to the shim, which tracks it, may change it, and later asks as its caller did."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial

import aiohttp
from opentelemetry import context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ...conversation.data import Json
from ...core.cli_headers import CliHeaders
from ..shim import probe_headers, scope, sending
from ..shim.clients import Library, never_closed
from ..shim.exchange import Exchange
from ..shim.lines import Answered, Sender
from ..shim.posting import BETA_HEADER, Endpoint, effort_beta
from ..shim.runtime import Shim
from ..shim.safety import Shield
from ..shim.tap import Tap, holds_events, json_of
from . import callers
from .encodings import Decode, decoder
from .outbound import Outbound

_SUBSCRIPTION = "this session runs on a subscription, whose token the proxy neither keeps nor uses"
_NOT_ATTACHED = "the proxy was started without --attach"
_LIBRARY = Library(id, never_closed)
_read_trace = TraceContextTextMapPropagator().extract
_reading = Shield("reading a relayed reply")


class RecordedCall:
    def __init__(self, exchange: Exchange, endpoint: Endpoint, own_betas: str, most_bytes: int) -> None:
        self.exchange = exchange
        self._endpoint = endpoint
        self._own_betas = own_betas
        self._most_bytes = most_bytes
        self._reader: tuple[Decode, Tap] | None = None
        self._read_bytes = 0

    def changed(self) -> tuple[str, bytes, dict[str, str]] | None:
        """The URL, content and further headers to send in the request's place, if a remedy has edited it."""
        body = self.exchange.body
        if body is None:
            return None
        return *self._endpoint.request(body), effort_beta(self._endpoint.form, body, self._own_betas)

    def answered(self, status: int, headers: Mapping[str, str]) -> None:
        with _reading:
            if status != 200:
                self.exchange.fail(str(status))
                return
            tap = Tap(self.exchange, holds_events(headers.get("content-type", "")))
            self._reader = decoder(headers.get("content-encoding", ""), self._most_bytes), tap

    def feed(self, chunk: bytes) -> None:
        """After a fault, or past the limit, the rest goes by unread, and the counts stay unknown."""
        reader, self._reader = self._reader, None
        if reader is None:
            return
        with _reading:
            decode, tap = reader
            piece = decode(chunk)
            self._read_bytes += len(piece)
            if self._read_bytes <= self._most_bytes:
                tap.feed(piece)
                self._reader = reader

    def end(self, error: BaseException | None = None) -> None:
        with _reading:
            if self._reader:
                self._reader[1].end(error)
        with _reading:
            self.exchange.end(error=error)


class Recorder:
    def __init__(self, shim: Shim, clis: Sequence[CliHeaders], most_bytes: int) -> None:
        self._shim = shim
        self._clis = clis
        self._most_bytes = most_bytes

    def begin(
        self, outbound: Outbound, url: str, headers: Mapping[str, str], content: bytes
    ) -> RecordedCall | None:
        """None unless it is a model call. Raises TooLarge. `headers` have names in lower case."""
        endpoint = Endpoint.at(url)
        if endpoint is None:
            return None
        body = json_of(decoder(headers.get("content-encoding", ""), self._most_bytes)(content))
        if endpoint.form.key not in body or body.get("background"):
            return None
        sender = self._sender(outbound, endpoint, headers)
        attached = context.attach(_read_trace(headers))
        try:
            with scope.entered(callers.scope_of(headers, endpoint, body, self._clis)):
                exchange = endpoint.begin(self._shim, body, sender, changeable=not isinstance(sender, str))
        finally:
            context.detach(attached)
        return RecordedCall(exchange, endpoint, headers.get(BETA_HEADER, ""), self._most_bytes)

    def _sender(self, outbound: Outbound, endpoint: Endpoint, headers: Mapping[str, str]) -> Sender | str:
        """This is the one place where a key is kept: with the session's last call, for as long as that is."""
        if not self._shim.options.attach:
            return _NOT_ATTACHED
        if callers.is_subscription(headers, endpoint):
            return _SUBSCRIPTION
        send = partial(_send, asyncio.get_running_loop(), endpoint, probe_headers.needed(headers))
        return self._shim.sender(outbound, _LIBRARY, send)


def _send(
    loop: asyncio.AbstractEventLoop,
    endpoint: Endpoint,
    needed: Json,
    outbound: Outbound,
    body: Json,
    ours: Mapping[str, str],
    timeout: float,
) -> Answered:
    url, content = endpoint.unstreamed().request(body)
    beta = effort_beta(endpoint.form, body, needed.get(BETA_HEADER, ""))
    headers = needed | beta | {"content-type": "application/json", "user-agent": "driftscope"} | dict(ours)

    async def ask() -> Answered:
        async with asyncio.timeout(timeout), await outbound.send("POST", url, headers, content) as reply:
            answer = await reply.read()
            named = {name.lower(): value for name, value in reply.headers.items()}
            return reply.status, named, json_of(answer) or answer.decode(errors="replace")

    try:
        return sending.on_loop(loop, ask, timeout)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise ConnectionError(type(error).__name__) from error  # Its text may hold the URL, and so a key.
