"""The proxy's listener, on an event loop of its own."""

import asyncio
import logging
import ssl
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from aiohttp import web

from ...core.cli_headers import CliHeaders
from ...core.errors import InputError, Unavailable
from ...core.settings import DEFAULT_LIMITS
from .. import listening
from ..shim.runtime import Shim
from .outbound import LONGEST_HEADER, Outbound
from .recording import Recorder
from .relay import Relay
from .upstreams import Upstreams

TOKEN_VARIABLE = "DRIFTSCOPE_PROXY_TOKEN"
_WAITING_CONNECTIONS = 1024
_SECONDS_TO_FINISH = 2
# A client's broken request is no news, and its log line could hold a key.
_logger = logging.getLogger(__name__)
_logger.addHandler(logging.NullHandler())


@dataclass(frozen=True, kw_only=True)
class ProxyOptions:
    upstreams: Upstreams
    listen: str
    token: str | None = None
    tls: ssl.SSLContext | None = None
    most_bytes: int = DEFAULT_LIMITS.proxy_request_bytes
    clis: Sequence[CliHeaders] = ()
    is_own: Callable[[int], bool] = lambda _port: False  # see Relay


class Proxy:
    """It serves inside `with`."""

    def __init__(self, shim: Shim, options: ProxyOptions) -> None:
        host, port = listening.parse_address(options.listen)
        if not (listening.is_loopback(host) or options.token):
            raise InputError(
                f"listening on {options.listen} would let other machines in; set {TOKEN_VARIABLE}"
            )
        try:
            self._socket = listening.bind(host, port)
        except OSError as error:
            raise Unavailable(f"cannot listen on {options.listen}: {listening.cause_of(error)}") from error
        self._shim = shim
        self._options = options
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="driftscope-proxy", daemon=True)
        self.url = f"{'https' if options.tls else 'http'}://{listening.address_of(self._socket)}"

    @property
    def calls(self) -> int:
        """How many model calls it has recorded."""
        return self._relay.calls

    def __enter__(self) -> "Proxy":
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self) -> None:
        options = self._options
        self._relay = Relay(
            upstreams=options.upstreams,
            outbound={one: Outbound(one.through) for one in set(options.upstreams.by_name.values())},
            recorder=Recorder(self._shim, options.clis, options.most_bytes),
            token=options.token,
            most_bytes=options.most_bytes,
            is_own=options.is_own,
        )
        server = web.Server(
            self._relay.handle,
            handler_cancellation=True,
            access_log=None,
            logger=_logger,
            auto_decompress=False,
            max_field_size=LONGEST_HEADER,
        )
        self._runner = web.ServerRunner(server, shutdown_timeout=_SECONDS_TO_FINISH)
        await self._runner.setup()
        site = web.SockSite(self._runner, self._socket, ssl_context=options.tls, backlog=_WAITING_CONNECTIONS)
        await site.start()

    async def _stop(self) -> None:
        await self._runner.cleanup()
        for outbound in self._relay.outbound.values():
            await outbound.close()
