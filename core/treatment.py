"""Treatments: changes to how a context is put to a model that take nothing out, and can be taken off again.

They are the remedies that come between the first tier and the second.
"""

from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import asdict, astuple, replace

TreatmentName = Literal["replay", "cue", "effort", "flatten"]
TREATMENT_NAMES: tuple[TreatmentName, ...] = get_args(TreatmentName)
ACTIONS = {1: "rules", 2: "compaction", 3: "handoff", 4: "routing"}  # by tier
REMEDY_NAMES = (ACTIONS[1], *TREATMENT_NAMES, ACTIONS[2], ACTIONS[3], ACTIONS[4])  # in the order of trying
CUE_NOTE = "Think this through in full before you reply, as you would at the start of a conversation."


class Treatment(Struct, frozen=True, kw_only=True, omit_defaults=True):
    # The model's own earlier reasoning goes back: in the field that it came in, or in each reply's text.
    replay: Literal["field", "text"] | None = None
    # The reply's thinking is opened for it, or a note asks for thought.
    cue: Literal["open", "note"] | None = None
    effort: str | None = None
    flatten: bool = False  # Earlier turns come as one user message.

    def __bool__(self) -> bool:
        return any(astuple(self))

    def __or__(self, other: "Treatment") -> "Treatment":
        return replace(self, **{name: value for name, value in asdict(other).items() if value})

    def names(self) -> list[TreatmentName]:
        return [name for name in TREATMENT_NAMES if getattr(self, name)]

    def without(self, *names: TreatmentName) -> "Treatment":
        return replace(self, **{name: getattr(UNTREATED, name) for name in names})


UNTREATED = Treatment()
