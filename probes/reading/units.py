"""Units by their names in any language, from CLDR, and conversion between them, by Pint.

Pint is only ever given the names in this file. It would evaluate a text as an expression.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, cast

from .language import with_english, words_of
from .numerals import LETTER, Numeral, numerals

TIMES = ("millisecond", "second", "minute", "hour", "day", "week", "month", "year")
# By their group in CLDR. Pint has the same names, with underscores.
_NAMED = {
    "duration": TIMES,
    "mass": ("microgram", "milligram", "gram", "kilogram", "tonne", "ounce", "pound"),
    "volume": ("milliliter", "deciliter", "liter", "cubic-meter", "gallon", "teaspoon", "tablespoon", "drop"),
    "length": ("millimeter", "centimeter", "meter", "kilometer", "inch", "foot", "mile"),
    "area": ("square-centimeter", "square-meter", "square-kilometer", "square-foot", "hectare", "acre"),
    "concentr": ("percent", "permille", "mole"),
    "energy": ("joule", "kilojoule", "kilocalorie", "kilowatt-hour"),
    "power": ("watt", "kilowatt", "megawatt"),
    "pressure": ("bar", "millibar", "hectopascal", "kilopascal"),
    "electric": ("ampere", "milliampere", "volt", "ohm"),
    "temperature": ("celsius", "fahrenheit"),
    "digital": ("byte", "kilobyte", "megabyte", "gigabyte", "terabyte"),
}
_PREFIXES = {"": "", "k": "kilo", "m": "milli", "µ": "micro", "μ": "micro", "u": "micro", "n": "nano"}
_PREFIXED = {"g": "gram", "l": "liter", "L": "liter", "m": "meter", "mol": "mole", "Eq": "equivalent"}
_SYMBOLS = {"s": "second", "min": "minute", "h": "hour", "d": "day", "m2": "square_meter", "mmHg": "mmHg"}
_CURRENCIES = ("USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR")
# Each is a dimension of its own. Pint would read "unit" as a micronit.
_UNCONVERTIBLE = ("international_unit", "drop", "equivalent", *_CURRENCIES)
_ALSO_WORDS = ("in", "um")
_SHORTEST_INFLECTED = 3


class Unit(NamedTuple):
    """Such as mg/kg/day, by Pint's names."""

    name: str
    per: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " per ".join((self.name, *self.per)).replace("_", " ")


class Quantity(NamedTuple):
    start: int
    end: int
    number: Numeral
    unit: Unit | None


def quantities(text: str, language: str, numbers_in: str | None = None) -> Iterator[Quantity]:
    """A reply in English to a German question has English numbers, and may still have German units."""
    end = 0
    for number in numerals(text, numbers_in or language):
        if number.start < end:
            continue  # The 2 of m2.
        unit, end = unit_at(text, number.end, language)
        start = number.start
        if unit is None and (
            before := re.search(r"([^\s\w]|\b[A-Z]{3}) ?\Z", text[max(start - 5, 0) : start])
        ):
            currency = _names(language).find(before[1])
            if currency in _CURRENCIES:
                per, end = _denominators(text, end, language)
                unit = Unit(currency, per)
                start -= len(before[0])
        yield Quantity(start, end, number, unit)


def unit_at(text: str, at: int, language: str) -> tuple[Unit | None, int]:
    """The unit that starts at this place, if any, and where it ends."""
    name, end = _names(language).at(text, at)
    if name is None:
        return None, at
    per, end = _denominators(text, end, language)
    return Unit(name, per), end


def named_units(text: str, language: str) -> Iterator[Unit]:
    """Those that stand with no number, as in "how many mg per day?". One letter alone could be anything."""
    names = _names(language)
    end = 0
    for start in re.finditer(rf"(?<!{LETTER})\S", text):
        if start.start() < end:
            continue
        denominators, end = _denominators(text, start.start(), language)
        if denominators:
            continue
        unit, end = unit_at(text, start.start(), language)
        written = text[start.start() : end]
        is_letter = bool(re.fullmatch(LETTER, written)) and not re.search(
            r"(?:\bin |\()\Z", text[: start.start()]
        )
        if unit and not is_letter and written.casefold() not in names.only_after_numbers:
            yield unit


def is_named_in(name: str, text: str, language: str) -> bool:
    """Also at the start of a longer word, as the day is in "Tagesdosis"."""
    known = [word for word, unit in _names(language).inflected.items() if unit == name]
    return any(re.search(rf"(?<!{LETTER}){re.escape(word)}", text.casefold()) for word in known)


def converted(value: float, unit: Unit, to: Unit) -> float | None:
    """None if they measure different things."""
    import pint

    if unit == to:
        return value
    try:
        return float(_registry().Quantity(value, _in_pint(unit)).to(_in_pint(to)).magnitude)
    except pint.PintError:
        return None


def are_alike(unit: Unit, other: Unit) -> bool:
    # Pint would take mg/kg for a percentage.
    return len(unit.per) == len(other.per) and converted(1, unit, other) is not None


def _in_pint(unit: Unit) -> str:
    return " / ".join((unit.name, *unit.per))


@cache
def _registry() -> Any:
    import pint

    registry = cast(Any, pint).UnitRegistry(on_redefinition="ignore")
    for name in _UNCONVERTIBLE:
        registry.define(f"{name} = [{name.lower()}]")
    return registry


def _denominators(text: str, at: int, language: str) -> tuple[tuple[str, ...], int]:
    found: list[str] = []
    while per := _per(language).match(text, at):
        name, end = _names(language).at(text, per.end())
        if name is None:
            break
        found.append(name)
        at = end
    return tuple(found), at


@cache
def _per(language: str) -> re.Pattern[str]:
    """A slash, or the language's "per". It may follow a word, as in "mg/kg KG pro Tag"."""
    from babel.units import format_compound_unit

    forms = {"/", "每"}
    for code in with_english(language):
        shown = format_compound_unit(1, "mass-gram", 1, "volume-liter", length="long", locale=code) or ""
        forms.add(" ".join(shown.split()[2:-1]) or "/")  # of "1 gram per liter"
    choices = "|".join(map(re.escape, sorted(forms)))
    return re.compile(rf"(?:(?<=kg) ?[^\W\d]\w{{1,15}}?)?? ?(?:{choices})(?!(?<={LETTER}){LETTER}) ?", re.I)


class _Names:
    """The ways in which one language, and English, write each unit."""

    def __init__(self, language: str) -> None:
        self.exact: dict[str, str] = {}
        self.inflected: dict[str, str] = {}  # whole words, which may take an ending
        self.only_after_numbers = {"second", "unit", "units", "bar"}
        for symbol, name in _PREFIXED.items():
            self.exact |= {short + symbol: prefix + name for short, prefix in _PREFIXES.items()}
        self.exact |= _SYMBOLS
        for code in with_english(language):
            self._add_language(code)
        for word in _ALSO_WORDS:
            self.exact.pop(word, None)
        self._any_case = {word.casefold(): name for word, name in reversed(self.exact.items()) if word[1:]}
        symbols = "|".join(map(re.escape, sorted(self.exact, key=len, reverse=True)))
        words = "|".join(map(re.escape, sorted(self.inflected, key=len, reverse=True)))
        end = rf"(?!(?<={LETTER}){LETTER})"
        self._patterns = (
            re.compile(rf"[ \u00a0\u202f-]?({words})(?:e|en|n|s|es)?{end}", re.I),
            re.compile(rf"[ \u00a0\u202f]?({symbols}){end}", re.I),
            re.compile(r" ?(kg)"),  # as in kgKG, which is a kilogram of body weight
        )

    def find(self, word: str) -> str | None:
        return self.exact.get(word) or self._any_case.get(word.casefold())

    def at(self, text: str, at: int) -> tuple[str | None, int]:
        matches = (pattern.match(text, at) for pattern in self._patterns)
        longest = max(filter(None, matches), key=lambda match: match.end(), default=None)
        name = self.find(longest[1]) if longest else None
        return (name, longest.end()) if longest and name else (None, at)

    def _add_language(self, code: str) -> None:
        from babel.numbers import get_currency_name, get_currency_symbol
        from babel.units import format_unit

        for name, forms in words_of(code).units.items():
            for form in forms:
                self._add(form, name)
        for group, names in _NAMED.items():
            for name in names:
                for count in (1, 2, 5):
                    for length in ("long", "short"):
                        shown = format_unit(count, f"{group}-{name}", length, locale=code)
                        self._add(shown.replace(str(count), "", 1), name.replace("-", "_"), length == "long")
        for currency in _CURRENCIES:
            self._add(currency, currency)
            self._add(get_currency_symbol(currency, code), currency)
            for count in (1, 2):
                name = get_currency_name(currency, count, code)
                self._add(name, currency)
                self._add(re.split(r"[\s-]", name)[-1], currency)

    def _add(self, form: str, name: str, is_word: bool = False) -> None:
        form = " ".join(form.split())
        for spelling in filter(None, (form, form.removesuffix("."))):
            self.exact.setdefault(spelling, name)
        if is_word and form.isalpha() and len(form.encode()) >= _SHORTEST_INFLECTED:
            self.inflected.setdefault(form.casefold(), name)


@cache
def _names(language: str) -> _Names:
    return _Names(language)
