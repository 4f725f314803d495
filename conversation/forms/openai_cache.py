"""OpenAI's `prompt_cache_breakpoint`. From GPT-5.6 on, an entry is written only at a breakpoint.

The automatic one is at the end of the question, where it serves no other question.
"""

from ..data import Json, obj, objs, string, without
from ..model_names import caches_at_breakpoints, gpt_version, is_claude
from ..servers import Server
from .base import Form
from .question import Asking

_MARK = "prompt_cache_breakpoint"
_OPTIONS = "prompt_cache_options"
# `instructions`, tools and a reply's text take no breakpoint, so this text before the question carries it.
_LEAD_IN = "Message:\n"
_LISTS = ("content", "output")


def with_breakpoint(body: Json, form: Form, asking: Asking) -> Json:
    if not _takes_breakpoints(asking.whole, form, string(body.get("model")), asking.server):
        return _unmarked(body, form)
    # Every replay of a view is the same request, so the automatic breakpoint serves it.
    return _marked(body, form) if asking.question.text else body


def _takes_breakpoints(whole: Json, form: Form, model: str, server: Server) -> bool:
    """Earlier models and many other servers refuse them. `whole` is the conversation's own request."""
    version = gpt_version(model)
    if not server.takes("cache mark") or (version and not caches_at_breakpoints(model)):
        return False
    if _OPTIONS in whole or any(map(_has_breakpoint, objs(whole[form.key]))):
        return True
    if is_claude(model):
        # OpenRouter turns a breakpoint into Claude's own mark.
        return form.name == "responses" and server.operator == "openrouter"
    return bool(version and server.operator)


def _marked(body: Json, form: Form) -> Json:
    """With a breakpoint just before the question, which is the last message."""
    *context, question = body[form.key]
    kind = "input_text" if form.name == "responses" else "text"
    content = [
        {"type": kind, "text": _LEAD_IN, _MARK: {"mode": "explicit"}},
        {"type": kind, "text": string(question["content"])},
    ]
    # The other options would write dearer entries, or ask for no reply at all.
    mode = obj(body.get(_OPTIONS)).get("mode")
    options = {_OPTIONS: {"mode": mode}} if mode else {}
    return without(body, _OPTIONS) | options | {form.key: [*context, question | {"content": content}]}


def _unmarked(body: Json, form: Form) -> Json:
    return without(body, _OPTIONS) | {form.key: [_without_breakpoints(one) for one in body[form.key]]}


def _has_breakpoint(message: Json) -> bool:
    return any(_MARK in block for key in _LISTS for block in objs(message.get(key)))


def _without_breakpoints(message: Json) -> Json:
    if not _has_breakpoint(message):
        return message
    lists = {key: objs(message.get(key)) for key in _LISTS}
    return message | {key: [without(b, _MARK) for b in blocks] for key, blocks in lists.items() if blocks}
