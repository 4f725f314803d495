"""The settings and placements that each provider answers with a 400, by its guides, SDK and error reports.

Most rules go by the model's name, so a test that calls its model "m" meets only those of the API itself.
"""

import re
from itertools import pairwise

from tests.rig import bedrock, interactions
from tests.rig.cache import has_breakpoints

_LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_ADAPTIVE_ONLY = r"claude-(opus-4-[78]|[a-z]+-5)"
_BUDGET_ONLY = r"claude-(3|[a-z]+-4-[015])"
_ALWAYS_THINKS = r"claude-(fable|mythos|(opus|sonnet)-5-[56])"
_OPENAI_REASONER = r"o[134]|gpt-[56]"
_DEEPSEEK = r"deepseek-(v\d|reasoner)"
_LARGEST_OUTPUT = {
    r"claude-3-5": 8192,
    r"gpt-4o": 16_384,
    r"claude-[a-z]+-4-5": 64_000,
    r"claude|gpt": 128_000,
}


def refusal(request):
    """The first reason, or None."""
    rules = {"anthropic": _anthropic, "chat": _chat, "responses": _responses, "gemini": _gemini}
    rules |= {"converse": bedrock.refusals, "interactions": interactions.refusals, "ollama": _chat}
    largest = next((size for name, size in _LARGEST_OUTPUT.items() if re.match(name, request.model)), None)
    if largest and (request.max_tokens or 0) > largest:
        return f"max_tokens is too large: this model writes at most {largest}"
    return next(rules[request.api](request), None)


def thinks(request):
    """False where a model that thinks only when asked was not asked."""
    if re.search(r"claude-(opus|sonnet)-4[-.][678]", request.model):
        if request.api == "anthropic":
            return (request.body.get("thinking") or {}).get("type") in ("adaptive", "enabled")
        return bool(request.effort)
    if re.match(r"gpt-5\.[124](?!\d|-codex)", request.model):
        return request.effort not in (None, "none")
    return True


def _blocks(message):
    found = message.get("content") or message.get("output")
    return found if isinstance(found, list) else []


def _anthropic(request):
    body = request.body
    if "betas" in body:
        yield "betas: Extra inputs are not permitted"
    yield from _claude_thinking(request)
    yield from _missing_betas(request)
    yield from _system_messages(body["messages"])
    if any(tool.get("defer_loading") and tool.get("cache_control") for tool in body.get("tools") or []):
        yield "a tool with defer_loading takes no cache_control"
    edits = [edit["type"] for edit in (body.get("context_management") or {}).get("edits", [])]
    compacted = any(b["type"] == "compaction" for message in body["messages"] for b in _blocks(message))
    on_demand = "compact-2026-09" in request.headers.get("anthropic-beta", "")
    if compacted and "compact_20260112" not in edits and not on_demand:
        yield "compaction blocks require a compact_20260112 edit"


def _claude_thinking(request):
    thinking = request.body.get("thinking") or {}
    kind = thinking.get("type")
    refusers = {"enabled": _ADAPTIVE_ONLY, "adaptive": _BUDGET_ONLY, "disabled": _ALWAYS_THINKS}
    if kind in refusers and re.match(refusers[kind], request.model):
        yield f"thinking.type: {kind} is not supported on this model"
    if kind == "enabled" and thinking["budget_tokens"] >= request.max_tokens:
        yield "max_tokens must be greater than thinking.budget_tokens"
    if request.effort == "xhigh" and re.match(r"claude-[a-z]+-4-[0-6]", request.model):
        yield "this model does not support effort xhigh"
    no_sampling = kind in ("enabled", "adaptive") or re.match(_ADAPTIVE_ONLY, request.model)
    if no_sampling and request.body.get("temperature") not in (None, 1):
        yield "temperature is not supported with thinking, or on this model"


def _missing_betas(request):
    messages = request.body["messages"]
    kinds = {block["type"] for message in messages for block in _blocks(message)}
    needs = {
        "context-management|compact-": "context_management" in request.body,
        "mid-conversation-(output-config|effort)|per-turn-control": any(
            "output_config" in m for m in messages
        ),
        "mid-conversation-system-clear-at": any("clear_at" in message for message in messages),
        "mid-conversation-tool-changes|inline-tools": bool(kinds & {"tool_addition", "tool_removal"}),
    }
    for beta, used in needs.items():
        if used and not re.search(beta, request.headers.get("anthropic-beta", "")):
            yield f"Extra inputs are not permitted without the beta {beta}"


def _system_messages(messages):
    for at, message in enumerate(messages):
        if message["role"] != "system":
            continue
        if not message.get("content"):
            if not message.get("output_config"):
                yield f"messages.{at}: a system message needs content or output_config"
            continue
        before = [other["role"] for other in messages[:at] if other["role"] != "system"][-1:]
        after = [other["role"] for other in messages[at:] if other["role"] != "system"][:1]
        if before != ["user"] or after == ["user"]:
            yield f"messages.{at}: a system message must follow a user's, and be last or precede a reply"
        turn_scoped = message.get("clear_at") == "next_user_message"
        if turn_scoped and any("cache_control" in block for block in _blocks(message)):
            yield f"messages.{at}: a message with clear_at takes no cache_control"


def _openai(request, messages):
    marked = [
        block for message in messages for block in _blocks(message) if "prompt_cache_breakpoint" in block
    ]
    if (marked or "prompt_cache_options" in request.body) and not has_breakpoints(request):
        yield "prompt_cache_breakpoint is not supported on this model"
    if any(block["type"] == "output_text" for block in marked):
        yield "Unknown parameter: prompt_cache_breakpoint"
    if request.model.startswith("gpt-") and any("cache_control" in b for m in messages for b in _blocks(m)):
        yield "Unknown parameter: cache_control"
    if not re.match(_OPENAI_REASONER, request.model):
        return
    unknown = ["max_tokens", "top_k", "chat_template_kwargs"]
    for name in unknown + (["temperature", "top_p"] if request.effort != "none" else []):
        if name in request.body:
            yield f"Unsupported parameter: {name} is not supported with this model"
    dropped = "minimal" if re.match(r"gpt-(5\.|6)", request.model) else None
    if request.effort and (request.effort not in _LEVELS or request.effort == dropped):
        yield f"Unsupported value: this model does not support effort {request.effort}"


def _chat(request):
    messages = request.body["messages"]
    yield from _openai(request, messages)
    if not request.tools:
        return
    if has_breakpoints(request) and request.effort != "none":
        yield "function tools with reasoning are not supported in /v1/chat/completions; use /v1/responses"
    replies = [message for message in messages if message["role"] == "assistant"]
    if re.match(_DEEPSEEK, request.model) and any("reasoning_content" not in reply for reply in replies):
        yield "reasoning_content must be passed back in thinking mode"


def _responses(request):
    items = request.input_items
    yield from _openai(request, items)
    if any(one.get("type") == other.get("type") == "configuration_update" for one, other in pairwise(items)):
        yield "two configuration_update items may not be adjacent"


def _gemini(request):
    if any(not tool or tool.get("functionDeclarations") == [] for tool in request.body.get("tools") or []):
        yield "tools[0].tool_type: one of its fields must be set"
    if request.effort and request.model.startswith("gemini-2"):
        yield "thinking level is not supported for this model"
