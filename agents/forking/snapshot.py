"""A session's context as its CLI would send it now, and what a View changes in it."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from ...conversation import views
from ...conversation.blocks import LocatedBlock
from ...conversation.data import Json, as_object, obj, string, to_json
from ...conversation.forms.base import MEDIA_TOKENS, Part
from ...conversation.plans import TodoList
from ...conversation.tools import source_of
from ...core.sources import Source
from ...core.subject import Block, Tier, View, typed_in
from ...core.text import estimate_tokens
from ..decoding import seconds


class Edit(NamedTuple):
    """A View in a transcript's own terms: `place` is whatever its reader gave to `Snapshot.add`."""

    changes: dict[Hashable, str | None]  # the new text, or None for what goes
    voided: frozenset[Hashable]  # what follows the first change, and so has lost its signed thinking
    append: Sequence[tuple[str, str]]

    @property
    def empty(self) -> bool:
        return not self.changes and not self.append


@dataclass
class Snapshot:
    model: str | None = None
    provider: str | None = None
    effort: str | None = None
    fixed_prompt: str = ""  # the system prompt and tools, where the transcript holds them
    subscription: bool = False
    hour_cache: bool = False
    tier: Tier | None = None
    compactions: int = 0
    mid_turn: bool = False
    typed: list[str] = field(default_factory=list[str])  # all the user's words, also those compacted away
    # Where `typed` holds more than the prompts: how many turns there have been, also compacted ones.
    turns: int | None = None
    plan: str = ""  # the agent's own, if the user approved one
    todo: TodoList = field(default_factory=TodoList)
    entries: list[LocatedBlock] = field(default_factory=list[LocatedBlock])
    fixed_tokens: int | None = None
    reported_tokens: int | None = None  # the context's size after the latest call, if it still holds
    _places: list[Hashable] = field(default_factory=list[Hashable])
    _calls: dict[str | None, Block] = field(default_factory=dict[str | None, Block])

    def add(
        self,
        place: Hashable,
        message: int,
        part: Part,
        time: float | None = None,
        opens: bool = False,
        turn: int | None = None,
    ) -> None:
        """`opens` says that the part begins a message, where one row of a transcript holds several.

        Without `turn`, each message of the user's starts one.
        """
        call = self._calls.get(part.call_id) if part.kind == "tool_result" else None
        source = part.source or _source(part, call)
        last = self.entries[-1].block if self.entries else None
        continues = last and last.source is source and last.message_index == message and not opens
        prompts = source is Source.USER and part.kind != "tool_result" and not continues
        block = Block(
            index=len(self.entries),
            message_index=message,
            turn=(last.turn if last else 0) + prompts if turn is None else turn,
            role=part.role,
            kind=part.kind,
            source=source,
            text=part.text,
            tokens=estimate_tokens(part.text) + part.media * MEDIA_TOKENS,
            tool_name=call.tool_name if call else part.tool_name,
            tool_call_id=part.call_id,
            failed=part.failed,
            signed=part.signed,
            time=time,
        )
        if part.kind == "tool_call":
            self._calls[part.call_id] = block
        self.entries.append(LocatedBlock(block, part, call))
        self._places.append(place)

    def saw_call(self, read: int | None, written: int | None) -> None:
        if not read:
            return
        if self.fixed_tokens is None:
            self.fixed_tokens = max(read - sum(map(estimate_tokens, self.typed)), 0)
        self.reported_tokens = read + (written or 0)

    def saw_compaction(self) -> None:
        self.compactions, self.reported_tokens = self.compactions + 1, None

    @property
    def blocks(self) -> list[Block]:
        """Turns go on from those that were compacted away, as they do in the monitor."""
        blocks = [entry.block for entry in self.entries]
        if self.turns is None:
            gone = len(self.typed) - len(typed_in(blocks))
        else:
            gone = self.turns - (blocks[-1].turn if blocks else 0)
        if not self.compactions or gone <= 0:
            return blocks
        return [msgspec.structs.replace(block, turn=block.turn + gone) for block in blocks]

    @property
    def context_tokens(self) -> int:
        grown = sum(block.tokens for block in self.blocks if block.source is not Source.FIXED)
        return self.reported_tokens or (self.fixed_tokens or 0) + grown

    def edit(self, view: View) -> Edit:
        """A call that is still running has no result to go with it, and is left out."""
        answered = {entry.call.index for entry in self.entries if entry.call}
        running = {block.index for block in self._calls.values()} - answered
        plan = views.plan(self.entries, msgspec.structs.replace(view, drop=view.drop | running))
        changes = {self._places[index]: text for index, text in plan.changes.items()}
        return Edit(changes, frozenset(self._places[plan.voided_from :]), view.append)


def _source(part: Part, call: Block | None) -> Source:
    if part.kind == "tool_result":
        return source_of(call.tool_name or "", as_object(call.text)) if call else Source.TOOL
    if part.kind == "thinking":
        return Source.THINKING
    return {"user": Source.USER, "assistant": Source.AGENT}.get(part.role, Source.REMINDER)


def json_object(line: bytes | str) -> Json:
    try:
        return obj(msgspec.json.decode(line))
    except (ValueError, RecursionError):
        # JavaScript writes half a surrogate pair where it cuts a string, which only `json` accepts.
        text = line.decode("utf-8", "replace") if isinstance(line, bytes) else line
        return parsed if (parsed := as_object(text)).keys() != {"input"} else {}


def json_rows(
    path: Path, longest: int, read: Callable[[bytes], Json] = json_object
) -> Iterator[tuple[int, Json]]:
    """Each line's object and its position. Like the CLIs, it passes over lines that cannot be read."""
    with path.open("rb") as file:
        for position, line in enumerate(iter(lambda: file.readline(longest), b"")):
            if row := read(line.removeprefix(b"\xef\xbb\xbf")):
                yield position, row


def write_rows(path: Path, rows: Sequence[Json]) -> Path:
    path.write_text("".join(f"{to_json(row)}\n" for row in rows), encoding="utf-8")
    return path


def time_of(stamp: object) -> float | None:
    return seconds(string(stamp), 0) or None
