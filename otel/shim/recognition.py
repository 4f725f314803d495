"""Recognising which earlier request a new one continues.

A continuation holds the reply that we saw, after the message that it answered. That pair is its anchor.
Stock exchanges recur between users, so a request must also hold nothing earlier that the line does not.
"""

from ...conversation.forms.base import Part
from .context import Incoming
from .identity import unique_call_id
from .lines import Line, Scope

# Shorter exchanges than this, such as "go on" and "Done.", recur between unrelated sessions.
_TELLING = 60
_PAST_THE_GREETING = 2  # messages


def anchor_of(scope: Scope, asked: list[Part], reply: list[Part]) -> int:
    """By the ends of the texts, since an app may strip thinking from the start or join streamed pieces."""
    last = next((part for part in reversed(reply) if part.kind != "thinking" and part.text), None)
    said = last and (
        last.call_id or last.tool_name or last.text.rstrip()[-200:].rpartition("</think>")[2].lstrip()
    )
    return hash((scope, asked[-1].text if asked else "", said))


def anchored(by_anchor: dict[int, list[Line]], scope: Scope, incoming: Incoming, opening: int) -> Line | None:
    asked_at, asked, reply = incoming.last_exchange()
    if not reply:
        return None
    anchor = anchor_of(scope, asked, reply)
    proven = bool(scope.name or unique_call_id(asked + reply))
    telling = (
        scope.name or sum(len(part.text) + len(part.call_id or "") for part in asked + reply) >= _TELLING
    )
    lines = [
        line
        for line in by_anchor.get(anchor, ())
        if line.context.form is incoming.form and (telling or line.opening == opening)
    ]
    # Of lines that fit alike, one that is waiting for this very request is the likeliest.
    lines.sort(key=lambda line: (line.opening != opening, line.in_flight, anchor not in line.anchors[-2:]))
    if whole := next((line for line in lines if line.context.begins(incoming)), None):
        return whole
    if proven:
        return lines[0] if lines else None
    lines.sort(key=lambda line: not line.context.ends_with(incoming, asked_at))
    for line in lines:
        # A line that has moved on from this reply is being branched, or was continued by another user.
        waiting = line.context.ends_with(incoming, asked_at)
        if (waiting or asked_at >= _PAST_THE_GREETING) and line.context.holds(incoming, asked_at):
            line.doubtful |= not waiting or line.opening != opening
            return line
    return None


def repeated_or_extended(lines: list[Line], incoming: Incoming) -> Line | None:
    """For a retry, or an app that keeps a reply in other words than it came in."""
    count = len(incoming.messages)
    for line in reversed(lines):
        # The same request from scratch is another user's. Only a failed or ongoing one is being repeated.
        repeatable = not line.answered or line.scope.name or (line.steps > 1 and count > 1)
        if not repeatable and (count == 1 or count <= len(line.context)):
            continue
        if not line.in_flight and line.context.begins(incoming):
            return line
    return None
