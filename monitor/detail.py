"""All that is shown of one session, on the screen and by `show`."""

from itertools import groupby
from statistics import median

from msgspec import Struct

from ..audit.discipline.state import Discipline, discipline
from ..core.records import Call, Mitigation, ProbeResult
from ..core.session import Session
from ..core.surface import SourceRow, call_sources, surface, top_growers
from .rows import Row
from .sparkline import Mark, marks
from .summary import summarise


class TurnPoint(Struct, frozen=True):
    turn: int
    time: float  # of its last call
    reply_tokens: float | None  # reasoning in the first answer to the prompt
    step_tokens: float | None  # median reasoning of the tool steps
    depth: tuple[float, ...] | None  # the four proxies, a call
    sources: tuple[int, ...]


class Detail(Struct, frozen=True, kw_only=True):
    row: Row
    calls: list[tuple[int, Call]]  # with its turn
    turns: list[TurnPoint]
    marks: list[tuple[int, Mark]]  # with its turn
    surface: list[SourceRow]
    top: list[SourceRow]
    probes: list[ProbeResult]
    mitigations: list[Mitigation]
    discipline: Discipline


def detail_of(session: Session) -> Detail:
    rows = surface(session)
    ledger = discipline(session)
    row = summarise(session, ledger)
    by_turn = groupby(session.main_calls, lambda call: session.turn_at(call.time))
    return Detail(
        row=row,
        calls=[(session.turn_at(call.time), call) for call in session.calls],
        turns=[_turn_point(turn, list(calls), row) for turn, calls in by_turn],
        marks=[(session.turn_at(mark.time), mark) for mark in marks(session)],
        surface=rows,
        top=top_growers(rows),
        probes=session.probe_results,
        mitigations=session.mitigations,
        discipline=ledger,
    )


def _turn_point(turn: int, calls: list[Call], row: Row) -> TurnPoint:
    def typical(kind: str) -> float | None:
        lengths = [c.reasoning_tokens for c in calls if c.kind == kind and c.reasoning_tokens is not None]
        return median(lengths) if lengths else None

    depths = [
        (d.hypotheses, d.self_checks, d.abandoned, d.references)
        for call in calls
        if (d := call.depth) and call.visibility == row.visibility
    ]
    depth = tuple(sum(column) / len(depths) for column in zip(*depths, strict=True)) or None
    return TurnPoint(turn, calls[-1].time, typical("reply"), typical("step"), depth, call_sources(calls[-1]))
