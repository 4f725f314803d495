"""Which of the things that stand a session's context has lost to a compaction."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..agents.registry import ADAPTERS
from ..conversation.loss_finding import loss_finding
from ..conversation.standing import Kind, is_reported, missing_from
from ..core.errors import Unavailable
from ..core.records import Finding, SessionInfo
from ..core.session import Session
from ..core.settings import Limits
from ..core.subject import Block, Said
from .standing import standing

_REMEDY = "Give them back, or have `driftscope hooks install` do so each time."


class Loss(Struct, frozen=True):
    turn: int  # of the latest compaction
    kind: Kind
    text: str
    given_back: bool  # It is in the context only because we put it there.


def said_and_context(info: SessionInfo, limits: Limits) -> tuple[Said, Sequence[Block]]:
    """Raises Unavailable."""
    if info.origin == "shim":
        from ..otel.attached import open_subject

        if (subject := open_subject(info.id, info.agent)) is None:
            raise Unavailable("only an app that is running and attached can show what was typed in it")
        with closing(subject):
            return Said(subject.typed(), []), subject.blocks()
    if info.agent not in ADAPTERS or not info.path:
        raise Unavailable("neither a transcript nor an attached app shows what was typed before a compaction")
    try:
        snapshot = ADAPTERS[info.agent].driver().snapshot(Path(info.path), info.id, limits.line_bytes)
    except (OSError, sqlite3.Error) as error:
        raise Unavailable(f"its transcript cannot be read: {error}") from error
    return Said(snapshot.typed, snapshot.todo.open_steps()), snapshot.blocks


def losses_in(session: Session, said: Said, context: Sequence[Block]) -> list[Loss]:
    """What the context lacks now, sure or not. A summary that cannot be read holds nothing."""
    if not session.compactions:
        return []
    turn = _turn_of_compaction(session)
    missing = missing_from(context, standing(session.id, said))
    return [Loss(turn, kind, text, given_back) for (kind, text), given_back in missing]


def losses_of(session: Session, limits: Limits) -> list[Loss]:
    """Those that are reported. Raises Unavailable."""
    if not session.compactions:
        return []
    losses = losses_in(session, *said_and_context(session.info, limits))
    return [loss for loss in losses if is_reported(loss.kind)]


def finding_of(session: Session, losses: Sequence[Loss], has_hooks: bool, time: float) -> Finding:
    compacted = session.compactions[-1].time
    turn = _turn_of_compaction(session)
    missing: list[Kind] = [loss.kind for loss in losses if not loss.given_back]
    given = ""
    if not missing:
        given = "driftscope gave back"
    elif has_hooks and not any(call.time > compacted for call in session.main_calls):
        given = "the hooks will give back"
    lost = missing or [loss.kind for loss in losses]
    finding = loss_finding(session.id, time, compacted, f"in turn {turn}", lost, _REMEDY, given)
    return replace(finding, data=(("turn", turn),))


def _turn_of_compaction(session: Session) -> int:
    return max(session.turn_at(session.compactions[-1].time), 1)
