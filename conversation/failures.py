"""What a provider's error or a repeated reply means to whoever asked."""

import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from ..core.errors import Unavailable
from ..core.subject import QuotaExhausted, Reply, Retryable
from ..core.text import digest, one_line
from .data import array, as_text, obj, string

_OUT_OF_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credits|funds)|credit balance|billing_|PerDay"
    r"|usage limit|spend(ing)? limit",
    re.IGNORECASE,
)
_REJECTING = (400, 404, 405, 422, 501)
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
_CACHE_STATUS = ("x-cache", "helicone-cache", "cf-aig-cache-status", "x-portkey-cache-status")
NO_CACHE = {"cache-control": "no-cache", "cf-aig-skip-cache": "true"}


class Rejected(Unavailable):
    """The server will not take this request, however often it is sent."""

    def __init__(self, message: str, status: int, body: str) -> None:
        super().__init__(message)
        self.status = status
        self.body = body


def failure(who: str, status: int, body: object, headers: Mapping[str, str]) -> Unavailable:
    """The error for an HTTP failure. `headers` have lower-case names."""
    whole = as_text(body)
    error = obj((array(body) or [body])[0])
    said = obj(error.get("error")).get("message") or error.get("message") or error.get("error")
    # OpenRouter's own message only says that the model's host failed.
    said = string(obj(obj(error.get("error")).get("metadata")).get("raw")) or said
    message = f"{who} answered {status}: {one_line(string(said) or whole, 400)}"
    if status == 402 or (status in (400, 403, 429) and _OUT_OF_CREDIT.search(whole)):
        return QuotaExhausted(message)
    passing = status in (408, 409, 429) or (status >= 500 and status != 501)
    if passing and headers.get("x-should-retry") != "false":
        return Retryable(message, _retry_after(headers, whole))
    return Rejected(message, status, whole) if status in _REJECTING else Unavailable(message)


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    from email.utils import parsedate_to_datetime

    stated = headers.get("retry-after") or (match[1] if (match := _RETRY_DELAY.search(body)) else "")
    for text, unit in ((headers.get("retry-after-ms", ""), 0.001), (stated, 1)):
        if re.fullmatch(r"\d{1,9}(\.\d+)?", text):
            return float(text) * unit
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(stated).timestamp() - time.time(), 0)
    return None


class Repeats:
    """Tells a reply that a cache gave from one that the model gave."""

    def __init__(self) -> None:
        self._seen: dict[str, str] = {}
        self._ids_unique = True
        self._lock = threading.Lock()

    def checked(self, reply: Reply, request: str, headers: Mapping[str, str]) -> Reply:
        hit = any("hit" in headers.get(name, "").lower() for name in _CACHE_STATUS)
        if hit or self._repeated(reply, request):
            return replace(reply, status="cached", detail="a cache answered in the model's place")
        return reply

    def _repeated(self, reply: Reply, request: str) -> bool:
        if not reply.response_id:
            return False
        exchange = digest(request, reply.text, reply.reasoning, str(reply.output_tokens))
        with self._lock:
            earlier = self._seen.get(reply.response_id)
            self._seen[reply.response_id] = exchange
            # Some servers give every reply the same id, which then proves nothing.
            self._ids_unique &= earlier in (None, exchange)
            return self._ids_unique and earlier is not None
