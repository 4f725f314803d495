"""What a form needs to know to finish the body of a question."""

from typing import NamedTuple

from ...core.subject import Question
from ..data import Json
from ..servers import Server

# Every current hosted reasoning model takes the first. The second is Anthropic's advice at these efforts.
_USUAL = 32_000
_BY_EFFORT = {"xhigh": 64_000, "max": 64_000}
_LAST_RESORT_LIMIT = 16_000
_ROUTING_KEY = "driftscope-probe"


def enough_for(effort: str | None) -> int:
    return _BY_EFFORT.get(effort or "", _USUAL)


class Asking(NamedTuple):
    question: Question
    server: Server
    whole: Json  # the conversation's own request, whatever the view
    effort: str | None
    tools: list[Json]  # those on offer

    def output_limit(self, own: int | None, needed: bool = False) -> int | None:
        """Thinking counts toward it, so an app's own is often too low. None leaves it to the server.

        `needed`: there must be one, or else the server's default is low.
        """
        if self.question.max_tokens:
            return self.question.max_tokens
        is_replay = self.question.text is None
        if (own and is_replay) or not (own or needed):
            return own
        enough = enough_for(self.effort)
        if own and own >= enough:
            return own
        return enough if self.server.takes("higher limit") else None

    def claude_limit(self, own: int | None, budget: int | None) -> int:
        """Claude needs one, and it has to be above any budget for thinking."""
        limit = self.output_limit(own, needed=True) or own or _LAST_RESORT_LIMIT
        if budget and limit <= budget:
            return budget + min(limit, _LAST_RESORT_LIMIT)
        return limit

    def on_one_host(self, body: Json) -> Json:
        """OpenRouter picks a model's host by the opening messages, which differ between the arms."""
        if self.server.operator != "openrouter" or body.get("session_id") or body.get("prompt_cache_key"):
            return body
        return body | {"session_id": _ROUTING_KEY}
