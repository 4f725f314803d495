"""Reads a Claude Code transcript: a session's, a sub-agent's, or the record of its compaction calls."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ...core.records import Batch, Compaction, Prompt, SessionInfo
from ...core.sources import SLOT
from ...core.text import CHARS_PER_TOKEN, digest, estimate_tokens
from ..context import FIXED, IMAGE_TOKENS, NOTES, REMINDER, TOOL, USER
from ..decoding import decode, seconds
from ..lines import LineReader, follow
from ..transcript import CLAUDE_CODE
from . import content
from .calls import Calls
from .log_format import KIND, ROW, Attachment, Block, Row
from .state import UNANSWERED, State, Thread

_READ_TYPES = ("assistant", "user", "attachment", "system")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MOST_THREADS = 32


def read_transcript(path: Path, cursor: bytes, final: bool) -> Iterator[Batch]:
    return follow(ClaudeReader, State, path, cursor, final)


class ClaudeReader(LineReader[State]):
    def __init__(self, path: Path, state: State) -> None:
        super().__init__(path, state)
        self.calls = Calls(state, self.events)
        self.main = state.threads.setdefault("", Thread(""))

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
            if kind == "api-request-shape" and not row.is_sidechain:
                self.main.context.sizes[FIXED] = len(row.shape) // CHARS_PER_TOKEN
            return
        if not state.described or row.version != state.version or row.session_id != state.session:
            self._describe(row)
        thread = self._side_thread(row) if row.is_sidechain else self.main
        if kind == "assistant":
            self.calls.add(row, thread)
        elif kind == "user":
            self._user(row, thread)
        elif row.attachment:
            self._attachment(row, row.attachment, thread.context.sizes)
        elif row.subtype == "compact_boundary":
            self._compaction(row, thread)

    def flush(self, final: bool) -> None:
        self.calls.flush()
        self.events += [waiting.use("pending") for waiting in self.state.waiting.values()]

    def _describe(self, row: Row) -> None:
        state, stem = self.state, self.path.stem
        session = row.session_id or state.session or stem
        known = state.session, state.cwd, state.version, state.described
        if session != state.session:
            state.session, state.cwd = session, None
        state.cwd, state.version = state.cwd or row.cwd, row.version or state.version
        state.described = state.described or not row.is_sidechain or bool(row.agent_id)
        if known == (state.session, state.cwd, state.version, state.described):
            return
        info = SessionInfo(session=session, id=session, time=state.now(row), agent=CLAUDE_CODE)
        info.origin = "transcript"
        if not row.is_sidechain:
            info.cwd, info.version = state.cwd, state.version
            # An older resume began its new file with rows that still name the earlier session.
            elsewhere = stem != session and _UUID.fullmatch(session) and self.path.with_stem(session).exists()
            info.path = None if elsewhere else str(self.path)
        self.events.append(info)

    def _side_thread(self, row: Row) -> Thread:
        threads = self.state.threads
        # Older versions put sub-agents in the main file, unnamed and interleaved.
        chained = (name for name, thread in threads.items() if name and thread.tip == row.parent_uuid)
        name = row.agent_id or next(chained, None) or f"sidechain-{(row.uuid or '')[:8]}"
        if name not in threads:
            if len(threads) > _MOST_THREADS:
                self.calls.close(threads.pop(next(name for name in threads if name)))
            threads[name] = Thread(name)
        thread = threads[name]
        thread.tip = row.uuid or thread.tip
        return thread

    def _user(self, row: Row, thread: Thread) -> None:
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
        if not thread.name:
            self._prompt(row, typed)

    def _prompt(self, row: Row, typed: bool) -> None:
        state = self.state
        time = state.now(row)
        id = row.uuid or digest(state.session, str(time))
        prompt = Prompt(session=state.session, id=id, time=time, claim=state.claim(row))
        state.command = None if typed else prompt
        if typed:
            self.events.append(prompt)
            if state.standing == UNANSWERED:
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

    def _attachment(self, row: Row, attachment: Attachment, sizes: list[int]) -> None:
        if attachment.type == "prompt_snapshot":
            # The request's shape is the better measure, where it is logged. A snapshot may lack the tools.
            size = (len(attachment.system_prompt) + len(attachment.tools)) // CHARS_PER_TOKEN
            sizes[FIXED] = size if size > 2 * sizes[FIXED] else sizes[FIXED]
        elif attachment.sent:
            self.state.side_model = attachment.sent.model
        elif attachment.came and attachment.came.usage:
            self.calls.add_aside(row, attachment.came, attachment.came.usage)
        else:
            slot = NOTES if attachment.type.startswith(("todo", "plan_file")) else REMINDER
            sizes[slot] += (len(row.rendered) or len(attachment.content)) // CHARS_PER_TOKEN

    def _compaction(self, row: Row, thread: Thread) -> None:
        state = self.state
        self.calls.close(thread)
        thread.context.compact()
        if thread.name:
            return
        state.compacted, state.command = state.now(row), None
        id = row.uuid or digest(state.session, str(state.time))
        event = Compaction(session=state.session, id=id, time=state.time, claim=state.claim(row))
        if facts := row.compact_metadata:
            event.trigger, event.before, event.after = facts.trigger, facts.pre_tokens, facts.post_tokens
        self.events.append(event)
