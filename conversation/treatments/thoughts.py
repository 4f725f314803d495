"""`replay`: a model's own earlier reasoning, put back into a Chat history that lacks it."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from ..data import Json, as_object, as_text, string
from ..forms.base import Part
from ..forms.catalog import CHAT
from ..forms.chat.form import REASONING_KEYS, reasoning_of
from ..model import Conversation
from ..written_calls import call_in_short, written_call

_OPENS = "<think>"
_CLOSES = "</think>"


class Thought(NamedTuple):
    reply: Hashable  # what tells the reply that it led to from others
    text: str  # empty where the model did not think
    field: str  # the key under which the server sent it
    rewritten: tuple[Hashable, ...] = ()  # the same, for what the app may have made of that reply

    def led_to(self, marks: set[Hashable]) -> bool:
        return self.reply in marks or not marks.isdisjoint(self.rewritten)


def thought_of(message: Json, reasoning: str) -> Thought:
    """Of a reply as the server sent it."""
    field = next((key for key in REASONING_KEYS if message.get(key)), REASONING_KEYS[0])
    parts = CHAT.parts(message)
    return Thought(_identity(parts), reasoning, field, _rewritten(parts))


def missing(conversation: Conversation, thoughts: Sequence[Thought]) -> dict[int, Thought]:
    """By the index of each reply that has lost its reasoning."""
    return {
        index: thoughts[place]
        for index, place in _places(conversation, thoughts).items()
        if thoughts[place].text.strip() and not _shows_thinking(conversation.messages[index])
    }


def before_block(
    conversation: Conversation, thoughts: Sequence[Thought], until: int | None
) -> Sequence[Thought]:
    """Those that a view which ends there may be given."""
    if until is None or until >= len(conversation.blocks):
        return thoughts
    cut = conversation.blocks[until].message_index
    kept = [place for index, place in _places(conversation, thoughts).items() if index < cut]
    return thoughts[: max(kept, default=-1) + 1]


def replayed(
    conversation: Conversation, thoughts: Sequence[Thought], way: Literal["field", "text"]
) -> Conversation:
    """Some chat templates leave the field out, and show only a reply's text."""
    messages = list(conversation.messages)
    for index, thought in missing(conversation, thoughts).items():
        message = messages[index]
        if way == "field":
            messages[index] = message | {thought.field: thought.text}
        else:
            said = "".join(part.text for part in CHAT.parts(message) if part.kind == "text")
            messages[index] = message | {"content": f"{_OPENS}\n{thought.text.strip()}\n{_CLOSES}\n{said}"}
    return replace(conversation, messages=messages)


def _places(conversation: Conversation, thoughts: Sequence[Thought]) -> dict[int, int]:
    """From the end, as a reply such as "Done." recurs, and an app may ask twice or cut the start."""
    found: dict[int, int] = {}
    end = len(thoughts)
    for index, message in reversed(list(enumerate(conversation.messages))):
        if message.get("role") != "assistant":
            continue
        parts = CHAT.parts(message)
        calls = (call_in_short(part.tool_name, part.text) for part in parts if part.kind == "tool_call")
        marks = {_identity(parts), *calls}
        place = next((place for place in reversed(range(end)) if thoughts[place].led_to(marks)), None)
        if place is not None:
            end = found[index] = place
    return found


def _identity(parts: list[Part]) -> Hashable:
    """An app may trim a reply's text, or write a tool's arguments anew."""
    text = "".join(part.text for part in parts if part.kind == "text")
    calls = tuple((part.call_id, part.tool_name) for part in parts if part.kind == "tool_call")
    return hash(("".join(text.rpartition(_CLOSES)[2].split()), calls))


def _rewritten(parts: list[Part]) -> tuple[Hashable, ...]:
    """What an app may keep of a tool call: a written one made valid, or the answer that it carried."""
    text = "".join(part.text for part in parts if part.kind == "text")
    call = next(((part.tool_name, part.text) for part in parts if part.kind == "tool_call"), None)
    written = None if call else written_call(text)
    marks: list[Hashable] = [call_in_short(*written)] if written else []
    if (first := call or written) and len(arguments := as_object(first[1])) == 1:
        [answer] = arguments.values()
        marks.append(_identity([Part("assistant", "text", as_text(answer))]))
    return tuple(marks)


def _shows_thinking(message: Json) -> bool:
    return bool(reasoning_of(message)) or _CLOSES in string(message.get("content"))
