"""What is recorded of a prompt. None of its words are."""

from ..core.records import Prompt
from .briefs import predecessor_in
from .chores import waived_in


def prompt_record(session: str, id: str, time: float, typed: str, claim: float = 0) -> Prompt:
    if predecessor := predecessor_in(typed):
        # A brief quotes old prompts, whose waivers are spent.
        return Prompt(session=session, id=id, time=time, claim=claim, continues=predecessor)
    return Prompt(session=session, id=id, time=time, claim=claim, waives=waived_in(typed))
