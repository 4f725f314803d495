"""A saved conversation's settings, made fit for the model that it is sent to.

A file may come from another model or server, or say nothing of thinking. An attached app's settings are
known to work and are what is being measured, so they never pass through here.
"""

from dataclasses import replace

from .data import Json, obj, string, without
from .forms.catalog import ANTHROPIC, CHAT, GEMINI
from .forms.gemini.keys import omit, pick, put
from .model import Conversation
from .model_names import NO_VERSION, claude_version, gpt_version, is_openai_reasoner
from .servers import Server

_BUDGET = {"type": "enabled", "budget_tokens": 8000}
_SAMPLING = ("temperature", "top_p", "top_k")
_NOT_WHILE_REASONING = (*_SAMPLING, "logprobs", "top_logprobs", "presence_penalty", "frequency_penalty")
_OF_OTHER_SERVERS = (
    "top_k",
    "min_p",
    "repetition_penalty",
    "repeat_penalty",
    "chat_template_kwargs",
    "cache_prompt",
    "cache_control",
    "provider",
    "session_id",
    "usage",
    "thinking",
    "reasoning",
)
_THINKING_KEYS = ("thinking", "reasoning", "reasoning_effort")


def fitted(conversation: Conversation, model: str, server: Server, asks_for_thinking: bool) -> Conversation:
    """`asks_for_thinking`: also of a model that thinks only when asked, unless the file says otherwise."""
    if conversation.form is ANTHROPIC:
        params = _for_anthropic(conversation.params, model, server, asks_for_thinking)
    elif conversation.form is GEMINI:
        params = _for_gemini(conversation.params, model, asks_for_thinking)
    else:
        params = _for_openai(conversation, model, server, asks_for_thinking)
    return replace(conversation, params=params | {"model": model})


def _for_anthropic(params: Json, model: str, server: Server, asks_for_thinking: bool) -> Json:
    version = claude_version(model)
    if asks_for_thinking and not params.get("thinking"):
        params = without(params, *_SAMPLING) | {"thinking": {"type": "adaptive"}}
    kind = obj(params.get("thinking")).get("type")
    if kind == "adaptive" and (not server.takes("adaptive thinking") or (version and version < (4, 6))):
        return _with_claude_effort(params, None) | {"thinking": _BUDGET}
    if version is None:
        return params
    if version < (4, 7):
        return _with_claude_effort(params, "high") if ANTHROPIC.effort(params) == "xhigh" else params
    params = without(params, *_SAMPLING)
    if kind == "enabled":
        return params | {"thinking": {"type": "adaptive"}}
    always_thinks = "fable" in model or "mythos" in model or (version >= (5, 5) and "haiku" not in model)
    if kind == "disabled" and always_thinks:
        return _with_claude_effort(params, "low") | {"thinking": {"type": "adaptive"}}
    return params


def _with_claude_effort(params: Json, effort: str | None) -> Json:
    config = without(obj(params.get("output_config")), "effort") | ({"effort": effort} if effort else {})
    return without(params, "output_config") | ({"output_config": config} if config else {})


def _for_gemini(params: Json, model: str, asks_for_thinking: bool) -> Json:
    config = obj(pick(params, "generationConfig"))
    thinking = obj(pick(config, "thinkingConfig"))
    if not thinking and not asks_for_thinking:
        return params
    thinking = thinking or {"includeThoughts": True}
    if "gemini-2" in model:
        thinking = omit(thinking, "thinkingLevel")  # Levels came with Gemini 3.
    return put(params, "generationConfig", put(config, "thinkingConfig", thinking))


def _for_openai(conversation: Conversation, model: str, server: Server, asks_for_thinking: bool) -> Json:
    form, params = conversation.form, conversation.params
    own = effort = form.effort(params)
    if form is CHAT and is_openai_reasoner(model) and server.operator != "openrouter":
        params = _as_openai_names_them(params)
    if asks_for_thinking and not own and not (form is CHAT and any(map(params.get, _THINKING_KEYS))):
        effort = _effort_that_starts_thinking(model)
    elif own and is_openai_reasoner(model) and model != conversation.model:
        effort = _nearest_effort(own, model)
    if effort != form.effort(params):
        params = form.with_effort(params, string(effort))
    if effort != own or (is_openai_reasoner(model) and effort != "none"):
        params = without(params, *_NOT_WHILE_REASONING)
    return params


def _as_openai_names_them(params: Json) -> Json:
    """Of a Chat request that was written for another server."""
    limit = {"max_completion_tokens": params["max_tokens"]} if params.get("max_tokens") else {}
    return limit | without(params, "max_tokens", *_OF_OTHER_SERVERS)


def _effort_that_starts_thinking(model: str) -> str | None:
    """None for a model that thinks unasked, and for one that we do not know."""
    if is_openai_reasoner(model) and (5, 1) <= (gpt_version(model) or NO_VERSION) < (5, 5):
        return "medium"
    return "high" if (3, 7) <= (claude_version(model) or NO_VERSION) < (5, 0) else None


def _nearest_effort(effort: str, model: str) -> str:
    version = gpt_version(model) or NO_VERSION
    if effort == "minimal" and version != (5, 0):
        return "low"
    if effort == "none" and (version < (5, 1) or "astra" in model):
        return "low"
    if effort in ("xhigh", "max") and version < (5, 2):
        return "high"
    return "xhigh" if effort == "max" and version < (5, 6) else effort
