"""Finds the line that a request continues, and reads what the request adds to it."""

import re
from typing import Any

from msgspec import Struct

from ...conversation.data import Json, obj, string
from ...conversation.forms.base import Form, Part
from ...conversation.forms.catalog import RESPONSES
from . import held
from .context import USER, RequestSettings, Seen, opening_length, unanswered
from .lines import Latest, Line, Scope
from .runtime import Shim
from .scope import Scope as Said
from .tracker import Tracker

# A history that the app itself has cut to less than this share was compacted, not just trimmed.
_COMPACTED_BELOW = 0.7
_NEAR_THE_START = 200  # characters
_SUMMARY = re.compile(r"(?i)(?:^\W*|\b(?:is a|conversation|earlier|previous) )summary\b")


class FinishedTool(Struct):
    """A tool call of the last reply, whose result this request brings."""

    call: Part
    asked_at: float
    result: Part


class TrackedRequest(Struct, kw_only=True):
    """The app's own request, before any change of ours."""

    line: Line
    settings: RequestSettings
    seen: list[Seen]  # its messages, with any history that the provider holds
    sizes: list[int]  # tokens by source
    bytes: int
    continued: Latest | None  # the call whose reply it names in the place of a history
    ends_in_prompt: bool
    opens_turn: bool  # False where the prompt is only sent again
    compacted_from: list[Seen] | None  # the messages that the app has just cut or summarised
    tokens_before: int | None  # as the provider counted those
    finished_tools: list[FinishedTool]
    passed_by: Line | None  # another line of this name, with a change that this request will miss


def scope_of(tracker: Tracker, form: Form, params: Json, said: Said) -> Scope:
    """The session's name is the one that the app gave, or else that of the provider's stored conversation.

    A sub-agent's is that of its parent. The caller holds the tracker's lock.
    """
    name = said.session
    if not name and (parent := tracker.parent_of(said.started_by)):
        name = parent.scope.name or parent.session
    if not name and form is RESPONSES:
        stored = params.get("conversation")
        name = string(stored) or string(obj(stored).get("id"))
    return Scope(name or None, said.thread if name else "", said.credential)


def track(
    shim: Shim, form: Form, params: Json, messages: list[Any], scope: Scope, suggested_id: str | None
) -> TrackedRequest:
    """Brings the request's line up to date with it. The caller holds the tracker's lock.

    `suggested_id` names the session if the request starts a new line and the app gave no name.
    """
    tracker = shim.tracker
    previous_reply = held.continued_reply(form, params)
    line = tracker.holding(previous_reply, scope) if previous_reply else None
    continued = None
    if line is None:
        line = tracker.line_for(form, scope, messages, suggested_id)
    elif line.latest and line.latest.response_id == previous_reply:
        continued = line.latest
        params, messages = held.spelt_out(continued, params, messages)

    settings = shim.settings_of(form, params, line)
    context = line.context
    earlier = line
    seen_before = context.seen
    size_before = sum(context.totals)
    added = context.update(messages)
    starts_line = line.steps == 0
    if starts_line and (summarised := _summarised_line(tracker, line, settings)):
        earlier = summarised
        seen_before = summarised.context.seen
        size_before = sum(summarised.context.totals)
        line.compacted_away = summarised.compacted_away
    shrank = earlier.steps > 0 and sum(context.totals) < size_before * _COMPACTED_BELOW
    since_reply = unanswered(context.seen)
    ends_in_prompt = any(slot == USER for seen in since_reply for slot, _ in seen.sizes)
    # A side call, such as for a title, holds no reply, and is not meant by an order.
    holds_reply = len(since_reply) < len(context.seen)
    return TrackedRequest(
        line=line,
        settings=settings,
        seen=context.seen,
        sizes=context.sizes(settings),
        bytes=context.size + settings.size,
        continued=continued,
        ends_in_prompt=ends_in_prompt,
        opens_turn=ends_in_prompt and (bool(added) or starts_line),
        compacted_from=seen_before if shrank and not previous_reply else None,
        tokens_before=earlier.input_tokens,
        finished_tools=_take_finished_tools(line, since_reply) if line.awaited else [],
        passed_by=tracker.passed_by(line) if starts_line and holds_reply else None,
    )


def opening_summary(seen: list[Seen]) -> str:
    """The summary of an earlier conversation that these messages start from, or empty."""
    texts = (part.text for one in seen[: opening_length(seen) + 1] for part in one.parts)
    return "".join(text for text in texts if _SUMMARY.search(text[:_NEAR_THE_START]))


def _summarised_line(tracker: Tracker, line: Line, settings: RequestSettings) -> Line | None:
    """The conversation of a named session, if this new one starts from a summary of it and keeps no reply."""
    name, thread, credential = line.scope
    if not name or thread or not opening_summary(line.context.seen):
        return None
    main = tracker.main_line(line.session)
    # A side call that asks for the summary has other tools or another system prompt, or is no shorter.
    same_agent = main and main.latest and main.latest.settings.tokens == settings.tokens
    return main if main and same_agent and main.steps > 1 and main.scope.credential == credential else None


def _take_finished_tools(line: Line, since_reply: list[Seen]) -> list[FinishedTool]:
    """Pairs the line's awaited tool calls with their results. One that has none is awaited no longer."""
    results = [part for seen in since_reply for part in seen.parts if part.kind == "tool_result"]
    finished: list[FinishedTool] = []
    for call, asked_at in line.awaited:
        result = next((part for part in results if _answers(part, call)), None)
        if result is not None:
            results.remove(result)
            finished.append(FinishedTool(call, asked_at, result))
    line.awaited = []
    return finished


def _answers(result: Part, call: Part) -> bool:
    if result.call_id and call.call_id:
        return result.call_id == call.call_id
    return result.tool_name == call.tool_name
