"""Reads a Claude Code transcript: a session's, a sub-agent's, or the record of its compaction calls."""

import re
from collections.abc import Iterator
from copy import copy
from pathlib import Path

import msgspec
from msgspec import Struct, field

from ...conversation import tools
from ...conversation.claims import claims_tests_pass
from ...core.records import Batch, Call, Compaction, Prompt, SessionInfo
from ...core.sources import SLOT
from ...core.text import CHARS_PER_TOKEN, digest, estimate_tokens
from .. import reasoning
from ..context import (
    AGENT,
    FIXED,
    IMAGE_TOKENS,
    NOTES,
    REMINDER,
    THINKING,
    TOOL,
    USER,
    Context,
    Stop,
    Waiting,
)
from ..decoding import Damaged, decode, seconds, version_at_least
from ..fields import FieldWatch
from ..lines import LineReader, follow
from ..transcript import CLAUDE_CODE
from . import content
from .log_format import ARGUMENTS, KIND, ROW, Attachment, Block, Message, Row, Usage

_READ_TYPES = ("assistant", "user", "attachment", "system")
_STOPS: dict[str | None, Stop] = {
    "end_turn": "end",
    "stop_sequence": "end",
    "refusal": "end",
    "tool_use": "tool",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
}
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# A fork starts no earlier than its parent. Where both start with one row, these decide between them.
_OWN, _UNMARKED, _UNANSWERED, _COPIED = 0.0, 0.0001, 0.0002, 0.0003
_MOST_THREADS, _MOST_WAITING = 32, 256
_COUNTS_THINKING_SINCE = (2, 1, 358)


class Thread(Struct, array_like=True):
    """One context: the session's own, or a sub-agent's."""

    context: Context = field(default_factory=Context)
    call: Call | None = None  # A call has a row for each block, so the last stays open.
    unsent: bool = False
    reported: int | None = None
    thought: bool = False
    estimated: int = 0
    said: int = 0  # tokens of its text and tool calls, which join the context after it
    tip: str | None = None


class State(Struct, array_like=True):
    session: str = ""
    cwd: str | None = None
    version: str | None = None
    described: bool = False
    started: float = 0
    time: float = 0
    standing: float = _UNANSWERED
    cleared: bool = False
    compacted: float = 0
    first_prompt: Prompt | None = None
    command: Prompt | None = None  # A slash command, which is a prompt only if the model answers it.
    side_model: str | None = None
    threads: dict[str, Thread] = field(default_factory=dict[str, Thread])
    waiting: dict[str, Waiting] = field(default_factory=dict[str, Waiting])
    fields: FieldWatch = field(default_factory=FieldWatch)


def read_transcript(path: Path, cursor: bytes, final: bool) -> Iterator[Batch]:
    return follow(ClaudeReader, State, path, cursor, final)


class ClaudeReader(LineReader[State]):
    def feed(self, line: bytes) -> None:
        try:
            row = decode(ROW, line)
        except msgspec.ValidationError:
            if decode(KIND, line).type in _READ_TYPES:
                raise
            return
        state, kind = self.state, row.type
        if not state.started:
            state.started = state.time = seconds(row.timestamp, 0)
        if kind not in _READ_TYPES:
            if kind == "api-request-shape":
                self._thread(row)[1].context.sizes[FIXED] = len(row.shape) // CHARS_PER_TOKEN
            return
        if not state.described or row.version != state.version or row.session_id != state.session:
            self._describe(row)
        name, thread = self._thread(row)
        if kind == "assistant":
            self._assistant(row, name, thread)
        elif kind == "user":
            self._user(row, name, thread)
        elif row.attachment:
            self._attachment(row, row.attachment, thread.context)
        elif row.subtype == "compact_boundary":
            self._compaction(row, name, thread)

    def flush(self, final: bool) -> None:
        for thread in self.state.threads.values():
            if thread.call and thread.unsent:
                self.events.append(copy(thread.call))
                thread.unsent = False
        self.events += [waiting.use("pending") for waiting in self.state.waiting.values()]

    def _now(self, row: Row) -> float:
        self.state.time = seconds(row.timestamp, self.state.time)
        return self.state.time

    def _claim(self, row: Row) -> float:
        state = self.state
        copied = row.forked_from or (row.written_in and row.written_in != state.session)
        return state.started + (_COPIED if copied else state.standing)

    def _describe(self, row: Row) -> None:
        state, stem = self.state, self.path.stem
        session = row.session_id or state.session or stem
        if session != state.session:
            state.session, state.cwd, state.described = session, None, False
        known = state.cwd, state.version, state.described
        state.cwd, state.version = state.cwd or row.cwd, row.version or state.version
        state.described = not row.is_sidechain or state.described or bool(row.agent_id)
        if known == (state.cwd, state.version, state.described):
            return
        info = SessionInfo(session=session, id=session, time=self._now(row), agent=CLAUDE_CODE)
        info.origin = "transcript"
        if not row.is_sidechain:
            info.cwd, info.version = state.cwd, state.version
            # An older resume began its new file with rows that still name the earlier session.
            info.path = str(self.path) if stem == session or not _UUID.fullmatch(stem) else None
            info.path = info.path or (None if self.path.with_stem(session).exists() else str(self.path))
        self.events.append(info)

    def _thread(self, row: Row) -> tuple[str, Thread]:
        threads, name = self.state.threads, ""
        if row.is_sidechain:
            # Older versions put sub-agents in the main file, unnamed and interleaved.
            chained = (name for name, t in threads.items() if name and t.tip == row.parent_uuid)
            name = row.agent_id or next(chained, None) or f"sidechain-{(row.uuid or '')[:8]}"
        thread = threads.get(name)
        if thread is None:
            if len(threads) > _MOST_THREADS:
                self._close(threads.pop(next(name for name in threads if name)))
            thread = threads[name] = Thread()
        if name:
            thread.tip = row.uuid or thread.tip
        return name, thread

    def _assistant(self, row: Row, name: str, thread: Thread) -> None:
        message = row.message
        if message is None:
            raise Damaged("an assistant row without `message`")
        if message.model == "<synthetic>" or row.is_api_error_message:
            return
        id = message.id or row.request_id or row.uuid or digest(self.state.session, str(row.timestamp))
        call = thread.call
        if call is None or call.id != id:
            call = self._open(row, message, id, name, thread)
        if usage := message.usage:
            _count(call, usage)
            if call.sources is None or sum(call.sources) != call.input_tokens:
                call.sources = thread.context.fit(call.input_tokens)
            details = usage.output_tokens_details
            if details and details.thinking_tokens is not None and call.output_tokens is not None:
                thread.reported = max(details.thinking_tokens, thread.reported or 0)
        blocks = message.content
        for block in [Block("text", blocks)] if isinstance(blocks, str) else blocks or ():
            self._block(row, block, call, thread)
        if call.stop != "tool":
            call.stop = _STOPS.get(message.stop_reason, call.stop)
        reasoning.set_count(call, thread.reported, thread.thought, thread.estimated)
        # A fork's copy of a call that was kept through a compaction has had its counts zeroed.
        thread.unsent = call.output_tokens is not None or call.time >= self.state.compacted

    def _open(self, row: Row, message: Message, id: str, name: str, thread: Thread) -> Call:
        state, time = self.state, self._now(row)
        if not name:
            self._answered(row, thread)
            self._watch(message, thread, time)
        self._close(thread)
        thread.call = call = Call(
            session=state.session,
            id=id,
            time=time,
            claim=self._claim(row),
            model=message.model,
            provider="anthropic",
            effort=None if row.effort is None else str(row.effort),
            kind="reply" if thread.context.prompted else "step",
            thread=name,
        )
        thread.context.prompted = False
        return call

    def _close(self, thread: Thread) -> None:
        if call := thread.call:
            if thread.unsent:
                self.events.append(call)
            thread.context.sizes[AGENT] += thread.said
            thread.context.sizes[THINKING] += call.reasoning_tokens or 0
        thread.call, thread.reported = None, None
        thread.unsent = thread.thought = False
        thread.estimated = thread.said = 0

    def _answered(self, row: Row, thread: Thread) -> None:
        """An answer shows whose rows these are, and that a slash command before it was a prompt."""
        state, first = self.state, self.state.standing == _UNANSWERED
        parent = row.forked_from.session_id if row.forked_from else row.written_in
        state.standing = _UNMARKED if not parent else _OWN if parent == state.session else _COPIED
        if first and state.standing == _COPIED and not state.cleared:
            info = SessionInfo(session=state.session, id=state.session, time=state.time, forked_from=parent)
            self.events.append(info)
        for prompt in (state.first_prompt, state.command):
            if prompt:
                self.events.append(msgspec.structs.replace(prompt, claim=self._claim(row)))
                thread.context.prompted = True
        state.first_prompt = state.command = None

    def _watch(self, message: Message, thread: Thread, time: float) -> None:
        state, usage = self.state, message.usage
        counted = usage is not None and usage.input_tokens is not None and usage.output_tokens is not None
        checks = [("message.usage", counted, True), ("message.id", message.id is not None, True)]
        if usage and counted and (thread.thought or usage.output_tokens_details):
            present = usage.output_tokens_details is not None or thread.reported is not None
            expected = not present and version_at_least(state.version, *_COUNTS_THINKING_SINCE)
            checks.append(("usage.output_tokens_details", present, expected))
        for name, present, expected in checks:
            self.events += state.fields.note(name, present, expected, state.session, state.version, time)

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
            reasoning.add_text(call, text, reasoning.visibility_of(call.model))

    def _ask(self, row: Row, block: Block, call: Call) -> None:
        state = self.state
        telling = block.input and tools.classify(block.name)[0] in ("read", "edit", "run")
        folder = row.cwd if row.cwd and (row.cwd != state.cwd or call.thread) else ""
        request = tools.request(block.name, decode(ARGUMENTS, block.input) if telling else None, folder)
        # Gateways to other models may number their tool calls from zero in each reply.
        id = block.id if block.id.startswith("toolu_") else f"{call.id}/{block.id}"
        time = self._now(row) + len(state.waiting) * 1e-6
        state.waiting[block.id] = Waiting(request, call.session, id, time, call.thread, call.claim)
        if len(state.waiting) > _MOST_WAITING:
            self.events.append(state.waiting.pop(next(iter(state.waiting))).use("pending"))

    def _user(self, row: Row, name: str, thread: Thread) -> None:
        state, sizes = self.state, thread.context.sizes
        blocks = row.message.content if row.message else None
        typed = results = command = False
        for block in [Block("text", blocks)] if isinstance(blocks, str) else blocks or ():
            if block.type == "tool_result":
                results = True
                self._result(row, block, sizes)
                continue
            text = block.text or ""
            slot = content.slot_of(row, text)
            sizes[slot] += IMAGE_TOKENS if block.text is None else estimate_tokens(text)
            typed = typed or slot == USER
            if slot == REMINDER and not row.is_meta:
                command = text.startswith("<command-")
                state.cleared = state.cleared or (command and "<command-name>/clear<" in text)
                state.command = None if text.startswith("<local-command-std") else state.command
        if results or not (typed or command):
            return
        thread.context.prompted = thread.context.prompted or typed
        if not name:
            self._prompt(row, typed)

    def _prompt(self, row: Row, typed: bool) -> None:
        state, time = self.state, self._now(row)
        id = row.uuid or digest(state.session, str(time))
        prompt = Prompt(session=state.session, id=id, time=time, claim=self._claim(row))
        state.command = None if typed else prompt
        if typed:
            self.events.append(prompt)
            if state.standing == _UNANSWERED:
                state.first_prompt = state.first_prompt or prompt

    def _result(self, row: Row, block: Block, sizes: list[int]) -> None:
        waiting = self.state.waiting.pop(block.tool_use_id, None)
        sizes[SLOT[waiting.request.source] if waiting else TOOL] += content.result_tokens(block)
        if waiting is None:
            return
        request = waiting.request
        text = content.result_text(block) if block.is_error or request.needs_output else ""
        created = request.kind == "edit" and b"File created" in memoryview(block.content)[:48].tobytes()
        self.events.append(waiting.use(content.failure(row, text) if block.is_error else "ok", text, created))

    def _attachment(self, row: Row, attachment: Attachment, context: Context) -> None:
        state = self.state
        if attachment.type == "prompt_snapshot":
            size = (len(attachment.system_prompt) + len(attachment.tools)) // CHARS_PER_TOKEN
            context.sizes[FIXED] = context.sizes[FIXED] or size
            if attachment.tools and size > 2 * context.sizes[FIXED]:
                context.sizes[FIXED] = size
        elif attachment.sent:
            state.side_model = attachment.sent.model
        elif (came := attachment.came) and came.usage:
            id = came.request_id or row.uuid or ""
            call = Call(session=state.session, id=id, time=self._now(row), claim=state.started, kind="aux")
            call.model, call.provider = state.side_model, "anthropic"
            _count(call, came.usage)
            details = came.usage.output_tokens_details
            reasoning.set_count(call, details.thinking_tokens if details else None, False)
            self.events.append(call)
        else:
            slot = NOTES if attachment.type.startswith(("todo", "plan_file")) else REMINDER
            context.sizes[slot] += (len(row.rendered) or len(attachment.content)) // CHARS_PER_TOKEN

    def _compaction(self, row: Row, name: str, thread: Thread) -> None:
        state, time = self.state, self._now(row)
        self._close(thread)
        thread.context.compact()
        if name:
            return
        state.compacted = time
        id = row.uuid or digest(state.session, str(time))
        event = Compaction(session=state.session, id=id, time=time, claim=self._claim(row))
        if facts := row.compact_metadata:
            event.trigger, event.before, event.after = facts.trigger, facts.pre_tokens, facts.post_tokens
        self.events.append(event)


def _count(call: Call, usage: Usage) -> None:
    """Counts grow from row to row while a reply streams. All zeros means that there was no count."""
    read, written = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
    total = (usage.input_tokens or 0) + (read or 0) + (written or 0)
    if total and total >= (call.input_tokens or 0):
        call.input_tokens, call.cache_read_tokens, call.cache_write_tokens = total, read, written
    if usage.output_tokens is not None and (total or usage.output_tokens):
        call.output_tokens = max(usage.output_tokens, call.output_tokens or 0)
