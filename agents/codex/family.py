"""How rollouts are related, and which rows of a fork or sub-agent only replay its parent's history."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from ...core.text import digest
from ..decoding import Damaged, decode, seconds
from ..transcript import written_since
from .files import find_rollout, lines_of, meta_of, pages, rollouts_in, roots
from .log_format import ITEM, PAYLOAD, ROW, Payload, Usage, spawned_by, text_of, usage_of

_DEEPEST = 8
_BURST_SECONDS = 1.0
_MARKED_ROWS = (b'"token_', b'"user_message"', b'"UserMessage"', b'"call_id"', b'"compacted"')


class Replay(Struct, array_like=True):
    """The start of a child's file, until a row is found that is the child's own."""

    parent: str
    created: float
    latest: float  # the time of the last replayed row

    def holds(self, path: Path, mark: str, time: float, longest_line: int) -> bool:
        """Equal counts are not identity, so a row is checked against what the parent had at the fork."""
        if time < self.created:
            return True
        if parent := find_rollout(path, self.parent):
            return mark in _marks(parent, self.created + _BURST_SECONDS, longest_line)
        # With the parent gone, there is only the speed of it: a replay is written all at once.
        # Its rows have the time of the copying, not of the calls, so the child cannot count them either.
        burst, self.latest = time - self.latest < _BURST_SECONDS, time
        return burst


def usage_mark(total: Usage | None, last: Usage | None) -> str:
    usage = total or last or Usage()
    return f"usage:{usage.input_tokens}:{usage.output_tokens}"


def prompt_mark(text: str, total: Usage | None) -> str:
    return f"prompt:{digest(text)}:{usage_mark(total, None)}"


def record_mark(response_id: str | None, usage: Usage | None) -> str:
    return f"record:{response_id}:{usage_mark(usage, None)}"


def root_of(path: Path, meta: Payload) -> str | None:
    """The session that a sub-agent's calls count in. None if this is no sub-agent."""
    parent = spawned_by(meta)
    if parent and meta.session_id and meta.session_id != meta.id:
        return meta.session_id
    for _ in range(_DEEPEST):
        above = meta_of(found) if parent and (found := find_rollout(path, parent)) else None
        if above is None or not spawned_by(above):
            break
        parent = spawned_by(above)
    return parent


def relatives(path: Path, since: float) -> list[Path]:
    """This thread's other files, and those of its sub-agents that have been written since that time."""
    meta = meta_of(path)
    if meta is None:
        return []
    own = pages(path, meta)
    homes = roots(path)
    # Folders and names start with the time of creation, and a child is younger than its parent.
    day = tuple(own[0].name[len("rollout-") :].split("T")[0].split("-"))
    days = [folder for home in homes[:1] for folder in home.glob("*/*/*") if folder.parts[-3:] >= day]
    others = {file for folder in {path.parent, *days, *homes[1:]} for file in rollouts_in(folder)} - set(own)
    children = [
        file
        for file in sorted(others)
        if written_since(file, since) and (child := meta_of(file)) and root_of(file, child) == meta.id
    ]
    return [page for page in own if page != path] + children


@lru_cache(maxsize=2)
def _marks(path: Path, until: float, longest: int) -> frozenset[str]:
    marks: set[str] = set()
    total = None
    for kind, payload in _marked_rows(path, until, longest):
        if payload.info:
            running = usage_of(payload.info.total_token_usage, [])
            total = running or total
            marks.add(usage_mark(running, usage_of(payload.info.last_token_usage, [])))
        elif payload.usage:
            marks.add(record_mark(payload.response_id, usage_of(payload.usage, [])))
        elif payload.type == "user_message":
            marks.add(prompt_mark(text_of(payload.message), total))
        elif payload.type == "item_completed" and (item := decode(ITEM, payload.item)).type == "UserMessage":
            marks.add(prompt_mark(text_of(item.content), total))
        elif kind == "compacted":
            marks.add(prompt_mark("", total))
        marks.add(payload.call_id or "")
    return frozenset(marks - {""})


def _marked_rows(path: Path, until: float, longest: int) -> Iterator[tuple[str, Payload]]:
    with suppress(OSError):
        for line in lines_of(path, longest):
            if any(sign in line for sign in _MARKED_ROWS):
                try:
                    row = decode(ROW, line)
                    payload = decode(PAYLOAD, row.payload)
                    if payload.item:
                        decode(ITEM, payload.item)
                except (Damaged, msgspec.ValidationError):
                    continue  # It is reported when the parent itself is read.
                if seconds(row.timestamp, 0) <= until:
                    yield row.type, payload
