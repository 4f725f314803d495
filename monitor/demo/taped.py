"""The remedy study's app as a session of the demo. It answers only what the real model was asked."""

import threading
import time
from collections.abc import Sequence

from msgspec.structs import replace

from ...conversation import asking
from ...conversation.data import obj, objs
from ...conversation.forms.catalog import CHAT
from ...conversation.model import Conversation
from ...conversation.replies import read_reply
from ...conversation.texts import Texts
from ...conversation.treatments import applying
from ...conversation.treatments.thoughts import thought_of
from ...core.records import Event, SessionInfo
from ...core.subject import Block, Capability, Profile, Question, QuotaExhausted, Reply, Subject
from ...core.treatment import Treatment
from ...probes.settings import ProbeSettings
from .recorded_events import events_by_block
from .recording import reply_in
from .tape import MOST_TOKENS, TOOLS, Player, Taped, kept_by_the_app

SESSION = "recorded-toolbot"
# As in the study, so that the demo asks what was recorded.
PROBING = ProbeSettings(concurrency=1, max_tokens=MOST_TOKENS)
_ASKED = "asked"
_SECONDS_A_REPLY = 0.15
_SECONDS_A_BLOCK = 20


class TapedApp:
    """It stands where its model has stopped thinking."""

    def __init__(self, tape: list[Taped]) -> None:
        before = [each for each in tape if each.part == "before"]
        self.asked = [replace(each, part=_ASKED) for each in tape if each.part in ("diagnose", "mitigate")]
        self.conversation = _conversation(before)
        self.thoughts = [
            thought_of(obj(objs(each.response["choices"])[0]["message"]), reply_in(each.response).reasoning)
            for each in before
        ]
        self.texts = Texts(SESSION)
        replies = (reply_in(each.response) for each in before)
        self._events = list(events_by_block(self.conversation, replies, SESSION, self.texts))

    def history(self, now: float) -> list[Event]:
        end = len(self.conversation.blocks)
        start = now - end * _SECONDS_A_BLOCK
        info = SessionInfo(session=SESSION, id=SESSION, time=start, origin="shim", cwd="/recorded/toolbot")
        past = (replace(event, time=start + at * _SECONDS_A_BLOCK) for at, event in self._events)
        return [info, *past]


def _conversation(calls: list[Taped]) -> Conversation:
    messages = [message for each in calls for message in (*each.added, kept_by_the_app(each.response))]
    return Conversation(CHAT, messages, {"model": calls[0].response["model"], "tools": TOOLS})


class TapedSubject(Subject):
    def __init__(self, app: TapedApp) -> None:
        self._app = app
        self._player = Player(app.asked)

    def profile(self) -> Profile:
        conversation = self._app.conversation
        return Profile(
            kind="app",
            label="a recording; no model is called",
            session=SESSION,
            model=conversation.model,
            context_tokens=conversation.tokens,
            fixed_tokens=conversation.fixed_tokens,
        )

    def why_not(self, capability: Capability) -> str | None:
        return None if self.supports(capability) else "a recording cannot do this"

    def why_not_try(self, treatment: Treatment) -> str | None:
        return applying.why_not(self._app.conversation, treatment, self._app.thoughts)

    def blocks(self) -> Sequence[Block]:
        return self._app.conversation.blocks

    def ask(self, question: Question, cancel: threading.Event | None = None) -> Reply:
        body = asking.request_for(self._app.conversation, question, thoughts=self._app.thoughts)
        response = self._player.reply_to(_ASKED, body)
        if response is None:
            raise QuotaExhausted("the recording holds only a diagnosis and its remedies; press d or m")
        time.sleep(_SECONDS_A_REPLY)
        return read_reply("chat", response)
