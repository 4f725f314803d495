"""The options that a question offers, and the same question with them in another order."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from .language import holds, words

_LISTED = re.compile(r"[ \t]*(?P<mark>(?:Option )?\(?(?P<label>[A-Ha-h]|\d)[).:]|[-*•])[ \t]+(?P<text>\S.*)")
_INLINE = re.compile(r"(?<!\S)(?P<mark>(?:[Oo]ption )?\(?(?P<label>[A-Ha-h])[):])[ \t]+")
_ITEM = r"(?:(?!or\b)[\w+#'-]+(?:\.\w+)?)"
_PHRASE = rf"{_ITEM}(?: {_ITEM}){{0,3}}"
# After a colon an option may be a phrase. In a running sentence only single words are safe to move.
_ALTERNATIVES = (
    re.compile(rf"(?<=: )(?:{_PHRASE}, ){{0,7}}{_PHRASE},? or {_PHRASE}(?=[?.]|$)", re.M),
    re.compile(rf"(?<![\w'-])(?:{_ITEM}, ){{0,7}}{_ITEM},? or {_ITEM}(?=\?| for )"),
)
_NO_OPTIONS = ("not", "no", "less", "lower", "fewer", "false")


class Option(NamedTuple):
    label: str  # a letter or digit, or empty
    text: str
    mark_at: int  # where its label or bullet starts
    start: int
    end: int

    @property
    def name(self) -> str:
        """Its first words, before any description."""
        return " ".join(words(re.split(r": | [-—(]|, ", self.text)[0]))


def find_options(text: str, answer: str = "") -> list[Option]:
    """The last list of options. Numbers and bullets may be steps, so they count only if one is picked."""
    for found in (*reversed(list(_lists(text))), _inline(text)):
        lettered = "".join(option.label for option in found).lower() == "abcdefgh"[: len(found)]
        if 2 <= len(found) <= 12 and (lettered or chosen(answer, found)):
            return found
    for pattern in _ALTERNATIVES:
        for match in pattern.finditer(text[:20_000]):
            found = _separated(match)
            if found[-1].text.lower() not in _NO_OPTIONS:
                return found
    return []


def chosen(text: str, options: Sequence[Option]) -> Option | None:
    """The one option that the text names, by its words or its label. None if the two disagree."""
    named = [option for option in options if holds(text, option.name)]
    # "Dark red" names that option, and not "red" as well.
    named = [one for one in named if not any(holds(o.name, one.name) and o.name != one.name for o in named)]
    labelled = [option for option in options if option.label and _has_label(text, option.label)]
    found = {*named, *labelled}
    return found.pop() if len(found) == 1 else None


def _has_label(text: str, label: str) -> bool:
    """As in "B", "(b) estoppel" or "Option B". An "A" that opens a sentence is an article."""
    label = re.escape(label)
    alone = rf"(?i:^\W*{label}(?:\W*$|[).:]\s|\s[-–—(])|[(（]{label}[)）]|\b(?:option|choice) {label}\b)"
    within = rf"|(?<=.)(?<![A-Za-z\d]){label.upper()}(?![A-Za-z\d])" if label.isalpha() else ""
    return bool(re.search(alone + within, text.strip()))


def reversed_options(text: str, options: Sequence[Option], relabel: bool) -> str:
    """With `relabel` the labels keep their places, so that the last option becomes A."""
    result = text
    for place, option in zip(reversed(options), options, strict=True):
        start, taken_from = (place.start, option.start) if relabel else (place.mark_at, option.mark_at)
        result = result[:start] + text[taken_from : option.end] + result[place.end :]
    return result


def relabelled(options: Sequence[Option]) -> list[Option]:
    return [
        option._replace(label=other.label) for option, other in zip(options, reversed(options), strict=True)
    ]


def _lists(text: str) -> Iterator[list[Option]]:
    lines = (_LISTED.fullmatch(text, line.start(), line.end()) for line in re.finditer(r"[^\n]*\S", text))
    for listed, run in groupby(lines, bool):
        if listed:
            yield [Option(m["label"] or "", m["text"], m.start("mark"), *m.span("text")) for m in run if m]


def _inline(text: str) -> list[Option]:
    marks = list(_INLINE.finditer(text))
    options: list[Option] = []
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        rest = text[mark.end() : following.start() if following else None].partition("\n")[0]
        said = rest if following else re.split(r"[.?](?:\s|$)", rest)[0]
        said = re.sub(r"[,;.]?(?: or)?\s*$", "", said[:500])
        options.append(Option(mark["label"], said, mark.start(), mark.end(), mark.end() + len(said)))
    return options if all(option.text for option in options) else []


def _separated(match: re.Match[str]) -> list[Option]:
    options: list[Option] = []
    at = match.start()
    for item in re.split(r",? or |, ", match[0]):
        start = match.string.index(item, at)
        at = start + len(item)
        options.append(Option("", item, start, start, at))
    return options
