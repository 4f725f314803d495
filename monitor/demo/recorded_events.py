"""A recorded conversation's events, with the counts and the thinking that its text lacks."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ...conversation.history import events_of
from ...conversation.model import Conversation
from ...conversation.texts import Texts
from ...core import depth
from ...core.records import Call, Event, Prompt, SessionInfo
from ...core.sources import apportion
from ...core.subject import Reply


def events_by_block(
    conversation: Conversation, replies: Iterable[Reply], session: str, texts: Texts
) -> Iterator[tuple[int, Event]]:
    """Each with the index of its block, from which the caller gives it a time. It fills `texts` too."""
    upcoming = iter(replies)
    for event in events_of(conversation, 0):
        if isinstance(event, SessionInfo):
            continue
        index = int(event.id.rpartition(":")[2])
        event = replace(event, session=session)
        if isinstance(event, Prompt):
            texts.prompt(event, conversation.blocks[index].text)
        elif isinstance(event, Call):
            reply = next(upcoming)
            event = _measured(event, reply)
            texts.thought(event, reply.reasoning)
            texts.reply(event, reply.text)
        yield index, event


def _measured(call: Call, reply: Reply) -> Call:
    return replace(
        call,
        model=reply.model,
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
        reasoning_tokens=reply.reasoning_tokens,
        basis=reply.basis,
        visibility=reply.visibility,
        depth=depth.measure(reply.reasoning) if reply.reasoning else None,
        sources=apportion(call.sources or (), reply.input_tokens or 0),
    )
