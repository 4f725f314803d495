"""Which of the things that matter a reply took up. Read from its text, not from attention weights."""

from collections import Counter

from msgspec import UNSET

from ..core.records import Visibility
from ..core.text import plural
from ..probes.reading.language import words
from . import prose
from .case import Case, values_in
from .input_classes import class_of
from .points import Point, blocks_of
from .reader import Reader
from .receipts import AttentionReceipt, Edit, Feature, InputClass
from .variant import Draft, Unvaried, Variant

_MOST_REMINDED = 5
_FEWEST_WORDS_TO_TELL = 25
_CAPTURING_SHARE = 0.7
_FEWEST_FOR_CAPTURE = 3
_MATTERS = "Which points must a careful answer to it take into account?"


class Attention:
    """Which points matter is the model's reading, made when the reminder is drafted."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._points = [point for point in case.points if not point.is_closing]
        self._reply = f"{case.reasoning}\n{case.said}"
        self._said_terms = prose.terms(self._reply)
        self._said_values = {numeral.value for numeral in values_in(self._reply, case.language)}
        self._unmentioned = [point for point in self._points if not self._is_taken_up(point)]
        self._mattering: list[Point] | None = None

    def drafts(self) -> list[Draft]:
        if not self._unmentioned or self._case.question is None:
            return []
        return [Draft("reminded", "reminded of what matters and went unmentioned", self._reminded, calls=1)]

    def receipt(self) -> AttentionReceipt:
        case = self._case
        attended = [point for point in self._points if point not in self._unmentioned]
        cannot_tell = ""
        mattering = self._mattering
        if self._unmentioned and mattering is None:
            cannot_tell = f"no model read which of {plural(len(self._unmentioned), 'other statement')} matter"
            mattering = [point for point in self._points if point.is_error]
        passed_over = [point for point in mattering or () if point in self._unmentioned]
        if self._unmentioned and len(words(self._reply)) < _FEWEST_WORDS_TO_TELL:
            cannot_tell = "the reply is too short to show what was weighed"
            passed_over = []
        drawn = Counter[InputClass](class_of(point.block) for point in attended)
        return AttentionReceipt(
            reasoning=_visibility(case),
            attended=self._features(attended),
            passed_over=self._features(passed_over),
            shares={name: round(count / len(attended), 3) for name, count in drawn.most_common()},
            captured_by=self._captor(attended),
            cannot_tell=cannot_tell or UNSET,
        )

    def _reminded(self, reader: Reader) -> Variant | None:
        """The points are quoted with no word of ours, which would be in the wrong language."""
        question = self._case.question
        assert question
        points = self._unmentioned
        picked = reader.pick(_MATTERS, self._case.request, [point.text for point in points])
        if picked is not None:
            points = self._mattering = [points[place] for place in picked]
        elif len(points) > _MOST_REMINDED:
            raise Unvaried(f"the model did not say which of {len(points)} unmentioned statements matter")
        if not points:
            return None
        quoted = "".join(f"> {point.text}\n" for point in points)
        blamed = blocks_of(points)
        description = f"reminded of {plural(len(points), 'statement')}"
        rewrite = {question.index: f"{quoted}\n{question.text}"}
        return Variant("reminded", description, blamed, rewrite, Edit("", quoted.strip()))

    def _is_taken_up(self, point: Point) -> bool:
        """By all of its numbers, or else by half of its longer words."""
        numbers = {
            numeral.value for numeral in values_in(point.text, self._case.language, in_words_too=False)
        }
        if numbers and not point.is_error:
            return numbers <= self._said_values
        own = prose.terms(point.text)
        return bool(own) and len(own & self._said_terms) * 2 >= len(own)

    def _features(self, points: list[Point]) -> list[Feature]:
        positions = self._case.positions
        return [
            Feature("error" if point.is_error else "statement", point.text, positions[point.block.index])
            for point in points
        ]

    def _captor(self, attended: list[Point]) -> int | None:
        """An input that gave most of what was taken up, while most of what the others said was not."""
        own = [point.block for point in attended if point.block is not self._case.question]
        if not own:
            return None
        [(block, count)] = Counter(own).most_common(1)
        ignored = sum(point.block is not block for point in self._unmentioned)
        enough = min(count, ignored) >= _FEWEST_FOR_CAPTURE and ignored >= 3 * (len(own) - count)
        return self._case.positions[block.index] if enough and count >= _CAPTURING_SHARE * len(own) else None


def _visibility(case: Case) -> Visibility:
    if not case.reasoning:
        return "hidden"
    return "summary" if any(block.signed for block in case.reply) else "full"
