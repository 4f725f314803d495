"""Puts a view into the prompt cache, where a fork cannot mark the end of its context.

From GPT-5.6 on, OpenAI caches a request only up to its last message. With a question there, no other question
could read the entry. So the view is first sent ending in the lead-in, and the reply to that is thrown away.
"""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from msgspec.structs import replace

from ...core.subject import Reply
from .base import ForkRequest

_LIFETIME = 25 * 60  # An entry lasts half an hour from its last use.
_ATTEMPTS = 2  # If no question reads what was primed, more priming would only double the cost.
_SHARE_OF_A_HIT = 0.9
_POLL = 0.05


@dataclass
class _Entry:
    """What is known of one view's place in the cache."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    tokens: int = 0
    expires: float = 0  # by the wall clock, which also runs while a laptop sleeps
    primings_since_a_hit: int = 0

    def is_due(self) -> bool:
        return time.time() >= self.expires and self.primings_since_a_hit < _ATTEMPTS

    def saw_priming(self, reply: Reply, started: float) -> None:
        self.tokens = reply.input_tokens or 0
        self.expires = started + _LIFETIME
        self.primings_since_a_hit += 1

    def saw_question(self, reply: Reply, started: float) -> None:
        if reply.cache_read_tokens is None:
            return
        if reply.cache_read_tokens >= _SHARE_OF_A_HIT * self.tokens:
            self.expires = started + _LIFETIME
            self.primings_since_a_hit = 0
        else:
            self.expires = 0


class Primer:
    """Asks through a fork, priming first where that is due. Threads that ask on one view share a priming."""

    def __init__(self, ask: Callable[[ForkRequest], Reply]) -> None:
        self._ask = ask
        self._lock = threading.Lock()
        self._entries: dict[Hashable, _Entry] = {}
        # The question after a priming may raise, and then a later reply reports what the priming cost.
        self._unreported: list[Reply] = []

    def ask(self, request: ForkRequest) -> Reply:
        entry = self._entry_for(request)
        self._prime(entry, request)
        started = time.time()
        reply = self._ask(request._replace(led_in=True))
        with self._lock:
            entry.saw_question(reply, started)
            priming = self._unreported.pop(0) if self._unreported else None
        return replace(reply, priming=priming)

    def _entry_for(self, request: ForkRequest) -> _Entry:
        edit = request.edit
        key = (request.model, frozenset(edit.changes.items()), edit.voided, tuple(edit.append))
        with self._lock:
            return self._entries.setdefault(key, _Entry())

    def _prime(self, entry: _Entry, request: ForkRequest) -> None:
        while not entry.lock.acquire(timeout=_POLL):
            request.stop.check_cancelled()
        try:
            if not entry.is_due():
                return
            started = time.time()
            reply = self._ask(request._replace(prompt="", led_in=True))
            with self._lock:
                entry.saw_priming(reply, started)
                self._unreported.append(reply)
        finally:
            entry.lock.release()
