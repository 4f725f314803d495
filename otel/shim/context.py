"""A growing list of messages, each read once, with its tokens by source."""

import time
from array import array
from collections.abc import Sequence
from itertools import chain, dropwhile, islice
from typing import Any, NamedTuple

from msgspec import Struct

from ...conversation.attribution import Labels, segments, source_of_result, tokens_of
from ...conversation.data import Json, obj, plain, to_json
from ...conversation.forms.base import Form, Part
from ...core.sources import SLOT, SOURCES, Source
from ...core.text import estimate_tokens
from .identity import dropped_from, gist_of, unique_call_id
from .weighing import weigh, weigh_messages

FIXED, USER = SLOT[Source.FIXED], SLOT[Source.USER]
_FARTHEST_CALL = 256  # messages before its result


class Seen(Struct, gc=False):
    raw: Any  # compares equal to the app's own message for as long as that is unchanged
    message: Json
    parts: list[Part]
    role: str
    # What it says, whatever its cache marks or thinking; the same message sent again has the same gist.
    gist: int
    sizes: list[tuple[int, int]]  # (slot, tokens)
    size: int  # bytes
    call: int | None  # see Mark
    time: float  # when it was first read


def _frozen(value: Any) -> Any:
    """A copy of the containers alone, so that an SDK's objects compare by identity, which is quick."""
    if value.__class__ is dict:
        return {key: _frozen(item) for key, item in value.items()}
    return [_frozen(item) for item in value] if value.__class__ is list else value


class RequestSettings:
    """A request without its messages."""

    def __init__(self, form: Form, raw: Json) -> None:
        self.form, self.params = form, obj(plain(raw))
        self.raw = self.params if self.params == raw else _frozen(raw)
        tools = form.offered_tools(self.params, [])
        self.tokens = estimate_tokens(form.system(self.params)) + (
            estimate_tokens(to_json(tools)) if tools else 0
        )
        self.effort = form.effort(self.params)
        self.size = weigh([self.params, self.raw])


class Mark(NamedTuple):
    """What a message is known by."""

    gist: int
    call: int | None  # stands for its tool call's unique id, since apps shorten old results
    is_system: bool


def _mark(gist: int, parts: list[Part]) -> Mark:
    call_id = unique_call_id(parts)
    return Mark(gist, hash(call_id) if call_id else None, bool(parts) and parts[0].role == "system")


class Incoming:
    """A request's messages, read only as far as telling its line needs."""

    def __init__(self, form: Form, messages: list[Any]) -> None:
        self.form, self.messages = form, messages
        self._marks: dict[int, Mark] = {}

    def mark(self, place: int) -> Mark:
        if place not in self._marks:
            message = self._message(place)
            parts = self.form.parts(message)
            self._marks[place] = _mark(gist_of(message, parts), parts)
        return self._marks[place]

    def first_gist(self) -> int:
        for place in range(len(self.messages)):
            if not (mark := self.mark(place)).is_system:
                return mark.gist
        return 0

    def last_exchange(self) -> tuple[int, list[Part], list[Part]]:
        """The place and parts of the message before the last reply, and the parts of that reply."""
        reply: list[Part] = []
        if len(self.messages) < 2:
            return 0, [], reply
        for place in reversed(range(len(self.messages))):
            parts = self.form.parts(self._message(place))
            if parts and parts[0].role == "assistant":
                reply = parts + reply
            elif reply and parts:
                return place, parts, reply
        return 0, [], reply

    def _message(self, place: int) -> Json:
        """Most messages are plain text, and need no copy to be read."""
        raw = self.messages[place]
        simple = raw.__class__ is dict and raw.get("content").__class__ is str and "tool_calls" not in raw
        return raw if simple else obj(plain(raw))


class _Outline(NamedTuple):
    """All that is kept of messages that were let go."""

    gists: "array[int]"
    calls: "array[int]"
    opening: int


class Context:
    """`seen` and `totals` are replaced, never changed, so a caller may keep them."""

    def __init__(self, form: Form, labels: Labels) -> None:
        self.form, self._labels = form, labels
        self.seen: list[Seen] = []
        self.totals = [0] * len(SOURCES)
        self.size = 0  # bytes
        self._raws: list[Any] = []
        self._released: _Outline | None = None

    def __len__(self) -> int:
        return len(self._released.gists if self._released else self.seen)

    def fork(self) -> "Context":
        twin = Context(self.form, self._labels)
        if not self._released:
            twin.seen, twin.totals, twin.size, twin._raws = self.seen, self.totals, self.size, self._raws
        return twin

    def release(self) -> None:
        """Lets go of the messages, and keeps what is needed to know them again."""
        self._released = outline = self._outline()
        self.seen, self._raws = [], []
        self.size = outline.gists.itemsize * (len(outline.gists) + len(outline.calls))

    def _outline(self) -> _Outline:
        if self._released:
            return self._released
        calls = [seen.call for seen in self.seen if seen.call]
        gists = array("q", [seen.gist for seen in self.seen])
        return _Outline(gists, array("q", calls), opening_length(self.seen))

    def begins(self, incoming: Incoming) -> bool:
        """Whether the request starts with exactly the messages held."""
        if not self._released:
            return incoming.messages[: len(self._raws)] == self._raws
        gists = self._released.gists
        return len(gists) <= len(incoming.messages) and all(
            incoming.mark(place).gist == gist for place, gist in enumerate(gists)
        )

    def ends_with(self, incoming: Incoming, place: int) -> bool:
        """Whether the last message held is the request's at this place."""
        if not len(self):
            return False
        last = self._released.gists[-1] if self._released else self.seen[-1].gist
        return incoming.mark(place).gist == last

    def overlaps(self, incoming: Incoming) -> bool:
        """Whether the request starts with the messages held, or with the last of them, as a window does."""
        outline = self._outline()
        marks = map(incoming.mark, range(len(incoming.messages)))
        gists = [mark.gist for mark in dropwhile(lambda mark: mark.is_system, marks)]
        held = list(outline.gists[outline.opening :])
        return incoming.form is self.form and (gists == held or dropped_from(held, gists) is not None)

    def holds(self, incoming: Incoming, count: int) -> bool:
        """Whether its first messages were all in the last request, though perhaps cut or moved since."""
        places: dict[int | None, int] = {}
        expected = 0
        for place, raw in enumerate(incoming.messages[:count]):
            if expected < len(self._raws) and self._raws[expected] == raw:
                expected += 1
                continue
            mark = incoming.mark(place)
            if mark.is_system:
                continue
            places = places or self._places()
            if mark.gist not in places and mark.call not in places:
                return False
            expected = places.get(mark.gist, expected) + 1
        return True

    def _places(self) -> dict[int | None, int]:
        """Where each gist is first. Calls' ids are listed too, with no place."""
        outline = self._outline()
        places: dict[int | None, int] = dict.fromkeys(outline.calls, 0)
        for place, gist in enumerate(outline.gists):
            places.setdefault(gist, place)
        return places

    def update(self, messages: list[Any]) -> list[Seen]:
        """Takes the messages of the next request, and returns those that were not in the last."""
        if self._released:
            return self._read_again(messages, self._released)
        if messages[: len(self._raws)] != self._raws:
            return self._realign(messages)
        if len(messages) == len(self._raws):
            return []
        seen = self.seen.copy()
        for raw in messages[len(seen) :]:
            seen.append(self._read(raw, seen))
        new = seen[len(self.seen) :]
        self._hold(seen, self._raws + [one.raw for one in new], [], new)
        return new

    def _read_again(self, messages: list[Any], outline: _Outline) -> list[Seen]:
        self._released, self.size, self.totals = None, 0, [0] * len(SOURCES)
        self.update(messages)
        return _after_last_known(self.seen, outline.gists)

    def _realign(self, messages: list[Any]) -> list[Seen]:
        """The app has cut or rewritten its history. A message is read again only to find its old place."""
        old, raws, at = self.seen, self._raws, 0
        places = {seen.gist: place for place, seen in enumerate(old)}
        kept: list[Seen] = []
        read: list[Seen] = []
        reused: set[int] = set()
        for raw in messages:
            if at < len(raws) and raws[at] == raw:
                kept.append(old[at])
                reused.add(at)
            else:
                kept.append(self._read(raw, kept))
                read.append(kept[-1])
                if kept[-1].gist in places:
                    at = places[kept[-1].gist]
                    kept[-1].time = old[at].time
            at += 1
        gone = [seen for place, seen in enumerate(old) if place not in reused]
        # A message can be both reused and repeated, so the totals follow from the whole list if so.
        if len(kept) - len(read) != len(reused):
            self.totals, self.size, gone, added = [0] * len(SOURCES), 0, [], kept
        else:
            added = read
        self._hold(kept, [seen.raw for seen in kept], gone, added)
        return _after_last_known(kept, [seen.gist for seen in old])

    def _hold(self, seen: list[Seen], raws: list[Any], gone: list[Seen], added: list[Seen]) -> None:
        totals = self.totals.copy()
        for sign, changed in ((-1, gone), (1, added)):
            for one in changed:
                self.size += sign * one.size
                for slot, tokens in one.sizes:
                    totals[slot] += sign * tokens
        self.seen, self._raws, self.totals = seen, raws, totals

    def _read(self, raw: Any, earlier: list[Seen]) -> Seen:
        message = obj(plain(raw))
        parts = self.form.parts(message)
        sizes: list[tuple[int, int]] = []
        for part in parts:
            default = (
                _source_of_result(part, parts, earlier, self._labels) if part.kind == "tool_result" else None
            )
            for text, source in segments(part, default, self._labels):
                sizes.append((SLOT[source], tokens_of(part, text)))
        role = parts[0].role if parts else "assistant"
        size = weigh_messages([message], parts)
        comparable = message
        if message != raw:
            comparable, size = _frozen(raw), 2 * size
        mark = _mark(gist_of(message, parts), parts)
        return Seen(comparable, message, parts, role, mark.gist, sizes, size, mark.call, time.time())

    def sizes(self, settings: RequestSettings) -> list[int]:
        """Estimated tokens by source, with the opening system messages as part of the fixed prompt."""
        sizes = self.totals.copy()
        sizes[FIXED] += settings.tokens
        for seen in self.seen[: opening_length(self.seen)]:
            for slot, tokens in seen.sizes:
                sizes[slot] -= tokens
                sizes[FIXED] += tokens
        return sizes


def opening_length(seen: list[Seen]) -> int:
    """How many system messages come first."""
    for place, one in enumerate(seen):
        if one.role != "system":
            return place
    return len(seen)


def unanswered(seen: list[Seen]) -> list[Seen]:
    """The messages after the last reply."""
    for place in range(len(seen) - 1, -1, -1):
        if seen[place].role == "assistant":
            return seen[place + 1 :]
    return seen


def _source_of_result(result: Part, beside: list[Part], earlier: list[Seen], labels: Labels) -> Source:
    """It follows from the call, which may be in the same message if the provider ran the tool."""
    name = result.call_id or result.tool_name
    before = (part for seen in islice(reversed(earlier), _FARTHEST_CALL) for part in reversed(seen.parts))
    for part in chain(beside, before):
        if part.kind == "tool_call" and (part.call_id or part.tool_name) == name:
            return source_of_result(part.tool_name, part.text, labels)
    return source_of_result(result.tool_name, "", labels)


def _after_last_known(kept: list[Seen], old: Sequence[int]) -> list[Seen]:
    repeated = [seen.gist for seen in kept[-2:]] == list(old[-2:]) and len(kept) <= len(old)
    return [] if repeated else unanswered(kept)
