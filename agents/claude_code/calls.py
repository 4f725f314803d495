"""Builds Claude Code's calls from their rows, one row for each block of the reply."""

from copy import copy

from msgspec.structs import replace

from ...conversation import tools
from ...conversation.claims import claims_tests_pass
from ...core.records import Call, Event, SessionInfo
from ...core.text import CHARS_PER_TOKEN, digest, estimate_tokens
from .. import reasoning
from ..context import AGENT, THINKING, Stop, Waiting
from ..decoding import Damaged, decode, version_at_least
from .log_format import ARGUMENTS, Block, Came, Message, Row, Usage
from .state import COPIED, OWN, UNANSWERED, UNMARKED, State, Thread

_STOPS: dict[str, Stop] = {
    "end_turn": "end",
    "stop_sequence": "end",
    "refusal": "end",
    "tool_use": "tool",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
}
_MOST_WAITING = 256
_COUNTS_THINKING_SINCE = (2, 1, 358)


class Calls:
    def __init__(self, state: State, events: list[Event]) -> None:
        self.state, self.events = state, events
        self._texts: list[tuple[Call, str]] = []

    def add(self, row: Row, thread: Thread) -> None:
        message = row.message
        if message is None:
            raise Damaged("an assistant row without `message`")
        if message.model == "<synthetic>" or row.is_api_error_message:
            return
        id = message.id or row.request_id or row.uuid or digest(self.state.session, str(row.timestamp))
        call = thread.call
        if call is None or call.id != id:
            call = self._open(row, message, id, thread)
        if usage := message.usage:
            if _count(call, usage):
                call.sources = thread.context.fit(call.input_tokens)
            details = usage.output_tokens_details
            count = details.thinking_tokens if details and call.output_tokens is not None else None
            if count is not None and count >= (thread.reported or 0):
                thread.reported = count
        blocks = message.content
        for block in [Block("text", blocks)] if isinstance(blocks, str) else blocks or ():
            self._block(row, block, call, thread)
        if message.stop_reason in _STOPS and call.stop != "tool":
            call.stop = _STOPS[message.stop_reason]
        # A fork's copy of a call that was kept through a compaction has had its counts zeroed.
        thread.unsent = call.output_tokens is not None or call.time >= self.state.compacted

    def add_aside(self, row: Row, came: Came, usage: Usage) -> None:
        """A call that the CLI made for itself, such as a compaction's."""
        state, details = self.state, usage.output_tokens_details
        id = came.request_id or row.uuid or digest(state.session, str(row.timestamp))
        call = Call(session=state.session, id=id, time=state.now(row), claim=state.started, kind="aux")
        call.model, call.provider = state.side_model, "anthropic"
        _count(call, usage)
        reasoning.set_count(call, details.thinking_tokens if details else None, False)
        self.events.append(call)

    def flush(self) -> None:
        # Measured together, which keeps the phrase matcher in the processor's caches.
        for call, text in self._texts:
            reasoning.add_text(call, text, reasoning.visibility_of(call.model))
        self._texts.clear()
        for thread in self.state.threads.values():
            if thread.call and thread.unsent:
                reasoning.set_count(thread.call, thread.reported, thread.thought, thread.estimated)
                self.events.append(copy(thread.call))
                thread.unsent = False

    def close(self, thread: Thread) -> None:
        if call := thread.call:
            reasoning.set_count(call, thread.reported, thread.thought, thread.estimated)
            if thread.unsent:
                self.events.append(call)
            thread.context.sizes[AGENT] += thread.said
            thread.context.sizes[THINKING] += call.reasoning_tokens or 0
        thread.call = thread.reported = None
        thread.unsent = thread.thought = False
        thread.estimated = thread.said = 0

    def _open(self, row: Row, message: Message, id: str, thread: Thread) -> Call:
        state = self.state
        time = state.now(row)
        if not thread.name:
            self._answered(row, thread)
            self._watch(message, thread)
        self.close(thread)
        thread.call = call = Call(
            session=state.session,
            id=id,
            time=time,
            claim=state.claim(row),
            model=message.model,
            provider="anthropic",
            effort=None if row.effort is None else str(row.effort),
            kind="reply" if thread.context.prompted else "step",
            thread=thread.name,
        )
        thread.context.prompted = False
        return call

    def _answered(self, row: Row, thread: Thread) -> None:
        """An answer shows whose rows these are, and that a slash command before it was a prompt."""
        state, first = self.state, self.state.standing == UNANSWERED
        parent = row.forked_from.session_id if row.forked_from else row.written_in
        state.standing = UNMARKED if not parent else OWN if parent == state.session else COPIED
        if first and state.standing == COPIED and not state.cleared:
            info = SessionInfo(session=state.session, id=state.session, time=state.time, forked_from=parent)
            self.events.append(info)
        if state.first_prompt or state.command:
            prompts = (prompt for prompt in (state.first_prompt, state.command) if prompt)
            self.events += [replace(prompt, claim=state.claim(row)) for prompt in prompts]
            state.first_prompt = state.command = None
            thread.context.prompted = True

    def _watch(self, message: Message, thread: Thread) -> None:
        state, usage = self.state, message.usage
        counted = usage is not None and usage.input_tokens is not None and usage.output_tokens is not None
        detailed = usage is not None and usage.output_tokens_details is not None
        if counted and detailed and message.id and state.fields.is_sound(state.version):
            return
        checks = [("message.usage", counted, True), ("message.id", message.id is not None, True)]
        if counted and (thread.thought or detailed):
            present = detailed or thread.reported is not None
            expected = not present and version_at_least(state.version, *_COUNTS_THINKING_SINCE)
            checks.append(("usage.output_tokens_details", present, expected))
        for name, present, expected in checks:
            self.events += state.fields.note(
                name, present, expected, state.session, state.version, state.time
            )

    def _block(self, row: Row, block: Block, call: Call, thread: Thread) -> None:
        if block.type == "tool_use":
            thread.said += len(block.input) // CHARS_PER_TOKEN
            call.stop = "tool"
            self._ask(row, block, call)
        elif block.text:
            thread.said += estimate_tokens(block.text)
            call.claims_tests_pass = call.claims_tests_pass or claims_tests_pass(block.text)
        elif block.type in ("thinking", "redacted_thinking"):
            text = block.thinking or ""
            thread.thought = True
            thread.estimated += reasoning.estimate(text, len(block.signature) or len(block.data))
            self._texts.append((call, text))

    def _ask(self, row: Row, block: Block, call: Call) -> None:
        state = self.state
        telling = block.input and tools.classify(block.name)[0] in ("read", "edit", "run")
        folder = row.cwd if row.cwd and (row.cwd != state.cwd or call.thread) else ""
        request = tools.request(block.name, decode(ARGUMENTS, block.input) if telling else None, folder)
        # Gateways to other models may number their tool calls from zero in each reply.
        id = block.id if block.id.startswith("toolu_") else f"{call.id}/{block.id}"
        time = state.now(row) + len(state.waiting) * 1e-6
        state.waiting[block.id] = Waiting(request, call.session, id, time, call.thread, call.claim)
        if len(state.waiting) > _MOST_WAITING:
            self.events.append(state.waiting.pop(next(iter(state.waiting))).use("pending"))


def _count(call: Call, usage: Usage) -> bool:
    """Takes the larger counts, as they grow while a reply streams, and says whether the input changed."""
    read, written, output = (
        usage.cache_read_input_tokens,
        usage.cache_creation_input_tokens,
        usage.output_tokens,
    )
    total = (usage.input_tokens or 0) + (read or 0) + (written or 0)
    # All zeros means that there was no count.
    if output is not None and (total or output) and output >= (call.output_tokens or 0):
        call.output_tokens = output
    if total <= (call.input_tokens or 0):
        return False
    call.input_tokens, call.cache_read_tokens, call.cache_write_tokens = total, read, written
    return True
