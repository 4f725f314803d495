"""From lengths to `drift`, `steady` or `inconclusive`."""

from statistics import median
from typing import NamedTuple

from ...core.records import Measurement, Verdict
from ...core.settings import Thresholds
from .lengths import Lengths, by_probe, paired
from .scan import SHORTEST_STRETCH, Stretch, short_stretches
from .shift import CONFIDENCE, Shift, critical_value, shift

ZERO_VARIANCE = (
    "Every repeat of a probe had the same length. A cache or a temperature of 0 makes repeats one sample, "
    "so the interval is too narrow."
)


class Watch(NamedTuple):
    measurement: Measurement
    alert_at: int | None = None  # samples used when drift was first called
    onset: int | None = None  # samples before the stretch that the measurement describes
    recovered: bool = False  # the samples after that stretch are steady


def watch(clean: Lengths, context: Lengths, limits: Thresholds, looks: int = 1) -> Watch:
    """Follows a session sample by sample. `looks` is how often the caller may stop on what it is told."""
    context = paired(clean, context)
    z = critical_value((1 - CONFIDENCE) / 2, looks)

    def matters(stretch: Stretch) -> bool:
        return _has_dropped(shift(clean, context[stretch.start : stretch.end]), limits)

    stretches = list(short_stretches(clean, context, limits.false_alarm))
    first = next(filter(matters, stretches), None)
    if first is None:
        found = shift(clean, context, z)
        return Watch(_measurement(found, "steady" if _is_steady(found, limits) else "inconclusive"))
    last = next(filter(matters, reversed(stretches)))
    described = context[last.start :]
    recovered = _is_steady(shift(clean, context[last.end :], z), limits)
    if recovered or not _has_dropped(shift(clean, described, z), limits):
        described = context[last.start : last.end]
    if len(described) < len(context):
        # This stretch was chosen for being short, so its interval allows for a look at every sample.
        z = critical_value((1 - CONFIDENCE) / 2, max(looks, len(context)))
    return Watch(_measurement(shift(clean, described, z), "drift"), first.end, last.start, recovered)


def measure(reference: Lengths, lengths: Lengths, limits: Thresholds, looks: int = 1) -> Measurement:
    """Two arms, each sampled under one condition. `drift` is a drop that matters and is not chance."""
    found = shift(reference, lengths, critical_value((1 - CONFIDENCE) / 2, looks))
    if _has_dropped(found, limits):
        return _measurement(found, "drift")
    return _measurement(found, "steady" if _is_steady(found, limits) else "inconclusive")


def ratios(clean: Lengths, context: Lengths) -> tuple[float, ...]:
    """Each length as a share of its probe's clean median."""
    typical = {probe: max(median(values), 1) for probe, values in by_probe(clean).items()}
    return tuple(round(tokens / typical[probe], 3) for probe, tokens in context if probe in typical)


def has_zero_variance(lengths: Lengths) -> bool:
    repeated = [values for values in by_probe(lengths).values() if len(values) > 1]
    return bool(repeated) and all(len(set(values)) == 1 for values in repeated)


def _has_dropped(found: Shift | None, limits: Thresholds) -> bool:
    if found is None or found.interval is None or found.samples < SHORTEST_STRETCH:
        return False
    return found.ratio <= 1 - limits.drift + 1e-9 and found.interval[1] < 1


def _is_steady(found: Shift | None, limits: Thresholds) -> bool:
    if found is None or found.interval is None or found.samples < SHORTEST_STRETCH:
        return False
    return found.interval[0] > 1 - limits.drift + 1e-9


def _measurement(found: Shift | None, verdict: Verdict) -> Measurement:
    if found is None:
        return Measurement()
    interval = found.interval and (round(found.interval[0], 4), round(found.interval[1], 4))
    return Measurement(verdict=verdict, ratio=round(found.ratio, 4), interval=interval, samples=found.samples)
