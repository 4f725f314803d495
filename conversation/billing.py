"""The settings of a request that change what it costs."""

from ..core.subject import Tier
from .bodies.claude_cache import lasts_an_hour
from .data import string
from .forms.catalog import ANTHROPIC, CHAT
from .forms.gemini import pick
from .model import Conversation

# OpenAI takes `fast` as another name for `priority`. Its `ultrafast` is dearer than both.
_SERVICE_TIERS: dict[str, Tier] = {"priority": "priority", "fast": "priority", "ultrafast": "fast"}


def tier(conversation: Conversation) -> Tier | None:
    if conversation.params.get("speed") == "fast":
        return "fast"
    return _SERVICE_TIERS.get(string(pick(conversation.params, "serviceTier")).lower())


def hour_cache(conversation: Conversation) -> bool:
    return conversation.form in (ANTHROPIC, CHAT) and lasts_an_hour(conversation.body())
