"""Days and times of day, as any language writes them."""

import re
from datetime import datetime
from typing import Any

from .language import with_english

_YEAR_FIRST = re.compile(r"(?<!\d)(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
_ALL_DIGITS = re.compile(r"(?<!\d)(\d\d?)([-/.]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?!\d)")
_CLOCK = re.compile(r"(?<![\d:])(?:[01]?\d|2[0-3]):[0-5]\d(?![\d:])")
_LONGEST = 60
# A text with no day gets this one, so that times of day compare.
_ANY_DAY = datetime(2000, 1, 1)


def has_year(text: str) -> bool:
    return bool(_ALL_DIGITS.search(text) or re.search(r"(?<![\d.,])(?:1[89]|2[01])\d\d(?![\d,])", text))


def has_clock(text: str) -> bool:
    return bool(_CLOCK.search(text))


def days_in(text: str, language: str) -> list[datetime]:
    """What the whole text could mean: none, one, or for 03/04/2026 two."""
    if not has_year(text) or len(text) > _LONGEST or len(re.findall(r"\d+", text)) < 2:
        return []
    orders: list[str | None] = [None]
    if _YEAR_FIRST.search(text):
        orders = ["YMD"]
    elif digits := _ALL_DIGITS.search(text):
        orders = ["DMY"] if digits[2] == "." else ["DMY", "MDY"]
    found = (_parse(text, language, order, STRICT_PARSING=True) for order in orders)
    return list(dict.fromkeys(filter(None, found)))


def times_in(text: str, language: str) -> list[datetime]:
    """The time of day that the whole text means, if any."""
    if len(text) > _LONGEST or not re.search(r"\d", text):
        return []
    found = _parse(text, language, None, RELATIVE_BASE=_ANY_DAY)
    is_a_time = found and found.date() == _ANY_DAY.date() and (found != _ANY_DAY or has_clock(text))
    return [found] if found and is_a_time else []


def _parse(text: str, language: str, order: str | None, **more: Any) -> datetime | None:
    import dateparser

    settings: Any = {"PARSERS": ["absolute-time"], "RETURN_AS_TIMEZONE_AWARE": False, **more}
    if order:
        settings["DATE_ORDER"] = order
    try:
        return dateparser.parse(text, languages=list(with_english(language)), settings=settings)
    except ValueError:  # It does not know the language.
        return None
