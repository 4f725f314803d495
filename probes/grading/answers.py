"""Grading a reply by the kind of its key: a choice, yes or no, a date, an amount, or other text."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from difflib import SequenceMatcher

from ..reading.dates import days_in, has_clock, times_in
from ..reading.language import ENGLISH, holds, language_of, may_turn, words, yes_or_no
from ..reading.options import Option, chosen, find_options
from ..reading.units import Unit, converted
from .amounts import amount_of, grade_amount, margin_of, tolerance_of
from .answer_line import final_answer, plain
from .grade import RIGHT, WRONG, Asked, Grade, ungraded

_WHOLE_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)")
_UNSTATED_OPTIONS = [Option(label, "", 0, 0, 0) for label in "ABCDEFGH"]
_MOST_WORDS_OF_A_NAME = 3
_MOST_WORDS_BEFORE_A_DATE = 8
_SIMILAR = 0.8


def grade(reply: str, question: str, keys: Sequence[str], tolerance: str = "", language: str = "") -> Grade:
    """Right by any key, and wrong only by all. `language` is that of the question and the keys."""
    answer = final_answer(reply)
    if answer is None:
        return ungraded("no answer line")
    keys = [plain(key) for key in keys]
    # Most replies are settled here, with no library loaded.
    if answer in keys and not re.search(r"\d[.,]\d{3}(?!\d)", answer):
        return RIGHT
    if not tolerance and all(map(_WHOLE_NUMBER.fullmatch, (answer, *keys))):
        return WRONG
    language = language or language_of(question)
    spoken = language_of(reply[-2000:].replace("ANSWER", ""), language)
    if spoken != ENGLISH:
        spoken = language  # Close languages are mistaken for each other more often than they are used.
    grades = [_by_key(answer, Asked(question, key, tolerance, language), spoken) for key in keys]
    return min(grades, key=lambda one: (True, None, False).index(one.correct))


def reading_of(key: str, language: str) -> str:
    """How a key is understood, for people."""
    if days := days_in(plain(key), language):
        return f"the day {days[0].date()}"
    return str(amount_of(plain(key), language) or "")


def why_unusable(keys: Sequence[str], tolerance: str, language: str) -> str | None:
    """What is ambiguous about these keys, or wrong with their tolerance."""
    for key in map(plain, keys):
        if "/" in key and len(days := days_in(key, language)) > 1:
            return f"{key} could be {days[0].date()} or {days[1].date()}; write it in that form"
    if tolerance and not any(_takes(plain(key), tolerance, language) for key in keys):
        return (
            f"the tolerance {tolerance!r} does not fit the answer; give a number, a quantity or a percentage"
        )
    return None


def _takes(key: str, tolerance: str, language: str) -> bool:
    if _moments(key, language):
        return _leeway(tolerance, language) is not None
    amount = amount_of(key, language)
    return amount is not None and margin_of(tolerance, amount, language) is not None


def _by_key(answer: str, asked: Asked, spoken: str) -> Grade:
    key = asked.key
    if choice := _grade_choice(answer, asked):
        return choice
    if (wanted := yes_or_no(key, asked.language)) is not None and len(key.split()) == 1:
        said = yes_or_no(answer, asked.language)
        return ungraded("neither yes nor no") if said is None else Grade(said == wanted)
    if moments := _moments(key, asked.language):
        return _grade_moment(answer, moments[0], asked)
    if amount := amount_of(key, asked.language):
        return grade_amount(answer, amount, asked, spoken)
    return _grade_text(answer, asked)


def _grade_choice(answer: str, asked: Asked) -> Grade | None:
    """None unless the key is one of the question's lettered options, or a letter that could be."""
    options = [option for option in find_options(asked.question) if option.label] or _UNSTATED_OPTIONS
    key = words(asked.key)
    forms = ((option, (option.label, option.text, f"{option.label} {option.text}")) for option in options)
    wanted = next((option for option, own in forms if key and key in map(words, own)), None)
    given = chosen(answer, options)
    if wanted is None or (given is None and key != words(wanted.label)):
        return None
    if given is None:
        return ungraded("it names no one option")
    marks = filter(None, (given.label, given.text))
    before = re.split("|".join(rf"\b{re.escape(mark)}\b" for mark in marks), answer, flags=re.I)[0]
    return (
        ungraded("its words may deny the option")
        if may_turn(before, "", asked.language)
        else Grade(given == wanted)
    )


def _moments(text: str, language: str) -> list[datetime]:
    return days_in(text, language) or (times_in(text, language) if has_clock(text) else [])


def _grade_moment(answer: str, key: datetime, asked: Asked) -> Grade:
    read = days_in if days_in(asked.key, asked.language) else times_in
    answer = re.sub(r"\([^()]*\)", "", answer)
    pieces = answer.split()
    for count in range(min(len(pieces), _MOST_WORDS_BEFORE_A_DATE + 1)):
        before = " ".join(pieces[:count])
        if re.search(r"\d", before) or may_turn(before, "", asked.language):
            break
        if readings := read(" ".join(pieces[count:]), asked.language):
            leeway = _leeway(asked.tolerance, asked.language) or timedelta()
            fits = [abs(reading - key) <= leeway for reading in readings]
            return Grade(fits[0]) if len(set(fits)) == 1 else ungraded("day and month could be swapped")
    return ungraded("no one date or time")


def _leeway(tolerance: str, language: str) -> timedelta | None:
    """A bare number is days."""
    amount = tolerance_of(tolerance, language)
    days = amount and converted(amount.number.value, amount.unit or Unit("day"), Unit("day"))
    return timedelta(days) if days is not None and days < 10**6 else None


def _grade_text(answer: str, asked: Asked) -> Grade:
    """Other words may say the same thing, so only another name, list or figure is wrong."""
    key = asked.key
    if _tight(answer) == _tight(key):
        return RIGHT
    if "," in key and " " not in _tight(answer) and "," in answer:
        return WRONG
    if holds(answer, key):
        return ungraded("it holds the key among other words")
    given = words(answer)
    known = set(words(f"{asked.question} {key}"))
    is_from_the_question = all(word in known or word.isdecimal() for word in given)
    is_like_it = SequenceMatcher(None, answer.casefold(), key.casefold()).ratio() >= _SIMILAR
    is_another_name = len(given) <= _MOST_WORDS_OF_A_NAME and len(words(key)) == 1 and not is_like_it
    if given and (is_from_the_question or is_another_name):
        return WRONG
    return ungraded("other words than the key's")


def _tight(answer: str) -> str:
    return re.sub(r" ?([,;:/()\[\]–-]) ?", r"\1", answer.casefold()).replace("–", "-")
