"""Passive signals. They cost nothing and cannot rule out a change of task, so they only say `suspect`."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from itertools import takewhile
from math import lgamma, log, log1p
from operator import attrgetter
from statistics import fmean, median

from msgspec.structs import replace

from .changepoint import steepest_step
from .comparison import MOST_CALLS
from .dropped_reasoning import dropped_reasoning
from .records import Call, Finding, Severity
from .session import Session
from .text import plural, short_count
from .thinking import counted, percent, thinking_of
from .trend import Fall, Trend

_RECENT_FOR_PILE_UPS = 300
RECENT_FOR_LOOPS = 40
_LOOPING = 0.5
SILENT_TURNS = 3
_RECENT_TOOL_USES = 2000
FEWEST_EDITS = 16
_READING_BAR = 3.0
_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def passive_findings(session: Session, trend: Trend | None = None) -> list[Finding]:
    falls = (trend or Trend(session)).falls
    signs = (_stopped_thinking, _piling_up, _looping, _reading_less)
    return [*_falling(session, falls), *(finding for sign in signs for finding in sign(session))]


def _finding(
    session: Session,
    kind: str,
    statement: str,
    evidence: list[str],
    samples: int,
    next_step: str,
    severity: Severity = "suspect",
    actions: tuple[str, ...] = (),
    call: Call | None = None,
) -> Finding:
    """`call` is the step to look at."""
    place = (("call", session.number_of(call)), ("turn", session.turn_at(call.time))) if call else ()
    return Finding(
        session=session.id,
        id=f"{session.id}/{kind}",
        time=session.updated,
        kind=kind,
        severity=severity,
        statement=statement,
        evidence=tuple(evidence),
        samples=samples,
        next_step=next_step,
        actions=actions,
        data=place,
        at=call.time if call else None,
    )


def _stopped_thinking(session: Session) -> Iterator[Finding]:
    """It needs fewer calls than a fall does, as the usual cause is seen too."""
    if session.info.origin != "shim":
        return
    calls = counted(session.main_calls)
    silent = list(takewhile(lambda call: not call.reasoning_tokens, reversed(calls)))
    prompts = sum(call.kind == "reply" for call in silent)
    if prompts < SILENT_TURNS or not (cause := dropped_reasoning(session)):
        return
    yield _finding(
        session,
        "stopped_thinking",
        f"The model has not thought in its last {plural(len(silent), 'call')}, over {prompts} turns",
        [cause, "A model that is shown its replies without their reasoning may imitate them."],
        len(calls),
        "See whether the work got easier; if not, a diagnosis settles it in a few short calls.",
        actions=("diagnose",),
        call=silent[-1],
    )


def _falling(session: Session, falls: list[Fall]) -> Iterator[Finding]:
    if not falls:
        return
    falls = [_with_every_call(session, fall) for fall in falls]
    fall = falls[0]
    evidence = [line for each in falls for line in _evidence(session, each)]
    evidence.append("Steps of one kind are compared, but easier work would look the same.")
    samples = len(fall.earlier) + len(fall.later)
    statement = _statement(session, fall)
    next_step = "See whether the work got easier there; if not, probe it."
    first = _start_of(session, fall)
    finding = _finding(
        session, "falling", statement, evidence, samples, next_step, actions=("probe",), call=first
    )
    yield replace(finding, data=(("measure", fall.measure), ("ratio", round(fall.ratio, 2)), *finding.data))


def _start_of(session: Session, fall: Fall) -> Call:
    """A fall by context size starts anew each time the context fills, and the latest start counts."""
    if not fall.by_context:
        return fall.later[0]
    large = sorted(fall.later, key=attrgetter("time"))
    compacted = max((one.time for one in session.compactions if one.time < large[-1].time), default=0)
    return next(call for call in large if call.time >= compacted)


def _with_every_call(session: Session, fall: Fall) -> Fall:
    """The test leaves some calls out, but the evidence should add up against the list of calls."""
    if fall.by_context:
        return fall
    calls = counted(session.main_calls[-MOST_CALLS:])
    if fall.measure == "length":
        calls = [call for call in calls if call.reasoning_tokens]
    split = calls.index(fall.later[0])
    return fall._replace(earlier=calls[:split], later=calls[split:])


def _statement(session: Session, fall: Fall) -> str:
    if fall.measure == "share":
        change = f"the agent skips thinking on {_how_often(1 - (thinking_of(fall.later).share or 0))}"
    else:
        change = f"the agent's thoughts are about {percent(1 - fall.ratio)} shorter"
    if fall.by_context:
        size = short_count(min(call.input_tokens or 0 for call in fall.later))
        return f"Above {size} of context, {change}"
    return f"Since call {session.number_of(fall.later[0]):,}, {change}"


def _how_often(share: float) -> str:
    """For example "two calls in three"."""
    if share == 1:
        return "every call"
    if share > 0.93:
        return "nearly every call"
    fraction = Fraction(share).limit_denominator(10)
    calls = "call" if fraction.numerator == 1 else "calls"
    return f"{_NUMBERS[fraction.numerator]} {calls} in {_NUMBERS[fraction.denominator]}"


def _evidence(session: Session, fall: Fall) -> list[str]:
    if fall.by_context:
        return [
            f"Below that: {_describe(fall, fall.earlier)}",
            f"Above: {_describe(fall, fall.later)}",
        ]
    first = fall.later[0]
    place = f"call {session.number_of(first):,} (turn {session.turn_at(first.time)})"
    return [f"Before: {_describe(fall, fall.earlier)}", f"From {place}: {_describe(fall, fall.later)}"]


def _describe(fall: Fall, calls: list[Call]) -> str:
    thinking = thinking_of(calls)
    sizes = [call.input_tokens for call in calls if call.input_tokens]
    context = f"context {short_count(median(sizes) if sizes else None)}"
    if fall.measure == "share":
        return f"{percent(thinking.share)} of {plural(len(calls), 'call')} think, {context}"
    mark = "~" if any(call.basis == "estimated" for call in calls) else ""
    length = f"typically {mark}{short_count(thinking.thought_tokens)} tokens"
    return f"{plural(len(calls), 'thought')}, {length}, {context}"


def _piling_up(session: Session) -> Iterator[Finding]:
    recent = counted(session.main_calls[-_RECENT_FOR_PILE_UPS:])
    counts = sorted([call.reasoning_tokens or 0 for call in recent if call.basis == "reported"])
    if len(counts) < 20:
        return
    # Short stock thoughts repeat honestly, so small counts are left alone.
    spikes = [
        (value, times)
        for value, times in Counter(counts).items()
        if times >= 5 and value >= 100 and _chance_of_spike(counts, value, times) < log(1e-6)
    ]
    if spikes:
        spikes = sorted(spikes, key=lambda spike: -spike[1])[:4]
        values = " or ".join(f"{value:,}" for value, _ in spikes)
        latest = next(call for call in reversed(recent) if call.reasoning_tokens == spikes[0][0])
        yield _finding(
            session,
            "pile_up",
            f"Thinking looks cut off: it keeps stopping at exactly {values} tokens",
            [f"{times} of {len(counts)} calls stopped at {value} tokens" for value, times in spikes],
            len(counts),
            "Check its effort and thinking budget; if you set no limit, tell the provider.",
            call=latest,
        )


def _chance_of_spike(counts: list[int], value: int, times: int) -> float:
    """The log Poisson chance of `times` equal counts, at the density of those within a fifth of it."""
    reach = value // 5
    low, high = bisect_left(counts, value - reach), bisect_right(counts, value + reach)
    # A tight cluster is denser than the window around it.
    width = min(2 * reach, counts[high - 1] - counts[low]) if high - low > times else 2 * reach
    expected = 2 * (high - low - times + 1) / max(width, 1)
    return 0.0 if expected >= times else times * log(expected) - expected - lgamma(times + 1)


def is_a_loop(call: Call) -> bool:
    return (call.repetition or 0) >= _LOOPING


def _looping(session: Session) -> Iterator[Finding]:
    seen = [call for call in session.main_calls[-RECENT_FOR_LOOPS:] if call.visibility != "hidden"]
    loops = [call for call in seen if is_a_loop(call)]
    if loops:
        yield _finding(
            session,
            "looping",
            "The agent's thinking goes round in circles",
            [
                f"In {len(loops)} of the last {plural(len(seen), 'call')} whose thinking can be read",
                *(_describe_loop(session, call) for call in loops[-4:]),
            ],
            len(seen),
            "Interrupt the agent and restate the task; if it goes on, hand off.",
            "suspect" if len(loops) > 1 else "info",
            actions=("handoff",),
            call=loops[-1],
        )


def _describe_loop(session: Session, call: Call) -> str:
    place = f"Call {session.number_of(call):,} (turn {session.turn_at(call.time)})"
    return f"{place}: {call.repetition:.0%} of the text repeats"


def _reading_less(session: Session) -> Iterator[Finding]:
    """Only a note: work moves from exploring to editing, whatever the state of the model."""
    reads = reads_before_each_edit(session)
    if len(reads) < FEWEST_EDITS:
        return
    levels = list(map(log1p, reads))
    mean = fmean(levels)
    step = steepest_step([level - mean for level in levels], [0] * len(levels), _READING_BAR)
    if step is None:
        return
    earlier = reads[: step.split]
    later = reads[step.split :]
    if fmean(later) <= fmean(earlier) / 2:
        yield _finding(
            session,
            "reading_less",
            "The agent reads less before each edit than it did at first",
            [
                f"Reads before each edit fell from {fmean(earlier):.1f} to {fmean(later):.1f}",
                f"First {len(earlier)} edits: {plural(sum(earlier), 'read')}",
                f"Last {len(later)} edits: {plural(sum(later), 'read')}",
                "This is usual as work moves from exploring to editing.",
            ],
            len(reads),
            "",
            "info",
        )


def reads_before_each_edit(session: Session) -> list[int]:
    counts: list[int] = []
    reads = 0
    for use in session.tool_uses[-_RECENT_TOOL_USES:]:
        if use.thread or use.status == "denied":
            continue
        if use.edited and use.status == "ok":
            counts.append(reads)
            reads = 0
        elif use.read or use.kind in ("read", "search"):
            reads += 1
    return counts
