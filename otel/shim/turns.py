"""One trace for each turn, where the app has no span of its own around it.

A turn of one call needs nothing more. Any other gets a root span, which ends with its last call.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

from opentelemetry import trace
from opentelemetry.context import Context

from .lines import Line

_MOST_OPEN = 1024


@dataclass
class _Turn:
    line: Line
    parent: Context  # for its spans
    root: trace.Span | None  # None where that is another instrumentation's
    active: float  # when its latest call ended

    def end(self) -> None:
        if self.root:
            self.root.end(int(self.active * 1e9))


class Turns:
    def __init__(self, start_root: Callable[[str, float], trace.Span | None]) -> None:
        self._start_root = start_root
        self._open: OrderedDict[str, _Turn] = OrderedDict()  # by session
        self._lock = threading.RLock()

    def parent_for(self, line: Line, opens_turn: bool) -> Context | None:
        """That of the turn which this line's request is part of. A sub-agent's is its session's."""
        turn = self._open.get(line.session)
        if turn is None or not (turn.line is line or line.scope.thread):
            return None
        if opens_turn and turn.line is line:
            self.end(line, turn.active)
            return None
        return turn.parent

    def begin(self, line: Line, started: float, first_span: trace.Span | None) -> Context | None:
        """`first_span` is another instrumentation's for the first call, which then serves as the root."""
        root = None if first_span else self._start_root(line.session, started)
        span = first_span or root
        if span is None:
            return None
        parent = trace.set_span_in_context(trace.NonRecordingSpan(span.get_span_context()))
        with self._lock:
            displaced = self._open.pop(line.session, None)
            if len(self._open) >= _MOST_OPEN:
                displaced = self._open.popitem(last=False)[1]
            self._open[line.session] = _Turn(line, parent, root, started)
        if displaced:
            displaced.end()
        return parent

    def go_on(self, line: Line, time: float) -> None:
        if turn := self._open.get(line.session):
            turn.active = max(turn.active, time)

    def end(self, line: Line, time: float) -> None:
        self.go_on(line, time)
        with self._lock:
            turn = self._open.get(line.session)
            if turn is None or turn.line is not line:
                return
            del self._open[line.session]
        turn.end()

    def end_all(self) -> None:
        with self._lock:
            turns = list(self._open.values())
            self._open.clear()
        for turn in turns:
            turn.end()
