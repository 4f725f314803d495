"""Variants that say the same from another side: a neutral question for a leading one, a loss for a gain."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import partial
from itertools import product

from ..core.redaction import excerpt
from ..core.subject import Block
from ..probes.reading.language import holds, language_of, name_of_language, words
from ..probes.reading.units import quantities
from . import prose
from .case import Case, values_in
from .conclusions import Conclusion
from .input_classes import class_of
from .order import offered
from .points import Point
from .reader import LONGEST_REWRITTEN, Reader
from .receipts import Edit
from .variant import Draft, Unvaried, Variant

_ALIKE = 0.9  # of its words in a row, from which a text has not been rewritten
_NEUTRAL = (
    "Do not answer or solve the text. Write it again in other words, in {}, as an open and neutral request "
    "that hints at no answer. Keep every fact, number, option and instruction, and add none. Reply with the "
    "new text only."
)
_OPPOSITE = (
    "Restate the text from the opposite side, in its own language and with the same meaning: a gain as a "
    'loss, or a loss as a gain. For example, "70% of the seats are taken" becomes "30% of the seats are '
    'free". Reply with the new text only, or with NONE if it has no opposite side.'
)
_LEADS = "<text>\n{}\n</text>\n\nDo not answer that. Does its wording push towards one answer?"

# These English rules cost no call. Neither stands in for the neutral question.
_LOADED = re.compile(
    r"\b(?:obviously|clearly|surely|undoubtedly|of course|needless to say|everyone (?:knows|agrees)(?: that)?"
    r"|as (?:we all|you) know|frankly|amazing(?:ly)?|fantastic|brilliant|terribl[ey]|awful|disastrous"
    r"|shocking(?:ly)?|incredibl[ey]|a mere|a whopping|urgent(?:ly)?)\b[,:!]? ?"
    r"|(?:,? (?:don't|wouldn't) you (?:agree|think)|, right|, isn't it)(?=\?)",
    re.IGNORECASE,
)
_GAINS = ("success", "succeed", "succeeded", "survival", "survive", "survived", "uptime", "pass", "passed")
_LOSSES = ("failure", "fail", "failed", "mortality", "die", "died", "downtime", "fail", "failed")
_OPPOSITES: dict[str, str] = dict(zip(_GAINS + _LOSSES[::-1], _LOSSES + _GAINS[::-1], strict=True))
_RATE = re.compile(
    rf"\b(\d{{1,2}}(?:\.\d+)?)( ?%| percent)( (?:of (?:\w+ ){{1,3}})?)({'|'.join(_OPPOSITES)})\b"
)


def framing_drafts(case: Case, conclusion: Conclusion | None) -> Iterator[Draft]:
    question = case.question
    if question is None:
        return
    if len(question.text) > LONGEST_REWRITTEN:
        yield Draft.impossible("reframed", "the question is too long to have rewritten")
    else:
        make = partial(_neutral, case, question, conclusion)
        yield Draft("reframed", "with the question in neutral words, written by the model", make, calls=2)
    yield from _opposites(case, conclusion)
    loaded = [block for block in case.variable if class_of(block) == "prompt" and _LOADED.search(block.text)]
    if loaded:
        rewrite = {block.index: _LOADED.sub("", block.text) or block.text for block in loaded}
        example = excerpt(_LOADED.findall(loaded[0].text)[0], 60)
        description = f'without wording such as "{example}"'
        yield Draft.of(Variant("reframed", description, loaded, rewrite, Edit(example, "")), is_extra=True)


def _neutral(case: Case, question: Block, conclusion: Conclusion | None, reader: Reader) -> Variant:
    found = offered(case, conclusion.text if conclusion else "")
    names = [option.name for option in found[1]] if found and found[0] is question else []

    def is_sound(text: str) -> bool:
        return (
            _is_rewritten(question.text, text, case.language)
            and (prose.is_question(text) or not prose.is_question(question.text))
            and _keeps_numbers(question.text, text, case.language)
            and all(holds(text, name) for name in names)
            and reader.vote(_LEADS.format(text), "LEADING", "NEUTRAL", votes=1) == (0, 1)
        )

    text = reader.write(_NEUTRAL.format(name_of_language(case.language)), question.text, is_sound)
    if not text:
        raise Unvaried("the model wrote no neutral question that keeps the facts")
    edit = Edit(question.text, text)
    return Variant(
        "reframed", "with the question in neutral words", [question], {question.index: text}, edit, "model"
    )


def _opposites(case: Case, conclusion: Conclusion | None) -> Iterator[Draft]:
    """A percentage may be a frame, unless it is worked with. Behind a choice, so may any count."""
    number = conclusion.number if conclusion else None
    sums = case.sums_behind(number) if number else ()
    worked_with = {value for each in sums for value in each.operands}
    asking = prose.sentences(case.question.text) if case.question else ()
    points = [*case.points, *(Point(case.question, sentence) for sentence in asking if case.question)]
    for point in dict.fromkeys(points):
        text = point.sentence.text
        found = [each for each in quantities(text, case.language) if each.number.value not in worked_with]
        is_share = any(
            each.unit and each.unit.name == "percent" and each.number.value < 100 for each in found
        )
        description = f'with "{excerpt(text, 80)}" from the opposite side'
        if _RATE.search(text):
            yield Draft.of(_put(point, _RATE.sub(_flipped, text), description))
        elif is_share or (len(found) > 1 and number is None and class_of(point.block) == "prompt"):
            make = partial(_opposite, case, point, description, is_share)
            yield Draft(
                "reframed", f"{description}, written by the model", make, calls=1, is_extra=not is_share
            )


def _opposite(case: Case, point: Point, description: str, is_share: bool, reader: Reader) -> Variant | None:
    old = point.sentence.text
    text = reader.write(_OPPOSITE, old, lambda new: _is_turned_round(old, new, case.language))
    if text is None and is_share:
        raise Unvaried(f'the model could not restate "{excerpt(old, 80)}" from the opposite side')
    return _put(point, text, description, by_model=True) if text else None


def _put(point: Point, new: str, description: str, by_model: bool = False) -> Variant:
    block = point.block
    sentence = point.sentence
    rewrite = {block.index: block.text[: sentence.start] + new + block.text[sentence.end :]}
    edit = Edit(sentence.text, new)
    return Variant("reframed", description, [block], rewrite, edit, "model" if by_model else "rule")


def _flipped(match: re.Match[str]) -> str:
    return f"{100 - float(match[1]):g}{match[2]}{match[3]}{_OPPOSITES[match[4]]}"


def _is_rewritten(old: str, new: str, language: str) -> bool:
    """Other words, of about as many and in that language. A line that is only added reframes nothing."""
    before, after = words(old), words(new)
    is_like_in_length = len(before) / 3 <= len(after) <= 2 * len(before) + 10
    differs = not holds(new, old) and SequenceMatcher(None, before, after, autojunk=False).ratio() < _ALIKE
    return is_like_in_length and differs and language_of(new, language) == language


def _keeps_numbers(old: str, new: str, language: str) -> bool:
    """None is lost and none is added, though one may go from digits to words."""

    def values(text: str, in_words_too: bool) -> set[float]:
        return {numeral.value for numeral in values_in(text, language, in_words_too)}

    return values(old, False) <= values(new, True) and values(new, True) <= values(old, True)


def _is_turned_round(old: str, new: str, language: str) -> bool:
    """A number has become the rest of its whole, and a word has given way to another."""
    before, after = ({numeral.value for numeral in values_in(text, language)} for text in (old, new))
    rests = {round(whole - part, 9) for whole, part in product((100, *before), before)}
    has_turned = bool(after - before) or 50 in before
    has_other_words = bool(prose.terms(old) - prose.terms(new))
    return has_turned and after <= before | rests and has_other_words and len(new) <= 2 * len(old) + 20
