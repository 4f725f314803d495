"""A session of the study in the demo. It answers only what the real model was asked."""

import threading
import time
from collections.abc import Sequence

from msgspec.structs import replace

from ...conversation import asking
from ...conversation.data import Json
from ...conversation.forms.catalog import CHAT
from ...conversation.model import Conversation
from ...conversation.replies import read_reply
from ...conversation.texts import Texts
from ...conversation.treatments import applying
from ...conversation.treatments.thoughts import thought_of
from ...core.records import Call, Compaction, Event, SessionInfo
from ...core.store import Store
from ...core.subject import Block, Capability, Profile, Question, QuotaExhausted, Reply, Subject, View
from ...core.treatment import UNTREATED, Treatment
from .recorded_events import events_by_block
from .tape import ASKED, FOLDER, SESSION, TREATED, Places, Taped, forget_baselines, read_tape

_SECONDS_A_REPLY = 0.1
_SECONDS_A_BLOCK = 20
_CALLS_A_TICK = 4
_NO_REPLY = "(no reply)"


class TapedSession:
    """It stands where the study's commands were run, and works on once a remedy is in force."""

    def __init__(self, project: str, tape_name: str) -> None:
        tape = read_tape(FOLDER / tape_name)
        before = [each for each in tape if each.place.part == SESSION]
        whole = before + [each for each in tape if each.place.part == TREATED]
        self.id = f"recorded-{project}"
        self.responses = {each.place: each.response for each in tape if each.place.part == ASKED}
        self.conversation = _conversation(before)
        self.thoughts = [thought_of(each.message, each.reply.reasoning) for each in before]
        self.treatment = UNTREATED
        self.texts = Texts(self.id)
        self._folder = f"/recorded/{project}"
        replies = (each.reply for each in whole)
        placed = events_by_block(_conversation(whole), replies, self.id, self.texts)
        self._to_come = sorted(placed, key=lambda each: each[0])

    def history(self, now: float) -> list[Event]:
        end = len(self.conversation.blocks)
        start = now - end * _SECONDS_A_BLOCK
        info = SessionInfo(session=self.id, id=self.id, time=start, origin="shim", cwd=self._folder)
        return [info, *self._take(end, start, _SECONDS_A_BLOCK)]

    def next_events(self, now: float) -> list[Event]:
        """The next few calls of the treated session."""
        if not self.treatment or not self._to_come:
            return []
        calls = [at for at, event in self._to_come if isinstance(event, Call)]
        end = calls[_CALLS_A_TICK] if len(calls) > _CALLS_A_TICK else self._to_come[-1][0] + 1
        return self._take(end, now, 0.001)

    def _take(self, end: int, start: float, seconds_a_block: float) -> list[Event]:
        taken = [(at, event) for at, event in self._to_come if at < end]
        del self._to_come[: len(taken)]
        return [replace(event, time=start + at * seconds_a_block) for at, event in taken]


def _conversation(calls: list[Taped]) -> Conversation:
    own = [each.app for each in calls if each.app]
    messages = [message for call in own for message in (*call.added, _visible(call.kept))]
    tools: Json = {"tools": own[0].tools} if own[0].tools else {}
    return Conversation(CHAT, messages, {"model": calls[0].response["model"], **tools})


def _visible(reply: Json) -> Json:
    """An empty message would make no call."""
    return reply if reply["content"] or reply.get("tool_calls") else reply | {"content": _NO_REPLY}


class TapedSubject(Subject):
    def __init__(self, session: TapedSession, store: Store) -> None:
        self._session = session
        self._store = store
        self._places = Places(ASKED)
        forget_baselines(store, session.conversation.model)

    def profile(self) -> Profile:
        conversation = self._session.conversation
        return Profile(
            kind="app",
            label="a recording; no model is called",
            session=self._session.id,
            model=conversation.model,
            context_tokens=conversation.tokens,
            fixed_tokens=conversation.fixed_tokens,
            treatment=self._session.treatment,
        )

    def why_not(self, capability: Capability) -> str | None:
        if self._session.treatment and capability != "blocks":
            return "the recording ends with this remedy in force"
        return None if self.supports(capability) else "a recording cannot do this"

    def why_not_try(self, treatment: Treatment) -> str | None:
        return applying.why_not(self._session.conversation, treatment, self._session.thoughts)

    def blocks(self) -> Sequence[Block]:
        return self._session.conversation.blocks

    def ask(self, question: Question, cancel: threading.Event | None = None) -> Reply:
        body = asking.request_for(self._session.conversation, question, thoughts=self._session.thoughts)
        response = self._session.responses.get(self._places.next_for(body))
        if response is None:
            raise QuotaExhausted("the recording holds no more replies to this")
        time.sleep(_SECONDS_A_REPLY)
        return read_reply("chat", response)

    def reopened(self) -> "TapedSubject":
        """It follows its own changes, and a new one would give the same replies again."""
        return self

    def treat(self, treatment: Treatment) -> None:
        self._session.treatment = treatment

    def replace(self, view: View) -> None:
        session = self._session
        now = time.time()
        before = session.conversation.tokens
        session.conversation = session.conversation.apply(view)
        after = session.conversation.tokens
        self._store.add([Compaction(session=session.id, id=f"{now}", time=now, before=before, after=after)])
