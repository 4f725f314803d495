"""Trends in plain words, for the command, the screen, the page and alerts alike."""

from collections.abc import Iterable

from ...core.findings import with_interval
from ...core.text import plural, short_count
from ...probes.pooled_result import PooledResult
from ..incidents.record import when
from .results import (
    FEWEST_A_SIDE,
    Cause,
    Change,
    Comparison,
    Curve,
    Difference,
    Effect,
    Estimate,
    Measure,
    Outcome,
    Timeline,
    Trends,
)
from .sums import OPENING_CALLS

LIMITS = (
    "These are associations. Later work in a session may simply be easier, and other days bring other tasks. "
    "Probes can confirm a cause."
)
MEASURE_NAMES: dict[Measure, str] = {
    "thinking": "Thinking tokens a call",
    "share": "Share of calls that think",
    "length": "Length of a typical thought",
}
_LESS = {
    "thinking": "thinks {} less",
    "share": "thinks on {} fewer calls",
    "length": "has {} shorter thoughts",
}
_MORE = {
    "thinking": "thinks {} times as much",
    "share": "thinks {} times as often",
    "length": "has thoughts {} times as long",
}
_FOURFOLD = "at four times the context"
_ALWAYS_LISTED = 3
_CAUSE_NAMES = {
    "version": "CLI version",
    "model": "served model",
    "project": "the mix of projects",
    "context": "usual context",
    "counting": "the way of counting",
}


def day(time: float) -> str:
    return when(time).partition(" ")[0]


def figure(estimate: Estimate) -> str:
    """For example "0.66 (0.53 to 0.81)"."""
    if estimate.ratio is None or estimate.interval is None:
        return "unknown"
    low, high = map(_number, estimate.interval)
    return f"{_number(estimate.ratio)} ({low} to {high})"


def _number(ratio: float) -> str:
    if ratio < 0.005:
        return "<0.01"
    if ratio >= 100:
        return ">99"
    return f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}"


def how_much(measure: Measure, estimate: Estimate, estimated: bool) -> str:
    """For example "thinks ~34% less (19% to 47%)"."""
    ratio = estimate.ratio or 1
    low, high = estimate.interval or (1, 1)
    mark = "~" if estimated and measure != "share" else ""
    if ratio < 1:
        return f"{_LESS[measure].format(f'{mark}{1 - ratio:.0%}')} ({1 - high:.0%} to {1 - low:.0%})"
    return f"{_MORE[measure].format(mark + _number(ratio))} ({_number(low)} to {_number(high)})"


def _finding(effect: Curve | Difference) -> str:
    return how_much(effect.measure, effect.stated, effect.estimated)


def curve_sentence(curve: Curve) -> str:
    """What follows the model's name."""
    sessions = plural(curve.sessions, "simulated session" if curve.simulated else "session")
    if curve.moves:
        return f"{sessions} suggest that it {_finding(curve)} {_FOURFOLD}.{_resting(curve.rests_on)}"
    if curve.verdict == "flat":
        return f"{sessions} suggest that it thinks as much {_FOURFOLD}, to within 20%."
    if not curve.counted_calls:
        return f"Its thinking is not reported in {sessions}."
    if curve.more_sessions is None:
        return f"No thinking was seen in {sessions}."
    if curve.thinking.ratio is None:
        needed = f"about {curve.more_sessions} more that go well past {OPENING_CALLS} calls"
        return f"Too little to tell from {sessions}; it would take {needed}."
    needed = f"it would take about {curve.more_sessions:,} more"
    for measure in ("thinking", "share"):
        if (estimate := getattr(curve, measure)).direction:
            hint = how_much(measure, estimate, curve.estimated)
            return f"Unconfirmed: in {sessions} it {hint} {_FOURFOLD}; {needed}."
    return f"Too noisy to tell from {sessions}; {needed}."


def curve_sentences(trends: Trends) -> list[tuple[Curve | None, str]]:
    """A sentence for each model, but one for all those that are little used and have no estimate."""
    little_used = [c for c in trends.curves[_ALWAYS_LISTED:] if c.thinking.ratio is None]
    sentences: list[tuple[Curve | None, str]] = [
        (curve, f"{curve.model}: {curve_sentence(curve)}")
        for curve in trends.curves
        if curve not in little_used
    ]
    if little_used:
        models = ", ".join(f"{curve.model} ({curve.sessions:,})" for curve in little_used)
        sentences.append((None, f"Too few long sessions that think, to tell for: {models}."))
    return sentences


def _resting(rests_on: tuple[str, ...]) -> str:
    return f" This rests on {', and on '.join(rests_on)}." if rests_on else ""


def _probes_sentence(pooled: PooledResult) -> str:
    length = pooled.length
    outcome = {"drift": "confirm a fall", "steady": "rule out drift", "inconclusive": "cannot tell yet"}
    effort = f" at effort {pooled.effort}" if pooled.effort else ""
    sentence = (
        f"Probes in {plural(pooled.sessions, 'session')} of ~{short_count(pooled.context_tokens)} tokens"
        f"{effort} {outcome[length.verdict]}: {with_interval(length)} of a fresh session's thinking"
    )
    if pooled.controls.verdict == "drift":
        sentence += f". Fresh sessions too have fallen, to {with_interval(pooled.controls)} of the baseline"
    return sentence


def curve_details(curve: Curve, only_notable: bool = False) -> list[str]:
    """The figures behind the sentence, or only the further ones that rise or fall. None that is unknown."""
    effects = {f"At effort {effort}": effect for effort, effect in curve.efforts.items()}
    effects["After a compaction"] = curve.compaction
    if only_notable:
        effects = {name: effect for name, effect in effects.items() if effect.moves}
    else:
        effects = {
            "At four times the context": curve,
            "With the first ten calls too": curve.with_opening,
        } | effects
    lines = [*map(_probes_sentence, curve.probes)]
    lines += [f"{name}: {_figures(effect)}" for name, effect in effects.items() if effect.thinking.ratio]
    for outcome in curve.outcomes:
        moves = {outcome.verdict, outcome.compaction_verdict} & {"falls", "rises"}
        if (figures := _outcome_figures(outcome)) and (moves or not only_notable):
            lines.append(f"{outcome_name(outcome)}: {figures}")
    return lines


def curves_table(trends: Trends) -> tuple[list[str], list[list[str | int]]]:
    """The headings and rows of the models that have an estimate."""
    headings = ["Model", "Sessions", "Thinking", "Share that think", "With first ten calls", "Verdict"]
    rows: list[list[str | int]] = [
        [
            curve.model + (" (estimated)" if curve.estimated else ""),
            curve.sessions,
            *map(figure, (curve.thinking, curve.share, curve.with_opening.thinking)),
            curve.verdict,
        ]
        for curve in trends.curves
        if curve.with_opening.thinking.ratio is not None
    ]
    return headings, rows


def outcome_name(outcome: Outcome) -> str:
    return f"Score of {outcome.name}" if outcome.evaluation else outcome.name.capitalize()


def _figures(effect: Effect) -> str:
    measures = (
        f"thinking {figure(effect.thinking)}, share {figure(effect.share)}, length {figure(effect.length)}"
    )
    return f"{measures}; {plural(effect.thinking.sessions, 'session')}{_verdict(effect.verdict)}"


def _verdict(verdict: str) -> str:
    return "" if verdict == "unknown" else f"; {verdict}"


def _outcome_figures(outcome: Outcome) -> str:
    parts = (
        (outcome.estimate, _FOURFOLD, outcome.verdict),
        (outcome.compaction, "after a compaction", outcome.compaction_verdict),
    )
    return ". ".join(
        f"{figure(estimate)} {where}; {plural(estimate.sessions, 'session')}{_verdict(verdict)}"
        for estimate, where, verdict in parts
        if estimate.ratio is not None
    )


def cause_text(cause: Cause) -> str:
    name = _CAUSE_NAMES.get(cause.kind, cause.kind)
    if cause.before is None and cause.after is None:
        return name
    return f"{name} {cause.after or 'unset'} (was {cause.before or 'unset'})"


def change_title(change: Change) -> str:
    subject = f"{change.agent} with {change.model}" if change.agent else change.model
    return f"{_sessions(change)} suggest that {subject} {_finding(change)}"


def what_changed(change: Change) -> str:
    if not change.causes:
        return "Nothing else that is recorded changed then."
    return f"What changed then: {'; '.join(map(cause_text, change.causes))}."


def change_sentence(change: Change) -> str:
    ending = " It has since gone back." if change.over else ""
    start = when(change.time)
    return f"From {start}, {change_title(change)}. {what_changed(change)}{_resting(change.rests_on)}{ending}"


def no_change(timelines: Iterable[Timeline]) -> str:
    if any(timeline.sessions >= 2 * FEWEST_A_SIDE for timeline in timelines):
        return "No change over time was found, which does not rule one out."
    return f"Too few sessions to look for a change over time: that takes {2 * FEWEST_A_SIDE} of one model."


def brief_change(change: Change) -> str:
    """What follows the model's sentence."""
    served = change.cause("model")
    against = f", against {served.before}" if served and served.before else ""
    return f"Since {day(change.time)} it {_finding(change)}{against}."


def difference_details(difference: Difference) -> list[str]:
    measures = (f"{name}: {figure(getattr(difference, measure))}" for measure, name in MEASURE_NAMES.items())
    return [*measures, "Sessions: {:,} before, {:,} after".format(*difference.sessions)]


def comparison_sentence(comparison: Comparison) -> str:
    difference = comparison.difference
    new = f"{comparison.key} {comparison.new}"
    old = f"{comparison.key} {comparison.old}"
    if difference.moves:
        found = f"{_sessions(difference)} suggest that {new} {_finding(difference)}"
        return f"{found} against {old}.{_resting(difference.rests_on)}"
    if comparison.verdict == "steady":
        return f"{_sessions(difference)} suggest that {new} thinks no less than {old}, to within 20%."
    if not difference.sessions[1]:
        return f"No session has {new} yet."
    more = f"; it would take about {comparison.more_sessions:,} more" if comparison.more_sessions else ""
    return f"{_sessions(difference)} cannot tell {new} from {old}{more}."


def _sessions(difference: Difference) -> str:
    return plural(sum(difference.sessions), "simulated session" if difference.simulated else "session")
