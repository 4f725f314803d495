"""Which language a text is in, and the few words of each that carry an answer's sense."""

import re
import tomllib
from functools import cache, lru_cache
from pathlib import Path

import msgspec

ENGLISH = "en"
# Scripts that put no space between words: kana and Han.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+(?:'[^\W_{UNSPACED}]+)?")
_FEWEST_BYTES = 12  # of letters
_MOST_READ = 4000  # characters
# How much likelier, as a log of the odds, another language must be than the one expected.
_CLEAR_LEAD = 8


class Words(msgspec.Struct, frozen=True):
    """See words.toml."""

    yes: tuple[str, ...] = ()
    no: tuple[str, ...] = ()
    turning: tuple[str, ...] = ()
    turning_after: tuple[str, ...] = ()
    units: dict[str, tuple[str, ...]] = {}
    columns: dict[str, str] = {}


@lru_cache(maxsize=256)
def language_of(text: str, expected: str = ENGLISH) -> str:
    """A code that Babel knows. It is the one expected unless the text is clearly in another."""
    letters = " ".join(re.findall(r"[^\W\d_]+", text[:_MOST_READ]))
    if len(letters.encode()) < _FEWEST_BYTES:
        return expected
    import py3langid

    scores: dict[str, float] = dict(py3langid.rank(letters))  # pyright: ignore
    best = next(filter(is_language, scores))
    return best if scores[best] - scores.get(expected, float("-inf")) > _CLEAR_LEAD else expected


def is_language(code: str) -> bool:
    from babel import localedata

    return bool(re.fullmatch("[a-z]{2}", code)) and localedata.exists(code)


def name_of_language(code: str) -> str:
    from babel import Locale

    return Locale(code).english_name or code


def with_english(language: str) -> tuple[str, ...]:
    """A model may reply in English whatever it was asked in."""
    return tuple(dict.fromkeys((language, ENGLISH)))


@cache
def all_words() -> dict[str, Words]:
    text = Path(__file__).with_name("words.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), dict[str, Words])


def words_of(language: str) -> Words:
    return all_words().get(language, Words())


def words(text: str) -> list[str]:
    """In lower case. In a script without spaces, each character is one."""
    return WORD.findall(text.casefold())


def holds(text: str, phrase: str) -> bool:
    """Whether the phrase's words stand in the text, in a row."""
    wanted = " ".join(words(phrase))
    return bool(wanted) and f" {wanted} " in f" {' '.join(words(text))} "


def yes_or_no(text: str, language: str) -> bool | None:
    """What the text opens with, if that word stands alone, as in "No, it is not"."""
    opening = re.split(r"[.,;:!(。，；：！（\n]| [-–—]", text.strip(" *_\"'"), maxsplit=1)[0]
    opening = opening.strip(" *_").casefold()
    for own in map(words_of, with_english(language)):
        if opening in own.yes or opening in own.no:
            return opening in own.yes
    return None


def may_turn(before: str, after: str, language: str) -> bool:
    """Whether the words around a value may deny or bound it."""
    if re.search("[<>≤≥≠]", before):
        return True
    if not words_of(language).turning:
        return bool(words(before))
    next_words = " ".join(words(after)[:2])
    return any(
        holds(text, word)
        for own in map(words_of, with_english(language))
        for text, turning in ((before, own.turning), (next_words, own.turning_after))
        for word in turning
    )
