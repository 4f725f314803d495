"""Turns one OpenCode message and its parts into events."""

from msgspec import Struct, field

from ...conversation import tools
from ...conversation.claims import claims_tests_pass
from ...core.records import Call, Compaction, Event, Prompt
from ...core.text import estimate_tokens
from .. import reasoning
from ..context import AGENT, IMAGE_TOKENS, NOTES, REMINDER, THINKING, USER, Context, Stop, Waiting
from ..decoding import version_at_least
from ..fields import FieldWatch
from ..transcript import HOOK_MARK
from .log_format import Message, Part, Tokens, ToolState
from .storage import MessageRow, SessionRow

_STOPS: dict[str | None, Stop] = {"stop": "end", "tool-calls": "tool", "length": "length", "error": "error"}
_REFUSALS = ("rejected permission", "specified a rule", "aborted", "invalid arguments")


class Progress(Struct, array_like=True):
    """How far a session has been read for good. Later messages may still change, and are read again."""

    after: tuple[int, str] = (0, "")
    seen: tuple[int, int] | None = None  # its time of change and its message count, once all is settled
    context: Context = field(default_factory=Context)
    trigger: str | None = None
    fields: FieldWatch = field(default_factory=FieldWatch)


class Messages:
    """`root` is the session that the events count in: for a sub-agent, its topmost parent."""

    def __init__(self, session: SessionRow, root: str, progress: Progress) -> None:
        self.session, self.root, self.progress = session, root, progress
        self.thread = "" if root == session.id else session.id

    def read(self, row: MessageRow, message: Message, parts: list[Part]) -> list[Event]:
        if message.role == "user":
            return self._user(row, parts)
        if message.role != "assistant":
            return []
        events: list[Event] = []
        # Older versions put a whole turn in one message, with a part that closes each call.
        ends = [n + 1 for n, part in enumerate(parts) if part.type == "step-finish"][:-1]
        for number, (start, end) in enumerate(zip([0, *ends], [*ends, len(parts)], strict=True)):
            events += self._step(row, message, parts[start:end], number, is_last=end == len(parts))
        return events

    def _user(self, row: MessageRow, parts: list[Part]) -> list[Event]:
        context, typed = self.progress.context, False
        for part in parts:
            if part.type == "compaction":
                self.progress.trigger = "auto" if part.auto else "manual"
            elif part.type == "file":
                context.sizes[USER] += IMAGE_TOKENS
            elif part.text and not part.ignored:
                injected = part.synthetic or part.text.startswith(HOOK_MARK)
                context.sizes[REMINDER if injected else USER] += estimate_tokens(part.text)
                typed = typed or not injected
        context.prompted = context.prompted or typed
        if not typed or self.thread:
            return []
        return [Prompt(session=self.root, id=row.id, time=row.created / 1000)]

    def _step(
        self, row: MessageRow, message: Message, parts: list[Part], number: int, is_last: bool
    ) -> list[Event]:
        context, summary = self.progress.context, bytes(message.summary) == b"true"
        closing = next((part for part in parts if part.type == "step-finish"), Part())
        tokens = (closing.tokens if number or not is_last else None) or message.tokens or closing.tokens
        call = Call(
            session=self.root,
            id=f"{row.id}/{number}" if number else row.id,
            time=row.created / 1000 + number * 0.001,
            model=message.model,
            provider=message.provider,
            effort=message.variant,
            kind="aux" if summary else "reply" if context.prompted else "step",
            thread=self.thread,
        )
        counted = tokens is not None and self._count(call, tokens)
        uses = self._parts(call, parts, tokens.reasoning if tokens and counted else None)
        if not (counted or (message.time.completed and (message.error or closing.type or call.depth))):
            return uses  # It is still streaming, or it is a command that the user ran.
        call.stop = call.stop or _STOPS.get(closing.reason or message.finish)
        if message.error and is_last:
            call.stop = "abandoned" if message.error.name == "MessageAbortedError" else "error"
        context.prompted = context.prompted and (summary or not counted)
        events: list[Event] = [call, *uses]
        if not self.thread and not message.error:
            events += self._watch("tokens", counted, call)
            if tokens and counted:
                events += self._watch("tokens.reasoning", tokens.reasoning is not None, call)
        if summary and not message.error:
            events += self._compacted(call, parts)
        return events

    def _count(self, call: Call, tokens: Tokens) -> bool:
        total = tokens.input + tokens.cache.read + tokens.cache.write
        if not total:
            return False
        thinking = tokens.reasoning or 0
        # Older versions left the provider's output count as it came, which for most includes reasoning.
        if tokens.total:
            included = tokens.total == total + tokens.output
        else:
            old = self.session.version and not version_at_least(self.session.version, 1, 2)
            included = old and "gemini" not in (call.model or "")
        call.input_tokens = total
        call.cache_read_tokens, call.cache_write_tokens = tokens.cache.read, tokens.cache.write
        call.output_tokens = tokens.output + (0 if included and tokens.output >= thinking else thinking)
        call.sources = self.progress.context.fit(total)
        return True

    def _parts(self, call: Call, parts: list[Part], reported: int | None) -> list[Event]:
        context, thought, estimated = self.progress.context, False, 0
        said_before = context.sizes[AGENT]
        uses: list[Event] = []
        for part in parts:
            text = part.text or ""
            if part.type == "reasoning":
                thought = True
                estimated += reasoning.estimate(text)
                reasoning.add_text(call, text, reasoning.visibility_of(call.model))
            elif part.type == "text":
                context.sizes[AGENT] += estimate_tokens(text)
                call.claims_tests_pass = call.claims_tests_pass or claims_tests_pass(text)
            elif part.type == "tool" and part.state:
                call.stop = "tool"
                uses.append(self._tool(part.tool, part.state, call, len(uses) + 1))
        if thought and call.output_tokens and call.visibility != "full":
            # A summary says little about length, but the output count covers the reasoning.
            estimated = max(call.output_tokens - (context.sizes[AGENT] - said_before), 0)
        reasoning.set_count(call, reported, thought, estimated)
        context.sizes[THINKING] += call.reasoning_tokens or 0
        return uses

    def _tool(self, name: str, state: ToolState, call: Call, number: int) -> Event:
        request, output = tools.request(name, state.input), state.output or state.error or ""
        self.progress.context.sizes[AGENT] += estimate_tokens(str(state.input))
        self.progress.context.add(request.source, estimate_tokens(output))
        status: tools.Status = "pending"
        if state.status == "completed":
            status = "failed" if state.metadata and state.metadata.exit else "ok"
        elif state.status == "error":
            status = "denied" if request.effects.steps or any(r in output for r in _REFUSALS) else "failed"
        waiting = Waiting(
            request, self.root, f"{call.id}/tool-{number}", call.time + number * 1e-6, self.thread
        )
        return waiting.use(status, output, state.metadata is not None and state.metadata.exists is False)

    def _watch(self, name: str, present: bool, call: Call) -> list[Event]:
        return self.progress.fields.note(name, present, True, self.root, self.session.version, call.time)

    def _compacted(self, call: Call, parts: list[Part]) -> list[Event]:
        progress = self.progress
        progress.context.compact()
        progress.context.sizes[NOTES] = sum(estimate_tokens(p.text or "") for p in parts if p.type == "text")
        event = Compaction(session=self.root, id=call.id, time=call.time + 0.0005, trigger=progress.trigger)
        event.before = call.input_tokens
        return [] if self.thread else [event]
