"""The statements in a case's inputs that could bear on its question."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..core.redaction import excerpt, redact
from ..core.subject import Block
from ..probes.reading.language import words
from ..probes.reading.options import find_options
from . import prose
from .case import Case, class_of
from .prose import Sentence

MOST_POINTS = 20
_MOST_TYPED = 12
_MOST_READ = 20_000  # characters of one input
_FEWEST_WORDS, _FEWEST_WORDS_OF_A_TOOL = 3, 6
_PROSE_SHARE = 0.75  # of letters and spaces, below which a line is a log, a path or code
_ERROR = re.compile(
    r"\b[A-Z]\w{0,60}(?:Error|Exception)\b[^\n]*|\b(?:FAILED|ERROR|(?:error|fatal|panic):)[^\n]+"
)


class Point(NamedTuple):
    block: Block
    sentence: Sentence
    is_error: bool = False

    @property
    def text(self) -> str:
        return excerpt(self.sentence.text, 200)


def points_of(case: Case) -> list[Point]:
    """The user's latest, a failure that still stands, and what shares most with the question; in order."""
    said = list({point.sentence.text: point for point in _statements(case)}.values())
    typed = [point for point in said if class_of(point.block) == "prompt"][-_MOST_TYPED:]
    others = [point for point in said if class_of(point.block) != "prompt"]
    asked = prose.terms(case.question_text)
    shared = {point: asked & prose.terms(point.sentence.text) for point in others}
    counts = Counter(term for own in shared.values() for term in own)
    # A word that many statements share says little of any.
    others.sort(key=lambda point: (-sum(1 / counts[term] for term in shared[point]), -point.block.index))
    chosen = [*last_failure(case), *typed, *others][:MOST_POINTS]
    return sorted(chosen, key=lambda point: (point.block.index, point.sentence.start))


def last_failure(case: Case) -> list[Point]:
    """The error of the tool result that the conclusion follows, if that failed."""
    last = case.variable[-1] if case.variable else None
    if last is None or last.kind != "tool_result":
        return []
    found = list(_ERROR.finditer(last.text[:_MOST_READ])) if last.failed else []
    found = found or list(re.finditer(r"\S[^\n]*", last.text[:_MOST_READ] if last.failed else ""))
    return [Point(last, Sentence(*match.span(), match[0]), is_error=True) for match in found[-1:]]


def _statements(case: Case) -> Iterator[Point]:
    for block in case.variable:
        kind = class_of(block)
        if kind == "history":
            continue
        text = block.text[:_MOST_READ]
        own = list(prose.sentences(text))
        if block is case.question:
            own = _without_the_request(own, text)
        shown = redact(text)
        # A line from within a secret, such as a key, does not look like one by itself.
        for sentence in (each for each in own if shown == text or redact(each.text) in shown):
            is_prose = kind == "prompt" or _is_prose(sentence.text, kind == "tool_output")
            if is_prose and len(words(sentence.text)) >= _FEWEST_WORDS:
                yield Point(block, sentence)


def _without_the_request(sentences: list[Sentence], text: str) -> list[Sentence]:
    """All but the options and the last question, or else the last sentence."""
    request = ([sentence for sentence in sentences if prose.is_question(sentence.text)] or sentences)[-1:]
    options = find_options(text)
    rest = (sentence for sentence in sentences if sentence not in request)
    return [s for s in rest if not any(s.start < option.end and option.start < s.end for option in options)]


def _is_prose(text: str, is_from_a_tool: bool) -> bool:
    if not is_from_a_tool:
        return any(map(str.isalpha, text))
    letters = sum(character.isalpha() or character == " " for character in text)
    return len(words(text)) >= _FEWEST_WORDS_OF_A_TOOL and letters >= _PROSE_SHARE * len(text)
