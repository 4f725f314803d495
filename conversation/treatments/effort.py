"""`effort`: another level for one conversation, set where that leaves the prompt cache whole."""

from dataclasses import replace

from ..data import Json
from ..forms.catalog import ANTHROPIC, RESPONSES
from ..forms.responses.updates import UPDATE
from ..model import Conversation
from ..model_names import NO_VERSION, claude_version, gpt_version, is_claude, is_gemini

_FIRST_CLAUDE_BY_MESSAGE = (5, 5)
_FIRST_GPT_BY_MESSAGE = (6, 0)
_HIGHER = {"none": "medium", "minimal": "medium", "low": "high", "medium": "high", "xhigh": "max"}


def higher_than(effort: str | None, model: str | None) -> str | None:
    """None at the top, and where no level is named: naming one can lower it."""
    if effort != "high":
        return _HIGHER.get(effort or "")
    if is_gemini(model or ""):
        return None
    return "max" if is_claude(model or "") else "xhigh"


def is_set_by_message(conversation: Conversation) -> bool:
    """A level in the history overrides the request's own, so where there is one it takes another."""
    form = conversation.form
    model = conversation.model or ""
    if any(map(form.effort_set_by, conversation.messages)):
        return True
    if form is ANTHROPIC:
        return (claude_version(model) or NO_VERSION) >= _FIRST_CLAUDE_BY_MESSAGE
    # OpenAI's own truncation and compaction refuse a history with an update.
    shortens = conversation.params.get("truncation") == "auto" or "context_management" in conversation.params
    is_recent = (gpt_version(model) or NO_VERSION) >= _FIRST_GPT_BY_MESSAGE and "pro" not in model
    return form is RESPONSES and is_recent and not shortens


def with_message(conversation: Conversation, level: str) -> Conversation:
    """It goes before the last message if that is a prompt, as Anthropic's takes effect from the next one."""
    if conversation.effort == level:
        return conversation
    message: Json = {"type": UPDATE, "reasoning": {"effort": level}}
    if conversation.form is ANTHROPIC:
        message = {"role": "system", "content": [], "output_config": {"effort": level}}
    messages = conversation.messages
    place = len(messages) - conversation.ends_in_prompt
    return replace(conversation, messages=[*messages[:place], message, *messages[place:]]).arranged()


def with_setting(conversation: Conversation, level: str) -> Conversation:
    return replace(conversation, params=conversation.form.with_effort(conversation.params, level))
