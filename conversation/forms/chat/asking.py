"""A question's body."""

from ...data import Json, count, string, without
from ...model_names import is_claude, is_openai_reasoner
from .. import claude_cache, openai_cache
from ..base import Form
from ..question import Asking

_CHAT_LIMITS = ("max_completion_tokens", "max_tokens")


def finished(form: Form, body: Json, asking: Asking) -> Json:
    model = string(body.get("model"))
    body = without(body, "web_search_options")
    body["messages"] = [without(message, "usage", "timestamp") for message in body["messages"]]
    is_openai = asking.server.operator == "openai" or is_openai_reasoner(model)
    usual_key = "max_completion_tokens" if is_openai else "max_tokens"
    key = next((key for key in _CHAT_LIMITS if body.get(key)), usual_key)
    limit = asking.output_limit(count(body.get(key)), needed=is_claude(model))
    body = without(body, *_CHAT_LIMITS)
    if limit:
        body[key] = limit
    body = openai_cache.with_breakpoint(asking.on_one_host(body), form, asking)
    if not is_claude(model) or not asking.server.takes("cache mark"):
        return body
    shared = len(body["messages"]) - (asking.question.text is not None)
    return claude_cache.marked(body, shared, claude_cache.lasts_an_hour(asking.whole))
