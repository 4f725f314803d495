"""Evaluation scores, and the calls that they judge. A score may arrive before its call, or long after."""

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ...conversation.data import MOST_TOKENS
from ...core.records import Call, Evaluation, Event
from .. import attributes as names
from .linking import REMEMBERED, Linker
from .values import INHERITED_SESSION, NAMED_SESSION, TRACE_SESSION, BoundedDict, text
from .wire import Span

if TYPE_CHECKING:
    from ...core.store import Store

NAME = "gen_ai.evaluation.name"
_VALUE = "gen_ai.evaluation.score.value"
_LABEL = "gen_ai.evaluation.score.label"
_LABEL_SCORES = {"pass": 1, "correct": 1, "relevant": 1, "fail": 0, "incorrect": 0, "not_relevant": 0}
_MOST_WAITING_A_CALL = 20


class Evaluations:
    """Each is stored at once, and given again with a better claim when its call is known."""

    def __init__(self, linker: Linker) -> None:
        self._linker = linker
        self._waiting: BoundedDict[str, list[Evaluation]] = BoundedDict(
            REMEMBERED
        )  # by what names their call

    def of(self, span: Span, session: str | None) -> Evaluation | None:
        """Of a span or log record that has `NAME`. None if it has no score, or judges nothing."""
        name = text(span.attributes, (NAME,))
        score = _score(span.attributes)
        response_id = text(span.attributes, (names.RESPONSE_ID,))
        # An event lies within the span that it judges, and an evaluator's own span under it.
        own = span.is_log or self._linker.call_of(None, span.trace_id, span.span_id) is not None
        judged_span = span.span_id if own else span.parent_id
        place = f"{span.trace_id}/{judged_span}" if span.trace_id and judged_span else None
        subject = response_id or place or session
        if name is None or score is None or subject is None:
            return None
        evaluation = Evaluation(
            session=session or span.trace_id or subject,
            id=f"{subject}/{place}/{span.start}/{name}",
            time=span.start,
            claim=INHERITED_SESSION if session else TRACE_SESSION,
            name=name,
            score=score,
            call=response_id or place,
        )
        if call := self._linker.call_of(response_id, span.trace_id, judged_span):
            return _attached(evaluation, call)
        for key in filter(None, (response_id, place)):
            waiting = self._waiting.keep(key, self._waiting.get(key, []))
            waiting[:] = [*waiting[-_MOST_WAITING_A_CALL:], evaluation]
        return evaluation

    def waiting_for(self, calls: Iterable[Call]) -> Iterator[Evaluation]:
        if not self._waiting:
            return
        for call in calls:
            for key in (call.id, f"{call.trace_id}/{call.span_id}"):
                yield from (_attached(evaluation, call) for evaluation in self._waiting.get(key, ()))


def with_stored_calls(store: "Store", events: list[Event]) -> list[Event]:
    """Attaches the evaluations of calls that the receiver no longer remembers."""
    loose = [event for event in events if type(event) is Evaluation and event.claim > NAMED_SESSION]
    if not loose:
        return events
    stored = store.events.find([f"Call:{evaluation.call}" for evaluation in loose])
    attached: list[Event] = []
    for evaluation in loose:
        if (found := stored.get(f"Call:{evaluation.call}")) and isinstance(found.event, Call):
            attached.append(_attached(evaluation, found.event))
    return events + attached


def _attached(evaluation: Evaluation, call: Call) -> Evaluation:
    return replace(evaluation, session=call.session, claim=NAMED_SESSION, call=call.id)


def _score(attributes: dict[str, Any]) -> float | None:
    """Trends are ratios, so a scale that goes below zero is of no use."""
    value = attributes.get(_VALUE)
    if type(value) in (int, float, bool) and value is not None:
        return float(value) if math.isfinite(value) and 0 <= value <= MOST_TOKENS else None
    return _LABEL_SCORES.get(str(attributes.get(_LABEL)).lower())
