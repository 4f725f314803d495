"""The lines of this process, within a limit of bytes, and which of them a new request continues."""

import os
import threading
from collections import OrderedDict
from itertools import chain
from typing import Any

from ...conversation.attribution import Labels
from ...conversation.forms.base import Form
from . import recognition
from .clients import Clients
from .context import Context, Incoming
from .identity import SHORTEST_UNIQUE_ID
from .lines import ANCHORS_KEPT, Line, Scope
from .rewriting import Rewriter

MOST_LINES = 4096
_LINES_AN_OPENING = 8
_LINES_AN_ANCHOR = 64


def new_id() -> str:
    return os.urandom(16).hex()


class Tracker:
    """Callers hold `lock`. Past the limit the idlest lines lose their messages, and later are forgotten."""

    def __init__(self, labels: Labels, most_bytes: int) -> None:
        self.lock = threading.RLock()
        self.clients = Clients()
        self._labels, self._most_bytes = labels, most_bytes
        self._successors: dict[str, str] = {}  # of named sessions that were handed off
        self._ordered: dict[Scope, Line] = {}  # of named sessions, the line that was last given an order
        self._whole: OrderedDict[Line, None] = OrderedDict()
        self._released: OrderedDict[Line, None] = OrderedDict()
        self._by_anchor: dict[int, list[Line]] = {}
        self._by_opening: dict[int, list[Line]] = {}
        self._bytes = self._released_bytes = 0

    def lines(self) -> list[Line]:
        """The idlest first."""
        return [*self._released, *self._whole]

    def line_for(
        self, form: Form, scope: Scope, messages: list[Any], suggested_id: str | None = None
    ) -> Line:
        incoming = Incoming(form, messages)
        opening = hash((scope, form.name, incoming.first_gist()))
        similar = self._by_opening.get(opening, [])
        line = recognition.anchored(self._by_anchor, scope, incoming, opening)
        line = line or recognition.repeated_or_extended(similar, incoming)
        ordered = self._ordered.get(scope)
        if ordered and ordered is not line and ordered.context.overlaps(incoming):
            line = ordered
        if line is None:
            line = self._new(form, scope, similar, suggested_id)
        else:
            _unlist(self._by_opening, line.opening, line)
        line.opening = opening
        self._by_opening[opening] = [*self._by_opening.get(opening, ())[1 - _LINES_AN_OPENING :], line]
        self._touch(line)
        return line

    def _new(self, form: Form, scope: Scope, similar: list[Line], suggested_id: str | None) -> Line:
        context = similar[-1].context.fork() if similar else Context(form, self._labels)
        first = scope.name or suggested_id or new_id()
        return Line(self._successors.get(first, first), first, scope, context, 0, Rewriter(bool(scope.name)))

    def holding(self, response_id: str, scope: Scope) -> Line | None:
        """The line that got this reply. An id that recurs could put one user's history in another's."""
        anchored = self._by_anchor.get(hash(response_id), [])
        lines = [line for line in anchored if line.scope.credential == scope.credential]
        if len(response_id) < SHORTEST_UNIQUE_ID or len(lines) > 1:
            lines = [line for line in lines if scope.name and line.scope == scope]
        if not lines:
            return None
        self._touch(lines[-1])
        return lines[-1]

    def parent_of(self, started_by: str) -> Line | None:
        """The line of this run, or the one that waits for this tool call. A short id may be anyone's."""
        if len(started_by) < SHORTEST_UNIQUE_ID:
            return None
        for line in chain(reversed(self._whole), reversed(self._released)):
            if line.run == started_by or any(call.call_id == started_by for call, _ in line.awaited):
                return line
        return None

    def passed_by(self, line: Line) -> Line | None:
        """The line with a change that was meant for this named session, if that is another one."""
        ordered = self._ordered.get(line.scope)
        return ordered if ordered and ordered is not line and ordered.rewriter.ordered else None

    def note_order(self, line: Line) -> None:
        line.told = None
        if line.scope.name:
            self._ordered[line.scope] = line

    def rename(self, line: Line, session: str) -> None:
        """For a handoff, and for taking one back."""
        line.session = session
        if name := line.scope.name:
            self._successors[name] = session
            for other in self.lines():
                if other.scope.name == name:
                    other.session = session

    def add_anchors(self, line: Line, anchors: list[int]) -> None:
        if line.closed:
            return
        for anchor in anchors:
            line.anchors.append(anchor)
            self._by_anchor[anchor] = [*self._by_anchor.get(anchor, ())[1 - _LINES_AN_ANCHOR :], line]
        while len(line.anchors) > ANCHORS_KEPT:
            if (oldest := line.anchors.pop(0)) not in line.anchors:
                _unlist(self._by_anchor, oldest, line)

    def settle(self, line: Line) -> list[Line]:
        """Counts the line's bytes anew and makes room. Returns the lines that were forgotten."""
        if line.closed:
            return []
        self._touch(line)
        self._count(line)
        forgotten: list[Line] = []
        while self._bytes > self._most_bytes or len(self._whole) + len(self._released) > MOST_LINES:
            messages_weigh = self._bytes > self._most_bytes and self._released_bytes <= self._most_bytes / 2
            if self._whole and messages_weigh:
                self._release(next(iter(self._whole)))
            else:
                forgotten.append(self._forget(next(iter(self._released or self._whole))))
        return forgotten

    def is_named(self, session: str) -> bool:
        recent = chain(reversed(self._whole), reversed(self._released))
        own = (line for line in recent if line.session == session and not line.scope.thread)
        return next((bool(line.scope.name) for line in own), False)

    def main_line(self, session: str) -> Line | None:
        """The latest, though a side call made once does not displace a conversation."""
        lines = [line for line in self.lines() if line.session == session and not line.scope.thread]
        return max(
            (line for line in lines if line.answered),
            key=lambda line: (line.steps > 1 or line.rewriter.ordered, line.answered),
            default=None,
        )

    def _touch(self, line: Line) -> None:
        if line in self._released:
            del self._released[line]
            self._released_bytes -= line.size
        self._whole[line] = None
        self._whole.move_to_end(line)

    def _count(self, line: Line) -> None:
        size = line.weigh()
        self._bytes += size - line.size
        line.size = size

    def _release(self, line: Line) -> None:
        del self._whole[line]
        line.release()
        self._count(line)
        self._released[line] = None
        self._released_bytes += line.size

    def _forget(self, line: Line) -> Line:
        self._touch(line)
        del self._whole[line]
        self._bytes -= line.size
        line.closed = True
        _unlist(self._by_opening, line.opening, line)
        for anchor in line.anchors:
            _unlist(self._by_anchor, anchor, line)
        if self._ordered.get(line.scope) is line:
            del self._ordered[line.scope]
        return line


def _unlist(index: dict[int, list[Line]], key: int, line: Line) -> None:
    if others := [other for other in index.get(key, ()) if other is not line]:
        index[key] = others
    else:
        index.pop(key, None)
