"""Exact match on the last marked line. The answer is only ever compared, never evaluated."""

import re
from fractions import Fraction

_MARK = re.compile(r"\banswer[*_`]{0,3}[ \t]{0,3}[:：][*_`\s]{0,12}([^\n]*)", re.IGNORECASE)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]{0,100}\}){1,200})\}")
_SAID = re.compile(r"\banswer is:? ([^\n]+)", re.IGNORECASE)
_NAMED = re.compile(r"\A[a-z]\w{0,15} ?= ?")
_WRAPPER = re.compile(r"\\(?:boxed|text|textbf|mathrm|mathbf)\{((?:[^{}]|\{[^{}]*\})*)\}")
_FRACTION = re.compile(r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}")
_NUMBER = re.compile(r"[-+]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+|/[1-9]\d*)?")
_UNIT = re.compile(r" ?(?:%|mg|mcg|g|ml|l|units?|days?|hours?|minutes?|doses?|dollars|usd|points?|ways)")
_LONGEST = 400


def final_answer(text: str) -> str | None:
    tail = text[-20_000:]
    found: list[str] = _MARK.findall(tail) or _BOXED.findall(tail) or _SAID.findall(tail)
    return found[-1][:_LONGEST].strip() if found else None


def is_correct(text: str, expected: str) -> bool:
    given = final_answer(text)
    if given is None:
        return False
    given, expected = _plain(given), _plain(expected[:_LONGEST])
    if _NUMBER.fullmatch(expected) and (number := _NUMBER.match(_NAMED.sub("", given))):
        rest = number.string[number.end() :]
        return (not rest or bool(_UNIT.fullmatch(rest))) and _value(number[0]) == _value(expected)
    return _tight(given) == _tight(expected)


def _plain(answer: str) -> str:
    answer = _FRACTION.sub(r"\1/\2", answer.replace("{,}", ","))
    answer = _WRAPPER.sub(r"\1", _WRAPPER.sub(r"\1", answer))
    answer = re.sub(r"\\[()\[\]$]", "", answer).replace("−", "-")
    return " ".join(answer.casefold().split()).lstrip("*_`$\"' ").rstrip("*_`$\"'. ")


def _tight(answer: str) -> str:
    return re.sub(r" ?([,;:/()\[\]]) ?", r"\1", answer)


def _value(number: str) -> Fraction:
    return Fraction(number.replace(",", ""))
