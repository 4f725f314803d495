"""Messages that go out in the place of the start of an app's history."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from ...conversation.data import Json
from ...conversation.model import Conversation
from .identity import gist_of, opening_length, without_cache_marks
from .weighing import weigh


class StandIn(NamedTuple):
    covered: list[int]  # the gists of the app's messages that it replaces, after the system prompt
    messages: list[Json]
    size: int  # bytes
    ordered: bool  # False if it only leaves out thinking that is no longer valid

    @classmethod
    def of(cls, changed: Conversation, gists: list[int], ordered: bool) -> "StandIn":
        # Anthropic allows only four cache marks, and the app will place its own.
        messages = [without_cache_marks(one) for one in changed.messages[opening_length(changed) :]]
        return cls(gists, messages, weigh([gists, messages]), ordered)

    def put_into(self, given: Conversation, gists: list[int]) -> Conversation | None:
        """None unless the request starts with all the covered messages."""
        if gists[: len(self.covered)] != self.covered:
            return None
        start = len(given.messages) - len(gists)
        rest = given.messages[start + len(self.covered) :]
        return replace(given, messages=given.messages[:start] + self.messages + rest)

    def put_into_window(self, given: Conversation, gists: list[int], dropped: int) -> Conversation:
        """For a request that lacks the first `dropped` covered messages. What stood for those goes too."""
        start = len(given.messages) - len(gists)
        own = given.messages[start:]
        prompts = self._shared_prompts(given)
        end = len(self.covered), len(self.messages)
        place, place_here = next((pair for pair in prompts if pair[0] >= dropped), end)
        # What comes before the first shared prompt, such as a brief, cannot be cut in step with the app.
        in_head = dropped < (prompts[0] if prompts else end)[0]
        kept = self.messages if in_head else own[: place - dropped] + self.messages[place_here:]
        messages = given.messages[:start] + kept + own[len(self.covered) - dropped :]
        return replace(given, messages=messages).unsigned()

    def _shared_prompts(self, given: Conversation) -> list[tuple[int, int]]:
        """Where each prompt that is unchanged stands: among the covered messages, and among ours."""
        places: defaultdict[int, list[int]] = defaultdict(list)
        for place, gist in enumerate(self.covered):
            places[gist].append(place)
        pairs: list[tuple[int, int]] = []
        # From the end, since a prompt such as "Go on" recurs, and a brief replaces the earlier ones.
        for place_here, message in reversed(list(enumerate(self.messages))):
            parts = given.form.parts(message)
            found = places[gist_of(message, parts)] if parts and parts[0].role == "user" else []
            while found and pairs and found[-1] >= pairs[-1][0]:
                found.pop()
            if found:
                pairs.append((found.pop(), place_here))
        return pairs[::-1]
