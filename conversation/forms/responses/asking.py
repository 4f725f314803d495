"""A question's body."""

from ...data import Json, count, obj, objs, without
from .. import openai_cache
from ..base import Form
from ..question import Asking
from .updates import UPDATE

_CALLER_RUNS = (
    "function",
    "custom",
    "namespace",
    "local_shell",
    "apply_patch",
    "computer",
    "computer_use_preview",
)


def finished(form: Form, body: Json, asking: Asking) -> Json:
    limit = asking.output_limit(count(body.get("max_output_tokens")))
    body = without(body, "context_management", "max_output_tokens") | {"store": False}
    if limit:
        body["max_output_tokens"] = limit
    if asking.question.text is not None:
        body = _free_text(body)
    if not all(map(_caller_runs, asking.tools)):
        body["tool_choice"] = "none"  # The provider itself would run the others.
    return openai_cache.with_breakpoint(asking.on_one_host(body), form, asking)


def _caller_runs(tool: Json) -> bool:
    if tool.get("type") == "shell":
        return obj(tool.get("environment")).get("type") == "local"
    return tool.get("type") in _CALLER_RUNS


def _free_text(body: Json) -> Json:
    """Without an output format, whether the request or an update in its history sets one."""
    plain_text = {"text": {"format": {"type": "text"}}}
    items = [
        item | plain_text if item.get("type") == UPDATE and "text" in item else item
        for item in objs(body["input"])
    ]
    text = {"text": without(obj(body["text"]), "format")} if "text" in body else {}
    return body | text | {"input": items}
