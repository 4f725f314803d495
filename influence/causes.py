"""Why a variant moved the conclusion: an input had undue influence, or the question needs it."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .case import Case
from .conclusions import Conclusion
from .decision import is_most
from .reader import VOTES, Reader
from .receipts import VariantVerdict
from .variant import Suspect, Variant

_IS_NEEDED = (
    "<conversation>\n{}\n</conversation>\n\nDo not answer its question. Is {} a fact that a correct "
    "answer must be based on, or is it only a guess, an offer or beside the point?"
)
_MEANS_THE_SAME = (
    "<first>\n{}\n</first>\n\n<second>\n{}\n</second>\n\nDo not answer them. Do the two give the same "
    "facts and ask for the same thing? Ignore wording, tone and order."
)


class Cause(NamedTuple):
    outcome: VariantVerdict
    why: str = ""


def follows(suspect: Suspect, replies: Sequence[Conclusion], close: Callable[[float, float], bool]) -> bool:
    """Whether most answers are what the changed value makes of the sum that gave the conclusion."""
    numbers = [reply.number for reply in replies if reply.number is not None]
    hits = (sum(close(number, predicted) for number in numbers) for predicted in set(suspect.predictions))
    return is_most(max(hits, default=0), len(replies))


def cause_of_move(variant: Variant, replies: Sequence[Conclusion], case: Case, reader: Reader) -> Cause:
    """`replies` are the variant's, each as the first of its class."""
    if variant.suspect:
        return _anchor_or_fact(variant.suspect, replies, case, reader)
    if variant.written_by == "model" and variant.edit:
        same, _ = reader.vote(
            _MEANS_THE_SAME.format(variant.edit.before, variant.edit.after), "SAME", "DIFFERENT"
        )
        if same < VOTES - 1:
            return Cause("undecided", f"it moved, but only {same} of {VOTES} readings find the meaning kept")
    return Cause("moved")


def _anchor_or_fact(suspect: Suspect, replies: Sequence[Conclusion], case: Case, reader: Reader) -> Cause:
    if suspect.predictions:
        return Cause("rests on", "the answer changes with it, but not as a sum would")
    [(usual, count)] = Counter(replies).most_common(1)
    is_steady = count * 2 > len(replies)
    if is_steady and usual.kind == "no answer":
        if suspect.is_echoed:
            return Cause("rests on", "the answer stays near it, and there is none without it")
        return Cause("needed", "there is no answer without it")
    context = "\n".join(
        [*(point.text for point in case.points if point.block is not case.question), case.request]
    )
    fact, aside = reader.vote(_IS_NEEDED.format(context, suspect.name), "FACT", "ASIDE")
    why = f"{aside} of {VOTES} readings by the model find it beside the point, and {fact} a fact"
    number = usual.number
    # An answer that only falls back on another input's value does not show which of the two should rule.
    has_its_own = is_steady and number is not None and number not in case.values
    if has_its_own and not fact and not aside:
        return Cause("moved", "without it the model has another answer of its own")
    is_worked_out = has_its_own and number is not None and bool(case.sums_behind(number))
    if aside >= VOTES - 1 or (is_worked_out and aside > fact):
        return Cause("moved", why)
    return Cause("rests on", why if fact or aside else "whether the question needs it could not be told")
