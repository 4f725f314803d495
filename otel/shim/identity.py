"""Telling whether two requests hold the same conversation, so that no user gets another's."""

from collections.abc import Hashable, Sequence

from ...conversation.asking import end_user
from ...conversation.data import Json, objs, to_json, without
from ...conversation.forms.base import Part
from ...conversation.model import Conversation

# Ollama's response ids are three random digits, and some servers number tool calls from 0.
SHORTEST_UNIQUE_ID = 16


def gist_of(message: Json, parts: list[Part]) -> int:
    """Stands for what a message says and shows, whatever its cache marks or thinking."""
    said = [(part.role, part.text, part.call_id) for part in parts if part.kind != "thinking"]
    if any(part.media for part in parts):
        return hash((*said, to_json(without_cache_marks(message))))
    return hash(tuple(said))


def without_cache_marks(message: Json) -> Json:
    """Apps move their cache marks forward with each request."""
    blocks = objs(message.get("content"))
    if not any("cache_control" in block or "cachePoint" in block for block in blocks):
        return message
    unmarked = [without(block, "cache_control") for block in blocks if "cachePoint" not in block]
    return message | {"content": unmarked}


def unique_call_id(parts: list[Part]) -> str | None:
    """An id that the provider drew at random, and that so belongs to one conversation."""
    for part in parts:
        id = part.call_id or ""
        # Some models count their calls, as in `functions.get_weather:0`.
        if len(id) >= SHORTEST_UNIQUE_ID and ":" not in id:
            return id
    return None


def opening_length(conversation: Conversation) -> int:
    """How many system messages come first."""
    for place, message in enumerate(conversation.messages):
        parts = conversation.form.parts(message)
        if not parts or parts[0].role != "system":
            return place
    return len(conversation.messages)


def owner_gist(conversation: Conversation) -> int:
    """Stands for the end user's id, and for the system prompt, which often names them."""
    form, params = conversation.form, conversation.params
    opening = conversation.messages[: opening_length(conversation)]
    return hash((end_user(params), form.system(params), *(gist_of(one, form.parts(one)) for one in opening)))


def dropped_from(earlier: Sequence[int], gists: list[int]) -> int | None:
    """How many earlier messages a sliding window has dropped, or None if `gists` does not continue them."""
    for dropped, gist in enumerate(earlier):
        kept = len(earlier) - dropped
        # A window that has moved holds something new. Without this, a repeated prompt could pass for old.
        if kept < len(gists) and gist == gists[0] and gists[:kept] == list(earlier[dropped:]):
            return dropped
    return None


def message_gists(conversation: Conversation) -> list[int]:
    """Of the messages after the system prompt."""
    messages = conversation.messages[opening_length(conversation) :]
    return [gist_of(message, conversation.form.parts(message)) for message in messages]


def outline(conversation: Conversation) -> list[Hashable]:
    """The whole conversation, in a form that is the same however the app keeps the model's replies."""
    steps: list[Hashable] = [owner_gist(conversation)]
    reply: list[Part] = []
    for message in conversation.messages[opening_length(conversation) :]:
        parts = conversation.form.parts(message)
        if parts and parts[0].role == "assistant":
            reply += parts
            continue
        if reply:
            steps.append(_reply_outline(reply))
            reply = []
        steps.append(gist_of(message, parts))
    if reply:
        steps.append(_reply_outline(reply))
    return steps


def _reply_outline(parts: list[Part]) -> Hashable:
    """An app may strip the thinking, or keep a streamed reply in its pieces."""
    text = "".join(part.text for part in parts if part.kind == "text")
    words = "".join(text.rpartition("</think>")[2].split())
    calls = tuple(part.tool_name for part in parts if part.kind == "tool_call")
    return hash((words, calls))
