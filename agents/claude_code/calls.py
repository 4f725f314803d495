"""Builds Claude Code's calls from their rows, one row for each block of the reply."""

from copy import copy

from msgspec.structs import replace

from ...conversation.claims import claims_tests_pass
from ...conversation.data import count
from ...conversation.texts import collector
from ...core.records import Call, Event, SessionInfo
from ...core.text import CHARS_PER_TOKEN, digest, estimate_tokens
from .. import reasoning
from ..context import AGENT, THINKING, Stop
from ..decoding import Damaged, looks_random, version_at_least
from . import usage as usages
from .log_format import AsideResponse, Block, Message, Row, Usage
from .state import COPIED, OWN, UNANSWERED, UNMARKED, State, Thread
from .tool_calls import ToolCalls

_STOPS: dict[str, Stop] = {
    "end_turn": "end",
    "stop_sequence": "end",
    "refusal": "end",
    "tool_use": "tool",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
}
_TOOL_CALL_TOKENS = 30  # Its name and markup, beside its arguments.
_DETAILS = "usage.output_tokens_details"
_COUNTS_THINKING_SINCE = (2, 1, 358)


class Calls:
    def __init__(self, state: State, events: list[Event], faults: list[str], tool_calls: ToolCalls) -> None:
        self.state = state
        self.events = events
        self._faults = faults
        self._collected = collector()
        self._tool_calls = tool_calls
        self._texts: list[tuple[Call, str]] = []
        self._unjudged: dict[str, list[str]] = {}  # what each thread's open call has said
        self._counted_call: Call | None = None
        self._counted_usage: Usage | None = None

    def add(self, row: Row, thread: Thread) -> None:
        message = row.message
        if message is None:
            raise Damaged("an assistant row without `message`")
        if message.model == "<synthetic>" or row.is_api_error_message:
            return
        call = thread.call
        if call is None or not self._continues(row, message, call, thread):
            call = self._open(row, message, thread)
        thread.since_reply = ""
        # Each row of a reply repeats its usage.
        if message.usage and (call is not self._counted_call or message.usage != self._counted_usage):
            self._count(call, message.usage, thread)
            self._counted_call = call
            self._counted_usage = message.usage
        blocks = message.content
        for block in [Block("text", blocks)] if isinstance(blocks, str) else blocks or ():
            self._block(row, block, call, thread)
        if message.stop_reason:
            thread.stopped = True
            if call.stop != "tool" and message.stop_reason in _STOPS:
                call.stop = _STOPS[message.stop_reason]
        # A fork's copy of a call that was kept through a compaction has had its counts zeroed.
        thread.unsent = call.output_tokens is not None or call.time >= self.state.compacted

    def add_aside(self, row: Row, came: AsideResponse, usage: Usage) -> None:
        """A call that the CLI made for itself, such as a compaction's."""
        state = self.state
        id = came.request_id or row.uuid or digest(state.session, str(row.timestamp))
        call = Call(session=state.session, id=id, time=state.now(row), claim=state.started, kind="aux")
        call.model = state.side_model
        call.provider = "anthropic"
        counts = usages.counts_of(usage, self._faults)
        usages.take_counts(call, counts)
        reasoning.set_count(call, counts.thinking, thought=False)
        self.events.append(call)

    def interrupt(self, thread: Thread) -> None:
        call = thread.call
        if call and call.stop is None and not thread.since_reply:
            call.stop = "abandoned"
            thread.unsent = True

    def flush(self) -> None:
        # Measured together, which keeps the phrase matcher in the processor's caches.
        reasoning.add_texts(self._texts)
        self._texts.clear()
        for thread in self.state.threads.values():
            if thread.call:
                self._settle(thread.call, thread)
            if thread.call and thread.unsent:
                self.events.append(copy(thread.call))
                thread.unsent = False

    def close(self, thread: Thread) -> None:
        if call := thread.call:
            self._settle(call, thread)
            if thread.unsent:
                self.events.append(call)
            thread.context.sizes[AGENT] += thread.said
            thread.context.sizes[THINKING] += call.reasoning_tokens or 0
        thread.call = thread.reported = None
        thread.unsent = thread.thought = thread.stopped = False
        thread.estimated = thread.said = 0

    def _settle(self, call: Call, thread: Thread) -> None:
        """Works out the call's reasoning from its rows so far."""
        if call.output_tokens is not None:
            # Versions before about 2.1.70 log the count from the stream's first event, not the final one.
            written = thread.said + (thread.reported or thread.estimated)
            least = written // 4 if thread.stopped else written
            call.output_partial = call.output_tokens < least
        said = self._unjudged.pop(thread.name, None)
        if said and call.stop != "tool":  # Only a final message is judged.
            call.claims_tests_pass = call.claims_tests_pass or any(map(claims_tests_pass, said))
        # A sighting made in mid-reply must give way to the final one, even where that is lower.
        call.trust = -1 if call.output_partial else 0
        # Claude's thinking has to be sent back, so it is always logged. A gateway may hide another model's.
        model = call.model or ""
        logged = "claude" in model or model in self.state.thinkers
        reasoning.set_count(call, thread.reported, thread.thought, thread.estimated, logged)

    def _continues(self, row: Row, message: Message, call: Call, thread: Thread) -> bool:
        """Whether this row is another block of the open call. Some gateways give every reply one id."""
        if (message.id or row.request_id or row.uuid) != thread.message_id:
            return False
        if not thread.since_reply or (row.request_id and row.request_id == thread.request_id):
            return True
        # A tool's result may come between two blocks of one reply, but then the input is the same.
        same_input = usages.counts_of(message.usage or Usage(), []).input in (None, call.input_tokens)
        if same_input and (thread.since_reply == "result" or _is_unique(thread.message_id or "", row)):
            return True
        self.state.ids_repeat = True
        return False

    def _count(self, call: Call, usage: Usage, thread: Thread) -> None:
        counts = usages.counts_of(usage, self._faults)
        if usage.iterations and len(usage.iterations) > 1:
            counts, others = usages.split(call, counts, usage.iterations, self._faults)
            self.events += others
        if usages.take_counts(call, counts):
            thread.context.measure(call)
        if counts.thinking is not None and call.output_tokens is not None:
            thread.reported = max(counts.thinking, thread.reported or 0)

    def _open(self, row: Row, message: Message, thread: Thread) -> Call:
        state = self.state
        time = state.now(row)
        if not thread.name:
            self._answered(row, thread)
            self._watch(message, thread)
        self.close(thread)
        thread.message_id = message.id or row.request_id or row.uuid
        thread.request_id = row.request_id
        id = thread.message_id or ""
        if state.ids_repeat or not _is_unique(id, row):
            # A fork's copy of the row has the same uuid, and so still counts once.
            id = f"{id}/{row.uuid or digest(state.session, str(time))}"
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
        thread.loading = ""
        self._texts.append((call, ""))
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
        counted = usage is not None and None not in (count(usage.input_tokens), count(usage.output_tokens))
        detailed = usage is not None and usage.output_tokens_details is not None
        if counted and message.id and state.fields.is_sound(state.version):
            always_counted = version_at_least(state.version, *_COUNTS_THINKING_SINCE)
            if detailed or not (always_counted or _DETAILS in state.fields.seen_in):
                return
        checks = [("message.usage", counted, True), ("message.id", message.id is not None, True)]
        if counted and (thread.thought or detailed):
            present = detailed or thread.reported is not None
            expected = not present and version_at_least(state.version, *_COUNTS_THINKING_SINCE)
            checks.append((_DETAILS, present, expected))
        for name, present, expected in checks:
            self.events += state.fields.note(
                name, present, expected, state.session, state.version, state.time
            )

    def _block(self, row: Row, block: Block, call: Call, thread: Thread) -> None:
        if block.type == "tool_use":
            tokens = len(block.input) // CHARS_PER_TOKEN + _TOOL_CALL_TOKENS
            thread.said += tokens
            call.stop = "tool"
            thread.context.note_tool(AGENT, tokens, self._tool_calls.ask(row, block, call).time)
        elif block.text:
            thread.said += estimate_tokens(block.text)
            self._unjudged.setdefault(thread.name, []).append(block.text)
            if self._collected:
                self._collected.reply(call, block.text)
        elif block.type in ("thinking", "redacted_thinking"):
            text = block.thinking or ""
            thread.thought = True
            self.state.thinkers.add(call.model or "")
            signature = len(block.signature or block.data) - len('""')
            thread.estimated += reasoning.estimate(text, signature, call.model)
            self._texts.append((call, text))
            if self._collected:
                self._collected.thought(call, text)


def _is_unique(id: str, row: Row) -> bool:
    """Whether a provider drew this id at random, so that it names one call in any session."""
    return bool(row.request_id and id.startswith("msg_")) or looks_random(id)
