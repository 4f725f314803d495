"""Both questions asked of a history, sharing one allowance of false alarms."""

from itertools import islice

from .changes import series_in
from .cohorts import with_known_thinking
from .curves import curve_of, long_sessions
from .history import History
from .judging import FEWEST_SESSIONS
from .results import Change, Curve, Timeline, Trends
from .timeline import timeline_of

# Of the allowance. The rest is for changes.
_CURVES_PART = 0.6
# A watcher looks again as each session arrives. Set by placebo: bench/trends.py.
_WATCHING_PART = 0.02
_MOST_MODELS = 50


def trends_of(history: History, allowance: float) -> Trends:
    """`allowance` is the chance that anything in the result is a false alarm."""
    changes: list[Change] = []
    timelines: list[Timeline] = []
    for series, part in series_in(with_known_thinking(history)):
        changes += series.changes(allowance * (1 - _CURVES_PART) * part)
        if series.model:
            timelines.append(timeline_of(series))
    return Trends(
        sessions=history.sessions,
        calls=len(history.calls),
        simulated=bool(history.stretches["simulated"].any()),
        curves=curves_of(history, allowance),
        changes=tuple(sorted(changes, key=lambda change: change.time)),
        timelines=tuple(timelines),
    )


def curves_of(history: History, allowance: float) -> tuple[Curve, ...]:
    """For the most used models. Each has a part of the allowance in proportion to its long sessions."""
    models = [(model or "", own) for model, own in islice(history.split("model"), _MOST_MODELS)]
    sizes = [long_sessions(own) for _, own in models]
    total = sum(size for size in sizes if size >= FEWEST_SESSIONS)
    curves: list[Curve] = []
    for (model, own), size in zip(models, sizes, strict=True):
        part = size / total if size >= FEWEST_SESSIONS else 1 / len(models)
        curves.append(curve_of(model, own, allowance * _CURVES_PART * part))
    return tuple(curves)


def watched_changes(history: History, allowance: float) -> list[Change]:
    """For a caller that asks again and again, and may have one false alarm in a month with this chance."""
    return [
        change
        for series, part in series_in(with_known_thinking(history))
        for change in series.changes(allowance * _WATCHING_PART * part)
    ]
