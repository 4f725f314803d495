"""What still binds, of all that a user has typed: rules, decisions and open tasks, in the user's own words.

A lost rule is worse than a spare one. So a sentence that may be a rule is kept as `unsure`, and a text in a
language that we cannot read as `unread`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from ..core.sources import Source
from ..core.subject import Block
from ..core.text import sentences
from .language import is_foreign
from .runners import names
from .sentence_kinds import SentenceKind, kind_of

# task: one that the user put off. step: an open one of the agent's own to-do list.
Kind = Literal["pinned", "rule", "decision", "task", "unread", "step", "unsure"]
MOST_CHARACTERS = 3000  # given back at once
_BY_WORTH: tuple[Kind, ...] = ("pinned", "rule", "decision", "task", "unread", "step", "unsure")
_CERTAIN = (
    "The user said these earlier in this session, oldest first. They still hold, unless one was only about "
    "work that is done, or the user has since said otherwise:"
)
_TASKS = "These were still to be done, unless they have been since:"
_DOUBTFUL = "The user also said these. Keep to any preference in them, but take none as a new request:"
_LEADS: dict[Kind, str] = {"task": _TASKS, "step": _TASKS, "unsure": _DOUBTFUL}
_REMINDER = re.compile("|".join(f"{re.escape(lead)}.*" for lead in (_CERTAIN, _TASKS, _DOUBTFUL)), re.DOTALL)
_OPENING_MESSAGES = 2
_NEAR_THE_START = 200  # characters
_LONGEST = 400  # characters
_SHORTEST_UNREAD = 8
_MOST_KEPT = 200  # of each kind
_PASTE = 1200  # A longer text is mostly pasted.
_SAME_SUBJECT = 0.6  # the share of a statement's words that another must have
_NOT_TYPED = re.compile(
    rf"{_REMINDER.pattern}|```.*?(?:```|\Z)|^ *[>|$][^\n]*|\(answering: .*", re.DOTALL | re.MULTILINE
)
_LIST_MARK = re.compile(r"^(?:[-*+•]|\d+[.)])\s+")
_NEGATIVE = re.compile(
    r"\b(?:not?|never|without|avoid\w*|stop\w*|forbid\w*|prohibit\w*"
    r"|off[- ]limits|alone|unchanged|untouched)\b|n'?t\b"
)
_WORD = re.compile(r"[^\W_]+")
_FILLERS = names(
    """a an the and or but to of for with in on at by from as is are be it its this that these those i we you
    me my our your please just also so ok okay yes yeah no not never always don t dont do does must should
    can may will now any all s let use using rule rules remember ever again going forward sure make
    later afterwards still need ll"""
)


class Statement(NamedTuple):
    kind: Kind
    text: str


class _Held(NamedTuple):
    place: int
    words: frozenset[str]
    is_negative: bool


def is_reported(kind: Kind) -> bool:
    """Whether a statement of this kind is reported when it is lost. The others are only given back."""
    return kind not in ("step", "unsure")


def standing_in(typed: Iterable[str]) -> list[Statement]:
    """Oldest first. One that a later one repeats, reverses or lifts is left out."""
    by_kind: dict[Kind, dict[str, _Held]] = {kind: {} for kind in _BY_WORTH}
    for place, (sentence, kind) in enumerate(judged for text in typed for judged in _judged(text)):
        later = _Held(place, content_words(sentence), _is_negative(sentence))
        # A request takes up a task that was put off, but it overrides no rule.
        exposed = [by_kind["task"]] if kind in (None, "unsure") else by_kind.values()
        for held in exposed:
            for text in [text for text, earlier in held.items() if _ends(later, kind, earlier)]:
                del held[text]
        if kind and kind != "lifts" and later.words:
            held = by_kind[kind]
            held[sentence] = later
            if len(held) > _MOST_KEPT:
                del held[next(iter(held))]
    found = [(one.place, Statement(kind, text)) for kind in by_kind for text, one in by_kind[kind].items()]
    return [statement for _, statement in sorted(found)]


def _ends(later: _Held, kind: SentenceKind | Kind | None, earlier: _Held) -> bool:
    if kind == "lifts":
        return _is_about(earlier.words, later.words, _SAME_SUBJECT / 2)
    if kind in (None, "unsure"):
        return _is_about(earlier.words, later.words, _SAME_SUBJECT)
    reverses = later.is_negative != earlier.is_negative and later.words <= earlier.words
    return later.words == earlier.words or (reverses and _is_about(earlier.words, later.words, _SAME_SUBJECT))


def _judged(text: str) -> Iterator[tuple[str, SentenceKind | Kind | None]]:
    own = _NOT_TYPED.sub("\n", text)
    is_pasted = len(own) > _PASTE
    is_unread = is_foreign(own)
    if is_unread and not is_pasted:
        if len(own.strip()) >= _SHORTEST_UNREAD:
            yield " ".join(own.split()), "unread"
        return
    for piece in sentences(own):
        sentence = _LIST_MARK.sub("", piece)
        if len(sentence) <= _LONGEST:
            yield sentence, "unsure" if is_unread else kind_of(sentence, is_pasted)


def reminder(statements: Sequence[Statement]) -> str:
    """Word for word. Where not all fit, the surer come first, and the later before the earlier."""
    room = MOST_CHARACTERS
    kept: set[int] = set()
    for place in sorted(range(len(statements)), key=lambda n: (_BY_WORTH.index(statements[n].kind), -n)):
        if len(statements[place].text) <= room:
            room -= len(statements[place].text)
            kept.add(place)
    lists: dict[str, list[str]] = {_CERTAIN: [], _TASKS: [], _DOUBTFUL: []}
    for kind, text in (statements[place] for place in sorted(kept)):
        lists[_LEADS.get(kind, _CERTAIN)].append(f"- {text}")
    return "\n".join(line for lead, lines in lists.items() if lines for line in (lead, *lines))


def _is_about(subject: frozenset[str], words: frozenset[str], share: float) -> bool:
    return bool(subject) and len(subject & words) >= len(subject) * share


def _is_negative(text: str) -> bool:
    return bool(_NEGATIVE.search(text.lower().replace("’", "'")))


def content_words(text: str) -> frozenset[str]:
    """Cut to their stems, roughly."""
    words = (word for word in _WORD.findall(text.lower()) if word not in _FILLERS)
    return frozenset(re.sub(r"(?<=...)(?:ing|ed|es|e|s)$", "", word)[:7] for word in words)


def missing_from(blocks: Sequence[Block], statements: Sequence[Statement]) -> list[tuple[Statement, bool]]:
    """Those that the context's own texts lack, each with whether a reminder of ours holds it."""
    texts = [block for block in blocks if block.kind == "text" or block.source is Source.USER]
    reminders = [block for block in texts if _REMINDER.search(block.text)]
    own = [(block.source, _REMINDER.sub("", block.text)) for block in texts]
    # An app's summary is a message like any other, and comes first.
    openings = [text for source, text in own if source is not Source.FIXED][:_OPENING_MESSAGES]
    summaries = [text for source, text in own if source is Source.NOTES]
    summaries += [text for text in openings if "summary" in text[:_NEAR_THE_START].lower()]
    theirs = Context((text for source, text in own if source in (Source.USER, Source.FIXED)), summaries)
    ours = Context((block.text for block in reminders), ())
    return [(each, ours.holds(each.text)) for each in statements if not theirs.holds(each.text)]


class Context:
    """Texts to look for statements in."""

    def __init__(self, quoting: Iterable[str], summarising: Iterable[str]) -> None:
        """Only in the second kind does a statement count in other words."""
        summaries = list(summarising)
        self._whole = " ".join("\n".join([*quoting, *summaries]).lower().split())
        lines = (line for text in summaries for line in text.split("\n"))
        self._lines = [(content_words(line), _is_negative(line)) for line in lines if line.strip()]

    def holds(self, statement: str) -> bool:
        if " ".join(statement.lower().split()).rstrip(".!") in self._whole:
            return True
        words = content_words(statement)
        is_negative = _is_negative(statement)
        return any(
            _is_about(words, its_words, _SAME_SUBJECT) and (its_negative or not is_negative)
            for its_words, its_negative in self._lines
        )
