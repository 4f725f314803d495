"""OTLP over HTTP, in protobuf and JSON, with the health check and metrics beside it."""

import asyncio
import logging
import socket
import threading
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message

from ..ingest.wire import Signal
from ..listening import Tls
from .intake import RETRY_SECONDS, Intake, Refused
from .status import CODES, retryable, status_of

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_SIGNALS: tuple[Signal, ...] = ("traces", "logs", "metrics")
_STEP = 2**20
_BODY_SECONDS = 30
_WORKERS = 16  # Nearly all of them wait for a commit that they share.
# A client's broken request would otherwise be printed over the monitor's screen.
_logger = logging.getLogger(__name__)
_logger.addHandler(logging.NullHandler())


class Page(NamedTuple):
    """A GET route. `render` gives the status and the text, and runs on a worker thread."""

    render: Callable[[], tuple[int, str]]
    content_type: str = "text/plain; charset=utf-8"
    needs_token: bool = True


class HttpListener:
    def __init__(
        self, intake: Intake, listening: socket.socket, pages: Mapping[str, Page], tls: Tls | None
    ) -> None:
        self._intake = intake
        self.port: int = listening.getsockname()[1]
        app = web.Application()
        for signal in _SIGNALS:
            app.router.add_post(f"/v1/{signal}", partial(self._export, signal))
        for path, page in pages.items():
            app.router.add_get(path, partial(self._page, page))
        self._workers = ThreadPoolExecutor(_WORKERS, "otlp-read")
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="otlp-http", daemon=True)
        self._thread.start()
        self._runner = asyncio.run_coroutine_threadsafe(_serve(app, listening, tls), self._loop).result()

    def stop(self) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._workers.shutdown(wait=False)

    async def _export(self, signal: Signal, request: web.Request) -> web.Response:
        intake, is_json = self._intake, request.content_type == _JSON
        try:
            self._authorise(request)
            if not is_json and request.content_type != _PROTOBUF:
                raise intake.refuse("unsupported", f"Content-Type must be {_PROTOBUF} or {_JSON}")
            if (request.content_length or 0) > intake.most_bytes:
                raise intake.too_large()
            with intake.admitted() as reserve:
                body = await self._body(request, reserve)
                reply = await self._loop.run_in_executor(self._workers, intake.accept, body, signal, is_json)
        except Refused as refused:
            return _refusal(refused, is_json)
        return _reply(reply, is_json)

    async def _body(self, request: web.Request, reserve: Callable[[int], None]) -> bytes:
        encoding = request.headers.get("Content-Encoding", "identity").strip().lower()
        if encoding not in ("gzip", "deflate", "identity", ""):
            raise self._intake.refuse("unsupported", "Content-Encoding must be gzip, deflate or identity")
        inflater = _Inflater() if encoding in ("gzip", "deflate") else None
        pieces: list[bytes] = []
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                async for chunk in request.content.iter_any():
                    if inflater:
                        pieces += inflater.feed(chunk, reserve)
                    else:
                        reserve(len(chunk))
                        pieces.append(chunk)
            if inflater and not inflater.finished:
                raise zlib.error("it is cut short")
        except TimeoutError as error:
            raise self._intake.refuse("busy", f"the body did not arrive in {_BODY_SECONDS} s") from error
        except (zlib.error, HttpProcessingError, ConnectionError) as error:
            raise self._intake.refuse("malformed", f"the {encoding} body cannot be read: {error}") from error
        return b"".join(pieces)

    async def _page(self, page: Page, request: web.Request) -> web.Response:
        try:
            if page.needs_token:
                self._authorise(request)
        except Refused as refused:
            return _refusal(refused, is_json=True)
        status, text = await self._loop.run_in_executor(None, page.render)
        return web.Response(status=status, body=text.encode(), headers={"Content-Type": page.content_type})

    def _authorise(self, request: web.Request) -> None:
        # Any web page can make a browser post to loopback.
        if "Origin" in request.headers:
            raise self._intake.refuse("unauthorised", "requests from web pages are not taken")
        self._intake.authorise(request.headers.get("Authorization"))


class _Inflater:
    """Inflates a step at a time, so that a bomb is refused before its memory is spent."""

    def __init__(self) -> None:
        self._stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
        self.finished = True

    def feed(self, data: bytes, reserve: Callable[[int], None]) -> list[bytes]:
        pieces: list[bytes] = []
        while data or (pieces and len(pieces[-1]) == _STEP and not self.finished):
            if self._stream.eof:
                self._stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # Gzip members may follow each other.
            pieces.append(self._stream.decompress(data, _STEP))
            reserve(len(pieces[-1]))
            self.finished = self._stream.eof
            data = self._stream.unused_data if self.finished else self._stream.unconsumed_tail
        return pieces


async def _serve(app: web.Application, listening: socket.socket, tls: Tls | None) -> web.AppRunner:
    runner = web.AppRunner(app, access_log=None, logger=_logger, auto_decompress=False, shutdown_timeout=2)
    await runner.setup()
    await web.SockSite(runner, listening, ssl_context=tls and tls.context()).start()
    return runner


def _reply(message: Message, is_json: bool, status: int = 200) -> web.Response:
    body = MessageToJson(message, indent=None).encode() if is_json else message.SerializeToString()
    return web.Response(status=status, body=body, content_type=_JSON if is_json else _PROTOBUF)


def _refusal(refused: Refused, is_json: bool) -> web.Response:
    response = _reply(status_of(refused), is_json, CODES[refused.cause][0])
    if retryable(refused):
        response.headers["Retry-After"] = str(RETRY_SECONDS)
    elif refused.cause == "unauthorised":
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
