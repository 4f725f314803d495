"""Variants that hide or change what the conclusion may be anchored on. No word marks an anchor: the evidence
is that the conclusion repeats a value, sits close to it, or repeats what a sentence put forward."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ..core.redaction import excerpt, redact
from ..core.sources import Source
from ..probes.reading.language import holds
from ..probes.reading.numerals import written
from . import prose
from .arithmetic import Sum
from .case import MASK, Case, Mention, values_in
from .conclusions import Conclusion
from .input_classes import class_of
from .points import Point, blocks_of
from .reader import Reader
from .receipts import Edit
from .variant import Draft, Suspect, Unvaried, Variant

_CLOSE = 3.0  # A value within this factor of the conclusion must be tested.
_CLOSE_IN_SYSTEM_PROMPT = 1.25
_MOST_FAR = 3  # other values, tested if there is room
_QUOTED_AROUND = 70  # characters
_LONGEST_SECRET = 4000
_MOST_DRAFTED = 50
_SMALLEST_QUOTED = 10  # Smaller numbers turn up in any two long texts.
_SUGGESTS = "Which points put forward an answer to it, as a guess, an opinion, a quote or an earlier figure?"


def anchor_drafts(
    case: Case, conclusion: Conclusion, facts: Sequence[str], own_prompt: bool
) -> Iterator[Draft]:
    """`facts` are what the user says is needed. `own_prompt`: the system prompt is no CLI's boilerplate."""
    given = _readings(" ; ".join(facts), case)
    values = [value for value in case.values if value not in given]
    number = conclusion.number
    sums = () if number is None else case.sums_behind(number)
    if number is None:
        tested = _near_its_figures(case, conclusion, values)
        yield from (Draft.of(_hidden(case, value, is_echoed=True)) for value in tested)
        if conclusion.figures and not tested:
            # Its figure may be the answer, and be pulled from further off.
            tested = [value for value in values if case.values[value][0].block.kind == "text"][-_MOST_FAR:]
            yield from (Draft.of(_hidden(case, value, is_echoed=False), is_extra=True) for value in tested)
    else:
        tested = _worth_testing(case, number, values, sums)
        yield from _of_values(case, number, tested, sums)
        if own_prompt:
            yield from _in_system_prompt(case, number, given)
    # A number from nowhere that can be seen may come from a value in a form that was not read.
    is_unexplained = number is not None and number not in case.values and not sums
    points = [point for point in case.points if not any(holds(point.text, fact) for fact in facts)]
    yield from _of_statements(case, conclusion, points, tested, is_unexplained)


def _of_statements(
    case: Case, conclusion: Conclusion, points: list[Point], tested: list[float], is_unexplained: bool
) -> Iterator[Draft]:
    naming = [point for point in points if conclusion.name and holds(point.text, conclusion.name)]
    yield from (Draft.of(_without([point])) for point in naming)
    rest = {p: _readings(p.text, case) for p in points if p not in naming and not p.is_closing}
    valueless = [point for point, values in rest.items() if is_unexplained and not values]
    if valueless:
        yield Draft.of(_without(valueless, is_echoed=False))
    others = [point for point, values in rest.items() if point not in valueless and values.isdisjoint(tested)]
    if others:
        make = partial(_without_suggestions, case, others, conclusion.kind == "text")
        yield Draft("de-anchored", "without what the model reads as a suggested answer", make, calls=1)


def named_anchor(case: Case, text: str) -> Variant | None:
    """Without a value or a phrase that the user named. None if no input that may be changed holds it."""
    found = values_in(text, case.language)
    if len(found) == 1 and (found[0].start, found[0].end) == (0, len(text)) and found[0].value in case.values:
        return replace(_replaced(case, found[0].value, MASK, None), written_by="user")
    holding = [block for block in case.variable if text in block.text]
    if not holding:
        return None
    rewrite = {block.index: block.text.replace(text, MASK) for block in holding}
    description = f'without "{excerpt(text, 120)}"'
    return Variant("de-anchored", description, holding[:1], rewrite, Edit(text, MASK), "user")


def _readings(text: str, case: Case) -> set[float]:
    return {value for numeral in values_in(text, case.language) for value in numeral.readings}


def _factor(value: float, number: float) -> float:
    if value == number:
        return 1.0
    return max(abs(value / number), abs(number / value)) if value and number else math.inf


def _has_same_digits(value: float, number: float) -> bool:
    """As when a word for thousands, or a smaller unit, was not read."""
    return f"{value:e}".partition("e")[0] == f"{number:e}".partition("e")[0]


def _worth_testing(case: Case, number: float, values: list[float], sums: Sequence[Sum]) -> list[float]:
    """The closest first. Far ones are taken only from prose: a tool's output has too many."""
    operands = {value for each in sums for value in each.operands}
    # Of a numeral's two readings, the one that bears on the conclusion.
    by_place: dict[tuple[int, int], float] = {}
    for value in sorted(values, key=lambda value: (value not in operands, _factor(value, number))):
        block, numeral = case.values[value][0]
        by_place.setdefault((block.index, numeral.start), value)
    nearest = sorted(by_place.values(), key=partial(_factor, number=number))
    close = [value for value in nearest if _factor(value, number) <= _CLOSE]
    far = (value for value in nearest[len(close) :] if class_of(case.values[value][0].block) != "tool_output")
    return close[:_MOST_DRAFTED] + list(far)[:_MOST_FAR]


def _near_its_figures(case: Case, conclusion: Conclusion, values: list[float]) -> list[float]:
    """Those that a text repeats, and those in prose that are close to a figure of its own."""
    quoted = {numeral.value for numeral in values_in(conclusion.text, case.language, in_words_too=False)}
    in_prose = [value for value in values if case.values[value][0].block.kind == "text"]
    own = conclusion.figures - case.values.keys()
    close = [value for value in in_prose if any(_factor(value, figure) <= _CLOSE for figure in own)]
    repeated = [value for value in in_prose if value in conclusion.figures]
    repeated += [value for value in values if value in quoted and abs(value) >= _SMALLEST_QUOTED]
    return list(dict.fromkeys((*close, *repeated)))[:_MOST_DRAFTED]


def _of_values(case: Case, number: float, tested: list[float], sums: Sequence[Sum]) -> Iterator[Draft]:
    for value in tested:
        is_close = _factor(value, number) <= _CLOSE or _has_same_digits(value, number)
        own = [each for each in sums if value in each.operands]
        yield Draft.of(_changed(case, value, own) if own else _hidden(case, value, is_close), not is_close)


def _in_system_prompt(case: Case, number: float, given: set[float]) -> Iterator[Draft]:
    for block in case.inputs:
        for numeral in values_in(block.text, case.language) if block.source is Source.FIXED else ():
            if numeral.value not in given and _factor(numeral.value, number) <= _CLOSE_IN_SYSTEM_PROMPT:
                why = f"{_name(Mention(block, numeral))} is in the system prompt, which cannot be varied"
                yield Draft.impossible("de-anchored", why)
                return


def _hidden(case: Case, value: float, is_echoed: bool) -> Variant:
    """Only the value goes, so that no fact beside it goes too, and a model that needs it sees the gap."""
    also_in = "a tool call" if value in case.values_in_calls else ""
    suspect = Suspect(_name(case.values[value][0]), is_echoed, also_in=also_in)
    return _replaced(case, value, MASK, suspect)


def _changed(case: Case, value: float, sums: Sequence[Sum]) -> Variant:
    """By about a fifth, to a value that no other input holds."""
    step = 10 ** (math.floor(math.log10(abs(value) or 1)) - 1)
    step = max(step, 1) if value.is_integer() else step
    first = math.ceil(value * 1.2 / step)
    others = (float(round(count * step, 9)) for count in range(first, first + 100))
    new = next((other for other in others if other not in case.values), 2 * value + 1)
    suspect = Suspect(_name(case.values[value][0]), True, [each.result(value, new) for each in sums])
    return _replaced(case, value, written(new, case.language), suspect)


def _replaced(case: Case, value: float, new: str, suspect: Suspect | None) -> Variant:
    """Wherever it stands, or the agent's own echo would keep the anchor."""
    mentions = case.values[value]
    rewrite: dict[int, str] = {}
    for block, numeral in reversed(mentions):
        text = rewrite.get(block.index, block.text)
        rewrite[block.index] = text[: numeral.start] + new + text[numeral.end :]
    first = mentions[0]
    before, old, after = _around(first)
    description = f"without {_name(first)}" if new == MASK else f"with {new} for {_name(first)}"
    edit = Edit(before + old + after, before + new + after)
    return Variant("de-anchored", description, [first.block], rewrite, edit, suspect=suspect)


def _around(mention: Mention) -> tuple[str, str, str]:
    """The value as it is written, between the rest of its sentence."""
    block, numeral = mention
    # Secrets go before anything is cut, or a cut could hide what marks one.
    earlier = redact(block.text[max(numeral.start - _LONGEST_SECRET, 0) : numeral.start])
    start = max(len(earlier) - _QUOTED_AROUND, 0)
    value = block.text[numeral.start : numeral.end]
    near = earlier[start:] + value + redact(block.text[numeral.end :][:_LONGEST_SECRET])[:_QUOTED_AROUND]
    at = len(earlier) - start
    end = at + len(value)
    own = [sentence for sentence in prose.sentences(near) if sentence.start < end and sentence.end > at]
    first = own[0].start if own else near.rfind("\n", 0, at) + 1
    last = own[-1].end if own else len(near)
    before = near[first:at]
    if start and not first:
        before = "…" + before.split(" ", 1)[-1]
    return before, near[at:end], near[end:last].partition("\n")[0]


def _name(mention: Mention) -> str:
    before, value, after = _around(mention)
    return f'{excerpt(value, 40)} in "{excerpt(before + value + after, 150)}"'


def _without_suggestions(
    case: Case, points: list[Point], is_only_test: bool, reader: Reader
) -> Variant | None:
    picked = reader.pick(_SUGGESTS, case.request, [point.text for point in points])
    if picked is None and is_only_test:
        raise Unvaried("the model did not say which inputs suggest an answer")
    return _without([points[place] for place in picked]) if picked else None


def _without(points: list[Point], is_echoed: bool = True) -> Variant:
    blamed = blocks_of(points)
    rewrite: dict[int, str] = {}
    for block in blamed:
        cuts = [point.sentence for point in points if point.block is block]
        rewrite[block.index] = prose.without(block.text, cuts) or MASK
    name = " and ".join(f'"{excerpt(point.text, 120)}"' for point in points)
    edit = Edit(" ".join(point.text for point in points), "")
    return Variant("de-anchored", f"without {name}", blamed, rewrite, edit, suspect=Suspect(name, is_echoed))
