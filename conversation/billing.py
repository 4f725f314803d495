"""The settings of a request that change what it costs."""

from ..core.subject import Tier
from .data import obj, string
from .forms.catalog import ANTHROPIC, CHAT
from .forms.claude_cache import lasts_an_hour
from .forms.gemini.keys import pick
from .model import Conversation

# OpenAI takes `fast` as another name for `priority`. Its `ultrafast` is dearer than both.
_SERVICE_TIERS: dict[str, Tier] = {"priority": "priority", "fast": "priority", "ultrafast": "fast"}


def tier(conversation: Conversation) -> Tier | None:
    if conversation.params.get("speed") == "fast":
        return "fast"
    asked = pick(conversation.params, "serviceTier")
    return _SERVICE_TIERS.get(string(obj(asked).get("type") or asked).lower())


def hour_cache(conversation: Conversation) -> bool:
    return conversation.form in (ANTHROPIC, CHAT) and lasts_an_hour(conversation.body())
