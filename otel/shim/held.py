"""Requests that name an earlier reply in the place of their history, which the provider holds.

OpenAI and Gemini have a key for that. Anthropic has threads, which its `tool_runner` uses by default: a
request that continues one may not carry a system prompt or tools, and each reply can be continued only once.
"""

from typing import Any

from ...conversation.asking import continued_message
from ...conversation.data import Json, string, without
from ...conversation.forms.base import Form
from ...conversation.forms.catalog import ANTHROPIC
from ...conversation.model import Conversation
from .identity import message_gists, without_cache_marks
from .lines import Latest

_KEPT_BY_THREAD = ("system", "tools")


def continued_reply(form: Form, params: Json) -> str:
    """Its id, or empty."""
    if form.previous_key:
        return string(params.get(form.previous_key))
    return continued_message(params) if form is ANTHROPIC else ""


def spelt_out(latest: Latest, params: Json, messages: list[Any]) -> tuple[Json, list[Any]]:
    """The request that continues `latest`, with all of the history that we have seen put back into it."""
    earlier = latest.settings.params
    if previous := latest.settings.form.previous_key:
        unseen = {previous: earlier[previous]} if earlier.get(previous) else {}
        return without(params, previous) | unseen, latest.messages() + messages
    # Each cache mark was placed for the request that brought it, and one request may have only four.
    history = [without_cache_marks(message) for message in latest.messages()]
    kept = {name: earlier[name] for name in _KEPT_BY_THREAD if name in earlier}
    thread = earlier["thread"] if continued_message(earlier) else {"type": "create"}
    return params | kept | {"thread": thread}, history + messages


def thread_holds(continued: Latest, given: Conversation, wanted: Conversation) -> bool:
    """Whether the app's own request, added to the thread as we left it, gives the model what is wanted."""
    held = continued.sent or continued.request()
    if without(wanted.params, *_KEPT_BY_THREAD) != without(given.params, *_KEPT_BY_THREAD):
        return False
    if any(wanted.params.get(name) != held.params.get(name) for name in (*_KEPT_BY_THREAD, "model")):
        return False
    added = given.messages[len(continued.seen) :]
    start = len(wanted.messages) - len(added)
    before = Conversation(ANTHROPIC, wanted.messages[:start])
    return wanted.messages[start:] == added and message_gists(before) == message_gists(held)
