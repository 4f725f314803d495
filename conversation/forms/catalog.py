"""All the forms, and telling them apart."""

from collections.abc import Sequence
from functools import lru_cache

from ..data import Json, objs, string
from .anthropic.form import Anthropic
from .anthropic.system import TOOL_CHANGES
from .base import Form, FormName
from .chat.form import Chat
from .converse.form import Converse
from .gemini.form import Gemini
from .interactions.form import Interactions
from .responses.form import Responses
from .responses.updates import SETTING_ITEMS

CHAT = Chat()
RESPONSES = Responses()
ANTHROPIC = Anthropic()
GEMINI = Gemini()
CONVERSE = Converse()
INTERACTIONS = Interactions()
# A reply of Converse has `output` too, so Responses comes after it.
FORMS: dict[FormName, Form] = {
    form.name: form for form in (CHAT, GEMINI, CONVERSE, INTERACTIONS, RESPONSES, ANTHROPIC)
}

RESPONSES_ITEMS = ("reasoning", "compaction", "item_reference", *SETTING_ITEMS)
_ANTHROPIC_BLOCKS = ("thinking", "redacted_thinking", "image", "document", "search_result", "compaction")
_ANTHROPIC_PARAMS = ("system", "betas", "output_config", "context_management", "speed")


@lru_cache(maxsize=256)
def form_at(path: str) -> Form | None:
    """That of the requests which are posted to this path of a URL."""
    return next((form for form in FORMS.values() if form.path.search(path)), None)


def form_of_reply(body: Json) -> Form | None:
    return next((form for form in FORMS.values() if form.reply_key in body), None)


def is_responses_item(message: Json) -> bool:
    kind = string(message.get("type"))
    return kind in RESPONSES_ITEMS or kind.endswith(("_call", "_call_output"))


def form_of(messages: Sequence[Json], params: Json) -> Form:
    """Plain text messages are valid in several forms, and read as Chat."""
    for message in messages:
        if "parts" in message:
            return GEMINI
        if is_responses_item(message):
            return RESPONSES
        if message.get("tool_calls") or message.get("role") == "tool":
            return CHAT
        if "output_config" in message or "clear_at" in message:
            return ANTHROPIC
        for block in objs(message.get("content")):
            kind = string(block.get("type"))
            if kind in _ANTHROPIC_BLOCKS or kind.endswith(("tool_use", "tool_result", *TOOL_CHANGES)):
                return ANTHROPIC
            if kind in ("input_text", "output_text", "input_image", "input_file"):
                return RESPONSES
    own_tools = any("input_schema" in tool for tool in objs(params.get("tools")))
    thinks = "thinking" in params and not string(params.get("model")).startswith("deepseek")
    return ANTHROPIC if own_tools or thinks or any(name in params for name in _ANTHROPIC_PARAMS) else CHAT
