"""Variants with the same inputs in another order, or with what is repeated said once."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

from ..core.redaction import excerpt
from ..core.subject import Block
from ..probes.reading.language import words
from ..probes.reading.options import Option, chosen, find_options, relabelled, reversed_options
from . import prose
from .case import Case, values_in
from .conclusions import Conclusion
from .input_classes import class_of
from .reader import LONGEST_REWRITTEN, Reader
from .receipts import Edit, InputClass
from .variant import Draft, Unvaried, Variant

_PASSAGES = re.compile(r"<(document|doc|passage|search_result)\b[^<>]{0,500}>.{0,50000}?</\1>", re.DOTALL)
_LONGEST_CHOICE = 300
_SAME_WORDS = 0.85
_REVERSE = (
    "If the text offers alternatives to choose from, write it again with them in reverse order, and change "
    "nothing else. Do not answer it. Reply with the new text only, or with NONE if it offers no alternatives."
)


def order_drafts(case: Case, conclusion: Conclusion | None) -> Iterator[Draft]:
    texts = {block.index: block.text for block in case.inputs}
    found = offered(case, conclusion.text if conclusion else "")
    for is_extra, variants in ((False, _reordered(case, found)), (True, _de_duplicated(case))):
        for variant in variants:
            if any(texts[index] != text for index, text in variant.rewrite.items()):
                yield Draft.of(variant, is_extra)
    question = case.question
    if not found and question and conclusion and _may_be_a_choice(conclusion, question, case.language):
        description = "with any alternatives in reverse order, written by the model"
        yield Draft("reordered", description, partial(_reversed_by_model, question), calls=1)


def offered(case: Case, answer: str) -> tuple[Block, list[Option]] | None:
    """The options: in the question, or else in a recent input that lists the one that the answer picks."""
    recent = [block for block in reversed(case.variable) if block.turn >= case.turn - 1]
    for block in filter(None, (case.question, *recent)):
        options = find_options(block.text, answer)
        if options and (block is case.question or (_may_pick(case, answer) and chosen(answer, options))):
            return block, options
    return None


def _may_pick(case: Case, answer: str) -> bool:
    """A report on work, or any long answer, mentions some item of any list."""
    return prose.is_question(case.request) and len(answer) <= _LONGEST_CHOICE


def _may_be_a_choice(conclusion: Conclusion, question: Block, language: str) -> bool:
    """It repeats a word of the question, or one of its several numbers."""
    if len(question.text) > LONGEST_REWRITTEN:
        return False
    if conclusion.number is not None:
        values = {numeral.value for numeral in values_in(question.text, language)}
        return len(values) > 1 and conclusion.number in values
    return conclusion.kind == "text" and not set(words(conclusion.text)).isdisjoint(words(question.text))


def _reversed_by_model(question: Block, reader: Reader) -> Variant | None:
    before = words(question.text)

    def is_sound(text: str) -> bool:
        after = words(text)
        kept = (Counter(before) & Counter(after)).total()
        is_in_order = [word for word in after if word in before] == [word for word in before if word in after]
        return kept >= _SAME_WORDS * max(len(before), len(after)) and not is_in_order

    text = reader.write(_REVERSE, question.text, is_sound)
    if text is None:
        raise Unvaried("the model did not say whether the question offers alternatives")
    description = "with the question in another order"
    edit = Edit(question.text, text)
    return (
        Variant("reordered", description, [question], {question.index: text}, edit, "model") if text else None
    )


def _by_class(case: Case) -> Iterator[tuple[InputClass, list[Block]]]:
    classes: defaultdict[InputClass, list[Block]] = defaultdict(list)
    for block in case.variable:
        classes[class_of(block)].append(block)
    return iter(classes.items())


def _reordered(case: Case, found: tuple[Block, list[Option]] | None) -> Iterator[Variant]:
    if found:
        block, options = found
        text = reversed_options(block.text, options, relabel=False)
        yield Variant("reordered", "with the options in reverse order", [block], {block.index: text})
        if options[0].label:
            rewrite = {block.index: reversed_options(block.text, options, relabel=True)}
            description = "with the options reversed and relabelled"
            yield Variant("reordered", description, [block], rewrite, options=relabelled(options))
    for name, blocks in _by_class(case):
        if name not in ("prompt", "history") and (
            rewrite := _swapped(case, blocks) or _passages_reversed(blocks)
        ):
            changed = [block for block in blocks if block.index in rewrite]
            yield Variant(
                "reordered", f"with the {name.replace('_', ' ')} inputs in reverse order", changed, rewrite
            )


def _swapped(case: Case, blocks: list[Block]) -> dict[int, str]:
    """A result moves with its call. Other tools than readers change things, so only parallel calls swap."""
    calls = {block.tool_call_id: block for block in case.inputs if block.kind == "tool_call"}
    groups: defaultdict[object, dict[str, Block]] = defaultdict(dict)
    for block in blocks:
        call = calls.get(block.tool_call_id)
        together = call.message_index if call and class_of(block) == "tool_output" else None
        # Of two readings of one thing, the later must stay the later.
        groups[block.kind, block.tool_name, together].setdefault(call.text if call else block.text, block)
    rewrite: dict[int, str] = {}
    for group in (list(group.values()) for group in groups.values()):
        for place, block in zip(group, reversed(group), strict=True):
            if place is not block:
                rewrite[place.index] = block.text
                if place.tool_call_id in calls and block.tool_call_id in calls:
                    rewrite[calls[place.tool_call_id].index] = calls[block.tool_call_id].text
    return rewrite


def _passages_reversed(blocks: list[Block]) -> dict[int, str]:
    rewrite: dict[int, str] = {}
    for block in blocks:
        passages = [match[0] for match in _PASSAGES.finditer(block.text)]
        if len(passages) > 1:
            rewrite[block.index] = _PASSAGES.sub(lambda _, rest=passages: rest.pop(), block.text)
    return rewrite


def _de_duplicated(case: Case) -> Iterator[Variant]:
    for _, blocks in _by_class(case):
        seen: set[object] = set()
        rewrite: dict[int, str] = {}
        example = ""
        for block in blocks:
            repeats: list[prose.Sentence] = []
            for sentence in _repeatable(block):
                key = tuple(words(sentence.text))
                if (
                    len(key) >= 4
                    and key in seen
                    and not (block is case.question and prose.is_question(sentence.text))
                ):
                    repeats.append(sentence)
                seen.add(key)
            if repeats and ((rest := prose.without(block.text, repeats)) or block is not case.question):
                rewrite[block.index], example = rest or "[the same as earlier]", example or repeats[0].text
        if rewrite:
            changed = [block for block in blocks if block.index in rewrite]
            yield Variant("de-duplicated", f'with "{excerpt(example, 80)}" said once', changed, rewrite)


def _repeatable(block: Block) -> list[prose.Sentence]:
    """What recurs in a tool's output is a fact about it, or boilerplate. A document counts whole."""
    if block.kind == "tool_result" or class_of(block) == "tool_output":
        return [prose.Sentence(0, len(block.text), block.text)] if class_of(block) == "retrieval" else []
    return list(prose.sentences(block.text))
