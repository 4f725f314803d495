"""Requests to one upstream, with nothing added, followed, unpacked or tried again."""

from collections.abc import Iterable, Mapping

import aiohttp
from yarl import URL

_CONNECT_SECONDS = 30
LONGEST_HEADER = 2**16
_OTHERWISE_ADDED = ("accept", "accept-encoding", "content-type", "user-agent")


class Outbound:
    def __init__(self, through: str | None) -> None:
        """To make on the event loop. `through` is the network's own HTTP proxy."""
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            proxy=through,
            cookie_jar=aiohttp.DummyCookieJar(),  # One caller's cookie must not go out with another's call.
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            skip_auto_headers=_OTHERWISE_ADDED,
            auto_decompress=False,
            max_field_size=LONGEST_HEADER,
        )

    async def send(
        self, method: str, url: str, headers: Mapping[str, str] | Iterable[tuple[str, str]], content: bytes
    ) -> aiohttp.ClientResponse:
        address = URL(url, encoded=True)
        return await self._session.request(
            method, address, headers=headers, data=content or None, allow_redirects=False
        )

    async def close(self) -> None:
        await self._session.close()
