"""What the user says of a case: its anchors, its facts, and variants of their own."""

from collections.abc import Sequence

from ..core.errors import InputError
from ..core.redaction import excerpt
from ..probes.reading.language import holds
from .anchors import named_anchor
from .case import Case, values_in
from .receipts import Edit, VariantKind
from .variant import Variant

_CHANGES: dict[str, VariantKind] = {
    "order": "reordered",
    "framing": "reframed",
    "anchoring": "de-anchored",
    "attention": "reminded",
}


def own_variants(case: Case, anchors: Sequence[str], vary: Sequence[tuple[str, str, str]]) -> list[Variant]:
    variants: list[Variant] = []
    for anchor in (text.strip() for text in anchors):
        variant = named_anchor(case, anchor) if anchor else None
        if variant is None:
            raise _not_found(anchor)
        variants.append(variant)
    return variants + [_replacing(case, *given) for given in vary]


def check_facts(case: Case, facts: Sequence[str]) -> list[str]:
    """A fact that no input holds is a slip, which would otherwise go unnoticed."""
    for fact in facts:
        is_a_value = any(numeral.value in case.values for numeral in values_in(fact, case.language))
        if not is_a_value and not any(holds(block.text, fact) for block in case.inputs):
            raise _not_found(fact)
    return list(facts)


def _replacing(case: Case, mode: str, old: str, new: str) -> Variant:
    change = _CHANGES.get(mode.lower())
    if change is None:
        raise InputError(f"the mode is {excerpt(mode, 40)!r}; it must be one of {', '.join(_CHANGES)}")
    if old.split() == new.split():
        raise InputError("a variant's old and new text are the same")
    holding = [block for block in case.variable if old and old in block.text]
    if not holding:
        raise _not_found(old)
    rewrite = {block.index: block.text.replace(old, new) for block in holding}
    description = f'with "{excerpt(new, 80)}" for "{excerpt(old, 80)}"'
    return Variant(change, description, holding, rewrite, Edit(old, new), "user")


def _not_found(text: str) -> InputError:
    return InputError(f"no input that can be varied holds {excerpt(text, 80)!r}")
