"""What stands in one session: what its user typed, its open tasks, and the user's corrections to both."""

from ..conversation.briefs import unpacked
from ..conversation.standing import Statement, standing_in
from ..core.subject import Said
from .hooks import pins


def standing(session_id: str, said: Said) -> list[Statement]:
    typed = standing_in(part for text in said.typed for part in unpacked(text))
    steps = [Statement("step", step) for step in said.open_steps]
    return pins.load(session_id).applied_to([*typed, *steps])
