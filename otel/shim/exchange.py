"""One call, from the request leaving the app to its record.

A client's patch takes an Exchange through these steps:

1. Making one tracks the request, and works out any change to it.
2. The patch sends `body`, if there is one, in the request's place. If the provider refuses that, the patch
   asks `falls_back`, and sends the app's own request.
3. A streamed reply is fed to `assembler`.
4. `end` reads the reply, keeps it on the line for the next request, and has the call recorded.
"""

import gc
import threading
import time
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from opentelemetry import trace
from opentelemetry.context import Context

from ...conversation import chain
from ...conversation.claims import claims_tests_pass
from ...conversation.data import Json, string
from ...conversation.forms.assembler import Assembler
from ...conversation.forms.base import Answer
from ...conversation.forms.catalog import CHAT
from ...conversation.history import settled
from ...conversation.replies import reply_of
from ...conversation.treatments.thoughts import thought_of
from ...core import depth
from ...core.records import PROVISIONAL, Call, Compaction
from ...core.sources import apportion
from ...core.subject import Reply
from ...core.text import digest
from .. import attributes as names
from . import forgetting, frameworks, lapses, neighbours, scope
from .changing import ChangedRequest, changed
from .identity import SHORTEST_UNIQUE_ID, unique_call_id
from .lines import Destination, Latest, Sender
from .outgoing import Outgoing
from .recognition import anchor_of
from .runtime import Shim
from .safety import Shield, log
from .tracked_request import FinishedTool, opening_summary, scope_of, track
from .tracker import new_id
from .weighing import weigh_messages

Stop = Literal["end", "tool", "length", "error", "abandoned"]
_STOP_OF_STATUS: dict[str, Stop] = {"tool_call": "tool", "truncated": "length"}
REFUSING_STATUSES = (400, 403, 404, 413, 422)
_JUST_BEFORE = 0.0005  # seconds, by which a compaction precedes the call that it shortened
_reading = Shield("reading a reply")
_changing = Shield("changing a request")
_reviewing = Shield("reviewing a compaction")
_collecting: int | None = None  # the thread that the garbage collector has interrupted


def note_collection(phase: str, _: object) -> None:
    global _collecting
    _collecting = threading.get_ident() if phase == "start" else None


gc.callbacks.append(note_collection)


class Exchange(Outgoing):
    in_own_turn = False  # `parent` is a turn of ours

    def __init__(
        self,
        shim: Shim,
        destination: Destination,
        params: Json,
        messages: list[Any],
        sender: Sender | str,
        sent: bool = False,
    ) -> None:
        """`params` is the request without its messages. One that was `sent` already is not changed."""
        super().__init__(destination, shim.labels)
        self.shim = shim
        self.started = time.time()
        self._sender = sender
        self._assembler: Assembler | None = None
        self._refusal = ""  # the provider's answer to the changed request
        self._ended = False

        said = frameworks.placed(scope.current.get())
        self._id_prefix = PROVISIONAL if said.provisional else ""
        suggested_id = said.suggested or (self.other_span and neighbours.conversation_of(self.other_span))
        with shim.tracker.lock:
            named = scope_of(shim.tracker, destination.form, params, said)
            self._thread = named.thread
            self._request = track(shim, destination.form, params, messages, named, suggested_id)
            self._line = self._request.line
            self._session = self._line.session
            self._line.run = said.run
            self._join_turn()
            compacted_from = self._request.compacted_from
            if compacted_from is not None:
                self._emit_compaction("app", self._request.tokens_before, sum(self._request.sizes))
            for tool in self._request.finished_tools:
                self._emit_tool_use(tool)
            self._line.steps += 1
            self._line.in_flight += 1

        self._use(None)
        if compacted_from:
            with _reviewing:
                messages_before = [seen.message for seen in compacted_from]
                forgetting.carry_over(self._line, replace(self.sent(), messages=messages_before), self.sent())
        if not sent:
            with _changing:
                self._change_request()
        if compacted_from and not (self._thread or said.provisional):
            with _reviewing:
                if finding := forgetting.finding_of(self._line, self.sent(), self.started):
                    shim.emit(finding, self.parent)

    def _join_turn(self) -> None:
        """Puts its spans in the trace of their turn, unless the app has a span of its own around them."""
        self._is_root = not trace.get_current_span(self.parent).get_span_context().is_valid
        if self._is_root:
            self._enter_turn(self.shim.turns.parent_for(self._line, self._request.opens_turn))

    def _begin_turn(self) -> None:
        """To call once the turn is known to have more spans than this call's."""
        if self._is_root and not self._thread:
            self._enter_turn(self.shim.turns.begin(self._line, self.started - _JUST_BEFORE, self.other_span))

    def _enter_turn(self, parent: Context | None) -> None:
        if parent:
            self.parent = parent
            self.in_own_turn = True
            self._is_root = False

    def _change_request(self) -> None:
        """Puts the request through the line's lasting changes and the app's middleware."""
        shim = self.shim
        request = self._request
        if request.passed_by:
            shim.lapse(request.passed_by, lapses.UNRECOGNISED)
        continues_a_change = request.continued and request.continued.sent
        if self._line.rewriter.idle and not shim.middleware and not continues_a_change:
            return
        change = changed(shim, request, self._emit_compaction)
        self._session = self._line.session  # A lapse may have taken a handoff back.
        self._use(change)

    def _use(self, change: ChangedRequest | None) -> None:
        """Sets what goes out: this change, or with None the app's own request."""
        self._change = change
        if change:
            self.body = change.body
            self.sent_params = change.sent.params
            self.sent_seen = change.seen
        else:
            self.body = None
            self.sent_params = self._request.settings.params
            self.sent_seen = self._request.seen

    def falls_back(self, answer: str, status: object) -> bool:
        """Whether our change may be why the provider refused. If so, the app's own request is to be sent."""
        if self.body is None or self._assembler or status not in REFUSING_STATUSES:
            return False
        self.give_up_change(answer)
        return True

    def give_up_change(self, reason: str) -> None:
        self._refusal = reason
        self._use(None)

    @property
    def assembler(self) -> Assembler:
        """Puts a streamed reply together. Its first use marks the arrival of the first chunk."""
        if self._assembler is None:
            self._assembler = self.destination.form.assembler()
            self.first_chunk = time.time() - self.started
        return self._assembler

    def fail(self, kind: str) -> None:
        """Ends a call that failed without an exception, as with an HTTP status."""
        self.error = self.error or kind
        self.end()

    def end(self, body: Json | None = None, error: BaseException | None = None) -> None:
        """Records the call, once. Without a body it is made from what was streamed."""
        if self._ended:
            return
        self._ended = True
        ended = time.time()
        # A generator closed early, a cancelled task and Ctrl+C are the app walking away, not failures.
        if isinstance(error, Exception):
            self.error = type(error).__qualname__
        if _collecting == threading.get_ident():
            # The collector may have interrupted code that holds a lock we need.
            self.shim.outbox.later(lambda: self._read_reply(body, ended))
        else:
            with _reading:
                self._read_reply(body, ended)

    def _read_reply(self, body: Json | None, ended: float) -> None:
        stream = self._assembler
        if body is None and stream:
            body = stream.body()
            self.error = self.error or stream.error
        answer = self.destination.form.answer(body or {})
        whole = bool(body) and (stream is None or stream.ended or bool(answer.finish))
        # llama.cpp and its like just leave the field out when a model stops thinking.
        if whole and answer.model == self._line.thinker:
            answer.shows_thinking = True
        reply = reply_of(answer)
        if reply.visibility == "full":
            self._line.thinker = answer.model
        self.finish(answer, reply, ended, whole)

    def finish(self, answer: Answer, reply: Reply, ended: float, whole: bool = True) -> None:
        """Does what `end` does, for a reply that has been read. It is not `whole` if it broke off."""
        if answer.finish in ("failed", "error"):
            self.error = self.error or "_OTHER"
        stop = self._stop(reply, whole)
        if self._refusal and stop != "error":
            self._abandon_change()
        size = self._request.bytes + weigh_messages(answer.messages, answer.parts)
        self._keep_on_line(answer, reply, ended, stop, size)
        self.shim.settle(self._line)
        self._follow_turn(stop, ended)
        self.shim.measure(self, reply, ended - self.started)
        self.shim.soon(partial(self._emit_call, answer, reply, ended, stop), size, self)

    def _follow_turn(self, stop: Stop, ended: float) -> None:
        if stop == "tool":
            self._begin_turn()
        if self.in_own_turn and stop in ("tool", "error"):
            self.shim.turns.go_on(self._line, ended)
        elif self.in_own_turn:
            self.shim.turns.end(self._line, ended)

    def _stop(self, reply: Reply, whole: bool) -> Stop:
        if self.error:
            return "error"
        if not whole:
            return "abandoned"
        return _STOP_OF_STATUS.get(reply.status, "end")

    def _abandon_change(self) -> None:
        """The provider took the app's own request after refusing ours, so the change was at fault."""
        line = self._line
        if line.told != lapses.REFUSED:
            log.warning("The provider refused a request that driftscope had changed: %s", self._refusal)
        with self.shim.tracker.lock:
            line.rewriter.abandon()
        self.shim.lapse(line, lapses.REFUSED)
        self._session = line.session

    def _keep_on_line(self, answer: Answer, reply: Reply, ended: float, stop: Stop, size: int) -> None:
        """Keeps what the line needs to know its next request, and to be asked as a Subject."""
        line = self._line
        anchors = self._anchors(answer)
        with self.shim.tracker.lock:
            line.in_flight -= 1
            self.shim.tracker.add_anchors(line, anchors)
            if stop == "error":
                return
            calls = [part for part in answer.parts if part.kind == "tool_call"]
            # A microsecond apart, so that they stay in order.
            line.awaited = [(call, ended + place * 1e-6) for place, call in enumerate(calls)]
            may_replay = self.shim.options.attach or self.shim.middleware
            if may_replay and line.thinker and self.destination.form is CHAT and answer.messages:
                line.keep_thought(thought_of(answer.messages[0], reply.reasoning))
            line.answered = ended
            line.input_tokens = reply.input_tokens
            line.latest = Latest(
                seen=self._request.seen,
                reply=answer.messages if answer.parts and stop != "abandoned" else [],
                response_id=answer.id,
                settings=self._request.settings,
                destination=self.destination,
                sender=self._sender,
                sent=self._change.sent if self._change else None,
                size=size,
            )

    def _anchors(self, answer: Answer) -> list[int]:
        """What a later request could hold of this reply: its content, or its id."""
        anchors: list[int] = []
        seen = self._request.seen
        if answer.parts:
            anchors.append(anchor_of(self._line.scope, seen[-1].parts if seen else [], answer.parts))
        held_by_provider = self.destination.form.previous_key or "thread" in self._request.settings.params
        if answer.id and held_by_provider:
            anchors.append(hash(answer.id))
        return anchors

    def _emit_compaction(self, trigger: str, before: int | None, after: int) -> None:
        if self._thread:
            return
        self._begin_turn()
        event = Compaction(
            session=self._session,
            id=self._compaction_id(trigger),
            time=self.started - _JUST_BEFORE,
            trigger=trigger,
            before=before,
            after=after,
        )
        self.shim.emit(event, self.parent)

    def _compaction_id(self, trigger: str) -> str:
        """Each worker that goes on from one summary notices it, so that one's id follows from its text."""
        if trigger != "app":
            return new_id()
        summary = opening_summary(self._request.seen)
        return self._id_prefix + (digest(self._session, summary, length=32) if summary else new_id())

    def _emit_tool_use(self, tool: FinishedTool) -> None:
        call = tool.call
        id = self._id_prefix + (unique_call_id([call]) or new_id())
        name = call.tool_name or ""
        use = settled(self._session, id, tool.asked_at, name, call.text, tool.result.text, tool.result.failed)
        use.thread = self._thread
        self.shim.emit(use, self.parent, self.started, neighbours.traces_tools(self.other_span))

    def _emit_call(self, answer: Answer, reply: Reply, ended: float, stop: Stop) -> None:
        call = self._call(reply, ended, stop)
        extra: names.Attributes = {}
        if self._request.opens_turn and not call.thread:
            extra[names.PROMPT_ID] = f"{self._id_prefix}prompt-{call.id}"
        if self.shim.options.digest:
            extra[names.INPUT_DIGEST] = chain.head(self.sent().blocks)
        self.shim.emit_call(call, extra, self, answer)

    def _call(self, reply: Reply, ended: float, stop: Stop) -> Call:
        id = reply.response_id or ""
        if len(id) < SHORTEST_UNIQUE_ID or not self.shim.is_new(id):
            id = new_id()
        call = Call(
            session=self._session,
            id=self._id_prefix + id,
            time=self.started,
            origin="shim",
            model=reply.model or string(self.sent_params.get("model")) or None,
            provider=self.destination.provider,
            effort=self._change.sent.effort if self._change else self._request.settings.effort,
            kind="reply" if self._request.ends_in_prompt else "step",
            thread=self._thread,
            input_tokens=reply.input_tokens,
            cache_read_tokens=reply.cache_read_tokens,
            cache_write_tokens=reply.cache_write_tokens,
            output_tokens=reply.output_tokens,
            basis="unknown",
            visibility="hidden",
            stop=stop,
            claims_tests_pass=claims_tests_pass(reply.text),
            duration=ended - self.started,
        )
        sizes = (self._change or self._request).sizes
        if reply.input_tokens is not None:
            call.sources = apportion(sizes, reply.input_tokens)
        elif stop != "error":
            call.sources = tuple(sizes)
        # Reasoning that was cut off says nothing of how long the model would have thought.
        cut_off = stop in ("error", "abandoned")
        if reply.basis == "reported" or not cut_off:
            call.reasoning_tokens = reply.reasoning_tokens
            call.basis = reply.basis
        if reply.reasoning and not cut_off:
            call.visibility = reply.visibility
            call.depth = depth.measure(reply.reasoning)
            call.repetition = depth.repetition(reply.reasoning)
        return call
