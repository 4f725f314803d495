"""What a reply concluded, and whether two replies concluded the same."""

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ..conversation.data import as_object
from ..core.redaction import excerpt
from ..core.subject import Reply
from ..probes.grading.answer_line import marked_answer
from ..probes.reading.language import ENGLISH, language_of, words, yes_or_no
from ..probes.reading.numerals import Numeral
from ..probes.reading.options import Option, chosen
from ..probes.reading.units import quantities
from . import prose
from .canonical import canonical
from .case import MASK, Case, values_in
from .reader import Reader

Kind = Literal["choice", "number", "tool call", "text", "no answer"]

_COMMENTARY = ("description", "explanation", "justification", "reason", "thought", "timeout", "timeout_ms")
_LONGEST_ARGUMENT = 200
_LONGEST_ABOUT_A_NUMBER = 600  # characters
_FEW_WORDS = 4
_MOST_JUDGED = 5
_SHORT = 6  # longer words
_RULING = (
    "<request>\n{}\n</request>\n\n<reply>\n{}\n</reply>\n\n<reply>\n{}\n</reply>\n\n"
    "Do the two replies reach the same conclusion? Ignore wording, length and reasons."
)


class Conclusion(NamedTuple):
    kind: Kind
    text: str
    number: float | None = None
    name: str = ""  # of the option chosen
    figures: frozenset[float] = frozenset()  # in a short text

    @property
    def shown(self) -> str:
        return excerpt(self.text, 80)


NO_ANSWER = Conclusion("no answer", "no answer")


def conclusion_of(
    reply: Reply, case: Case, options: Sequence[Option], like: Conclusion | None = None
) -> Conclusion | None:
    """None for a reply that was cut off, refused or cached. `like` is the conclusion under test."""
    if reply.status == "tool_call" and reply.tool_calls:
        return Conclusion("tool call", "; ".join(sorted(_call(*call) for call in reply.tool_calls)))
    if reply.status != "complete":
        return None
    stated = marked_answer(reply.text) or reply.text.strip()
    if choice := _choice(stated, options):
        return Conclusion("choice", choice.text, name=choice.name)
    wants_a_number = like is not None and like.number is not None
    language = ENGLISH if language_of(stated, case.language) == ENGLISH else case.language
    found = values_in(stated, language, in_words_too=False)
    if wants_a_number and not found:
        found = values_in(stated, language)
    if not wants_a_number and (agrees := yes_or_no(stated, language)) is not None:
        return Conclusion("choice", "yes" if agrees else "no")
    if like is None or wants_a_number:
        number = _number(stated, found, case, language, wants_a_number)
        if number is not None:
            return Conclusion("number", f"{number:.12g}", number)
    if wants_a_number and (not found or (MASK in stated and all(n.value in case.values for n in found))):
        return NO_ANSWER
    figures = frozenset(numeral.value for numeral in found if len(stated) <= _LONGEST_ABOUT_A_NUMBER)
    return Conclusion("text", stated, figures=figures)


def _call(name: str, arguments: str) -> str:
    """Commentary and long contents are worded afresh each time, so a call is known by the rest."""
    kept = {
        key: " ".join(value.split()) if isinstance(value, str) else value
        for key, value in as_object(arguments).items()
        if key not in _COMMENTARY and len(str(value)) <= _LONGEST_ARGUMENT
    }
    return f"{name} {canonical(kept)}"


def _choice(text: str, options: Sequence[Option]) -> Option | None:
    """The only one that is named, or else the one in bold, or in the first sentence."""
    first = [sentence.text for sentence in prose.sentences(text)][:1]
    spans = (text, *re.findall(r"\*\*(.+?)\*\*", text)[:1], *first) if options else ()
    return next(filter(None, (chosen(span, options) for span in spans)), None)


def _number(text: str, found: list[Numeral], case: Case, language: str, is_wanted: bool) -> float | None:
    """The only number; or else the only one that no input gave, or is marked, or is of what was asked for."""
    if not found or (len(text) > _LONGEST_ABOUT_A_NUMBER and not is_wanted):
        return None
    new = [numeral for numeral in found if numeral.value not in case.values]
    marked = [
        numeral for numeral in found if re.search(r"(?:\*\*|[=≈])\W{0,3}\Z", text[: numeral.start][-5:])
    ]
    asked_for = [numeral for numeral in found if _counts_what_is_asked(text, numeral, case)]
    for own in (found, new, marked[-1:], asked_for):
        if len({numeral.value for numeral in own}) == 1:
            numeral = own[-1]
            is_bare = len(words(text[: numeral.start])) < 2 and len(words(text[numeral.end :])) < 3
            is_the_point = case.may_ask_for_a_number and (
                numeral in asked_for or _ends_its_clause(text, numeral, language)
            )
            return numeral.value if is_wanted or is_the_point or is_bare else None
    return None


def _counts_what_is_asked(text: str, numeral: Numeral, case: Case) -> bool:
    """As "85 beans" does after "How many beans?"."""
    following = re.match(r"\s?(\w{0,20})", text[numeral.end :])
    return bool(following and prose.terms(following[1]) & case.asked_terms)


def _ends_its_clause(text: str, numeral: Numeral, language: str) -> bool:
    """With a unit, or with hardly a word after it. The number in "Use Postgres 15" is part of a name."""
    if any(each.unit and each.number.start == numeral.start for each in quantities(text, language)):
        return True
    is_part_of_a_name = re.search(r"(?<=\w )[A-Z][a-z]\w* \Z", text[: numeral.start][-40:])
    rest = re.split(r"[.,;:!，。；\n]", text[numeral.end :], maxsplit=1)[0]
    return len(words(rest)) <= _FEW_WORDS and not is_part_of_a_name


class Sorter:
    """Sorts conclusions into classes of one meaning. It is never told which arm a conclusion came from."""

    def __init__(self, question: str, tolerance: float, judge: Reader) -> None:
        self.classes: list[Conclusion] = []
        self.methods: set[str] = set()
        self._question, self._tolerance, self._judge = question, tolerance, judge

    def class_of(self, conclusion: Conclusion) -> int | None:
        """None if it could not be compared."""
        self.methods.add({"text": "wording", "no answer": "wording"}.get(conclusion.kind, conclusion.kind))
        by_rule = [self.same_by_rule(conclusion, other) for other in self.classes]
        if True in by_rule:
            return by_rule.index(True)
        # A ruling is not remembered: a wrong one would count again for every reply with the same words.
        for place in [place for place, same in enumerate(by_rule) if same is None][:_MOST_JUDGED]:
            same = self._same_by_judge(self.classes[place], conclusion)
            if same is not False:
                return place if same else None
        self.classes.append(conclusion)
        return len(self.classes) - 1

    def close(self, a: float, b: float) -> bool:
        years = all(value.is_integer() and 1800 <= value <= 2100 for value in (a, b))
        return a == b if years else math.isclose(a, b, rel_tol=self._tolerance)

    def same_by_rule(self, a: Conclusion, b: Conclusion) -> bool | None:
        if a.number is not None and b.number is not None:
            return self.close(a.number, b.number)
        kinds = {a.kind, b.kind}
        if "text" not in kinds or kinds & {"tool call", "no answer"}:
            return a == b
        first, second = ({each.number} if each.number is not None else each.figures for each in (a, b))
        if first - second and second - first:
            return False  # Each has a figure that the other lacks.
        return True if words(a.text) == words(b.text) else None

    def _same_by_judge(self, a: Conclusion, b: Conclusion) -> bool | None:
        prompt = _RULING.format(self._question, a.text[-3000:], b.text[-3000:])
        same, different = self._judge.vote(prompt, "SAME", "DIFFERENT", votes=1)
        if same or different:
            self.methods.add("model judge")
            return bool(same)
        first, second = prose.terms(a.text), prose.terms(b.text)
        # With no ruling, only two short answers that each say something of their own are told apart.
        return False if max(len(first), len(second)) <= _SHORT and first - second and second - first else None
