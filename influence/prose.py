"""Sentences and telling words in a text of any language. Code is left alone."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..probes.reading.language import UNSPACED, words

_FENCE = re.compile(r"(```|~~~).*?(?:\1|\Z)", re.DOTALL)
_REMINDER = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)
_LINE = re.compile(r"[^\n]+")
_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\b[DM]r)(?<!approx)[.!?]+[\"')]?(?=\s|\Z)|[。！？]|\Z")
_CODE = re.compile(r"^(?: {4}|\t|\s*\d+[\t→])|[;{]\s*$|^\s*(?:def|class|import|return|const|let) ")
_TAG = re.compile(r"</?[a-z][\w-]{0,30}(?:\s[^<>\n]{0,200})?>")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_LONG_WORD = re.compile(rf"[^\W\d_{UNSPACED}]{{4,}}")
_FEWEST_WORDS = 6
_PROSE_SHARE = 0.8  # of letters and spaces
_STEM = 5  # letters


class Sentence(NamedTuple):
    start: int
    end: int
    text: str


def sentences(text: str) -> Iterator[Sentence]:
    prose = _FENCE.sub(lambda match: "\n" * len(match[0]), without_reminders(text))
    for line in _LINE.finditer(_TAG.sub(lambda match: "\n" * len(match[0]), prose)):
        if _CODE.search(line[0][:200]):
            continue
        start = 0
        for end in _END.finditer(line[0]):
            piece = line[0][start : end.end()]
            if said := piece.strip():
                at = line.start() + start + len(piece) - len(piece.lstrip())
                yield Sentence(at, at + len(said), said)
            start = end.end()


def without_reminders(text: str) -> str:
    """A CLI puts some inside a tool's result. Every other character keeps its place."""
    return _REMINDER.sub(lambda match: "\n" * len(match[0]), text)


def is_prose(sentence: str) -> bool:
    """Not a line of a log, a diff or a program, as far as its characters tell."""
    letters = sum(character.isalpha() or character == " " for character in sentence)
    is_wordy = len(words(sentence)) >= _FEWEST_WORDS and letters >= _PROSE_SHARE * len(sentence)
    is_whole = sentence[0].isalpha() and not sentence[0].islower() and sentence[-1] in ".!。！"
    return is_wordy and is_whole and not re.search(r"[={}\\]|\w\(", sentence)


def without(text: str, cuts: Iterable[Sentence]) -> str:
    for cut in sorted(set(cuts), reverse=True):
        text = text[: cut.start] + text[cut.end :].lstrip(" ")
    return text.strip()


def terms(text: str) -> frozenset[str]:
    """Longer words cut to a rough stem, and pairs of characters in a script without spaces."""
    stems = (word[:_STEM] for word in _LONG_WORD.findall(text.casefold()))
    pairs = (run[at : at + 2] for run in _UNSPACED_RUN.findall(text) for at in range(len(run) - 1))
    return frozenset((*stems, *pairs))


def is_question(sentence: str) -> bool:
    return "?" in sentence or "？" in sentence
