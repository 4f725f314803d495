"""A question's body for Chat Completions and for Responses."""

from ...core.subject import Question
from ..data import Json, count, obj, objs, string, without
from ..forms.catalog import CHAT, RESPONSES
from ..forms.responses_updates import UPDATE
from ..model import Conversation
from ..model_names import is_claude, is_openai_reasoner
from ..servers import Server
from . import claude_cache, openai_cache
from .output_limit import output_limit

_CHAT_LIMITS = ("max_completion_tokens", "max_tokens")
_CALLER_RUNS = (
    "function",
    "custom",
    "namespace",
    "local_shell",
    "apply_patch",
    "computer",
    "computer_use_preview",
)
_ROUTING_KEY = "driftscope-probe"


def chat(body: Json, question: Question, whole: Conversation, server: Server) -> Json:
    model = string(body.get("model"))
    body = without(body, "web_search_options")
    body[CHAT.key] = [without(message, "usage", "timestamp") for message in body[CHAT.key]]
    is_openai = server.operator == "openai" or is_openai_reasoner(model)
    usual_key = "max_completion_tokens" if is_openai else "max_tokens"
    key = next((key for key in _CHAT_LIMITS if body.get(key)), usual_key)
    limit = output_limit(count(body.get(key)), question, whole.effort, server, needed=is_claude(model))
    body = without(body, *_CHAT_LIMITS)
    if limit:
        body[key] = limit
    body = _with_breakpoint(_on_one_host(body, server), question, whole, server)
    if not is_claude(model) or not server.takes("cache mark"):
        return body
    shared = len(body[CHAT.key]) - (question.text is not None)
    return claude_cache.marked(body, shared, claude_cache.lasts_an_hour(whole.body()))


def responses(body: Json, question: Question, whole: Conversation, server: Server) -> Json:
    limit = output_limit(count(body.get("max_output_tokens")), question, whole.effort, server)
    body = without(body, "context_management", "max_output_tokens") | {"store": False}
    if limit:
        body["max_output_tokens"] = limit
    if question.text is not None:
        body = _free_text(body)
    if not all(map(_caller_runs, whole.offered_tools)):
        body["tool_choice"] = "none"  # The provider itself would run the others.
    return _with_breakpoint(_on_one_host(body, server), question, whole, server)


def _caller_runs(tool: Json) -> bool:
    if tool.get("type") == "shell":
        return obj(tool.get("environment")).get("type") == "local"
    return tool.get("type") in _CALLER_RUNS


def _free_text(body: Json) -> Json:
    """Without an output format, whether the request or an update in its history sets one."""
    plain_text = {"text": {"format": {"type": "text"}}}
    items = [
        item | plain_text if item.get("type") == UPDATE and "text" in item else item
        for item in objs(body[RESPONSES.key])
    ]
    text = {"text": without(obj(body["text"]), "format")} if "text" in body else {}
    return body | text | {RESPONSES.key: items}


def _on_one_host(body: Json, server: Server) -> Json:
    """OpenRouter picks a model's host by the opening messages, which differ between the arms."""
    if server.operator != "openrouter" or body.get("session_id") or body.get("prompt_cache_key"):
        return body
    return body | {"session_id": _ROUTING_KEY}


def _with_breakpoint(body: Json, question: Question, whole: Conversation, server: Server) -> Json:
    if not openai_cache.takes_breakpoints(whole.body(), whole.form, string(body.get("model")), server):
        return openai_cache.unmarked(body, whole.form)
    # Every replay of a view is the same request, so the automatic breakpoint serves it.
    return openai_cache.marked(body, whole.form) if question.text else body
