"""Reads a Claude Code transcript: a session's, a sub-agent's, or the record of its compaction calls.

Older versions keep sub-agents in the main file, log no reasoning count or request id, and copy earlier rows
on a resume.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ...conversation.prompts import prompt_record
from ...conversation.texts import collector
from ...conversation.tools import plain_name
from ...core.records import Batch, Compaction, SessionInfo
from ...core.settings import Limits
from ...core.sources import SLOT, Source
from ...core.text import digest, estimate_tokens
from ..authorship import NOTICE, Author, prompt_text
from ..context import IMAGE_TOKENS, REMINDER, TOOL, USER
from ..decoding import Damaged, decode, read_count, seconds
from ..lines import LineReader, follow
from . import NAME, attachments, authorship, trimming
from .authorship import Marks
from .calls import Calls
from .log_format import KIND, ROW, Attachment, Block, Row, result_text, result_tokens, text_of
from .state import UNANSWERED, State, Thread
from .tool_calls import ToolCalls

_READ_TYPES = ("assistant", "user", "attachment", "system")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MOST_THREADS = 32
_MOST_QUEUED = 64


def read_transcript(path: Path, cursor: bytes, final: bool, limits: Limits) -> Iterator[Batch]:
    return follow(ClaudeReader, State, path, cursor, final, limits)


class ClaudeReader(LineReader[State]):
    def __init__(self, path: Path, state: State, limits: Limits) -> None:
        super().__init__(path, state, limits)
        self.tool_calls = ToolCalls(state, self.events)
        self.calls = Calls(state, self.events, self.faults, self.tool_calls)
        self.main = state.threads.setdefault("", Thread(""))
        self._collected = collector()
        self._queued_texts: list[str] = []  # the latest of `state.queue`, while texts are collected

    def trimmed(self, line: bytes) -> bytes:
        if self.state.opened and trimming.is_progress(line):
            return b""
        return trimming.without_copy_of_result(line)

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
        if not state.opened and row.uuid:
            state.opened = True
            self.main.context.missed_start = row.parent_uuid is not None
        if kind not in _READ_TYPES:
            if kind == "api-request-shape" and not row.is_sidechain:
                attachments.add_shape(self.main.context, row.shape)
            elif kind == "queue-operation":
                self._queue(row)
            elif row.message and row.message.usage:
                raise Damaged(f"a model's reply in a row of the unknown type {kind[:40]!r}")
            return
        if not state.described or row.version != state.version or row.session_id != state.session:
            self._describe(row)
        thread = self._side_thread(row) if row.is_sidechain else self.main
        if kind == "assistant":
            self.calls.add(row, thread)
        elif kind == "user":
            self._user(row, thread)
        elif row.attachment:
            self._attachment(row, row.attachment, thread)
        elif row.subtype == "compact_boundary":
            self._compaction(row, thread)

    def flush(self, final: bool) -> None:
        self.calls.flush()
        self.tool_calls.flush()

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
        info = SessionInfo(session=session, id=session, time=state.now(row), agent=NAME)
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
        blocks = row.message.content if row.message else None
        if isinstance(blocks, str):
            blocks = [Block("text", blocks)]
        marks = Marks(
            bool(row.is_meta), bool(row.is_compact_summary), row.origin.kind if row.origin else None
        )
        results = prompted = commanded = False
        texts: list[tuple[str, Author]] = []
        for block in blocks or ():
            if block.type == "tool_result":
                results = True
                self._result(row, block, thread)
            else:
                author = self._text(block.text, marks, thread)
                prompted |= author.starts_turn
                commanded |= authorship.is_command(block.text or "", marks)
                texts.append((block.text or "[image]", author))
        prompted = prompted and not results
        if prompted:
            thread.context.prompted = True
        thread.since_reply = "result" if results else "prompt"
        if not thread.name and (prompted or commanded):
            self._prompt(row, prompted, texts)
        elif self._collected and not thread.name:
            for text, author in texts:
                self._aside(row, text, author)

    def _aside(self, row: Row, text: str, author: Author) -> None:
        if self._collected:
            time = seconds(row.timestamp, self.state.time)
            self._collected.aside(self.state.session, time, author.source, author.typed, text)

    def _text(self, text: str | None, marks: Marks, thread: Thread) -> Author:
        """`text` is None for an image or a file."""
        if text is None:
            author = authorship.of_media(marks)
            thread.context.add(author.source, IMAGE_TOKENS)
            return author
        author = authorship.of_text(text, marks)
        for source, tokens in author.sizes(text):
            thread.context.add(source, tokens)
        if author.source is Source.SUBAGENT:
            self.tool_calls.notified(text)
        elif authorship.is_command(text, marks):
            thread.loading = plain_name(authorship.command_name(text))
            self.state.cleared |= "<command-name>/clear<" in text
        elif text.startswith(authorship.COMMAND_OUTPUT):
            self.state.command = None
            thread.loading = ""
        elif thread.loading and marks.meta and author.source is Source.REMINDER:
            thread.context.note_name(REMINDER, estimate_tokens(text), "skill", thread.loading, text)
            thread.loading = ""
        elif text.startswith(authorship.INTERRUPTED):
            self.calls.interrupt(thread)
        return author

    def _queue(self, row: Row) -> None:
        """A message that is removed from the queue joins the turn in progress, with no row of its own."""
        queue = self.state.queue = self.state.queue or []
        if row.operation == "enqueue":
            queue.append(self._queued(text_of(row.content), Marks()))
            del queue[:-_MOST_QUEUED]
            if self._collected:
                self._queued_texts.append(text_of(row.content))
        elif queue and authorship.withdraws(row.operation or "", row.reason):
            queue.pop()
            del self._queued_texts[-1:]
        elif queue:
            if row.operation == "remove" and len(self._queued_texts) >= len(queue):
                text = self._queued_texts[-len(queue)]
                self._aside(row, text, authorship.of_queued(text, Marks()))
            slot, tokens = queue.pop(0)
            if row.operation == "remove":
                self.main.context.sizes[slot] += tokens

    def _queued(self, text: str, marks: Marks) -> tuple[int, int]:
        source = authorship.of_queued(text, marks).block_source
        if source is Source.SUBAGENT:
            self.tool_calls.notified(text)
        return SLOT[source], estimate_tokens(text)

    def _prompt(self, row: Row, typed: bool, texts: list[tuple[str, Author]]) -> None:
        state = self.state
        time = state.now(row)
        id = row.uuid or digest(state.session, str(time))
        words = "\n".join(author.typed for _, author in texts)
        prompt = prompt_record(state.session, id, time, words, state.claim(row))
        if self._collected:
            self._collected.prompt(prompt, prompt_text(texts))
        state.command = None if typed else prompt
        if typed:
            self.events.append(prompt)
            if state.standing == UNANSWERED:
                state.first_prompt = state.first_prompt or prompt

    def _result(self, row: Row, block: Block, thread: Thread) -> None:
        sizes = thread.context.sizes
        waiting = self.tool_calls.settle(row, block)
        tokens = result_tokens(block)
        if authorship.may_hold_typing(waiting.request.name if waiting else "", bool(block.is_error)):
            typed = sum(map(estimate_tokens, authorship.typed_in_result(result_text(block))))
            sizes[USER] += typed
            tokens = max(tokens - typed, 0)
        if waiting is None:
            sizes[TOOL] += tokens
            return
        slot = SLOT[waiting.request.source]
        sizes[slot] += tokens
        thread.context.note_tool(slot, tokens, waiting.time, block.content)
        via = waiting.request.via
        if via and via[0] == "skill" and not block.is_error:
            thread.loading = via[1]

    def _attachment(self, row: Row, attachment: Attachment, thread: Thread) -> None:
        if attachment.type == "queued_command":
            if self.state.queue is None:
                marks = authorship.queued_marks(
                    attachment.origin and attachment.origin.kind, attachment.command_mode
                )
                text = text_of(attachment.prompt)
                slot, tokens = self._queued(text, marks)
                thread.context.sizes[slot] += tokens
                self._aside(row, text, authorship.of_queued(text, marks))
        elif attachment.sent:
            self.state.side_model = attachment.sent.model
        elif attachment.came and attachment.came.usage:
            self.calls.add_aside(row, attachment.came, attachment.came.usage)
        else:
            attachments.add(thread.context, attachment, row.rendered)
            if self._collected and not thread.name:
                self._aside(row, attachments.hook_words(attachment, row.rendered), NOTICE)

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
            event.trigger = facts.trigger
            event.before = read_count(facts.pre_tokens, "preTokens", self.faults)
            summary = read_count(facts.post_tokens, "postTokens", self.faults)
            # Unlike preTokens, it leaves out the fixed prompt, which is all that the context now holds.
            event.after = summary and summary + sum(thread.context.fitted)
        self.events.append(event)
