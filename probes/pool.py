"""Pooled probes: one in each of many sessions. Together they confirm what a model's curve only suggests."""

import time
from collections import defaultdict
from collections.abc import Iterable
from statistics import median

from msgspec import Struct

from ..core.document_kinds import ForDays, Kind
from ..core.settings import Thresholds
from ..core.store import Store
from .pooled_result import PooledResult
from .probe import Sample
from .run import ProbeRun
from .runner import Arm
from .screening import CLEAN_ARM
from .stats.verdict import judge

SMALLEST_CONTEXT = 40_000  # tokens
_SAMPLES_A_CONTROL = 2


class PooledProbe(Struct, kw_only=True):
    model: str
    effort: str | None
    context_tokens: int
    probe: str
    time: float
    tokens: int | None = None  # None for a reply that could not be used
    # The clean replies to this probe that it is set against: its baseline's, and one of the same minute.
    baseline: str = ""  # what tells that baseline from others
    clean: list[int] = []
    control: int | None = None


_POOL = Kind("pooled-probe", PooledProbe, ForDays(60))


def is_wanted(store: Store, session: str, context_tokens: int) -> bool:
    """Once in a session, and again each time that its context has doubled."""
    earlier = store.documents.list(_POOL, f"{session}\x1f").values()
    return context_tokens >= max([SMALLEST_CONTEXT, *(2 * each.context_tokens for each in earlier)])


def add_one(run: ProbeRun) -> None:
    """Asks the next probe in this session. Raises Unavailable if no baseline can be had."""
    setup = run.setup
    baseline = run.baseline()
    sampler = run.sampler()
    name = f"{baseline.key}/{baseline.created}"
    number = sum(each.baseline == name for each in setup.store.documents.list(_POOL).values())
    probe = baseline.probes[number % len(baseline.probes)]
    # One session in two has a control, and each probe gets them in turn.
    has_control = (number + number // len(baseline.probes)) % _SAMPLES_A_CONTROL == 0
    sample, *control = sampler.sample(
        [(probe, arm) for arm in (Arm(), CLEAN_ARM)[: 1 + has_control]], "probing"
    )
    if sample is None and run.runner.stopped:
        return
    pooled = PooledProbe(
        model=setup.session.model or setup.profile.model or "unknown",
        effort=setup.profile.effort,
        context_tokens=max(setup.profile.context_tokens or 0, setup.session.context_tokens or 0),
        probe=probe.id,
        time=time.time(),
        tokens=sample and sample.tokens,
        baseline=name,
        clean=[each.tokens for each in baseline.of(probe)],
        control=_tokens(control),
    )
    setup.store.documents.put(_POOL, f"{setup.session.id}\x1f{pooled.time}", pooled)


def _tokens(samples: list[Sample | None]) -> int | None:
    return next((sample.tokens for sample in samples if sample), None)


def results(stores: Iterable[Store], limits: Thresholds) -> dict[str, list[PooledResult]]:
    """By model, one for each effort."""
    groups: defaultdict[tuple[str, str | None], dict[str, PooledProbe]] = defaultdict(dict)
    for store in stores:
        for key, each in store.documents.list(_POOL).items():
            # A session counts once, by its latest probe, as its replies are not independent.
            if each.tokens is not None:
                groups[each.model, each.effort][key.partition("\x1f")[0]] = each
    found: defaultdict[str, list[PooledResult]] = defaultdict(list)
    for (model, effort), by_session in groups.items():
        found[model].append(_result(effort, list(by_session.values()), limits))
    return found


def _result(effort: str | None, pooled: list[PooledProbe], limits: Thresholds) -> PooledResult:
    latest = {f"{each.baseline}/{each.probe}": each for each in sorted(pooled, key=lambda each: each.time)}
    clean = [(stratum, tokens) for stratum, each in latest.items() for tokens in each.clean]
    context = [(f"{each.baseline}/{each.probe}", each.tokens or 0) for each in pooled]
    controls = [(f"{e.baseline}/{e.probe}", e.control) for e in pooled if e.control is not None]
    checked = judge(clean, controls, limits)
    have_moved = not 1 - limits.drift < (checked.ratio or 1) < 1 / (1 - limits.drift)
    return PooledResult(
        effort=effort,
        length=judge(controls if have_moved else [*clean, *controls], context, limits),
        sessions=len(pooled),
        context_tokens=round(median(each.context_tokens for each in pooled)),
        controls=checked,
    )
