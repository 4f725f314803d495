"""A session is a fold over its events: the same events give the same state, in any order, once or twice."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from operator import attrgetter
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any, Literal, TypeVar

from msgspec.structs import replace

from .merge import combine_info, key, merge, with_reported_reasoning
from .records import (
    PROVISIONAL,
    Basis,
    Call,
    Compaction,
    Evaluation,
    Event,
    Finding,
    Mitigation,
    ProbeResult,
    Prompt,
    SessionInfo,
    Snooze,
    ToolUse,
)

E = TypeVar("E", bound=Event)
_in_order = attrgetter("time", "id")


class Session:
    """Read-only. `events` are already merged, one per identity; `fold` does that. Lists are in time order."""

    def __init__(self, id: str, events: Iterable[Event], old_reading: bool = False) -> None:
        self.id = id
        # Some of its calls are as an older release read them, and their transcript has not been read since.
        self.old_reading = old_reading
        by_type: defaultdict[type, list[Any]] = defaultdict(list)
        for event in events:
            by_type[type(event)].append(event)

        def ordered(kind: type[E]) -> list[E]:
            firm = [event for event in by_type[kind] if event.id[:1] != PROVISIONAL]
            return sorted(firm or by_type[kind], key=_in_order)

        self.info = combine_info(id, by_type[SessionInfo])
        self.prompts = ordered(Prompt)
        if self.prompts and self.prompts[0].continues and not self.info.continues:
            self.info = replace(self.info, continues=self.prompts[0].continues)
        self.calls = ordered(Call)
        if len(self.calls) < len(by_type[Call]):
            provisional = sorted(
                (call for call in by_type[Call] if call.id[:1] == PROVISIONAL), key=_in_order
            )
            self.calls = with_reported_reasoning(self.calls, provisional)
        self.tool_uses = ordered(ToolUse)
        self.compactions = ordered(Compaction)
        self.probe_results = ordered(ProbeResult)
        self.mitigations = ordered(Mitigation)
        self.findings = ordered(Finding)
        self.evaluations = ordered(Evaluation)
        self.snoozes = ordered(Snooze)

    def events(self) -> list[Event]:
        return [
            self.info,
            *self.prompts,
            *self.calls,
            *self.tool_uses,
            *self.compactions,
            *self.probe_results,
            *self.mitigations,
            *self.findings,
            *self.evaluations,
            *self.snoozes,
        ]

    @cached_property
    def main_calls(self) -> list[Call]:
        """The calls made in the session's own context: no sub-agents, titles or compactions."""
        return [call for call in self.calls if not call.thread and call.kind != "aux"]

    @cached_property
    def turn_starts(self) -> list[float]:
        """When each turn began. Where no prompts were seen, a reply to one stands for it."""
        if self.prompts:
            return [prompt.time for prompt in self.prompts]
        return [call.time for call in self.main_calls if call.kind == "reply"]

    @property
    def turns(self) -> int:
        return len(self.turn_starts)

    def turn_at(self, time: float) -> int:
        """The turn in progress at this time, from 1; 0 before the first prompt."""
        return bisect_right(self.turn_starts, time)

    def number_of(self, call: Call) -> int:
        """Its place among all the session's calls, from 1, as `show` and the screen list them."""
        return bisect_right(self.calls, _in_order(call), key=_in_order)

    @property
    def started(self) -> float:
        return min((events[0].time for events in self._activity()), default=self.info.time)

    @property
    def updated(self) -> float:
        """When the agent or its user last did something."""
        return max((events[-1].time for events in self._activity()), default=self.info.time)

    @property
    def model(self) -> str | None:
        return next((call.model for call in reversed(self.main_calls or self.calls) if call.model), None)

    @property
    def project(self) -> str | None:
        """Its folder's name. A transcript may come from another kind of system than this one."""
        folder = self.info.cwd
        if not folder:
            return None
        path = PurePosixPath(folder) if folder.startswith("/") else PureWindowsPath(folder)
        if not path.name.isdigit():
            return path.name or folder
        # A numbered worktree is known by the project that holds it.
        holder = next((parent.name for parent in path.parents if not parent.name.startswith(".")), "")
        return f"{holder}/{path.name}"

    @property
    def effort(self) -> str | None:
        return self.main_calls[-1].effort if self.main_calls else None

    @property
    def context_tokens(self) -> int | None:
        """The input size of the last call, or what a compaction since then has left."""
        if not self.just_compacted:
            return self._last_sized.input_tokens if self._last_sized else None
        compaction = self.compactions[-1]
        # Whoever asked for the compaction was told this size.
        told = [
            action.tokens_after
            for action in self.mitigations
            if action.tier == 2 and action.outcome == "applied" and action.time >= compaction.time
        ]
        return (told[-1] if told else None) or compaction.after

    @property
    def just_compacted(self) -> bool:
        """No call has reported the context's size since the last compaction, so that size is an estimate."""
        last = self._last_sized
        return bool(self.compactions) and (last is None or self.compactions[-1].time > last.time)

    @cached_property
    def _last_sized(self) -> Call | None:
        return next((call for call in reversed(self.main_calls) if call.input_tokens), None)

    @property
    def input_tokens(self) -> int | None:
        return _known_sum([call.input_tokens for call in self.calls])

    @property
    def output_tokens(self) -> int | None:
        return _known_sum([call.output_tokens for call in self.calls])

    @property
    def reasoning_tokens(self) -> int | None:
        """The sum over the calls where it is known."""
        if self.reasoning_basis == "unknown":
            return None
        return _known_sum([call.reasoning_tokens for call in self.calls])

    @cached_property
    def reasoning_basis(self) -> Basis | Literal["mixed"]:
        """`mixed` when calls differ, as when some have no count. A failed call has none to miss."""
        bases: set[Basis] = {
            call.basis for call in self.calls if call.stop != "error" or call.basis != "unknown"
        }
        return "mixed" if len(bases) > 1 else bases.pop() if bases else "unknown"

    def until(self, time: float) -> "Session":
        """The session as it stood at this time."""
        events = (event for event in self.events() if event.time <= time or event is self.info)
        return Session(self.id, events, self.old_reading)

    def _activity(self) -> list[list[Any]]:
        lists = (self.prompts, self.calls, self.tool_uses, self.compactions)
        return [events for events in lists if events] or [e for e in (self.probe_results, self.findings) if e]


def fold(events: Iterable[Event]) -> dict[str, Session]:
    """All sessions in these events. Each event counts in exactly one of them."""
    by_session: defaultdict[str, list[Event]] = defaultdict(list)
    for event in merge_all(events).values():
        by_session[event.session].append(event)
    return {id: Session(id, own) for id, own in by_session.items()}


def merge_all(events: Iterable[Event]) -> dict[str, Event]:
    merged: dict[str, Event] = {}
    for event in events:
        identity = key(event)
        earlier = merged.get(identity)
        merged[identity] = event if earlier is None else merge(earlier, event)
    return merged


def _known_sum(counts: list[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known or not counts else None
