"""A whole Treatment on one request, and where each part of it cannot be had."""

from collections.abc import Sequence
from dataclasses import replace

from ...core.text import as_reminder
from ...core.treatment import CUE_NOTE, Treatment
from ..model import Conversation
from . import effort
from .flattening import flattened
from .opening import usual_opening
from .thoughts import Thought, missing, replayed

NOTE = as_reminder(CUE_NOTE)
_CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}


def why_not(conversation: Conversation, treatment: Treatment, thoughts: Sequence[Thought] = ()) -> str | None:
    """Why this would be refused, or would change nothing."""
    if treatment.replay and not conversation.has_open_model:
        return "this model's reasoning is hidden or signed, so it cannot be put back afterwards"
    if treatment.replay and not missing(conversation, thoughts):
        return "no reasoning that is missing from the history was kept"
    if treatment.cue == "open" and not conversation.has_open_model:
        return "its provider does not let a reply's thinking be opened"
    if treatment.flatten and not any(block.role == "assistant" for block in conversation.blocks):
        return "there is no earlier reply"
    return None


def with_lasting_part(conversation: Conversation, treatment: Treatment, noted: bool = False) -> Conversation:
    """What is added to the history, and has to stay there for the prompt cache and signed thinking to hold.

    `noted`: this turn has had its note.
    """
    if treatment.effort and effort.is_set_by_message(conversation):
        conversation = effort.with_message(conversation, treatment.effort)
    if treatment.cue == "note" and not noted:
        conversation = _with_note(conversation)
    return conversation


def with_passing_part(
    conversation: Conversation, treatment: Treatment, thoughts: Sequence[Thought] = ()
) -> Conversation:
    """What is done to each request anew."""
    if treatment.flatten:
        conversation = flattened(conversation)
    if treatment.replay and conversation.has_open_model:
        conversation = replayed(conversation, thoughts, treatment.replay)
    if treatment.effort and not effort.is_set_by_message(conversation):
        conversation = effort.with_setting(conversation, treatment.effort)
    awaits_reply = bool(conversation.messages) and conversation.messages[-1].get("role") != "assistant"
    if treatment.cue == "open" and conversation.has_open_model and awaits_reply:
        # llama.cpp leaves a thought open only if it has begun.
        opened = {"role": "assistant", "content": "", "reasoning_content": usual_opening(thoughts)}
        messages = [*conversation.messages, opened]
        conversation = replace(conversation, messages=messages, params=conversation.params | _CONTINUE)
    return conversation


def treated(
    conversation: Conversation, treatment: Treatment, thoughts: Sequence[Thought] = ()
) -> Conversation:
    """For a question, which no later request follows."""
    if treatment.flatten:
        conversation = conversation.unsigned()
    return with_passing_part(with_lasting_part(conversation, treatment), treatment, thoughts)


def _with_note(conversation: Conversation) -> Conversation:
    last = conversation.messages[-1] if conversation.messages else {}
    if last.get("role") == "user" and isinstance(last.get("content"), str):
        # Many chat templates refuse two user messages in a row.
        noted = last | {"content": f"{last['content']}\n\n{NOTE}"}
        return replace(conversation, messages=[*conversation.messages[:-1], noted])
    return conversation.followed_by(NOTE)
