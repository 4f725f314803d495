"""One changed version of a case's inputs, and the draft from which it is made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..core.subject import Block
from ..probes.reading.options import Option
from .input_classes import class_of
from .reader import Reader
from .receipts import Channel, Edit, InputClass, Mode, VariantKind

_CHANNELS: dict[VariantKind, Channel] = {"de-anchored": "anchoring", "reframed": "framing"}
MODES: dict[VariantKind, Mode] = {
    "de-anchored": "anchoring",
    "reordered": "order",
    "de-duplicated": "order",
    "reframed": "framing",
    "reminded": "attention",
}


class Suspect(NamedTuple):
    """What a variant takes away or changes. It may be an anchor, or a fact that the question needs."""

    name: str  # such as: 85 in "The vendor quoted 85 days."
    is_echoed: bool  # The conclusion repeats it, or sits close to it.
    # If it was changed: what the answer becomes, by the sums that gave the conclusion.
    predictions: Sequence[float] = ()
    also_in: str = ""  # an input that still holds it


@dataclass(frozen=True)
class Variant:
    change: VariantKind
    description: str
    blamed: Sequence[Block]  # the inputs that are responsible if the conclusion moves
    rewrite: Mapping[int, str]
    edit: Edit | None = None
    written_by: Literal["rule", "model", "user"] = "rule"
    suspect: Suspect | None = None
    options: Sequence[Option] | None = None  # if their labels differ from the case's

    @property
    def input_class(self) -> InputClass:
        return class_of(self.blamed[0])

    @property
    def channel(self) -> Channel:
        return _CHANNELS.get(self.change, "attention")


class Unvaried(Exception):
    """Something that applies could not be varied. The message says why."""


class Draft(NamedTuple):
    """A variant as a plan lists it. Some can be made only with the model's help."""

    change: VariantKind
    description: str
    make: Callable[[Reader], Variant | None]  # None if it turns out not to apply. Raises Unvaried.
    calls: int = 0  # that making it usually takes
    is_extra: bool = False  # It can show influence, but its mode can be called tested without it.

    @classmethod
    def of(cls, variant: Variant, is_extra: bool = False) -> "Draft":
        def give(_: Reader) -> Variant:
            return variant

        return cls(variant.change, variant.description, give, is_extra=is_extra)

    @classmethod
    def impossible(cls, change: VariantKind, why: str) -> "Draft":
        def refuse(_: Reader) -> None:
            raise Unvaried(why)

        return cls(change, f"cannot be made: {why}", refuse)
