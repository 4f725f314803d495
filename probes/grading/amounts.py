"""Grading a number, with its unit."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ...core.text import sentences
from ..reading.language import may_turn, with_english, words
from ..reading.numerals import Numeral, spelt_numerals, written
from ..reading.units import (
    TIMES,
    Quantity,
    Unit,
    are_alike,
    converted,
    is_named_in,
    named_units,
    quantities,
    unit_at,
)
from .grade import RIGHT, WRONG, Asked, Grade, ungraded

_BRACKETED = re.compile(r"[(（]([^()（）]*)[)）]")
_OPERATOR = re.compile(r"[-+*/×·^–:]|x\b")
_MOST_WORDS_IN_KEY = 3
_SHARED_STEM = 5
_PERCENT = Unit("percent")


class Amount(NamedTuple):
    number: Numeral
    unit: Unit | None
    counted: str = ""  # with no unit: the word after it, such as "tablets"
    rest: tuple[str, ...] = ()  # any further words, such as "weekly"

    def __str__(self) -> str:
        return f"{self.number.value:.12g} {self.unit or self.counted}".strip()


def amount_of(key: str, language: str) -> Amount | None:
    """None unless the key is one number, with at most a unit and a few words after it."""
    found = _joined(key, list(quantities(key, language)))
    if len(found) != 1 or found[0].start:
        return None
    rest = key[found[0].end :]
    if len(words(rest)) > _MOST_WORDS_IN_KEY or re.search(r"[^\w\s./-]|\d", rest):
        return None
    return _amount(key, found[0])


def tolerance_of(text: str, language: str) -> Amount | None:
    return amount_of(text.lstrip("±+-/ "), language)


def margin_of(tolerance: str, key: Amount, language: str) -> float | None:
    """In the key's unit. None if it cannot be read, or does not fit the key."""
    given = tolerance_of(tolerance, language)
    if given is None:
        return None
    value = given.number.value
    if given.unit is None or given.unit == key.unit:
        return value
    if given.unit == _PERCENT:
        return abs(key.number.value) * value / 100
    return converted(value, given.unit, key.unit) if key.unit else None


def grade_amount(answer: str, key: Amount, asked: Asked, spoken: str) -> Grade:
    """`spoken` is the reply's language. The first part of the answer that can be graded decides."""
    grades = [_grade_part(part, key, asked, spoken) for part in _parts(answer)]
    return next((grade for grade in grades if grade.correct is not None), grades[0])


def _parts(answer: str) -> Iterator[str]:
    """The result of a sum, then what is in brackets, as in "7.5 ml (375 mg)"."""
    outside = _BRACKETED.sub(" ", answer)
    sides = re.split("[=≈]", outside)
    yield from reversed(sides) if len(sides) == 2 else [outside]
    yield from (part for part in _BRACKETED.findall(answer) if re.match(r"\W*\d", part))


def _grade_part(text: str, key: Amount, asked: Asked, spoken: str) -> Grade:
    language = asked.language
    text = _with_digits(text.strip(), key, language)
    found = _joined(text, list(quantities(text, language, spoken)))
    if not found:
        return ungraded("no number")
    if re.search(r"\d", _blanked(text, found)):
        return ungraded("a number that cannot be read")
    # Of "500 mg every 8 hours", only the first is of the kind that was asked for.
    rivals = found if len(found) == 1 else [one for one in found if _is_rival(one, key, asked)]
    grades = [_compare(_amount(text, one), key, asked) for one in rivals]
    if len({grade.correct for grade in grades}) != 1 or _is_unfinished(text, found):
        return ungraded("more than one value")
    first = rivals[0]
    if text[: first.start].endswith(("/", "*", "^")):
        return ungraded("a sum that is not worked out")
    if any(one.unit is None for one in found if one.start < first.start):
        return ungraded("more than one value")
    if may_turn(text[: first.start], text[rivals[-1].end :], language):
        return ungraded("its words may deny or bound the value")
    return grades[0]


def _is_rival(quantity: Quantity, key: Amount, asked: Asked) -> bool:
    unit = quantity.unit
    wanted = key.unit or (_implied_unit(unit, asked) if unit else None)
    if unit is None:
        return key.unit is None
    return wanted is not None and _common_units(unit, wanted, asked) is not None


def _is_unfinished(text: str, found: list[Quantity]) -> bool:
    """A range or a sum, such as "5-10 mg" or "2 x 250 mg"."""
    gaps = (text[one.end : following.start] for one, following in pairwise(found))
    return any(_OPERATOR.fullmatch(gap.strip()) for gap in gaps)


def _compare(given: Amount, key: Amount, asked: Asked) -> Grade:
    if why := _why_incomparable(given, key, asked):
        return ungraded(why)
    units = (given.unit, key.unit)
    if given.unit and key.unit is None:
        units = (given.unit, _implied_unit(given.unit, asked))
    elif key.unit and given.unit is None:
        units = (_implied_unit(key.unit, asked), key.unit)
    if units.count(None) == 1:
        return ungraded(
            f"the {'key' if given.unit else 'answer'} has no unit, and the question leaves it open"
        )
    readings = given.number.readings
    if units[0] and units[1]:
        common = _common_units(units[0], units[1], asked)
        if common is None:
            return _of_another_kind(given, key, units[0], units[1])
        readings = [converted(value, *common) or 0.0 for value in readings]
    margin = margin_of(asked.tolerance, key, asked.language) or 0.0
    fits = [_is_within(value, key.number.value, margin) for value in readings]
    if fits[0]:
        return RIGHT
    if any(fits):
        return ungraded(f"it could mean {given.number.value:g} or {given.number.other:g}")
    is_only_the_unit = math.isclose(given.number.value, key.number.value) and units[0] != units[1]
    return Grade(False, f"it is in {units[0]}, not {units[1]}") if is_only_the_unit else WRONG


def _why_incomparable(given: Amount, key: Amount, asked: Asked) -> str:
    """Words that are no known unit may still change what a number means."""
    if given.unit and key.counted:
        return f"it is in {given.unit}, and the key counts {key.counted}"
    if given.counted:
        wanted = key.unit or key.counted or next(named_units(_request(asked), asked.language), None)
        if key.unit or key.counted:
            is_known = bool(key.counted) and _is_same_word(given.counted, key.counted)
        else:
            is_known = given.counted[:_SHARED_STEM] in (word[:_SHARED_STEM] for word in words(asked.question))
        if wanted and not is_known:
            return f"{given.counted!r} is not known to be {wanted}"
    if given.rest and not all(any(_is_same_word(word, said) for said in given.rest) for word in key.rest):
        return f"the key says {' '.join(key.rest)!r}"
    return ""


def _is_within(value: float, key: float, margin: float) -> bool:
    # The slack is for floating point alone, and is too small to join two whole numbers.
    return abs(value - key) <= margin + min(abs(key) * 1e-12, 1e-3)


def _of_another_kind(given: Amount, key: Amount, unit: Unit, wanted: Unit) -> Grade:
    """10 ml may be the same dose as 500 mg. 500 ml is that number in the wrong unit."""
    why = f"it is in {unit}, not {wanted}"
    only_the_period_differs = are_alike(_without(unit, set(TIMES)), _without(wanted, set(TIMES)))
    same_number = math.isclose(given.number.value, key.number.value)
    return Grade(False, why) if same_number and not only_the_period_differs else ungraded(why)


def _common_units(unit: Unit, wanted: Unit, asked: Asked) -> tuple[Unit, Unit] | None:
    """The two as they can be converted. A "per day" that the question itself says may be left out."""
    if are_alike(unit, wanted):
        return unit, wanted
    request = _request(asked)
    said = {name for named in named_units(request, asked.language) for name in named.per}
    said.update(name for name in TIMES if is_named_in(name, request, asked.language))
    pair = _without(unit, said), _without(wanted, said)
    return pair if are_alike(*pair) else None


def _without(unit: Unit, denominators: set[str]) -> Unit:
    return Unit(unit.name, tuple(name for name in unit.per if name not in denominators))


def _implied_unit(like: Unit, asked: Asked) -> Unit | None:
    """A bare number's unit: the one asked for, or else the question's only one of this kind."""
    named = list(dict.fromkeys(named_units(_request(asked), asked.language)))
    fitting = [unit for unit in named if are_alike(Unit(unit.name), Unit(like.name))]
    if fitting:
        return fitting[0] if len(fitting) == 1 else None
    if others := [unit for unit in named if unit.name not in TIMES]:
        return others[0] if len(others) == 1 else None
    earlier = _blanked(asked.question, list(quantities(asked.question, asked.language)))
    if len(stated := {unit for unit in named_units(earlier, asked.language) if are_alike(unit, like)}) == 1:
        return stated.pop()
    units = [quantity.unit for quantity in quantities(asked.question, asked.language) if quantity.unit]
    # With mg/kg in a question, kg measures the patient and not the answer.
    names = {unit.name for unit in units} - {name for unit in units for name in unit.per}
    names = {
        name for name in names or {unit.name for unit in units} if are_alike(Unit(name), Unit(like.name))
    }
    return Unit(names.pop()) if len(names) == 1 else None


def _request(asked: Asked) -> str:
    """The question from its last question mark's sentence on, without the quantities that it gives."""
    own = sentences(asked.question)
    start = max((n for n, sentence in enumerate(own) if re.search("[?？]", sentence)), default=len(own) - 1)
    text = " ".join(own[start:])
    return _blanked(text, list(quantities(text, asked.language)))


def _blanked(text: str, found: list[Quantity]) -> str:
    for quantity in reversed(found):
        text = f"{text[: quantity.start]} {text[quantity.end :]}"
    return text


def _amount(text: str, quantity: Quantity) -> Amount:
    following = re.match(r"[ -]?([^\W\d]+)", text[quantity.end :])
    counted = following[1].casefold() if following and quantity.unit is None else ""
    rest = text[quantity.end + (following.end() if following and counted else 0) :]
    return Amount(quantity.number, quantity.unit, counted, tuple(words(rest)))


def _is_same_word(one: str, other: str) -> bool:
    """With another ending, or cut short as "Tbl" is from "Tabletten"."""
    short, long = sorted((one, other), key=len)
    letters = iter(long)
    is_abbreviation = short[0] == long[0] and all(letter in letters for letter in short)
    return is_abbreviation or one[:_SHARED_STEM] == other[:_SHARED_STEM]


def _joined(text: str, found: list[Quantity]) -> list[Quantity]:
    """With "2 h 30 min" as one quantity."""
    if len(found) != 2:
        return found
    first, second = found
    if not (first.unit and second.unit) or first.unit == second.unit or first.unit.name not in TIMES:
        return found
    part = converted(second.number.value, second.unit, first.unit)
    if part is None or part >= 1 or len(text[first.end : second.start].strip()) > len("and"):
        return found
    total = Numeral(first.start, second.end, first.number.value + part)
    return [Quantity(first.start, second.end, total, first.unit)]


def _with_digits(text: str, key: Amount, language: str) -> str:
    """A number in words, if all that follows it is a unit or what the key counts."""
    if re.search(r"\d", text):
        return text
    for spelt in (found for code in with_english(language) for found in spelt_numerals(text, code)):
        rest = text[spelt.end :]
        if spelt.start == 0 and _only_measures(rest, key, language):
            return written(spelt.value, language) + rest
    return text


def _only_measures(text: str, key: Amount, language: str) -> bool:
    if unit_at(text, 0, language)[1] == len(text):
        return True
    return bool(key.counted) and _is_same_word(text.strip().casefold() or "?", key.counted)
