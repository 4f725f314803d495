"""From lengths to `drift`, `steady` or `inconclusive`. The word is always read off the interval beside it."""

from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from ...core.records import Interval, Measurement, Verdict
from ...core.settings import Thresholds
from . import betting
from .lengths import Lengths, by_probe, paired
from .scan import SHORTEST_STRETCH, Stretch, short_stretches
from .shift import CONFIDENCE, Pairs, critical_value, shift

ZERO_VARIANCE = (
    "Every repeat of a probe had the same length. A cache or a temperature of 0 makes repeats one sample, "
    "so the interval is too narrow."
)
_TAIL = (1 - CONFIDENCE) / 2
_QUICK_TAIL = 0.05
# A bet's bound is for an endless run. Ours end, and spend under half of it; bench/probe_runs.py checks that.
_UNSPENT = 2
_FROM_THE_START = 128  # A drop that is there from the first sample shows by then, or is too small to matter.


class AllClear(NamedTuple):
    """What `steady` promises."""

    margin: float  # the drop that it rules out
    chance: float  # of clearing a drop of just that size
    fewest: int = SHORTEST_STRETCH  # replies. With fewer, a model that often skips thinking could be cleared.
    one_look: bool = False  # All the samples are in, so nobody stops on what they show.

    @classmethod
    def of(cls, limits: Thresholds, quick: bool = False) -> "AllClear":
        return cls(max(limits.quick_margin, limits.drift), _QUICK_TAIL) if quick else cls(limits.drift, _TAIL)


class Watch(NamedTuple):
    measurement: Measurement
    alert_at: int | None = None  # samples used when drift was first called
    onset: int | None = None  # samples before the stretch that the measurement describes
    recovered: bool = False  # the samples after that stretch are steady


def judge(
    clean: Lengths, context: Lengths, limits: Thresholds, all_clear: AllClear | None = None
) -> Measurement:
    """The sequential test. It may be asked after every reply."""
    all_clear = all_clear or AllClear.of(limits)
    pairs = Pairs(clean, context)
    if not pairs.samples:
        return Measurement()
    high = pairs.upper(betting.reach(pairs, limits.false_alarm))
    if all_clear.one_look:
        low = pairs.lower(pairs.reach_of(critical_value(all_clear.chance)))
    else:
        low = pairs.lower(betting.reach(pairs, all_clear.chance * _UNSPENT))
    if low is None or skips_more(clean, context):
        low = 0.0  # A median says nothing of the replies that do not think, so no drop is ruled out.
    elif pairs.samples < all_clear.fewest:
        low = min(low, 1 - all_clear.margin)
    is_too_few = all_clear.one_look and pairs.samples < all_clear.fewest
    interval = None if high is None or is_too_few else (low, high)
    return _measurement(pairs.ratio(), interval, pairs.samples, limits, all_clear.margin)


def watch(clean: Lengths, context: Lengths, limits: Thresholds, all_clear: AllClear | None = None) -> Watch:
    """Follows a session sample by sample, and so also finds a drop that begins late or ends again."""
    context = paired(clean, context)

    def judged(start: int, end: int | None = None, chance: float = limits.false_alarm) -> Measurement:
        return judge(clean, context[start:end], replace(limits, false_alarm=chance), all_clear)

    def matters(stretch: Stretch) -> bool:
        return judged(*stretch).verdict == "drift"

    from_the_start = [Stretch(0, end) for end in range(1, min(len(context), _FROM_THE_START) + 1)]
    scanned = short_stretches(clean, context, limits.false_alarm)
    stretches = sorted({*from_the_start, *scanned}, key=lambda stretch: (stretch.end, stretch.start))
    first = next(filter(matters, stretches), None)
    if first is None:
        return Watch(judged(0))
    last = next(filter(matters, reversed(stretches)))
    recovered = judged(last.end).verdict == "steady"
    end = None if not recovered and judged(last.start).verdict == "drift" else last.end
    found = judged(last.start, end)
    if last.start:
        # This stretch was chosen for being short, so its interval is widened where it can bear that.
        widened = judged(last.start, end, limits.false_alarm / 10)
        found = widened if widened.verdict == "drift" else found
    return Watch(found, first.end, last.start, recovered)


def measure(reference: Lengths, lengths: Lengths, limits: Thresholds, looks: int = 1) -> Measurement:
    """Two arms that are sampled alike, in a few whole rounds. For those, a fixed plan needs fewer replies."""
    found = shift(reference, lengths, critical_value(_TAIL, looks))
    if found is None:
        return Measurement()
    interval = found.interval if found.samples >= SHORTEST_STRETCH else None
    if interval and skips_more(reference, lengths):
        interval = 0.0, interval[1]
    return _measurement(found.ratio, interval, found.samples, limits, limits.drift)


def thinking_share(lengths: Lengths) -> float | None:
    return sum(tokens > 0 for _, tokens in lengths) / len(lengths) if lengths else None


def skips_more(clean: Lengths, context: Lengths) -> bool:
    """Whether a larger share of the replies in context has no thinking at all."""
    return bool(context) and (thinking_share(context) or 0) < (thinking_share(clean) or 0)


def ratios(clean: Lengths, context: Lengths) -> tuple[float, ...]:
    """Each length as a share of its probe's clean median."""
    typical = {probe: max(median(values), 1) for probe, values in by_probe(clean).items()}
    return tuple(round(tokens / typical[probe], 3) for probe, tokens in context if probe in typical)


def has_zero_variance(lengths: Lengths) -> bool:
    repeated = [values for values in by_probe(lengths).values() if len(values) > 1]
    return bool(repeated) and all(len(set(values)) == 1 for values in repeated)


def _measurement(
    ratio: float, interval: Interval | None, samples: int, limits: Thresholds, margin: float
) -> Measurement:
    """Rounded first, so that the word agrees with the very figures that are shown."""
    ratio = round(ratio, 4)
    interval = interval and (round(interval[0], 4), round(interval[1], 4))
    verdict: Verdict = "inconclusive"
    if interval and interval[1] < 1 and ratio <= 1 - limits.drift + 1e-9:
        verdict = "drift"
    elif interval and interval[0] > 1 - margin + 1e-9:
        verdict = "steady"
    return Measurement(verdict=verdict, ratio=ratio, interval=interval, samples=samples)
