"""Passive signals. They cost nothing and cannot rule out a change of task, so they only say `suspect`."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from math import lgamma, log, log1p
from statistics import median

from .changepoint import steepest_fall
from .records import Call, Finding, Severity
from .session import Session
from .text import plural, short_count
from .trend import counted_calls, falling_trend

PROBE_NEXT = "Probe it to find out: press p, or run `driftscope probe`."
_RECENT_FOR_PILE_UPS = 300
_RECENT_FOR_LOOPS = 40
_LOOPING = 0.5


def passive_findings(session: Session) -> list[Finding]:
    return [
        finding for signal in (_falling, _piling_up, _looping, _reading_less) for finding in signal(session)
    ]


def _finding(
    session: Session,
    kind: str,
    statement: str,
    evidence: list[str],
    samples: int,
    next_step: str,
    severity: Severity = "suspect",
) -> Finding:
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
    )


def _falling(session: Session) -> Iterator[Finding]:
    trend = falling_trend(session)
    if trend is None:
        return
    if trend.by_context:
        where, sides = "in larger contexts", ("Smaller", "Larger")
    else:
        where, sides = f"since about turn {session.turn_at(trend.later[0].time)}", ("Before", "Since")
    evidence = [f"{sides[0]}: {_describe(trend.earlier)}", f"{sides[1]}: {_describe(trend.later)}"]
    evidence.append("Like calls are compared with like, but easier work would look the same.")
    statement = f"Reasoning is down ~{1 - trend.ratio:.0%} {where}"
    yield _finding(session, "falling", statement, evidence, len(trend.earlier + trend.later), PROBE_NEXT)


def _describe(calls: list[Call]) -> str:
    mark = "~" if any(call.basis == "estimated" for call in calls) else ""
    sizes = [call.input_tokens for call in calls if call.input_tokens]
    return (
        f"median {mark}{short_count(median(call.reasoning_tokens or 0 for call in calls))} tokens over "
        f"{plural(len(calls), 'call')}, at a context of {short_count(median(sizes) if sizes else None)}"
    )


def _piling_up(session: Session) -> Iterator[Finding]:
    recent = counted_calls(session)[-_RECENT_FOR_PILE_UPS:]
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
        yield _finding(
            session,
            "pile_up",
            f"Reasoning counts pile up at exactly {', '.join(str(value) for value, _ in spikes)}",
            [f"{times} of {len(counts)} calls stopped at {value} tokens" for value, times in spikes],
            len(counts),
            "Check the effort and thinking budget; if they are unchanged, tell the provider.",
        )


def _chance_of_spike(counts: list[int], value: int, times: int) -> float:
    """The log Poisson chance of `times` equal counts, at the density of those within a fifth of it."""
    reach = value // 5
    low, high = bisect_left(counts, value - reach), bisect_right(counts, value + reach)
    # A tight cluster is denser than the window around it.
    width = min(2 * reach, counts[high - 1] - counts[low]) if high - low > times else 2 * reach
    expected = 2 * (high - low - times + 1) / max(width, 1)
    return 0.0 if expected >= times else times * log(expected) - expected - lgamma(times + 1)


def _looping(session: Session) -> Iterator[Finding]:
    seen = [call for call in session.main_calls[-_RECENT_FOR_LOOPS:] if call.visibility != "hidden"]
    loops = [call for call in seen if (call.repetition or 0) >= _LOOPING]
    if loops:
        yield _finding(
            session,
            "looping",
            f"Reasoning loops in {len(loops)} of the last {plural(len(seen), 'call')} with visible text",
            [f"Turn {session.turn_at(c.time)}: {c.repetition:.0%} of the text repeats" for c in loops[-4:]],
            len(seen),
            "Interrupt the agent and restate the task; if it goes on, hand off (h).",
            "suspect" if len(loops) > 1 else "info",
        )


def _reading_less(session: Session) -> Iterator[Finding]:
    reads_before: list[int] = []
    reads = 0
    for use in session.tool_uses:
        if use.thread or use.status == "denied":
            continue
        if use.edited and use.status == "ok":
            reads_before.append(reads)
            reads = 0
        elif use.read or use.kind in ("read", "search"):
            reads += 1
    fall = steepest_fall([log1p(count) for count in reads_before], margin=8)
    if fall is None or fall.strength < 1.6 + 12 / len(reads_before):
        return
    earlier, later = reads_before[: fall.split], reads_before[fall.split :]
    before, after = sum(earlier) / len(earlier), sum(later) / len(later)
    if after <= before / 2:
        yield _finding(
            session,
            "reading_less",
            f"Reads before each edit fell from {before:.1f} to {after:.1f}",
            [
                f"First {len(earlier)} edits: {plural(sum(earlier), 'read')}",
                f"Last {len(later)} edits: {plural(sum(later), 'read')}",
            ],
            len(reads_before),
            "Review the latest edits, or probe it (p).",
        )
