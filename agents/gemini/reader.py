"""Reads a Gemini CLI chat. A message is logged again whenever it changes, and compaction has no marker.

Older versions leave no sign of a compaction at all. The earliest log no tool calls, so the results of those
are unattributed.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Raw, Struct, field

from ...conversation import tools
from ...conversation.claims import claims_tests_pass
from ...conversation.prompts import prompt_record
from ...conversation.texts import collector
from ...core.errors import InputError
from ...core.records import Batch, Call, Compaction, Prompt, SessionInfo, Skipped
from ...core.settings import Limits
from ...core.sources import SLOT, SOURCES, Source
from ...core.text import CHARS_PER_TOKEN, digest, estimate_tokens
from ...core.userfiles import read_text
from .. import reasoning
from ..authorship import prompt_text
from ..context import AGENT, DOCUMENT, FIXED, IMAGE_TOKENS, NOTES, THINKING, USER, Context, PendingToolCall
from ..decoding import Damaged, check_nesting, decode, looks_random, read_count, seconds
from ..fields import FieldWatch
from ..lines import LineReader, follow
from . import NAME, tool_calls
from .authorship import Authorship, of_texts, typed_to_tool
from .files import is_whole
from .log_format import KIND, ROW, VALUE, Part, Row, Tokens, ToolCall, parts, text_of

_REWRITE_SECONDS = 5
_OPENING = "GEMINI.md and folder listing"
_TOOL_CALL_TOKENS = 10  # Its name and markup, beside its arguments.


class UncountedMessages(Struct, array_like=True):
    """Messages with no counts. The next row shows whether they are new, or copies kept by a compaction."""

    sizes: list[int] = field(default_factory=lambda: [0] * len(SOURCES))
    prompts: list[Prompt] = field(default_factory=list[Prompt])
    first: str = ""
    first_size: int = 0
    time: float = 0
    copies: bool = False


class State(Struct, array_like=True):
    own: str = ""
    session: str = ""
    started: float = 0
    time: float = 0
    context: Context = field(default_factory=Context)
    held: UncountedMessages | None = None
    call: Call | None = None
    said: int = 0
    settled: list[str] = field(default_factory=list[str])  # the open call's tools whose results are counted
    authorship: Authorship = field(default_factory=Authorship)
    fields: FieldWatch = field(default_factory=FieldWatch)


def read_chat(path: Path, cursor: bytes, final: bool, limits: Limits) -> Iterator[Batch]:
    if is_whole(path):
        return iter([_read_whole(path, final, limits)])
    return follow(GeminiReader, State, path, cursor, final, limits)


def _read_whole(path: Path, final: bool, limits: Limits) -> Batch:
    """The older form: one JSON object, written anew after every message."""
    reader = GeminiReader(path, State(), limits)
    try:
        data = read_text(path, limits.line_bytes).encode()
        check_nesting(data, limits.json_depth)
        reader.feed(data)
    except (Damaged, msgspec.ValidationError, InputError) as error:
        reason = error.cause if isinstance(error, InputError) else str(error)
        settled = final or time.time() - path.stat().st_mtime > _REWRITE_SECONDS
        reader.flush(True)
        return Batch(reader.events, [Skipped(str(path), None, reason)] if settled else [])
    reader.flush(True)
    if not reader.has_messages:
        reader.faults.append("a Gemini CLI file without `messages`, of a form that is not known")
    return Batch(reader.events, [Skipped(str(path), None, reason) for reason in reader.faults[:1]])


class GeminiReader(LineReader[State]):
    has_messages = False

    def __init__(self, path: Path, state: State, limits: Limits) -> None:
        super().__init__(path, state, limits)
        self._collected = collector()

    def feed(self, line: bytes | Raw) -> None:
        try:
            row = decode(ROW, line)
        except msgspec.ValidationError:
            if decode(KIND, line).type in ("user", "gemini", None):
                raise
            return
        if not self.state.own:
            self._start(row)
        if row.type:
            self._message(row)
        elif row.patch and row.patch.remove_ids and self.state.held:
            self._compacted(self.state.held)
        elif row.set and row.set.messages is not None:
            self._replaced(row.set.messages)
        elif row.set and row.set.last_updated:
            self._release()
        if row.messages is not None:
            self.has_messages = True
            self._feed_all(row.messages)

    def flush(self, final: bool) -> None:
        held = self.state.held
        if final and held and not held.copies:
            self.events += held.prompts

    def _feed_all(self, messages: list[Raw]) -> None:
        damaged: list[str] = []
        for number, message in enumerate(messages, 1):
            try:
                self.feed(message)
            except (Damaged, msgspec.ValidationError) as error:
                damaged.append(f"message {number}: {error}")
        if damaged:
            raise Damaged("; ".join(damaged[:3]))

    def _start(self, row: Row) -> None:
        state, folder = self.state, self.path.parent
        state.own = row.session_id or self.path.stem
        nested = row.kind == "subagent" and folder.parent.name == "chats"
        state.session = folder.name if nested else state.own
        state.started = state.time = seconds(row.start_time or row.timestamp, 0)
        info = SessionInfo(session=state.session, id=state.session, time=state.time, agent=NAME)
        info.origin = "transcript"
        if not nested:
            info.path, info.cwd = str(self.path), _project_root(folder.parent)
        self.events.append(info)

    def _message(self, row: Row) -> None:
        state = self.state
        state.time = seconds(row.timestamp, state.time)
        if row.type == "gemini" and (row.tokens or row.model or isinstance(row.content, str)):
            self._release()
            self._reply(row)
        elif row.type in ("user", "gemini"):
            self._hold(row)
        elif row.tokens:
            raise Damaged(f"a message with token counts, of a kind that is not known: {str(row.type)[:40]!r}")
        else:
            state.authorship.note_notice(text_of(row.content))

    def _hold(self, row: Row) -> None:
        state = self.state
        held = state.held = state.held or UncountedMessages(first=row.id or "", time=state.time)
        held.copies = held.copies or row.type == "gemini"
        for part in parts(row.content):
            self._measure(part, row, held)
        if row.type == "gemini":
            return
        texts = [part.text for part in parts(row.content) if part.text]
        authors = (
            of_texts(texts)
            if held.copies
            else state.authorship.of_message(texts, text_of(row.display_content))
        )
        for text, author in zip(texts, authors, strict=True):
            for source, tokens in author.sizes(text):
                # The opening message is only a part of the fixed prompt, which the first call sizes.
                held.sizes[SLOT[source]] += 0 if source is Source.FIXED else tokens
            if author.source is Source.FIXED:
                state.context.note_name(FIXED, estimate_tokens(text), "instructions", _OPENING)
            if self._collected and not (author.starts_turn or held.copies):
                self._collected.aside(state.own, state.time, author.source, author.typed, text)
        held.first_size = held.first_size or (0 if held.copies else held.sizes[USER])
        if any(author.starts_turn for author in authors) and state.own == state.session and not held.copies:
            id = row.id or digest(state.own, str(state.time))
            words = "\n".join(author.typed for author in authors)
            prompt = prompt_record(state.session, id, state.time, words, state.started)
            held.prompts.append(prompt)
            if self._collected:
                self._collected.prompt(prompt, prompt_text(list(zip(texts, authors, strict=True))))

    def _measure(self, part: Part, row: Row, held: UncountedMessages) -> None:
        """All but the texts in the user's role."""
        if response := part.function_response:
            if response.id not in self.state.settled:
                held.sizes[SLOT[tools.classify(response.name)[1]]] += (
                    len(response.response) // CHARS_PER_TOKEN
                )
        elif row.type == "gemini":
            held.sizes[AGENT] += estimate_tokens(part.text or "") + len(part.function_call) // CHARS_PER_TOKEN
        elif part.text is None:
            held.sizes[DOCUMENT] += IMAGE_TOKENS

    def _release(self) -> None:
        state, held = self.state, self.state.held
        if held is None:
            return
        state.held = None
        state.context.sizes = [a + b for a, b in zip(state.context.sizes, held.sizes, strict=True)]
        if held.prompts and not held.copies:
            self.events += held.prompts
            state.context.prompted = True

    def _replaced(self, messages: list[Raw]) -> None:
        """Some versions log the whole history again when it changes. It was compacted if it starts anew."""
        self._release()
        for message in messages:
            row = decode(ROW, message)
            if row.type in ("user", "gemini") and seconds(row.timestamp, 0) > self.state.time:
                self._hold(row)
        held = self.state.held
        if held and held.copies and self.state.call:
            held.time = max(seconds(decode(ROW, message).timestamp, 0) for message in messages)
            self._compacted(held)

    def _compacted(self, held: UncountedMessages) -> None:
        state = self.state
        if state.own == state.session:
            before = state.call.input_tokens if state.call else None
            id, claim = f"{held.first}/compaction", state.started
            self.events.append(
                Compaction(session=state.session, id=id, time=held.time, claim=claim, before=before)
            )
        held.sizes[USER] -= held.first_size
        held.sizes[NOTES] += held.first_size  # The summary stands first, as a user's message.
        state.context.compact()
        state.context.sizes, state.held, state.call, state.said = held.sizes, None, None, 0

    def _reply(self, row: Row) -> None:
        state, id = self.state, row.id or digest(self.state.own, str(self.state.time))
        call = state.call if state.call and state.call.id == id else self._open(row, id)
        text = text_of(row.content)
        call = state.call = msgspec.structs.replace(call, model=row.model, depth=None, repetition=None)
        call.stop, call.claims_tests_pass = "tool" if row.tool_calls else "end", claims_tests_pass(text)
        thoughts = "\n".join(f"{t.subject or ''}\n{t.description or ''}" for t in row.thoughts or ())
        reasoning.add_text(call, thoughts, "summary")
        if self._collected:
            self._collected.reply(call, text)
            self._collected.thought(call, thoughts)
        if row.tokens:
            self._count(call, row.tokens, thought=bool(thoughts))
        # Older versions log a reply's tool calls as a message of their own, with no counts.
        if row.tokens or text or not row.tool_calls:
            self.events.append(call)
        state.said = estimate_tokens(text)
        for number, tool in enumerate(row.tool_calls or ()):
            state.said += _argument_tokens(tool)
            self._tool(tool, call, number)

    def _count(self, call: Call, tokens: Tokens, thought: bool) -> None:
        read, built_in, written, thinking, cached = [
            read_count(getattr(tokens, name), f"tokens.{name}", self.faults)
            for name in ("input", "tool", "output", "thoughts", "cached")
        ]
        call.input_tokens = None if read is None else read + (built_in or 0)
        call.output_tokens = None if written is None else written + (thinking or 0)
        call.cache_read_tokens = cached
        if not call.sources:
            self.state.context.measure(call)
        reasoning.set_count(call, thinking, thought)

    def _open(self, row: Row, id: str) -> Call:
        state, context = self.state, self.state.context
        if not any(context.sizes):
            context.missed_start = True  # The chat began in another file.
        earlier = state.call
        if earlier and earlier.stop == "end" and row.tool_calls and not (row.tokens or context.prompted):
            self.events.append(msgspec.structs.replace(earlier, stop="tool"))
        context.sizes[AGENT] += state.said
        context.sizes[THINKING] += (state.call.reasoning_tokens or 0) if state.call else 0
        thread = "" if state.own == state.session else state.own
        kind = "reply" if context.prompted else "step"
        context.prompted, state.settled = False, []
        if not thread and (row.tokens or not row.tool_calls):
            counted = row.tokens is not None and None not in (row.tokens.input, row.tokens.output)
            self.events += state.fields.note("tokens", counted, True, state.session, None, state.time)
            if row.tokens:
                present = row.tokens.thoughts is not None
                self.events += state.fields.note(
                    "tokens.thoughts", present, True, state.session, None, state.time
                )
        call = Call(session=state.session, id=id, time=state.time, claim=state.started, kind=kind)
        call.provider, call.thread = "gcp.gemini", thread
        return call

    def _tool(self, tool: ToolCall, call: Call, number: int) -> None:
        state = self.state
        arguments = decode(VALUE, tool.args) if tool.args else None
        result = tool_calls.result_of(decode(VALUE, tool.result) if tool.result else None)
        request = tool_calls.request(tool.name, arguments)
        status = tool_calls.outcome(tool.status, request, result.text)
        # Some gateways give every tool call one id.
        id = f"{call.id}/{tool.id}" if looks_random(tool.id) else f"{call.id}/{tool.id}/{number}"
        waiting = PendingToolCall(
            request, call.session, id, call.time + (number + 1) * 1e-6, call.thread, call.claim
        )
        output = tool_calls.printed(result.text) if request.needs_output else ""
        self.events.append(waiting.use(status, output, result.text.startswith("Successfully created")))
        if self._collected:
            self._collected.arguments(waiting, arguments)
            self._collected.result(waiting, result.text)
        if status != "pending" and id not in state.settled:
            state.settled += [id, tool.id]
            is_users = typed_to_tool(tool.name, arguments, result.text)
            source = Source.USER if is_users else request.source
            state.context.add(source, result.tokens)
            state.context.note_tool(AGENT, _argument_tokens(tool), waiting.time)
            state.context.note_tool(SLOT[source], result.tokens, waiting.time, result.text)


def _argument_tokens(tool: ToolCall) -> int:
    return len(tool.args) // CHARS_PER_TOKEN + _TOOL_CALL_TOKENS


def _project_root(folder: Path) -> str | None:
    try:
        return read_text(folder / ".project_root", 4096).strip() or None
    except InputError:
        return None
