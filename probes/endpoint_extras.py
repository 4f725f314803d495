"""The headers and the query that the user adds to every call. Either may hold a secret."""

import os
import re
from urllib.parse import parse_qsl, quote_plus

from ..core.errors import InputError

OWN_HEADERS = "DRIFTSCOPE_API_HEADERS"
OWN_QUERY = "DRIFTSCOPE_API_QUERY"
PUBLIC = ("api-version", "anthropic-beta", "anthropic-version")
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+)\s*:\s*([ -~]+)", re.ASCII)
_SET_BY_CLIENT = ("host", "content-length", "content-type", "transfer-encoding")
# A shorter value is no secret, and hiding it would garble the message around it.
_SHORTEST_SECRET = 4


def own_headers() -> dict[str, str]:
    """With names in lower case. An error never shows the line."""
    headers: dict[str, str] = {}
    for number, line in enumerate(os.environ.get(OWN_HEADERS, "").splitlines(), 1):
        if not line.strip():
            continue
        match = _HEADER.fullmatch(line.strip())
        if match is None:
            raise InputError(f"line {number} of {OWN_HEADERS} is not `Name: value` in plain ASCII")
        name = match[1].lower()
        if name in _SET_BY_CLIENT:
            raise InputError(f"{OWN_HEADERS} cannot set {name}")
        headers[name] = match[2]
    return headers


def own_query() -> dict[str, str]:
    text = os.environ.get(OWN_QUERY, "").strip().removeprefix("?")
    if not text.isprintable() or not all("=" in pair for pair in text.split("&") if pair):
        raise InputError(f"{OWN_QUERY} is not `name=value&name=value`")
    return dict(parse_qsl(text, keep_blank_values=True))


def redacted(text: str, values: dict[str, str]) -> str:
    """A server's message without these header or query values, which it may have echoed."""
    secrets: set[str] = set()
    for name, value in values.items():
        if name not in PUBLIC:
            token = value.rpartition(" ")[2]
            secrets |= {value, token, quote_plus(value), token.replace("/", "\\/")}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[key]")
    return text
