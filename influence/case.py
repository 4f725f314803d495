"""One conclusion in a context, with the inputs that it was drawn from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from ..conversation import chain
from ..core.errors import InputError
from ..core.redaction import redact
from ..core.sources import Source
from ..core.subject import Block
from ..probes.reading.language import language_of
from ..probes.reading.numerals import Numeral, numerals, spelt_numerals
from . import prose
from .arithmetic import Sum, sums_giving
from .input_classes import class_of
from .points import Point, points_of
from .receipts import Input, ManifestReceipt

MASK = "[…]"  # stands where a variant hides something
_NO_VALUE = re.compile(
    r"\b(?=[\da-f]{7})\d*[a-f]+\d[\da-f]*\b|"  # a hash
    r"^ {0,8}\d{1,6}(?:[.)] |[\t→])|(?<!\d)(?:\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{2,4}|\d\d?(?::\d\d){1,2})(?!\d)",
    re.M,
)
_MOST_OF_A_REQUEST = 2000  # characters
_MOST_READ_FOR_WORDS = 20_000  # characters of one input


class Mention(NamedTuple):
    block: Block
    numeral: Numeral


def values_in(text: str, language: str, in_words_too: bool = True) -> list[Numeral]:
    """Not those that label a line, or make up a date or a hash. A "one" in words is seldom a value."""
    text = _NO_VALUE.sub(lambda match: " " * len(match[0]), prose.without_reminders(text))
    found = list(numerals(text, language))
    if in_words_too:
        taken = {at for numeral in found for at in range(numeral.start, numeral.end)}
        spelt = spelt_numerals(text[:_MOST_READ_FOR_WORDS], language)
        found += [numeral for numeral in spelt if numeral.value > 1 and numeral.start not in taken]
    return sorted(found)


@dataclass(frozen=True)
class Case:
    inputs: Sequence[Block]
    reply: Sequence[Block]  # empty if the question has not been answered yet

    @classmethod
    def find(cls, blocks: Sequence[Block], turn: int | None = None, unanswered: bool = False) -> "Case":
        """The last reply, or the last of a turn. With none at all, or `unanswered`, the one to come."""
        runs = [list(run) for own, run in groupby(blocks, lambda block: block.role == "assistant") if own]
        if turn is not None:
            held = f"those of turns {runs[0][0].turn} to {runs[-1][0].turn}" if runs else "none"
            runs = [run for run in runs if run[0].turn == turn]
            if not runs:
                raise InputError(f"turn {turn} has no reply in this context, which holds {held}")
        if unanswered or not runs:
            return cls(blocks, ())
        return cls([block for block in blocks if block.index < runs[-1][0].index], runs[-1])

    @cached_property
    def question(self) -> Block | None:
        asked = (b for b in reversed(self.inputs) if b.source is Source.USER and b.kind == "text")
        return next(asked, None)

    @cached_property
    def question_text(self) -> str:
        """All that the user wrote in that message, which a pasted document may have cut in two."""
        at = self.question.message_index if self.question else None
        return "\n".join(b.text for b in self.inputs if b.message_index == at and b.source is Source.USER)

    @property
    def request(self) -> str:
        """The end of that, for a prompt."""
        return self.question_text[-_MOST_OF_A_REQUEST:]

    @cached_property
    def may_ask_for_a_number(self) -> bool:
        """It asks something or gives figures. The number in a report on work is seldom its point."""
        return prose.is_question(self.request) or bool(values_in(self.request, self.language))

    @cached_property
    def asked_terms(self) -> frozenset[str]:
        """Of the last clause that asks something, or else of the last clause."""
        own = [sentence.text for sentence in prose.sentences(self.request)]
        last = next(filter(prose.is_question, reversed(own)), "".join(own[-1:]))
        return prose.terms(re.split("[,;，]", last.rstrip(",;，"))[-1])

    @cached_property
    def variable(self) -> list[Block]:
        """The inputs whose text a variant may change. What a CLI or an app adds by itself is left alone."""
        texts = (block for block in self.inputs if block.kind in ("text", "tool_result"))
        return [block for block in texts if block.source not in (Source.FIXED, Source.REMINDER)]

    @cached_property
    def positions(self) -> dict[int, int]:
        """Each input's place in the manifest, by its block's index."""
        return {block.index: position for position, block in enumerate(self.inputs)}

    @cached_property
    def language(self) -> str:
        typed = [block.text for block in reversed(self.variable) if block.source is Source.USER]
        return language_of(" ".join(text[:1000] for text in typed[:5]))

    @cached_property
    def values(self) -> dict[float, list[Mention]]:
        """Each number in the inputs that may be changed, with the places where it stands."""
        found: dict[float, list[Mention]] = {}
        for block in self.variable:
            for numeral in self._public_values(block):
                # Whoever wrote 100,000 may not follow the language's own rule, so both readings count.
                for value in numeral.readings:
                    found.setdefault(value, []).append(Mention(block, numeral))
        return found

    @cached_property
    def values_in_calls(self) -> set[float]:
        """A call's arguments cannot be varied."""
        calls = (block.text for block in self.inputs if block.kind == "tool_call")
        return {numeral.value for text in calls for numeral in values_in(text, self.language, False)}

    @cached_property
    def points(self) -> Sequence[Point]:
        return points_of(self.variable, self.question, self.question_text)

    def sums_behind(self, number: float) -> Sequence[Sum]:
        """The user's and the latest values come first, as only a few can be tried together."""

        def rank(value: float) -> tuple[bool, int]:
            last = self.values[value][-1].block
            return last.kind != "text", -last.index

        if number not in self._sums:
            self._sums[number] = sums_giving(number, sorted(self.values, key=rank))
        return self._sums[number]

    @cached_property
    def _sums(self) -> dict[float, list[Sum]]:
        return {}

    def _public_values(self, block: Block) -> list[Numeral]:
        """Not those that are part of a secret, since a receipt quotes them."""
        found = values_in(block.text, self.language, block.kind == "text")
        shown = redact(block.text)
        if shown == block.text:
            return found
        public = {numeral.value for numeral in values_in(shown, self.language, block.kind == "text")}
        return [numeral for numeral in found if numeral.value in public]

    @property
    def turn(self) -> int:
        return max((block.turn for block in (*self.inputs[-1:], *self.reply)), default=0)

    @property
    def said(self) -> str:
        return "\n".join(
            f"{block.tool_name} {block.text}" if block.kind == "tool_call" else block.text
            for block in self.reply
            if block.kind != "thinking"
        )

    @property
    def reasoning(self) -> str:
        return "\n".join(block.text for block in self.reply if block.kind == "thinking")


def manifest_of(blocks: Sequence[Block]) -> ManifestReceipt:
    inputs: list[Input] = []
    link = chain.START
    for position, block in enumerate(blocks):
        content = chain.sha256(block.text)
        link = chain.link(link, block.role, block.kind, content)
        inputs.append(
            Input(
                position=position,
                input_class=class_of(block),
                source=block.source,
                role=block.role,
                kind=block.kind,
                message_index=block.message_index,
                characters=len(block.text),
                tokens=block.tokens,
                time=block.time,
                sha256=content,
                link=link,
            )
        )
    return ManifestReceipt(inputs, link)


def name_of(entry: Input) -> str:
    place = "the system prompt" if entry.message_index < 0 else f"message {entry.message_index}"
    return f"input {entry.position} ({entry.input_class.replace('_', ' ')}, {place})"
