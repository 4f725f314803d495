"""The remedies inside a Python app, as middleware for `otel.instrument`."""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from .. import otel
from ..conversation.forms.base import EFFORT_LEVELS
from ..core.errors import InputError
from ..core.treatment import Treatment
from .compaction_plan import CompactionPlan, fold_reasoning
from .log import event
from .rules import FLAG, RULES

__all__ = ["checkpoints", "cue", "effort", "flatten", "prompt_rules", "replay", "routes"]

if TYPE_CHECKING:
    from .routing import RoutingRule


def prompt_rules(request: otel.Request) -> None:
    request.instruct(RULES)
    if request.hard is not None:
        request.instruct(f"The latest request is marked {FLAG}.")


def replay(way: Literal["field", "text"] = "field") -> Callable[[otel.Request], None]:
    """Puts the model's own reasoning back where the app dropped it. "text" is for templates that omit it."""
    return _treating(Treatment(replay=way), way, ("field", "text"))


def cue(way: Literal["open", "note"] = "note") -> Callable[[otel.Request], None]:
    """Asks for full thought in each turn. "open" begins each thought, on a server such as llama.cpp."""
    return _treating(Treatment(cue=way), way, ("open", "note"))


def effort(level: str) -> Callable[[otel.Request], None]:
    return _treating(Treatment(effort=level), level, EFFORT_LEVELS)


def flatten(request: otel.Request) -> None:
    """Sends earlier turns as one user message."""
    request.treat(Treatment(flatten=True))


def _treating(treatment: Treatment, given: str, known: tuple[str, ...]) -> Callable[[otel.Request], None]:
    if given not in known:
        raise InputError(f"expected one of {', '.join(known)}, not {given!r}")
    return lambda request: request.treat(treatment)


def checkpoints(every: int) -> Callable[[otel.Request], None]:
    """Folds the reasoning that a conversation carries into one checkpoint, once in so many calls."""
    if every < 1:
        raise InputError("checkpoints need a step count of 1 or more")

    def fold(request: otel.Request) -> None:
        if not request.step or request.step % every:
            return
        plan = CompactionPlan(tuple(fold_reasoning(request.conversation.blocks)), request.conversation.tokens)
        # Hidden reasoning cannot be folded, only lost.
        if any(change.text for change in plan.changes):
            request.replace(plan.view)
            before, after = plan.before, plan.after
            made = event(
                request.session,
                2,
                "applied",
                tokens_before=before,
                tokens_after=after,
                automatic=True,
                detail="checkpoint",
            )
            otel.report([made])

    return fold


def routes(request: otel.Request) -> None:
    """Applies routing.toml, as it is now, to calls made inside `otel.hard`."""
    if request.hard is None:
        return
    from . import routing

    path, conversation = routing.routes_file(), request.conversation
    known = _routes(str(path), path.stat().st_mtime_ns) if path.exists() else ()
    if route := routing.destination(known, conversation.model, request.hard, conversation.tokens):
        request.route(route.to)
        otel.report([event(request.session, 4, "applied", automatic=True, detail=route.describe())])


@lru_cache(maxsize=1)
def _routes(_path: str, _modified: int) -> "tuple[RoutingRule, ...]":
    from . import routing

    return routing.load()
