"""The context before the probes at each checkpoint."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from ...conversation.model import Conversation
from ...core.errors import InputError
from ...core.subject import View
from ...core.text import plural
from .workload import generate

TURNS = (0, 50, 200)
MOST_TURNS, MOST_TOKENS = 10_000, 2_000_000
_FEWEST_TOKENS_A_TURN = 120


def generated(turns: Sequence[int], tokens: Sequence[int], seed: int) -> Conversation:
    return generate(max(tokens) // _FEWEST_TOKENS_A_TURN + 1 if tokens else max(turns), seed)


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
