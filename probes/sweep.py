"""Probes several prefixes of one context, to find the size at which drift sets in."""

from itertools import accumulate

from ..core.errors import Unavailable
from ..core.subject import View
from . import horizon
from .compare import Comparison
from .cost import view_tokens
from .floor import SHORT_ARM
from .run import ProbeRun, ProbeSetup
from .runner import Arm
from .screening import CLEAN_ARM

_SHARES = (1 / 8, 1 / 4, 1 / 2)
_MOST_ROUNDS = 4


def plan_sweep(setup: ProbeSetup) -> tuple[str, ...]:
    """What a sweep would do and cost, for the user to agree to."""
    calls = _rounds(setup) * setup.probing.count
    sizes = [_size(setup, arm) for arm in _prefixes(setup).values()]
    estimate = setup.estimate(round(calls * sum(sizes) / max(*sizes, 1)), 2 * calls)
    what = f"Up to {calls} probes at each of {len(sizes)} sizes, priced above as calls of the full size."
    return (*estimate.lines(), what, *setup.describe())


def sweep(run: ProbeRun) -> horizon.Horizon:
    """Adds a point for each size to the model's stored horizon, and returns that."""
    setup = run.setup
    prefixes = _prefixes(setup)

    def decided(comparison: Comparison) -> bool:
        return all(comparison.measure(name, "short").verdict != "inconclusive" for name in prefixes)

    arms = {"clean": CLEAN_ARM, "short": SHORT_ARM, **prefixes}
    comparison = run.compare(arms, "probing several sizes", decided, _rounds(setup))
    points = [
        horizon.Point(max(_size(setup, arm), 1), comparison.measure(name, "short"))
        for name, arm in prefixes.items()
        if comparison.samples[name]
    ]
    floor = comparison.measure("short", "clean")
    return horizon.record(
        setup.store,
        setup.thresholds,
        setup.profile.model or "unknown",
        setup.match.probe_set.domain,
        setup.profile.effort,
        points,
        floor if floor.samples else None,
        setup.profile.server,
    )


def _rounds(setup: ProbeSetup) -> int:
    return min(max(setup.probing.max_samples // setup.probing.count, 1), _MOST_ROUNDS)


def _size(setup: ProbeSetup, arm: Arm) -> int:
    return view_tokens(setup.subject, setup.profile, arm.view)


def _prefixes(setup: ProbeSetup) -> dict[str, Arm]:
    setup.subject.require("edit")
    blocks = [block for block in setup.subject.blocks() if block.role != "system"]
    if not blocks:
        raise Unavailable("the context is empty, so it has no sizes to compare")
    before = [0, *accumulate(block.tokens for block in blocks)]
    cuts = {
        next((b.index for b, size in zip(blocks, before, strict=False) if size >= share * before[-1]), None)
        for share in _SHARES
    }
    ordered = [*sorted(cut for cut in cuts if cut), None]
    return {f"until {cut}": Arm(view=View(until=cut)) for cut in ordered}
