"""The context before the probes at each checkpoint."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from ...conversation.data import Json
from ...conversation.forms.catalog import CHAT
from ...conversation.model import Conversation
from ...core.errors import InputError
from ...core.subject import View
from ...core.text import estimate_tokens, plural
from ...probes.sets import ProbeSet
from . import casework, tickets

TURNS = (0, 50, 200)
MOST_TURNS, MOST_TOKENS = 10_000, 2_000_000
_FEWEST_TOKENS_A_TICKET_TURN = 120


def generated(turns: Sequence[int], tokens: Sequence[int], seed: int, probe_set: ProbeSet) -> Conversation:
    """Work of the set's domain. A longer conversation from one seed begins with the shorter one."""
    if probe_set.domain == "code":
        return tickets.generate(
            max(tokens) // _FEWEST_TOKENS_A_TICKET_TURN + 1 if tokens else max(turns), seed
        )
    messages: list[Json] = []
    size = 0
    for prompt, reply in casework.exchanges(probe_set, seed):
        if size >= max(tokens) if tokens else len(messages) >= 2 * max(turns):
            break
        messages += [{"role": "user", "content": prompt}, {"role": "assistant", "content": reply}]
        size += estimate_tokens(prompt) + estimate_tokens(reply)
    return Conversation(CHAT, messages)


def turns_for(conversation: Conversation, tokens: Sequence[int], source: Path | None) -> list[int]:
    """For each size, the fewest turns that fill it. The system prompt and tools are not counted."""
    by_turn = [0] * (_turns(conversation) + 1)
    for block in conversation.blocks:
        by_turn[min(block.turn, len(by_turn) - 1)] += block.tokens * (block.turn > 0)
    sizes = list(accumulate(by_turn))
    if max(tokens) > sizes[-1]:
        raise InputError(f"its conversation has about {sizes[-1]:,} tokens, short of {max(tokens):,}", source)
    return sorted({next(turn for turn, size in enumerate(sizes) if size >= wanted) for wanted in tokens})


def at_turn(conversation: Conversation, turn: int, source: Path | None) -> Conversation:
    """The first `turn` exchanges. A short recording is refused, never padded or repeated."""
    if turn > (held := _turns(conversation)):
        raise InputError(
            f"its conversation has {plural(held, 'exchange')}, too few for turn {turn}; "
            "list more recordings, or choose checkpoints with --turns",
            source,
        )
    until = next((block.index for block in conversation.blocks if block.turn > turn), None)
    return conversation.apply(View(until=until if turn else 0))


def _turns(conversation: Conversation) -> int:
    """A last prompt with no reply is not an exchange."""
    return max((block.turn for block in conversation.blocks if block.role == "assistant"), default=0)
