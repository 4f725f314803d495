"""Who may use the proxy: programs on this machine, or those that have its token. Never a web page."""

import hmac

from aiohttp import web

from ..listening import is_loopback
from .refusal import Refusal

TOKEN_HEADER = "x-driftscope-token"


def admitted_target(request: web.BaseRequest, token: str | None) -> str:
    """The request's path and query, without the token if that came as the path's first part."""
    headers = request.headers
    if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
        raise Refusal(403, "requests from web pages are not taken")
    target = request.raw_path
    if token is None:
        # A page can also reach loopback under a name of its own, and is then of the same origin.
        if not is_loopback(_host_name(headers.get("host", "localhost"))):
            raise Refusal(403, "call it as 127.0.0.1 or localhost, or start it with a token")
        return target
    first, _, rest = target[1:].partition("/")
    if _is_token(first, token):
        return f"/{rest}"
    if _is_token(headers.get(TOKEN_HEADER, ""), token):
        return target
    raise Refusal(401, f"send the token as {TOKEN_HEADER}, or begin the path with it")


def _host_name(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0].lower()


def _is_token(given: str, token: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), token.encode())
