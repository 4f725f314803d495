"""One request to its upstream, and the reply back as it comes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import aiohttp
from aiohttp import web

from ...conversation.asking import PROBE_HEADER
from ..shim.exchange import REFUSING_STATUSES
from ..shim.safety import Shield
from .admission import TOKEN_HEADER, admitted_target
from .callers import OWN_HEADERS
from .encodings import TooLarge
from .outbound import Outbound
from .recording import RecordedCall, Recorder
from .refusal import Refusal, too_large
from .upstreams import Upstream, Upstreams

Headers = list[tuple[str, str]]
# These are about one connection, and not about the message.
_OF_ONE_HOP = frozenset(
    (
        "connection",
        "keep-alive",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
    )
)
_NOT_SENT_ON = _OF_ONE_HOP | {
    "host",
    "expect",
    "upgrade",
    "http2-settings",
    "content-length",
    TOKEN_HEADER,
    *OWN_HEADERS,
}
_LOGGED_BYTES = 1000
_recording = Shield("reading a relayed request")


class _Request(NamedTuple):
    method: str
    url: str
    headers: Headers
    content: bytes


@dataclass
class Relay:
    upstreams: Upstreams
    outbound: dict[Upstream, Outbound]
    recorder: Recorder
    token: str | None
    most_bytes: int
    is_own: Callable[[int], bool]  # whether driftscope's own fork of an agent CLI holds this local port
    calls: int = 0  # that were recorded
    _forks: WeakKeyDictionary[object, bool] = field(default_factory=WeakKeyDictionary[object, bool])

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        call = None
        try:
            upstream, url = self.upstreams.route(admitted_target(request, self.token))
            outbound = self.outbound[upstream]
            headers = [pair for pair in request.headers.items() if pair[0].lower() not in _NOT_SENT_ON]
            own = _Request(request.method, url, headers, await self._content(request))
            call = self._recorded(request, outbound, own)
            reply = await _reply_to(outbound, own, call)
            return await _pass_back(request, reply, call)
        except Refusal as refusal:
            if call:
                call.end(refusal.__cause__)
            return refusal.response()
        finally:
            if call:
                call.end()  # Unless it has ended, the caller hung up.

    async def _content(self, request: web.BaseRequest) -> bytes:
        if request.headers.get("upgrade", "").lower() == "websocket":
            # On this status a client goes over to HTTP at once. On any other it tries again and again.
            raise Refusal(426, "WebSockets are not relayed; use HTTP")
        if (request.content_length or 0) > self.most_bytes:
            raise too_large(self.most_bytes)
        if request.headers.get("expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        pieces: list[bytes] = []
        size = 0
        async for piece in request.content.iter_any():
            size += len(piece)
            if size > self.most_bytes:
                raise too_large(self.most_bytes)
            pieces.append(piece)
        return b"".join(pieces)

    def _recorded(self, request: web.BaseRequest, outbound: Outbound, own: _Request) -> RecordedCall | None:
        if own.method != "POST" or PROBE_HEADER in request.headers:
            return None
        unpacks_too_far = False
        with _recording:
            if self._comes_from_a_fork(request):
                return None
            try:
                call = self.recorder.begin(outbound, own.url, _by_name(request.headers), own.content)
            except TooLarge:
                unpacks_too_far = True
            else:
                self.calls += call is not None
                return call
        if unpacks_too_far:
            raise too_large(self.most_bytes)
        return None

    def _comes_from_a_fork(self, request: web.BaseRequest) -> bool:
        """Finding out takes a look at every process, so it is done once for a connection."""
        connection = request.transport
        if connection and connection not in self._forks:
            self._forks[connection] = self.is_own(connection.get_extra_info("peername")[1])
        return bool(connection and self._forks[connection])


def _by_name(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items() if name.lower() != TOKEN_HEADER}


async def _reply_to(outbound: Outbound, own: _Request, call: RecordedCall | None) -> aiohttp.ClientResponse:
    try:
        if call and (changed := _changed(own, call)):
            reply = await outbound.send(*changed)
            if reply.status not in REFUSING_STATUSES:
                return reply
            async with reply:
                answer = (
                    b"" if "content-encoding" in reply.headers else await reply.content.read(_LOGGED_BYTES)
                )
            call.exchange.give_up_change(f"{reply.status} {answer!r}")
        return await outbound.send(*own)
    except (aiohttp.ClientError, TimeoutError) as error:
        # The error's own text may hold the URL, and so a key.
        raise Refusal(502, f"the upstream did not answer ({type(error).__name__})") from error


def _changed(own: _Request, call: RecordedCall) -> _Request | None:
    with _recording:
        if not (change := call.changed()):
            return None
        url, content, added = change
        kept = [pair for pair in own.headers if pair[0].lower() not in ("content-encoding", *added)]
        return _Request(own.method, url, [*kept, *added.items()], content)
    call.exchange.give_up_change("it could not be written")
    return None


async def _pass_back(
    request: web.BaseRequest, reply: aiohttp.ClientResponse, call: RecordedCall | None
) -> web.StreamResponse:
    headers = [pair for pair in reply.headers.items() if pair[0].lower() not in _OF_ONE_HOP]
    response = web.StreamResponse(status=reply.status, reason=reply.reason, headers=headers)
    # Leaving this block early closes the connection, which tells the provider to stop.
    async with reply:
        try:
            await response.prepare(request)
            if call:
                call.answered(reply.status, reply.headers)
            async for chunk in reply.content.iter_any():
                await response.write(chunk)
                if call:
                    call.feed(chunk)
        except (aiohttp.ClientError, ConnectionError) as error:
            is_upstreams = request.transport is not None and not request.transport.is_closing()
            if call:
                call.end(error if is_upstreams else None)
            if request.transport:
                request.transport.close()  # An orderly end would pass a broken reply off as whole.
    return response
