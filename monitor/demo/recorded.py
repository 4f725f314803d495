"""The recorded session as a Subject. It answers only what the real model was asked."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ...conversation.model import Conversation
from ...conversation.texts import Texts
from ...core.errors import Unavailable
from ...core.records import Compaction, Event, SessionInfo
from ...core.store import Store
from ...core.subject import (
    CLEAN,
    WHOLE,
    Block,
    Capability,
    Profile,
    Question,
    QuotaExhausted,
    Reply,
    Subject,
    View,
)
from ...probes import baseline
from .recorded_events import events_by_block
from .recording import Deck, Take

SESSION, SUCCESSOR = "recorded-smollm3", "recorded-smollm3-fresh"
_SECONDS_A_REPLY = 0.15


@dataclass
class Replay:
    """A session of the recording, and the name under which its present context was probed."""

    id: str
    turns: list[Take]
    context: str

    def __post_init__(self) -> None:
        texts = [text for turn in self.turns for text in (turn.question, turn.reply.text)]
        self.conversation = Conversation.of([]).followed_by(*texts)
        self.texts = Texts(self.id)

    def events(self, ended: float, seconds_a_block: float) -> list[Event]:
        start = ended - len(self.conversation.blocks) * seconds_a_block
        folder = "/" + self.id.replace("-", "/", 1)
        info = SessionInfo(session=self.id, id=self.id, time=start, agent="recorded", cwd=folder)
        placed = events_by_block(self.conversation, (turn.reply for turn in self.turns), self.id, self.texts)
        return [info, *(replace(event, time=start + index * seconds_a_block) for index, event in placed)]


class Replays:
    def __init__(self, recorded: list[Take]) -> None:
        self.recorded = recorded
        self.sessions = {SESSION: Replay(SESSION, [t for t in recorded if t.context == "session"], "large")}
        self.successor = Replay(SUCCESSOR, [t for t in recorded if t.context == "fresh"], "handed-off")


class RecordedSubject(Subject):
    def __init__(self, replays: Replays, session_id: str, store: Store) -> None:
        self._replays, self._replay, self._store = replays, replays.sessions[session_id], store
        # Each key press replays the recording from its start, so no earlier sample may be carried over.
        self._deck = Deck(replays.recorded)
        for kept in baseline.stored_baselines(store):
            if kept.model == self.profile().model:
                store.documents.delete(baseline.BASELINES, kept.key)

    def profile(self) -> Profile:
        return Profile(
            kind="app",
            label="a recording; no model is called",
            session=self._replay.id,
            model=self._replay.turns[0].reply.model,
            context_tokens=self._replay.conversation.tokens,
            fixed_tokens=0,
        )

    def why_not(self, capability: Capability) -> str | None:
        if not self.supports(capability):
            return "a recording cannot do this"
        if capability == "edit":
            return "the recording holds no replies in an edited context"
        if capability == "replace" and self._replay.context != "large":
            return "the recording holds only one compaction"
        if capability == "fresh" and SUCCESSOR in self._replays.sessions:
            return "the recording holds only one handoff"
        return None

    def blocks(self) -> Sequence[Block]:
        return self._replay.conversation.blocks

    def ask(self, question: Question, cancel: threading.Event | None = None) -> Reply:
        contexts = ((WHOLE, self._replay.context), (CLEAN, "clean"))
        context = next((name for view, name in contexts if view == question.view), "")
        reply = None if question.rules else self._deck.deal(context, question.text or "")
        if reply is None:
            raise QuotaExhausted("the recording holds no more replies to this")
        time.sleep(_SECONDS_A_REPLY)
        return reply

    def reopened(self) -> "RecordedSubject":
        """It follows its own changes, and a new one would deal the same replies again."""
        return self

    def replace(self, view: View) -> None:
        self.require("replace")
        replay, now, before = self._replay, time.time(), self._replay.conversation.tokens
        replay.conversation, replay.context = replay.conversation.apply(view), "compacted"
        after = replay.conversation.tokens
        self._store.add([Compaction(session=replay.id, id=f"{now}", time=now, before=before, after=after)])

    def start_fresh(self, brief: Path) -> str:
        successor = self._replays.successor
        if not successor.turns:
            raise Unavailable("the recording holds no handoff")
        self._replays.sessions[SUCCESSOR] = successor
        self._store.add(successor.events(time.time(), seconds_a_block=0.001))
        return SUCCESSOR
