"""The output limit of a question. Thinking counts toward it, so an app's own is often too low."""

from ...core.subject import Question
from ..servers import Server

# Every current hosted reasoning model takes the first. The second is Anthropic's advice at these efforts.
_USUAL = 32_000
_BY_EFFORT = {"xhigh": 64_000, "max": 64_000}


def enough_for(effort: str | None) -> int:
    return _BY_EFFORT.get(effort or "", _USUAL)


def output_limit(
    own: int | None, question: Question, effort: str | None, server: Server, needed: bool = False
) -> int | None:
    """None leaves it to the server. `needed`: there must be one, or else the server's default is low."""
    if question.max_tokens:
        return question.max_tokens
    is_replay = question.text is None
    if (own and is_replay) or not (own or needed):
        return own
    enough = enough_for(effort)
    if own and own >= enough:
        return own
    return enough if server.takes("higher limit") else None
