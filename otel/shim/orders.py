"""An order: a view of a context as it stood, carried out on the next request, when all results are in."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...conversation.model import Conversation
from ...core.sources import Source
from ...core.subject import Block, View
from .identity import dropped_from, message_gists, opening_length, outline
from .weighing import weigh

_CARRY_ON = "Continue."
_RECORD_OF_BLOCK = 200


class Order(NamedTuple):
    blocks: Sequence[Block]  # of the context as it was read, with earlier changes made
    view: View
    request: Conversation  # the app's own last request at that time
    answered: Conversation  # the same with its reply
    adopted: bool = False  # from another worker, which may be the only one to get the session

    def size(self) -> int:
        """Bytes."""
        texts = [block.text for block in self.blocks] + list(self.view.rewrite.values())
        texts += [text for pair in self.view.append for text in pair]
        return weigh([self.answered.body(), texts]) + _RECORD_OF_BLOCK * len(self.blocks)

    def fits(self, given: Conversation, named: bool) -> bool:
        """A name proves whose request it is, so the system prompt and the last reply's wording may differ."""
        if named:
            meant, gists = message_gists(self.request), message_gists(given)
            return len(gists) > len(meant) and gists[: len(meant)] == meant
        steps = outline(self.answered)
        return outline(given)[: len(steps)] == steps

    def restored(self, given: Conversation, gists: list[int]) -> Conversation:
        """The request with the messages put back that the app's window has dropped since."""
        dropped = dropped_from(message_gists(self.request), gists)
        if not dropped:
            return given
        start = len(given.messages) - len(gists)
        earlier = self.request.messages[opening_length(self.request) :][:dropped]
        return replace(given, messages=given.messages[:start] + earlier + given.messages[start:])

    def carried_out(self, conversation: Conversation) -> Conversation:
        now = dict(_identities(conversation.blocks))
        moved = {then.index: now[key] for key, then in _identities(self.blocks) if key in now}
        last = max((block.message_index for block in moved.values()), default=-1)
        later = (b.message_index for b in conversation.blocks if b.message_index > last and b.role != "tool")
        split = max(next(later, len(conversation.messages)), opening_length(conversation))
        head = replace(conversation, messages=conversation.messages[:split])
        changed = head.apply(_moved(self.view, moved))
        if changed.messages == head.messages:
            return conversation
        rest = replace(conversation, messages=conversation.messages[split:])
        return replace(
            conversation, messages=changed.messages + rest.apply(View(without_thinking=True)).messages
        )


def ready_to_send(conversation: Conversation) -> Conversation:
    """An order may leave a call without its result, or nothing to reply to."""
    if conversation.blocks and conversation.blocks[-1].role == "assistant":
        conversation = conversation.followed_by(_CARRY_ON)
    return conversation.paired().arranged()


def _moved(view: View, moved: dict[int, Block]) -> View:
    cut = [block.index for index, block in moved.items() if view.until is not None and index >= view.until]
    return View(
        drop=frozenset(moved[index].index for index in view.drop if index in moved),
        rewrite={moved[index].index: text for index, text in view.rewrite.items() if index in moved},
        until=0 if view.until == 0 else min(cut, default=None),
        without_thinking=view.without_thinking,
        append=view.append,
    )


def _identities(blocks: Sequence[Block]) -> Iterator[tuple[tuple[object, ...], Block]]:
    """Blocks are matched by what they say, since an app may not send back all that it received."""
    repeats: Counter[tuple[object, ...]] = Counter()
    for block in blocks:
        if block.source is not Source.FIXED:
            said = block.role, block.kind, block.tool_name or block.text.strip()
            repeats[said] += 1
            yield (*said, repeats[said]), block
