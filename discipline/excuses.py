"""The turns in which a duty that went unmet is not the agent's miss."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from ..core.session import Session
from .actions import last_calls

_UNFINISHED = ("tool", "abandoned", "error", "length")


class Excuses(Struct, frozen=True):
    cut_off: frozenset[int] = frozenset()  # The user stopped the work, or the provider failed.
    waivers: tuple[tuple[int, str], ...] = ()  # the turn in which the user waived a chore, and that chore

    def waived(self, chores: Collection[str], turn: int, done_in: Collection[int]) -> list[str]:
        """Those of the chores that are waived in this turn. The user's word holds until the duty is done."""
        return [
            chore
            for given, chore in self.waivers
            if chore in chores and given <= turn and not any(given <= done < turn for done in done_in)
        ]


def excuses_in(session: Session, waived_before: Sequence[str] = ()) -> Excuses:
    """`waived_before` is for a stretch of a session, at whose start earlier waivers held."""
    waivers: list[tuple[int, str]] = [(0, chore) for chore in waived_before]
    waivers += [(session.turn_at(each.time), chore) for each in session.prompts for chore in each.waives]
    return Excuses(_cut_off(session), tuple(waivers))


def _cut_off(session: Session) -> frozenset[int]:
    """Those with no final answer, and those whose last step the user rejected."""
    turns = {turn for turn, call in last_calls(session).items() if call.stop in _UNFINISHED}
    uses = session.tool_uses
    for number in [n for n, use in enumerate(uses) if use.refused]:
        turn = session.turn_at(uses[number].time)
        if number + 1 == len(uses) or session.turn_at(uses[number + 1].time) > turn:
            turns.add(turn)
    return frozenset(turns)
