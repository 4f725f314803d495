"""Turns one OpenCode message and its parts into events."""

from msgspec import Struct, field

from ...conversation.claims import claims_tests_pass
from ...conversation.data import count, to_json
from ...conversation.prompts import prompt_record
from ...conversation.texts import collector
from ...core.records import Call, Compaction, Event
from ...core.sources import SLOT, Source
from ...core.text import estimate_tokens
from .. import reasoning
from ..authorship import Author, prompt_text
from ..context import AGENT, IMAGE_TOKENS, NOTES, THINKING, USER, Context, PendingToolCall, Stop
from ..decoding import seconds
from ..fields import FieldWatch
from . import tool_calls, usage
from .authorship import Authorship, overflowed, typed_to_tool
from .log_format import ABORTED, CLEARED, Message, Part, ToolState
from .rows import MessageRow, SessionRow
from .zeros import Zeros

_STOPS: dict[str | None, Stop] = {"stop": "end", "tool-calls": "tool", "length": "length", "error": "error"}


class Pruned(Struct, array_like=True):
    """A tool's result that left the context later on."""

    time: float
    source: Source
    tokens: int


class Progress(Struct):
    """How far a session has been read for good. Later messages may still change, and are read again."""

    after: tuple[int, str] = (0, "")
    seen: tuple[int, int] | None = None  # its time of change and its message count, once all is settled
    context: Context = field(default_factory=Context)
    pruned: list[Pruned] = field(default_factory=list[Pruned])
    trigger: str | None = None
    kept: list[int] = field(default_factory=list[int])  # the sizes of what the coming compaction keeps
    kept_since: int = 0
    overflowed: bool = False
    background: dict[str, PendingToolCall] = field(default_factory=dict[str, PendingToolCall])
    zeros: Zeros = field(default_factory=Zeros)
    fields: FieldWatch = field(default_factory=FieldWatch)


class Messages:
    """`root` is the session that the events count in: for a sub-agent, its topmost parent."""

    def __init__(self, session: SessionRow, root: str, progress: Progress) -> None:
        self.session = session
        self.root = root
        self.progress = progress
        self.thread = "" if root == session.id else session.id
        self._collected = collector()
        self.authorship = Authorship(session.directory)
        self.faults: list[str] = []  # of the message last read, where the rest of it could be used

    def read(self, row: MessageRow, message: Message, parts: list[Part]) -> list[Event]:
        self.faults.clear()
        if message.role == "user":
            return self._user(row, parts)
        if message.role != "assistant":
            return []
        self._prune(row.created / 1000)
        events: list[Event] = []
        # Older versions put a whole turn in one message, with a part that closes each call.
        ends = [n + 1 for n, part in enumerate(parts) if part.type == "step-finish"][:-1]
        for number, (start, end) in enumerate(zip([0, *ends], [*ends, len(parts)], strict=True)):
            events += self._step(row, message, parts[start:end], number, is_last=end == len(parts))
        return events

    def _user(self, row: MessageRow, parts: list[Part]) -> list[Event]:
        progress = self.progress
        events: list[Event] = []
        starts_turn = False
        texts: list[tuple[str, Author]] = []
        for part in parts:
            if part.type == "compaction":
                progress.trigger = "auto" if part.auto else "manual"
            elif part.is_media:
                progress.context.sizes[USER] += IMAGE_TOKENS
            author = self.authorship.of_part(part, progress.overflowed)
            starts_turn = starts_turn or author.starts_turn
            if words := part.prompt or part.text:
                texts.append((words, author))
            if part.text and not part.ignored:
                for source, tokens in author.sizes(part.text):
                    progress.context.add(source, tokens)
            if part.ended and (waiting := progress.background.pop(str(part.ended.shell), None)):
                events.append(tool_calls.ended(waiting, part.ended, part.text or ""))
        progress.overflowed = overflowed(parts)
        if starts_turn:
            progress.context.prompted = True
        if starts_turn and not self.thread:
            typed = "\n".join(author.typed for _, author in texts)
            prompt = prompt_record(self.root, row.id, row.created / 1000, typed)
            events.append(prompt)
            if self._collected:
                self._collected.prompt(prompt, prompt_text(texts))
        elif self._collected:
            for text, author in texts:
                self._collected.aside(self.session.id, row.created / 1000, author.source, author.typed, text)
        return events

    def _prune(self, now: float) -> None:
        progress = self.progress
        for result in progress.pruned:
            if result.time <= now:
                progress.context.remove(result.source, result.tokens)
        progress.pruned = [result for result in progress.pruned if result.time > now]

    def _step(
        self, row: MessageRow, message: Message, parts: list[Part], number: int, is_last: bool
    ) -> list[Event]:
        context = self.progress.context
        is_summary = bytes(message.summary) == b"true"
        closing = next((part for part in parts if part.type == "step-finish"), Part())
        only_step = is_last and not number
        tokens = (message.tokens or closing.tokens) if only_step else (closing.tokens or message.tokens)
        call = Call(
            session=self.root,
            id=f"{row.id}/{number}" if number else row.id,
            time=row.created / 1000 + number * 0.001,
            model=message.model,
            provider=message.provider,
            effort=message.variant,
            kind="reply" if context.prompted else "step",
            thread=self.thread,
        )
        counted = tokens is not None and usage.set_counts(call, tokens, self.session.version, self.faults)
        if is_summary:
            call.kind = "aux"  # Its request has a prompt of its own, and says nothing about the context.
        else:
            context.measure(call)
        events = self._parts(call, parts, count(tokens.reasoning) if tokens and counted else None, counted)
        # Otherwise it is still streaming, or it is a command that the user ran.
        has_thought = call.depth or call.visibility != "hidden"
        if counted or (message.time.completed and (message.error or closing.type or has_thought)):
            call.stop = call.stop or _STOPS.get(closing.reason or message.finish)
            if message.error and is_last:
                call.stop = "abandoned" if message.error.name == ABORTED else "error"
            if counted and not is_summary:
                context.prompted = False
            events.insert(0, call)
            # A stream that broke off ends for an unknown reason, before its counts came.
            if not (self.thread or message.error or (closing.reason or message.finish) == "unknown"):
                events += self._watch("tokens", counted, call)
                if tokens and counted:
                    events += self._watch("tokens.reasoning", tokens.reasoning is not None, call)
        if is_summary and not message.error and (counted or message.finish):
            events += self._compacted(call, parts)
        return events

    def _parts(self, call: Call, parts: list[Part], reported: int | None, counted: bool) -> list[Event]:
        context = self.progress.context
        said_before = context.sizes[AGENT]
        thoughts = [part.text or "" for part in parts if part.type == "reasoning"]
        events: list[Event] = []
        for part in parts:
            if part.type == "text":
                context.sizes[AGENT] += estimate_tokens(part.text or "")
                call.claims_tests_pass = call.claims_tests_pass or claims_tests_pass(part.text or "")
                if self._collected:
                    self._collected.reply(call, part.text or "")
            elif part.type == "tool" and part.state:
                call.stop = "tool"
                events.append(self._tool(part, part.state, call, len(events) + 1))
        visibility = reasoning.visibility_of(call.model)
        for text in thoughts:
            reasoning.add_text(call, text, visibility)
            if self._collected:
                self._collected.thought(call, text)
        estimated = sum(map(reasoning.estimate, thoughts))
        if thoughts and not reported and counted and (visibility != "full" or not estimated):
            estimated = usage.estimate_from_summary(call, estimated, context.sizes[AGENT] - said_before)
        if counted or thoughts:
            events += self.progress.zeros.set_count(call, reported, bool(thoughts), estimated)
        context.sizes[THINKING] += call.reasoning_tokens or 0
        return events

    def _tool(self, part: Part, state: ToolState, call: Call, number: int) -> Event:
        progress = self.progress
        request = tool_calls.request(part.tool, state.input)
        output = state.output or state.error or ""
        size = estimate_tokens(output) + IMAGE_TOKENS * len(state.attachments or ())
        asked = estimate_tokens(to_json(state.input))
        progress.context.sizes[AGENT] += asked
        typed = min(sum(map(estimate_tokens, typed_to_tool(part))), size)
        progress.context.sizes[USER] += typed
        progress.context.add(request.source, size - typed)
        if state.time and isinstance(state.time.compacted, int | float):
            freed = max(size - estimate_tokens(CLEARED), 0)
            progress.pruned.append(Pruned(seconds(state.time.compacted, 0), request.source, freed))
        id = f"{call.id}/tool-{number}"
        waiting = PendingToolCall(request, self.root, id, call.time + number * 1e-6, self.thread)
        status = tool_calls.outcome(state, request)
        progress.context.note_tool(AGENT, asked, waiting.time)
        progress.context.note_tool(SLOT[request.source], size - typed, waiting.time, output)
        facts = state.metadata
        if self._collected:
            self._collected.arguments(waiting, state.input)
            self._collected.result(waiting, output, facts and facts.exit)
        if facts and status == "running":
            progress.background[str(facts.shell)] = waiting
        return waiting.use(status, output, created=facts is not None and facts.exists is False)

    def _watch(self, name: str, present: bool, call: Call) -> list[Event]:
        return self.progress.fields.note(name, present, True, self.root, self.session.version, call.time)

    def _compacted(self, call: Call, parts: list[Part]) -> list[Event]:
        progress = self.progress
        context = progress.context
        event = Compaction(session=self.root, id=call.id, time=call.time + 0.0005, trigger=progress.trigger)
        event.before = call.input_tokens or sum(context.fitted) or None
        context.compact()
        for slot, tokens in enumerate(progress.kept):
            context.sizes[slot] += tokens
        context.sizes[NOTES] += sum(estimate_tokens(p.text or "") for p in parts if p.type == "text")
        progress.kept = []
        progress.pruned = []
        return [] if self.thread else [event]
