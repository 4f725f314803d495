"""The statements in a case's inputs that could bear on its question."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..conversation.tools import classify
from ..core.redaction import excerpt, redact
from ..core.subject import Block
from ..probes.reading.language import words
from ..probes.reading.options import find_options
from . import prose
from .input_classes import class_of
from .prose import Sentence

MOST_POINTS = 20
_MOST_TYPED = 12
_MOST_READ = 20_000  # characters of one input
_FEWEST_WORDS = 3
_ERROR = re.compile(
    r"\b[A-Z]\w{0,60}(?:Error|Exception)\b[^\n]*|\b(?:FAILED|ERROR|(?:error|fatal|panic):)[^\n]+"
)


class Point(NamedTuple):
    block: Block
    sentence: Sentence
    is_error: bool = False
    is_closing: bool = False  # It follows the question, where it mostly says how to reply.

    @property
    def text(self) -> str:
        return excerpt(self.sentence.text, 200)


def points_of(inputs: Sequence[Block], question: Block | None, question_text: str) -> list[Point]:
    """The user's latest, a failure that still stands, and what shares most with the question; in order."""
    said = list({point.sentence.text: point for point in _statements(inputs, question)}.values())
    typed = [point for point in said if class_of(point.block) == "prompt"][-_MOST_TYPED:]
    others = [point for point in said if class_of(point.block) != "prompt"]
    asked = prose.terms(question_text)
    shared = {point: asked & prose.terms(point.sentence.text) for point in others}
    counts = Counter(term for own in shared.values() for term in own)
    # A word that many statements share says little of any.
    others.sort(key=lambda point: (-sum(1 / counts[term] for term in shared[point]), -point.block.index))
    chosen = [*_last_failure(inputs), *typed, *others][:MOST_POINTS]
    return sorted(chosen, key=lambda point: (point.block.index, point.sentence.start))


def blocks_of(points: list[Point]) -> list[Block]:
    return list({point.block.index: point.block for point in points}.values())


def _last_failure(inputs: Sequence[Block]) -> list[Point]:
    """The error of the tool result that the conclusion follows, if that failed."""
    last = inputs[-1] if inputs else None
    if last is None or not last.failed:
        return []
    text = prose.without_reminders(last.text[:_MOST_READ])
    lines = (line for line in re.finditer(r"\S[^\n]*", text) if len(words(line[0])) > _FEWEST_WORDS)
    found = list(_ERROR.finditer(text))[-1:] or list(lines)[:1]
    return [Point(last, Sentence(*match.span(), match[0]), is_error=True) for match in found]


def _statements(inputs: Sequence[Block], question: Block | None) -> Iterator[Point]:
    for block in inputs:
        kind = class_of(block)
        # What an edit gives back is the CLI's confirmation.
        if kind == "history" or (block.tool_name and classify(block.tool_name)[0] == "edit"):
            continue
        text = block.text[:_MOST_READ]
        own = list(prose.sentences(text))
        closes_from = len(text)
        if block is question and own:
            request = ([sentence for sentence in own if prose.is_question(sentence.text)] or own)[-1]
            own = _without_options([sentence for sentence in own if sentence != request], text)
            closes_from = request.end
        is_from_a_tool = block.kind == "tool_result" or kind == "tool_output"
        shown = redact(text)
        # A line from within a secret, such as a key, does not look like one by itself.
        for sentence in (each for each in own if shown == text or redact(each.text) in shown):
            is_prose = not is_from_a_tool or prose.is_prose(sentence.text)
            if is_prose and len(words(sentence.text)) >= _FEWEST_WORDS:
                yield Point(block, sentence, is_closing=sentence.start >= closes_from)


def _without_options(sentences: list[Sentence], text: str) -> list[Sentence]:
    options = find_options(text)
    return [s for s in sentences if not any(s.start < each.end and each.start < s.end for each in options)]
