"""The only places that the proxy reaches, and which of them a request's path means."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from ...core.errors import InputError
from .refusal import Refusal

_NAMED = re.compile(r"([\w-]+)=(.*)", re.ASCII | re.DOTALL)
_VERSION = "/v1"


class Upstream(NamedTuple):
    url: str  # with no slash at its end
    through: str | None  # the network's own HTTP proxy, by the usual variables

    @classmethod
    def at(cls, url: str) -> "Upstream":
        try:
            parts = urlsplit(url)
            is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError as error:
            raise InputError(f"an upstream is not a URL: {error}") from error
        if not is_web or parts.query or parts.fragment or "@" in parts.netloc:
            raise InputError(
                "an upstream is a URL such as https://api.anthropic.com, with no query or password"
            )
        is_local = parts.hostname in ("localhost", "127.0.0.1", "::1")
        through = None if is_local or proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
        return cls(url.rstrip("/"), through)

    def url_for(self, target: str) -> str:
        """Clients differ in whether their base URL ends in /v1, so it may come twice, or not at all."""
        has_version = self.url.endswith(_VERSION)
        if has_version and target.startswith(f"{_VERSION}/"):
            return self.url + target.removeprefix(_VERSION)
        if not has_version and target.partition("?")[0] in ("/messages", "/messages/count_tokens"):
            return self.url + _VERSION + target
        return self.url + target


class Upstreams:
    def __init__(self, given: Sequence[str]) -> None:
        """Each is a URL, or NAME=URL for the paths under /NAME."""
        self.by_name: dict[str, Upstream] = {}
        for text in given:
            named = _NAMED.fullmatch(text)
            name, url = (named[1], named[2]) if named else ("", text)
            if name in self.by_name:
                raise InputError("give each upstream a name of its own, as in --upstream openai=URL")
            self.by_name[name] = Upstream.at(url)

    def route(self, target: str) -> tuple[Upstream, str]:
        """The upstream for a request's path and query, and the URL there."""
        path = unquote(target.partition("?")[0])
        if not target.startswith("/") or ".." in re.split(r"[/\\]", path):
            raise Refusal(400, "send a plain path, as to the provider itself")
        name, _, rest = target[1:].partition("/")
        if name and name in self.by_name:
            upstream, target = self.by_name[name], f"/{rest}"
        elif "" in self.by_name:
            upstream = self.by_name[""]
        else:
            known = ", ".join(f"/{name}" for name in self.by_name)
            raise Refusal(404, f"no upstream has this path; they are under {known}")
        return upstream, upstream.url_for(target)
