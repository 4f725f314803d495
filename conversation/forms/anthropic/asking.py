"""A question's body for Anthropic Messages."""

from ...data import Json, count, obj, objs, string, without
from .. import claude_cache
from ..question import Asking

_MESSAGE_KEYS = ("role", "content", "output_config", "clear_at")
# Tool types that act only if the caller runs them. A tool search reads the definitions and no more.
_HARMLESS_TOOLS = (
    "custom",
    "bash_",
    "text_editor_",
    "computer_",
    "browser_",
    "memory_",
    "wait_",
    "tool_search_",
)


def finished(body: Json, asking: Asking) -> Json:
    question = asking.question
    budget = count(obj(body.get("thinking")).get("budget_tokens"))
    limit = asking.claude_limit(count(body.get("max_tokens")), budget)
    body = _without_compacting(body) | {"max_tokens": limit}
    sent = [{key: one[key] for key in _MESSAGE_KEYS if key in one} for one in objs(body["messages"])]
    body["messages"] = sent
    if question.text is not None and "output_config" in body:
        body["output_config"] = without(obj(body["output_config"]), "format")
    # Another tool choice than the app's misses its cached messages, so one that forces nothing stays.
    if obj(choice := asking.whole.get("tool_choice")).get("type") in ("auto", "none"):
        body["tool_choice"] = choice
    if body.get("mcp_servers") or not all(map(_is_harmless, asking.tools)):
        body["tool_choice"] = {"type": "none"}
    if not asking.server.takes("cache mark"):
        return body
    prompts = [place for place, message in enumerate(sent) if message.get("role") == "user"]
    shared = prompts[-1] if question.text else len(sent)
    return claude_cache.marked(body, shared, claude_cache.lasts_an_hour(asking.whole))


def _is_harmless(tool: Json) -> bool:
    return (string(tool.get("type")) or "custom").startswith(_HARMLESS_TOOLS)


def _without_compacting(body: Json) -> Json:
    """Edits that clear old results or thinking stay, since they decide what the model sees."""
    blocks = (block for message in objs(body["messages"]) for block in objs(message.get("content")))
    was_compacted = any(block.get("type") == "compaction" for block in blocks)
    edits: list[Json] = []
    for edit in objs(obj(body.get("context_management")).get("edits")):
        if not string(edit.get("type")).startswith("compact"):
            edits.append(edit)
        elif was_compacted:
            # The API refuses its own summary without this edit. The pause tells us if it compacts again.
            edits.append(edit | {"pause_after_compaction": True})
    rest = without(body, "context_management")
    return rest | {"context_management": {"edits": edits}} if edits else rest
