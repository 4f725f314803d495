"""A session of this very process as a Subject. The monitor reaches the same one through a socket."""

import threading
import time
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from msgspec import structs

from ...conversation import asking, billing
from ...conversation.data import Json, obj, to_json
from ...conversation.failures import Repeats, failure
from ...conversation.model import Conversation
from ...conversation.replies import read_reply
from ...conversation.servers import Negotiation, Server, operator_of
from ...conversation.treatments import applying
from ...core.errors import Unavailable
from ...core.records import Compaction, SessionInfo
from ...core.subject import (
    CLEAN,
    WHOLE,
    Block,
    Capability,
    Profile,
    Question,
    Reply,
    Retryable,
    Subject,
    View,
)
from ...core.text import digest, one_line
from ...core.treatment import Treatment
from ...core.userfiles import read_text
from .lines import Latest, Line
from .orders import Order
from .runtime import Shim
from .tracker import new_id
from .wire import NO_EXPORT, Shared

DEFAULT_TIMEOUT = 3600.0
_BRIEF_TAKEN = "I have read the brief and will continue from it."


def local_subject(shim: Shim, session: str) -> "LocalSubject | None":
    """Raises Unavailable if the session is known, but its messages have been let go."""
    with shim.tracker.lock:
        line = shim.tracker.main_line(session)
        if line is None:
            return None
        conversation = line.conversation(shim.labels)
        if line.latest is None or conversation is None:
            raise Unavailable(
                "the app has let go of this conversation to stay within its memory limit; "
                "try just after its next call, or raise `memory_megabytes`"
            )
        return LocalSubject(shim, line, line.latest, conversation)


class LocalSubject(Subject):
    def __init__(self, shim: Shim, line: Line, latest: Latest, conversation: Conversation) -> None:
        self.conversation, self.answered = conversation, line.answered
        self.shared: Shared | None = None  # the last order, if the session is named
        self._shim, self._line, self._latest, self._session = shim, line, latest, line.session
        self._revision = line.revision
        self._thoughts = line.own_thoughts()
        self._in_force = line.rewriter.asked | line.rewriter.treatment
        self._repeats = Repeats()
        self._negotiation = Negotiation(Server(operator_of(latest.destination.host)))
        # Held while this is open, so that a run of probes does not lose it halfway.
        self._client = None if isinstance(latest.sender, str) else latest.sender.handle.client()

    def profile(self) -> Profile:
        conversation, destination = self.conversation, self._latest.destination
        return Profile(
            kind="app",
            label=f"app session {self._session[:8]}",
            session=self._session,
            model=conversation.model,
            provider=destination.provider,
            effort=conversation.effort,
            fingerprint=asking.fingerprint(conversation, f"{destination.host}:{destination.port}"),
            context_tokens=conversation.tokens,
            fixed_tokens=conversation.fixed_tokens,
            cwd=str(Path.cwd()) if self._shim.options.shares_folder else None,
            hour_cache=billing.hour_cache(conversation),
            tier=billing.tier(conversation),
            server=destination.host and asking.server_name(destination.host, destination.port),
            doubtful=self._line.doubtful,
            treatment=self._in_force,
        )

    def why_not(self, capability: Capability) -> str | None:
        if capability in ("blocks", "reopen"):
            return None
        if capability in ("compact", "steer"):
            return "an app has no compaction of its own; its context is replaced instead"
        if capability == "export":
            return NO_EXPORT
        sender = self._latest.sender
        if isinstance(sender, str):
            return sender
        if capability in ("rules", "treat"):
            return asking.why_not_ask(self.conversation) or asking.why_not_edit(self.conversation)
        if capability in ("ask", "edit") and sender.handle.client() is None:
            return "the app has closed or dropped the client that made this session's last call"
        if reason := asking.why_not_ask(self.conversation):
            return reason
        if capability in ("replace", "fresh") and (self._line.closed or self._line.session != self._session):
            return "the app has moved on from this session"
        if capability == "replace" and self._line.revision != self._revision:
            return "the context has been replaced since it was read; open the session again"
        if capability == "fresh" and self._line.in_flight:
            return "the app is in the middle of a call; try again when it is idle"
        return None if capability == "ask" else asking.why_not_edit(self.conversation)

    def why_not_try(self, treatment: Treatment) -> str | None:
        return self.why_not("edit") or applying.why_not(self.conversation, treatment, self._thoughts)

    def blocks(self) -> Sequence[Block]:
        return self._timed_blocks

    @cached_property
    def _timed_blocks(self) -> list[Block]:
        """With the time at which the shim first saw each. What it changed or added itself has none."""
        latest = self._latest
        times = {id(message): self.answered for message in latest.reply}
        times |= {id(seen.message): seen.time for seen in latest.seen}
        by_place = {place: times.get(id(message)) for place, message in enumerate(self.conversation.messages)}
        # A system prompt comes with each request.
        by_place[-1] = latest.seen[-1].time if latest.seen else None
        return [structs.replace(b, time=by_place.get(b.message_index)) for b in self.conversation.blocks]

    def typed(self) -> list[str]:
        return [*self._line.compacted_away, *super().typed()]

    def ask(self, question: Question, cancel: threading.Event | None = None) -> Reply:
        """A call that has left runs to its end, since it is the app's client that makes it."""
        self.require("ask" if question.view in (WHOLE, CLEAN) else "edit")
        if cancel and cancel.is_set():
            raise Unavailable("cancelled")
        is_trial = bool(question.treatment)
        if question.view.until != 0 and not question.is_control:
            question = structs.replace(question, treatment=self._in_force | question.treatment)
        return self._negotiation.ask(
            partial(asking.request_for, self.conversation, question, thoughts=self._thoughts),
            partial(self._send, question.timeout or DEFAULT_TIMEOUT),
            is_trial,
        )

    def _send(self, timeout: float, body: Json) -> Reply:
        destination, sender = self._latest.destination, self._latest.sender
        assert not isinstance(sender, str)
        ours = asking.PROBE_HEADERS | dict(self._shim.options.probe_headers)
        try:
            status, headers, answer = sender.send(sender.handle.client(), body, ours, timeout)
        except ConnectionError as error:
            raise Retryable(f"the app could not reach {destination.host}: {error}") from error
        except Exception as error:
            raise Unavailable(f"the app's client failed: {one_line(repr(error))}") from error
        if status != 200:
            raise failure(destination.host or "the provider", status, answer, headers)
        return self._repeats.checked(
            read_reply(destination.form.name, obj(answer)), digest(to_json(body)), headers
        )

    def reopened(self) -> "LocalSubject":
        subject = local_subject(self._shim, self._session)
        if subject is None:
            raise Unavailable("the app has moved on from this session")
        return subject

    def replace(self, view: View) -> None:
        self.order(view)
        self.announce(view)

    def order(self, view: View) -> None:
        self._order("replace", view, self._session)

    def announce(self, view: View) -> None:
        before, after = self.conversation.tokens, self.conversation.apply(view).tokens
        if after > before and not (view.drop or view.append or view.until is not None):
            return  # Something was added, which is no compaction.
        self._shim.emit(
            Compaction(
                session=self._session,
                id=new_id(),
                time=time.time(),
                trigger="driftscope",
                before=before,
                after=after,
            )
        )

    def start_fresh(self, brief: Path) -> str:
        view, successor = View(until=0, append=((read_text(brief), _BRIEF_TAKEN),)), new_id()
        self._order("fresh", view, successor)
        self._shim.emit(
            SessionInfo(
                session=successor, id=successor, time=time.time(), origin="shim", continues=self._session
            )
        )
        return successor

    def set_rules(self, rules: str) -> None:
        self.require("rules")
        with self._shim.tracker.lock:
            self._line.rewriter.set_rules(rules, self._latest.request())
            self._shim.tracker.note_order(self._line)
        self._share(None, rules)

    def treat(self, treatment: Treatment) -> None:
        self.require("treat")
        with self._shim.tracker.lock:
            self._line.rewriter.set_treatment(treatment, self._latest.request())
            self._shim.tracker.note_order(self._line)
        self._share(None, "", treatment)

    def _order(self, capability: Capability, view: View, session: str) -> None:
        line, latest, tracker = self._line, self._latest, self._shim.tracker
        with tracker.lock:
            self.require(capability)
            answered = latest.conversation(self._shim.labels)
            line.rewriter.orders.append(Order(self.conversation.blocks, view, latest.request(), answered))
            line.revision += 1
            tracker.note_order(line)
            if session != line.session:
                tracker.rename(line, session)
        self._share(view, "")
        self._shim.settle(line)

    def _share(self, view: View | None, rules: str, treatment: Treatment | None = None) -> None:
        if name := self._line.scope.name:
            self.shared = Shared(
                name=name,
                session=self._line.session,
                form=self.conversation.form.name,
                request=self._latest.request().messages,
                blocks=[] if view is None else self.conversation.blocks,
                view=view,
                rules=rules,
                treatment=treatment,
            )
