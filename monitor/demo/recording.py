"""The study's real replies: one session of a real model, and its probes in each context."""

from collections import defaultdict, deque
from pathlib import Path

import msgspec

from ...conversation.data import Json
from ...conversation.replies import read_answer, reply_of
from ...core.subject import Reply
from ...probes.settings import ProbeSettings

PROBES = Path(__file__).with_name("probes.toml")
RECORDING = Path(__file__).with_name("recording.jsonl")
# As in the study, so that the demo asks what was recorded.
PROBING = ProbeSettings(
    set=str(PROBES), count=7, screen_samples=1, clean_samples=2, max_samples=14, floor=False
)


class Take(msgspec.Struct):
    """One call. `context` names what came before the question, or the session that it is a turn of."""

    context: str
    question: str
    response: Json

    @property
    def reply(self) -> Reply:
        return reply_in(self.response)


def reply_in(response: Json) -> Reply:
    answer = read_answer("chat", response)
    answer.shows_thinking = True  # The server sent all the thinking there was.
    return reply_of(answer)


def takes() -> list[Take]:
    return msgspec.json.Decoder(Take).decode_lines(RECORDING.read_bytes())


class Deck:
    """Deals each reply once, since a repeat would pass for a new sample."""

    def __init__(self, recorded: list[Take]) -> None:
        self._left: defaultdict[tuple[str, str], deque[Take]] = defaultdict(deque)
        for take in recorded:
            self._left[take.context, take.question].append(take)

    def deal(self, context: str, question: str) -> Reply | None:
        try:
            return self._left[context, question].popleft().reply
        except IndexError:
            return None
