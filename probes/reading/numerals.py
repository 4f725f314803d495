"""Numbers as each language writes them: 1,500.5 and 1.500,5 and 1 500, 1½, 2 Mio., 3万."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from .language import UNSPACED, WORD, with_english, words

LETTER = rf"[^\W\d_{UNSPACED}]"  # of a script with spaces, where it would go on the word
_VULGAR = "[¼-¾⅐-⅞]"
_NUMERAL = re.compile(
    rf"""(?<!{LETTER})(?<![\d_])(?<!\d[.,])(?P<sign>(?<![\w)%])[-−])?
    (?: (?:(?P<whole>\d{{1,9}})\ ?)?(?P<vulgar>{_VULGAR})
      | (?:(?P<mixed>\d{{1,9}})\ )?(?P<over>\d{{1,18}})/(?P<under>[1-9]\d{{0,17}})(?![\d/]|[.,]\d)
      | (?P<digits>[1-9]\d{{0,2}}(?:[ '’\u00a0\u202f]\d{{3}}){{1,6}}(?!\d)(?:[.,]\d{{1,18}})?
          | \d{{1,30}}(?:[.,٫٬．]\d{{1,18}}){{0,8}} | (?<![\w.])\.\d{{1,18}})(?!\d)
        (?:[eE](?P<exponent>[-+]?\d{{1,2}})\b)?
    )""",
    re.VERBOSE,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])(?:\d{2,3}\1)*\d{3}(?:(?!\1)[.,](\d+))?")
_MOST_SPELT_WORDS = 9


class Numeral(NamedTuple):
    start: int
    end: int
    value: float
    # Its value under the other decimal mark, where it has one: 1.500 is 1.5 or 1500.
    other: float | None = None

    @property
    def readings(self) -> tuple[float, ...]:
        return (self.value,) if self.other is None else (self.value, self.other)


def numerals(text: str, language: str) -> Iterator[Numeral]:
    """Dates and versions such as 1.2.3 are no numbers."""
    for match in _NUMERAL.finditer(text):
        readings = _readings(match, language)
        if not readings:
            continue
        factor, end = _scale(text, match.end(), language)
        factor *= 10.0 ** int(match["exponent"] or 0) * (-1 if match["sign"] else 1)
        yield Numeral(match.start(), end, *(float(f"{value * factor:.15g}") for value in readings))


def written(value: float, language: str) -> str:
    """With no grouping, so that it has one reading."""
    return f"{value:.12f}".rstrip("0").rstrip(".").replace(".", decimal_mark(language))


def spelt_numerals(text: str, language: str) -> Iterator[Numeral]:
    """Whole numbers in words, of up to three significant digits."""
    known = _spellings(language)
    found = list(WORD.finditer(text))
    said = [match[0].casefold() for match in found]
    at = 0
    while at < len(said):
        size = 0
        if said[at] in known.openings:
            sizes = range(min(_MOST_SPELT_WORDS, len(said) - at), 0, -1)
            size = next((size for size in sizes if tuple(said[at : at + size]) in known.values), 0)
        if size:
            value = known.values[tuple(said[at : at + size])]
            yield Numeral(found[at].start(), found[at + size - 1].end(), float(value))
        at += size or 1


class _Spellings(NamedTuple):
    values: dict[tuple[str, ...], int]
    openings: frozenset[str]


@cache
def _spellings(language: str) -> _Spellings:
    from unicode_rbnf import RbnfEngine

    values: dict[tuple[str, ...], int] = {}
    if language in RbnfEngine.get_supported_languages():
        speller = RbnfEngine.for_language(language)
        # People leave out the "one" of "one hundred".
        hundreds = (speller.format_number(value).text for value in (100, 200))
        one = _before_shared_ending(*hundreds)
        large = (digits * 10**power for power in range(1, 5) for digits in range(100, 1000, 5))
        for value in (*range(1000), *large):
            for form in speller.format_number(value).text_by_ruleset.values():
                values.setdefault(tuple(words(form)), value)
                if value >= 100:
                    values.setdefault(tuple(words(form.removeprefix(one))), value)
    return _Spellings(values, frozenset(spelling[0] for spelling in values if spelling))


def _before_shared_ending(text: str, other: str) -> str:
    start = next((at for at in range(len(text)) if other.endswith(text[at:])), 0)
    return text[:start]


@cache
def decimal_mark(language: str) -> str:
    from babel.numbers import get_decimal_symbol

    return get_decimal_symbol(language)


def _readings(match: re.Match[str], language: str) -> list[float]:
    """The language's own comes first."""
    if match["vulgar"]:
        return [int(match["whole"] or 0) + unicodedata.numeric(match["vulgar"])]
    if match["under"]:
        return [int(match["mixed"] or 0) + int(match["over"]) / int(match["under"])]
    digits = re.sub(r"[ '’\u00a0\u202f٬]", "", match["digits"]).replace("٫", ".").replace("．", ".")
    digits = re.sub(r"\d", lambda digit: str(int(digit[0])), digits)
    readings: list[float] = []
    if re.fullmatch(r"\d*[.,]?\d+", digits):
        readings.append(float(digits.replace(",", ".")))
    if grouped := _GROUPED.fullmatch(digits):
        value = float(digits.replace(grouped[1], "").replace(",", "."))
        is_decimal_mark = grouped[1] == decimal_mark(language)
        readings.insert(len(readings) if is_decimal_mark else 0, value)
    return readings


def _scale(text: str, at: int, language: str) -> tuple[float, int]:
    """What a word such as "million" at this place multiplies by, and where it ends."""
    pattern, factors = _scale_words(language)
    match = pattern.match(text, at)
    return (factors[match[1]], match.end()) if match else (1.0, at)


@cache
def _scale_words(language: str) -> tuple[re.Pattern[str], dict[str, float]]:
    from babel.numbers import format_compact_decimal

    factors: dict[str, float] = {"k": 1e3}
    for code in with_english(language):
        for size in (digit * 10**power for power in range(3, 13) for digit in (1, 2, 5)):
            for length in ("long", "short"):
                shown = re.fullmatch(
                    r"(\d+)\s?(\D+)", format_compact_decimal(size, format_type=length, locale=code)
                )
                if shown:
                    for name in (shown[2], shown[2].removesuffix(".")):
                        factors.setdefault(name, size / int(shown[1]))
    # A single letter apart from its number is more often a unit or a label.
    names = sorted(factors, key=len, reverse=True)
    choices = "|".join(rf"(?<=\d){n}" if len(n) == 1 and n.isascii() else re.escape(n) for n in names)
    return re.compile(rf"\s?({choices})(?!(?<={LETTER}){LETTER})"), factors
