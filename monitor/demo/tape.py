"""A tape of the study: every reply that the real model gave in one session, and about it."""

import itertools
import threading
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ...conversation.data import Json, obj, objs, to_json
from ...conversation.forms.catalog import CHAT
from ...conversation.replies import reply_of
from ...core.settings import Thresholds
from ...core.store import Store
from ...core.subject import Reply
from ...core.text import digest
from ...mitigation.settings import MitigationSettings
from ...probes import baseline
from ...probes.diagnosis.settings import DiagnosisSettings
from ...probes.settings import ProbeSettings

FOLDER = Path(__file__).parent
ORDERS = "orders.jsonl"  # an app with a tool, whose model skips its thinking
REVIEWS = "reviews.jsonl"  # a session after which its thoughts are shorter
SESSION = "session"  # the part that holds the app's calls before any command
TREATED = "treated"  # and those after `mitigate`
ASKED = "asked"  # the part that holds what driftscope's commands asked
# The study and the demo share these, so that the demo asks what was recorded.
PROBING = ProbeSettings(
    set=str(FOLDER / "probes.toml"),
    count=5,
    screen_samples=1,
    clean_samples=3,
    max_samples=30,
    floor=False,
    max_tokens=1200,
    timeout=7200,
    retries=0,
)
SETTINGS = (
    PROBING,
    DiagnosisSettings(always_search=True, bisection_calls=60),
    MitigationSettings(rounds=2),
    Thresholds(handoff=0.2),
)


class Place(msgspec.Struct, frozen=True, array_like=True):
    part: str
    request: str  # a digest of what was put to the model
    repeat: int  # how often the same had been asked before


class AppCall(msgspec.Struct, omit_defaults=True):
    added: list[Json]  # what the app had added to its history since the last reply
    kept: Json  # what it kept of this one
    tools: list[Json] = []


class Taped(msgspec.Struct, kw_only=True, omit_defaults=True):
    place: Place
    seconds: tuple[int, int]  # when it was asked and answered
    question: str = ""  # the request's last words, for a reader
    app: AppCall | None = None
    response: Json

    @property
    def message(self) -> Json:
        return obj(objs(self.response["choices"])[0]["message"])

    @property
    def reply(self) -> Reply:
        answer = CHAT.answer(self.response)
        answer.shows_thinking = True  # The server sent all the thinking there was.
        return reply_of(answer)


def read_tape(path: Path) -> list[Taped]:
    return msgspec.json.Decoder(Taped).decode_lines(path.read_bytes()) if path.exists() else []


class Places:
    """Gives a request a new place each time, since a repeated reply would pass for a new sample."""

    def __init__(self, part: str) -> None:
        self._part = part
        self._repeats: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
        self._lock = threading.Lock()

    def next_for(self, body: Json) -> Place:
        request = digest(to_json([list(map(_said, objs(body.get("messages")))), body.get("max_tokens")]))
        with self._lock:
            return Place(self._part, request, next(self._repeats[request]))


def _said(message: Json) -> tuple[object, ...]:
    arguments = [obj(call.get("function")).get("arguments") for call in objs(message.get("tool_calls"))]
    return message.get("role"), message.get("content") or "", message.get("reasoning_content"), arguments


def forget_baselines(store: Store, model: str | None) -> None:
    """Each command plays the tape from its start, so no earlier sample may be carried over."""
    for kept in baseline.stored_baselines(store):
        if kept.model == model:
            store.documents.delete(baseline.BASELINES, kept.key)
