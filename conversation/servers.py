"""The server that a question goes to: who runs it, and which of our additions to a request it refuses."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from ..core.subject import Reply
from .failures import Rejected

Request = TypeVar("Request")
Operator = Literal["openai", "openrouter"]
Addition = Literal["adaptive thinking", "cache mark", "higher limit", "responses"]
_OPERATORS: dict[str, Operator] = {
    "api.openai.com": "openai",
    "azure.com": "openai",
    "openrouter.ai": "openrouter",
}
_COMPLAINTS: dict[Addition, re.Pattern[str]] = {
    "adaptive thinking": re.compile("adaptive"),
    "cache mark": re.compile("cache_control|prompt_cache_breakpoint|cachePoint|prompt caching"),
    "higher limit": re.compile(
        r"max\w*tokens|(maximum|output|completion) tokens|context length", re.IGNORECASE
    ),
}
_NO_SUCH_ROUTE = (404, 405, 501)


@dataclass(frozen=True)
class Server:
    operator: Operator | None = None
    refused: frozenset[Addition] = frozenset()

    def takes(self, addition: Addition) -> bool:
        return addition not in self.refused

    def refusing(self, *additions: Addition) -> "Server":
        return replace(self, refused=self.refused.union(additions))


ANY_SERVER = Server()


def operator_of(host: str | None) -> Operator | None:
    return next((name for domain, name in _OPERATORS.items() if f".{host}".endswith(f".{domain}")), None)


class Negotiation:
    """Sends a request again without an addition that the server rejects. A rejection costs nothing."""

    def __init__(self, server: Server) -> None:
        self._server = server

    def ask(
        self, build: Callable[[Server], Request], send: Callable[[Request], Reply], is_trial: bool = False
    ) -> Reply:
        """In a trial of a remedy, a rejection is an answer and no failure."""
        server = self._server
        while True:
            request = build(server)
            try:
                reply = send(request)
            except Rejected as rejection:
                plainer = (server.refusing(addition) for addition in _blamed(rejection))
                server = next((other for other in plainer if build(other) != request), None)
                if server is None and is_trial:
                    return Reply(status="refused", detail=str(rejection), input_tokens=0, output_tokens=0)
                if server is None:
                    raise
            else:
                # Only a reply proves that the addition was at fault, so only then is that remembered.
                self._server = self._server.refusing(*server.refused)
                return reply


def _blamed(rejection: Rejected) -> list[Addition]:
    if rejection.status in _NO_SUCH_ROUTE:
        return ["responses"]
    return [addition for addition, complaint in _COMPLAINTS.items() if complaint.search(rejection.body)]
