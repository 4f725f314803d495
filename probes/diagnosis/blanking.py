"""Views in which blocks keep their place and size, and say nothing. Size is then never taken for content."""

import itertools
from collections.abc import Iterable

from ...conversation.data import as_object, to_json, with_texts
from ...core.subject import Block, View

# Two figures a line make it about 3.5 characters a token, as real test output and replies are.
_PLACES = ("north hall", "east wing", "map room", "annex", "loft", "front desk", "cellar")
_LONGEST_KEPT = 12  # characters of an argument, which may be a choice that its tool insists on


def blanked(blocks: Iterable[Block], until: int | None = None, stretch: float = 1) -> View:
    """The context up to `until`, with filler for these blocks. Pictures and signed thinking can only go."""
    shown = [block for block in blocks if until is None or block.index < until]
    gone = frozenset(block.index for block in shown if block.kind == "media" or block.signed)
    rewrite = {block.index: _blank(block, stretch) for block in shown if block.index not in gone}
    return View(drop=gone, rewrite=rewrite, until=until)


def _blank(block: Block, stretch: float) -> str:
    def like(text: str) -> str:
        return _filler(round(len(text) * stretch), block.index) if len(text) > _LONGEST_KEPT else text

    arguments = as_object(block.text) if block.kind == "tool_call" else None
    if arguments is None or arguments == {"input": block.text}:
        return _filler(round(len(block.text) * stretch), block.index)
    return to_json(with_texts(arguments, like))


def _filler(length: int, seed: int) -> str:
    lines: list[str] = []
    size = 0
    for number in itertools.count(seed * 1009):
        if size >= length and lines:
            break
        place = _PLACES[number % len(_PLACES)]
        lines.append(f"Shelf {number % 997} in the {place} holds {number * 37 % 211} books on travel.")
        size += len(lines[-1]) + 1
    return "\n".join(lines)[: max(length, 1)]
