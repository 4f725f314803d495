"""Reads a Codex rollout, from the first format with bare rows to the one with a usage record per call."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy, deepcopy
from pathlib import Path

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from ...conversation.data import count, obj, string
from ...conversation.prompts import prompt_record
from ...conversation.texts import collector
from ...core.contents import SYSTEM_PROMPT
from ...core.records import Batch, Compaction, Piece, SessionInfo
from ...core.settings import Limits
from ...core.sources import Source
from ...core.text import CHARS_PER_TOKEN
from .. import reasoning
from ..authorship import prompt_text
from ..context import AGENT, FIXED, NOTES, Context
from ..decoding import AnyCount, Damaged, decode, looks_random, read_count, seconds
from ..lines import LineReader, follow, read_stream
from . import NAME, authorship, family, files
from .calls import Calls
from .log_format import (
    ITEM,
    KIND,
    PAYLOAD,
    ROW,
    Payload,
    TokenInfo,
    Usage,
    spawned_by,
    text_of,
    usage_of,
    value_of,
)
from .state import State, add_message
from .tool_calls import ToolCalls

_ASKS = ("function_call", "custom_tool_call", "local_shell_call", "web_search_call")
_ANSWERS = ("function_call_output", "custom_tool_call_output")
_MESSAGES = ("message", "agent_message", "additional_tools", "tool_search_output")
_ITEMS = (*_ASKS, *_ANSWERS, *_MESSAGES, "reasoning")
_ENDS = ("exec_command_end", "patch_apply_end")
_EVENTS = ("token_count", "user_message", "item_completed", "task_started", "task_complete", "turn_aborted")
_ROWS = ("session_meta", "turn_context", "token_usage_record", "compacted")
_DAY = 86_400
_MOST_REMEMBERED = 256
# Each revert starts from an earlier one, whose rows would otherwise be read again for every later file.
_states_after: dict[files.Stretch, State] = {}


def read_rollout(path: Path, cursor: bytes, final: bool, limits: Limits) -> Iterator[Batch]:
    if not files.is_compressed(path):
        yield from follow(CodexReader, State, path, cursor, final, limits)
        return
    with files.open_rollout(path) as stream:
        yield from read_stream(CodexReader(path, State(), limits), stream)


def _state_after(stretches: list[files.Stretch], limits: Limits) -> State:
    """What a reader would know at the end of the history that a fork or a revert starts from."""
    state = State(own="inherited", session="inherited")
    for stretch in stretches:
        if stretch not in _states_after:
            reader = CodexReader(stretch.path, deepcopy(state), limits)
            with reasoning.unmeasured():
                reader.replay_until(stretch.end)
            if len(_states_after) >= _MOST_REMEMBERED:
                _states_after.clear()
            _states_after[stretch] = reader.state
        state = _states_after[stretch]
    return deepcopy(state)


class CodexReader(LineReader[State]):
    def __init__(self, path: Path, state: State, limits: Limits, reads_ancestors: bool = True) -> None:
        """Only the context's sources need the ancestors, and a hook has no time for them."""
        super().__init__(path, state, limits)
        self._reads_ancestors = reads_ancestors
        self._collected = collector()
        self.calls = Calls(self.state, self.events)
        self.tool_calls = ToolCalls(self.state, self.events)

    def replay_until(self, end: int) -> None:
        """Keeps no events. What is damaged is reported when that file itself is read."""
        with suppress(OSError):
            for line in files.lines_of(self.path, self.limits.line_bytes):
                with suppress(Damaged, msgspec.ValidationError):
                    if (count(decode(ROW, line).ordinal) or 0) >= end:
                        return
                    self.feed(line)
                self.events.clear()

    def feed(self, line: bytes) -> None:
        state, row = self.state, decode(ROW, line)
        kind, raw = row.type, row.payload
        if not raw and (kind in _ITEMS or (not kind and row.id and not state.own)):
            kind, raw = "bare" if kind else "session_meta", Raw(line)
        if kind not in (*_ROWS, "event_msg", "response_item", "bare"):
            if b'"output_tokens":' in line:
                raise Damaged(f"a row with token counts, of a kind that is not known: {kind[:40]!r}")
            return
        try:
            payload = decode(PAYLOAD, raw)
        except msgspec.ValidationError:
            if kind in _ROWS or decode(KIND, raw).type in (*_ITEMS, *_EVENTS):
                raise
            return
        previous = state.time
        state.time = seconds(row.timestamp, previous + 0.001)  # A bare row has no time, only an order.
        state.rows += 1
        if not state.own:
            self._start(payload if kind == "session_meta" else Payload(), count(row.ordinal))
        elif state.time - previous > _DAY:
            self.events.append(self._place())  # Resuming unpacks a compressed file, under another name.
        if kind == "event_msg":
            self._event(payload, raw)
        elif kind in ("response_item", "bare"):
            self._item(payload, kind == "bare")
        elif kind == "token_usage_record" and payload.usage:
            self._record(payload)
        elif kind == "turn_context":
            state.model, state.effort = payload.model or state.model, payload.effort
        elif kind == "compacted":
            self._compacted(payload)

    def flush(self, final: bool) -> None:
        self.calls.flush()
        reply = self.state.reply
        if final and reply and not self.state.any_usage and not self.state.version:
            self.events.append(copy(reply.call))  # In the bare format nothing marks the end of a turn.
        self.events += self.tool_calls.unsettled()

    def _start(self, meta: Payload, ordinal: int | None) -> None:
        state = self.state
        name = files.stem(self.path)
        state.own = meta.id or name[-36:]
        if f"{state.own}_" in name:
            state.page = name[name.index(state.own) :]
        elif ordinal and not meta.forked_from_id:
            state.page = f"{state.own}_{ordinal}"
        state.session = family.root_of(self.path, meta) or state.own
        state.cwd, state.version, state.provider = meta.cwd, meta.cli_version, meta.model_provider
        state.created = min(seconds(meta.timestamp, state.time), state.time)
        if size := len(meta.base_instructions) // CHARS_PER_TOKEN:
            state.context.set_prompt(size, [Piece(FIXED, size, kind="fixed", name=SYSTEM_PROMPT)])
        if parent := meta.forked_from_id or spawned_by(meta):
            state.replay = family.Replay(parent, state.created, state.time)
        if len(meta.history_base) > len("null"):
            self._inherit(files.ancestry(self.path, meta) if self._reads_ancestors else None)
        info = self._place()
        if not state.thread:
            info.cwd, info.version, info.forked_from = meta.cwd, meta.cli_version, meta.forked_from_id
        self.events.append(info)

    def _inherit(self, stretches: list[files.Stretch] | None) -> None:
        state = self.state
        state.replay_is_usage_only = True
        if stretches is None:
            state.context = Context(missed_start=True)
            return
        earlier = _state_after(stretches, self.limits)
        state.context = earlier.context
        state.total = earlier.total

    def _place(self) -> SessionInfo:
        info = self._info()
        if not self.state.thread:
            info.path = str(self.path)
            if self.path.suffix == ".zst":
                info.time += 0.001  # It has taken the place of the plain file.
        return info

    def _info(self) -> SessionInfo:
        session = self.state.session
        return SessionInfo(session=session, id=session, time=self.state.time, agent=NAME, origin="transcript")

    def _inherited(self, mark: str) -> bool:
        """Whether this row replays the parent. The first that does not ends the replay."""
        state = self.state
        refers_only = state.replay_is_usage_only and not mark.startswith("usage:")
        if state.replay and (
            refers_only or not state.replay.holds(self.path, mark, state.time, self.limits.line_bytes)
        ):
            state.replay = None
        return state.replay is not None

    def _event(self, payload: Payload, raw: Raw) -> None:
        state, kind = self.state, payload.type
        if kind == "token_count" and payload.info:
            self._token_count(payload.info)
        elif kind == "user_message":
            self._prompt(kind, text_of(payload.message))
        elif kind == "item_completed" or kind in _ENDS:
            item = decode(ITEM, payload.item or raw)
            if item.type == "UserMessage":
                self._prompt(kind, text_of(item.content))
            elif item.type in ("CommandExecution", "FileChange", *_ENDS) and not state.replay:
                self.tool_calls.finished(item)
        elif kind == "task_started":
            self._window(payload.model_context_window)
            if _made_after(payload.turn_id or "", state.own):
                state.replay = None
        elif kind in ("task_complete", "turn_aborted"):
            self.calls.close(completed=kind == "task_complete")

    def _window(self, logged: AnyCount) -> None:
        window = read_count(logged, "model_context_window", self.faults)
        if window and window != self.state.window and not self.state.thread:
            self.state.window = window
            self.events.append(replace(self._info(), context_window=window))

    def _record(self, record: Payload) -> None:
        state = self.state
        usage = usage_of(record.usage, self.faults) or Usage()
        mark = family.record_mark(record.response_id, usage)
        if mark == state.last_record and state.reply and state.reply.counted and not state.reply.followed:
            return
        id = record.response_id or ""
        if not looks_random(id) or id == state.last_response_id:
            id = state.row_id
        state.recorded = True
        state.last_record = mark
        state.last_response_id = record.response_id
        self.calls.count(id, usage, self._inherited(mark), record)

    def _token_count(self, info: TokenInfo) -> None:
        """The only usage in older rollouts. It is repeated, so a call is a change in the running total."""
        state = self.state
        last = usage_of(info.last_token_usage, self.faults)
        total = usage_of(info.total_token_usage, self.faults)
        self._window(info.model_context_window)
        if state.compaction and last and last.total_tokens and not last.input_tokens:
            self.events.append(replace(state.compaction, after=last.total_tokens))
        earlier = state.total
        mark = family.usage_mark(total, last)
        if earlier and mark == family.usage_mark(earlier, None):
            return
        usage = last or (total.less(earlier or Usage()) if total else None)
        state.total, state.compaction = total or last, None
        if state.recorded:
            state.recorded = False
        elif usage and (usage.input_tokens or usage.output_tokens):
            id = f"{state.own}/{mark}" if total else state.row_id
            self.calls.count(id, usage, self._inherited(mark))

    def _prompt(self, form: str, text: str) -> None:
        state = self.state
        author = authorship.of_text(text, "user", authorship.TYPED)
        if not author.starts_turn:
            return
        if state.prompt_forms and form not in state.prompt_forms:
            return  # Some versions log one prompt in two forms.
        self.calls.close()
        state.prompt_forms[:] = [form]
        state.context.prompted = True
        self.tool_calls.end_turn()
        if not self._inherited(family.prompt_mark(text, state.total)) and not state.thread:
            id = f"{state.page or state.own}/{state.rows}"
            prompt = prompt_record(state.session, id, state.time, author.typed)
            self.events.append(prompt)
            if self._collected:
                self._collected.prompt(prompt, prompt_text([(text, author)]))

    def _item(self, payload: Payload, bare: bool) -> None:
        if payload.type == "reasoning":
            self.calls.thought(payload)
        elif payload.type == "message" and payload.role == "assistant":
            self.calls.said(payload)
        elif payload.type in _MESSAGES:
            self.calls.followed()
            self._message(payload, bare)
        elif payload.type in _ASKS:
            self._ask(payload)
        elif payload.type in _ANSWERS:
            self.calls.followed()
            self.tool_calls.answer(payload)

    def _message(self, payload: Payload, bare: bool) -> None:
        texts = add_message(self.state.context, payload)
        if bare and any(author.starts_turn for _, author in texts):
            self._prompt("bare", prompt_text(texts))
        if self._collected and payload.type == "agent_message":
            self._aside(Source.SUBAGENT, text_of(payload.content))
        for text, author in texts if payload.role == "user" else ():
            if not author.starts_turn:
                self._aside(author.source, text)

    def _aside(self, source: Source, text: str) -> None:
        state = self.state
        if self._collected and not state.replay:
            self._collected.aside(state.own, state.time, source, "", text)

    def _ask(self, payload: Payload) -> None:
        id = payload.call_id or payload.id
        self.calls.used_tool()
        tokens = len(payload.arguments or payload.input) // CHARS_PER_TOKEN
        self.state.context.sizes[AGENT] += tokens
        if id and self._inherited(id):
            return
        if payload.type == "web_search_call":
            action = obj(value_of(payload.action))
            self._aside(Source.REMINDER, f"Web search: {string(action.get('query') or action.get('url'))}")
        else:
            self.tool_calls.ask(payload, tokens)

    def _compacted(self, payload: Payload) -> None:
        state = self.state
        before = state.reply.call.input_tokens if state.reply else None
        self.calls.was_compaction(payload.compaction_response_id)
        state.context.compact()
        for item in payload.replacement_history or ():
            add_message(state.context, decode(PAYLOAD, item))
        if not payload.replacement_history:
            state.context.sizes[NOTES] += len(payload.message) // CHARS_PER_TOKEN
        if not self._inherited(family.prompt_mark("", state.total)) and not state.thread:
            id = f"{state.page or state.own}/{state.rows}"
            state.compaction = Compaction(session=state.session, id=id, time=state.time, before=before)
            self.events.append(state.compaction)
            self._aside(Source.NOTES, text_of(payload.message))


def _made_after(turn: str, thread: str) -> bool:
    """Version 7 UUIDs start with their time, so a turn younger than the thread is the thread's own."""
    return len(turn) == len(thread) == 36 and turn[14] == thread[14] == "7" and turn[:13] >= thread[:13]
