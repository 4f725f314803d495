"""The verdict on a session's samples, wherever they came from."""

from statistics import median

from msgspec import Struct

from ..core.records import Interval, Verdict
from ..core.settings import Thresholds
from ..core.text import plural
from .measurements import SessionSamples
from .probe import lengths
from .quality import pair, quality, skipping_note
from .stats.lengths import by_probe
from .stats.verdict import ZERO_VARIANCE, AllClear, has_zero_variance, watch


class Review(Struct, frozen=True, kw_only=True):
    id: str
    verdict: Verdict
    ratio: float | None
    interval: Interval | None
    alert_at: int | None
    onset: int | None
    recovered: bool
    samples: int
    clean_samples: int
    accuracy: tuple[float, float] | None
    accuracy_fell: bool
    notes: list[str]


def review(session: str, series: SessionSamples, limits: Thresholds) -> Review:
    """Only probes that are hard when clean count: shorter thinking on an easy one is efficiency."""
    typical = {probe: median(values) for probe, values in by_probe(lengths(series.clean)).items()}
    hard = {probe for probe, tokens in typical.items() if tokens >= limits.hard_tokens}
    clean, context = ([s for s in arm if s.probe in hard] for arm in (series.clean, series.context))
    seen = watch(lengths(clean), lengths(context), limits, AllClear.of(limits)._replace(one_look=True))
    judged = quality(clean, context[seen.onset or 0 :], limits)
    notes: list[str] = []
    if easy := len(typical) - len(hard):
        notes.append(f"Left out {plural(easy, 'easy probe')}: under {limits.hard_tokens} tokens when clean.")
    if unpaired := sum(sample.probe not in typical for sample in series.context):
        notes.append(f"Left out {plural(unpaired, 'in-context row')} whose probe has no clean sample.")
    if 0 < (used := len({sample.probe for sample in context})) < 5:
        notes.append(
            f"This rests on {plural(used, 'hard probe')}; five or more are needed to speak of a domain."
        )
    if has_zero_variance(lengths(clean)):
        notes.append(ZERO_VARIANCE)
    if skipped := skipping_note(clean, context):
        notes.append(skipped)
    if seen.onset:
        notes.append(f"The ratio describes the drop, which began at about sample {seen.onset + 1}.")
    if seen.recovered:
        notes.append("The samples after the drop are steady again.")
    if judged.accuracy and judged.accuracy_fell:
        notes.append(
            f"Accuracy fell from {judged.accuracy.before:.0%} to {judged.accuracy.after:.0%}, confirmed."
        )
    return Review(
        id=session,
        verdict=seen.measurement.verdict,
        ratio=seen.measurement.ratio,
        interval=seen.measurement.interval,
        alert_at=seen.alert_at,
        onset=seen.onset,
        recovered=seen.recovered,
        samples=len(context),
        clean_samples=len(clean),
        accuracy=pair(judged.accuracy),
        accuracy_fell=judged.accuracy_fell,
        notes=notes,
    )
