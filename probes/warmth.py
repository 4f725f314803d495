"""Which contexts a provider should have in its prompt cache, and whether it really reads them from there.

It caches a context only once it has answered a call with it. So the first call with a context goes alone.
With a large one so do the next, until one has been read from the cache.
"""

import time
from collections.abc import Hashable
from dataclasses import dataclass

from ..core.subject import Question, Reply, View

_SMALLEST_CACHED = 1024  # tokens; providers cache nothing shorter
_LIFETIME = 270  # seconds from a request's start. The shortest is five minutes.


@dataclass
class _Entry:
    started: float  # when the latest answered call with it began
    was_read: bool = False
    misses_in_a_row: int = 0


class Warmth:
    def __init__(self, checked_from: int) -> None:
        """A context of `checked_from` tokens or more must be read from the cache."""
        self._checked_from = checked_from
        self._entries: dict[Hashable, _Entry] = {}
        self.misses_accepted = False  # by the user

    def goes_alone(self, question: Question, size: int) -> bool:
        entry = self._living(question)
        if entry is None:
            return size >= _SMALLEST_CACHED
        return size >= self._checked_from and not self.misses_accepted and not self.is_read(question)

    def is_read(self, question: Question) -> bool:
        """Whether its context was last read from the cache, and should still be there."""
        entry = self._living(question)
        return entry is not None and entry.was_read and not entry.misses_in_a_row

    def note(self, question: Question, size: int, reply: Reply, started: float) -> bool:
        """Takes in a reply. True if it shows that a large context is not being cached."""
        key = cache_key(question)
        was_cached = key in self._entries
        entry = self._entries.setdefault(key, _Entry(started))
        entry.started = max(entry.started, started)
        if (reply.cache_read_tokens or 0) >= (reply.input_tokens or size) / 2:
            entry.was_read = True
            entry.misses_in_a_row = 0
            return False
        entry.misses_in_a_row += was_cached
        # One miss after reads is an entry that ran out, or a call that went to another machine.
        allowed = 1 if entry.was_read else 0
        return size >= self._checked_from and entry.misses_in_a_row > allowed and not self.misses_accepted

    def _living(self, question: Question) -> _Entry | None:
        entry = self._entries.get(cache_key(question))
        if entry and (self.misses_accepted or time.monotonic() - entry.started < _LIFETIME):
            return entry
        # Without cache reads, as on most local servers, there is no entry to wait for.
        return entry if entry and not entry.was_read else None


def view_key(view: View) -> Hashable:
    """Equal for views that show the same context."""
    return (view.drop, frozenset(view.rewrite.items()), view.until, view.without_thinking, view.append)


def cache_key(question: Question) -> Hashable:
    """Equal for questions that can share a provider's prompt cache."""
    return (view_key(question.view), question.rules, question.model, question.treatment)
