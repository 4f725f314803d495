"""What a request's headers tell of its caller: the session, and the kind of key."""

from collections.abc import Mapping, Sequence
from urllib.parse import parse_qs

from ...conversation.data import Json, obj, objs
from ...core.cli_headers import CliHeaders
from ..shim.posting import BETA_HEADER, Endpoint
from ..shim.scope import Scope

OWN_HEADERS = ("x-driftscope-session", "x-driftscope-thread", "x-driftscope-hard")
_SESSION, _THREAD, _HARD = OWN_HEADERS
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
_SUBSCRIPTION_HOSTS = ("chatgpt.com", "cloudcode-pa.googleapis.com", "githubcopilot.com")
_ASIDE = "aside"


def scope_of(headers: Mapping[str, str], endpoint: Endpoint, body: Json, clis: Sequence[CliHeaders]) -> Scope:
    """`headers` have names in lower case, here and below."""
    said = Scope(
        session=headers.get(_SESSION) or headers.get("x-session-id"),
        thread=headers.get(_THREAD, ""),
        hard=headers.get(_HARD),
        credential=0 if is_subscription(headers, endpoint) else _credential(headers, endpoint),
    )
    for cli in clis:
        if (named := cli.session_in(headers)) and _SESSION not in headers:
            session, thread = named
            thread = thread or (_ASIDE if _is_aside(endpoint, body) else "")
            return said._replace(session=session, thread=thread, provisional=True)
    return said


def is_subscription(headers: Mapping[str, str], endpoint: Endpoint) -> bool:
    """Whether the call is paid for by a plan, whose terms let only the maker's own program use its token."""
    return (
        "chatgpt-account-id" in headers
        or "oauth-" in headers.get(BETA_HEADER, "")
        or any("sk-ant-oat" in headers.get(name, "") for name in _KEY_HEADERS)
        or (endpoint.url.hostname or "").endswith(_SUBSCRIPTION_HOSTS)
    )


def _credential(headers: Mapping[str, str], endpoint: Endpoint) -> int:
    in_query = parse_qs(endpoint.url.query).get("key", ()) if endpoint.url.query else ()
    return hash((endpoint.url.netloc, *map(headers.get, _KEY_HEADERS), *in_query))


def _is_aside(endpoint: Endpoint, body: Json) -> bool:
    """An agent CLI asks for a title and the like under the session's id, with no tools or in a set format."""
    form = endpoint.form
    formats = (obj(obj(body.get(key)).get("format")).get("type") for key in ("text", "output_config"))
    return "json_schema" in formats or not form.offered_tools(body, objs(body.get(form.key)))
