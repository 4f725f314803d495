"""Sections 1 to 3: what fills the context, what it is probed with, and how the signals are read."""

from collections import Counter
from collections.abc import Iterator
from statistics import fmean, median

from ...agents.registry import ADAPTERS
from ...core.findings import describe
from ...core.records import Call, ProbeResult
from ...core.session import Session
from ...core.settings import Thresholds
from ...core.sources import SOURCES
from ...core.surface import HANDLING, call_sources, surface, top_growers
from ...core.text import plural, short_count, short_duration
from ...probes.baseline import Baseline
from ...probes.probe import Probe
from ..incidents.record import when
from .document import Block, Cell, Items, Missing, Plot, Series, Text, as_background, table
from .facts import Facts

_REASONING_FIELDS = {name: adapter.reasoning_field for name, adapter in ADAPTERS.items()}
_TELEMETRY_FIELD = "gen_ai.usage.reasoning.output_tokens, or the instrumentation's own name for it"


def drift_surface(facts: Facts) -> Iterator[Block]:
    session, rows = facts.session, surface(facts.session)
    attributed = [call for call in session.main_calls if call.sources]
    if attributed:
        yield Text(
            f"Sizes are estimated from the text and fitted to each call's input, over "
            f"{plural(len(attributed), 'call')} in {plural(session.turns, 'turn')}."
        )
    else:
        yield Missing(
            "Context by source: no call came with its text",
            "driftscope run -- python app.py",
            runs_here=False,
        )
    sources = table(
        "Sources",
        (
            "Source",
            "Tokens now:,",
            "Growth per turn:,.0f",
            "Peak tokens:,",
            "Compactable",
            "Reversible",
            "Keep",
        ),
        (
            (
                HANDLING[row.source].label,
                *(row.tokens, row.growth_per_turn, row.peak_tokens, row.compactable),
                "not compacted" if row.reversible is None else row.reversible,
                row.retention,
            )
            for row in rows
        ),
    )
    yield sources if attributed else as_background(sources)
    if growers := top_growers(rows):
        advice = [
            f"{HANDLING[r.source].label}, ~{r.growth_per_turn:,.0f} tokens a turn. {r.advice}"
            for r in growers
        ]
        yield Items("Fastest growers, and how to compact each", advice)
    sized = [
        (n, call_sources(c))
        for n, c in _numbered(session)
        if c.sources or (c.input_tokens and not attributed)
    ]
    series = [
        Series(HANDLING[source].label, [(n, counts[slot]) for n, counts in sized])
        for slot, source in enumerate(SOURCES)
        if any(counts[slot] for _, counts in sized)
    ]
    if series:
        yield Plot("Context tokens by source", "stack", "call", series, marks=_compactions(session))


def probe_set(facts: Facts) -> Iterator[Block]:
    limits = facts.settings.thresholds
    baseline = facts.baseline
    results = facts.session.probe_results
    if baseline:
        yield from _baseline(baseline)
    elif results:
        yield facts.unmeasured("The probes and their baseline: they are not in this store", "baseline")
    else:
        yield facts.unmeasured("A baseline of hard probes for this model", "baseline")
    if facts.probe:
        yield from _runs(facts.session, results, limits)
    else:
        yield facts.unmeasured("Reasoning on hard probes in this session's context", "probe")
    yield Text(f"Schedule: {facts.harness.schedule or 'none; probes run only when asked'}.")
    yield Items(
        "Thresholds",
        [
            f"Hard: at least {limits.hard_tokens} reasoning tokens when clean, "
            "and a self-check where it can be read.",
            f"Length: a confirmed fall of {limits.drift:.0%} is drift, "
            f"with {limits.false_alarm:.0%} false alarms allowed in 100 probes.",
            f"Accuracy: a confirmed fall of {limits.accuracy_margin * 100:.0f} points is a finding too.",
        ],
        background=True,
    )


def _baseline(baseline: Baseline) -> Iterator[Block]:
    estimated = " Lengths are estimated from text." if any(s.estimated for s in baseline.samples) else ""
    unverified = f" {baseline.why_unverified()}".rstrip()
    yield Text(
        f"Set {baseline.set_name}, on {baseline.model}, from {when(baseline.created)}.{estimated}{unverified}"
    )
    lengths = ("Least:,", "Median:,.0f", "Most:,")
    columns = ("Probe", "Domain", "Samples:,", *lengths, "Accuracy:.0%", "Self-checks:.1f")
    yield table(
        "Clean baseline, in reasoning tokens", columns, (_probe_row(baseline, p) for p in baseline.probes)
    )
    expected = ((probe.id, probe.self_check or "not stated") for probe in baseline.probes)
    yield as_background(table("Expected self-checks", ("Probe", "Check"), expected))


def _probe_row(baseline: Baseline, probe: Probe) -> list[Cell]:
    samples = baseline.of(probe)
    tokens = [sample.tokens for sample in samples]
    graded = [sample.correct for sample in samples if sample.correct is not None]
    checks = [sample.depth.self_checks for sample in samples if sample.depth]
    spread = (min(tokens), median(tokens), max(tokens)) if tokens else (None, None, None)
    means = (fmean(values) if values else None for values in (graded, checks))
    return [probe.id, probe.domain, len(samples), *spread, *means]


def _runs(session: Session, results: list[ProbeResult], limits: Thresholds) -> Iterator[Block]:
    lengths = ("Verdict", "Ratio:.2f", "Low:.2f", "High:.2f", "Samples:,")
    yield table(
        "Probe runs; the ratio is against the clean baseline",
        ("Turn:,", "Context:,", "Domain", *lengths, "Clean accuracy:.0%", "Accuracy:.0%"),
        (
            (
                *(session.turn_at(r.time), r.context_tokens, r.domain, r.length.verdict, r.length.ratio),
                *(r.length.interval or (None, None)),
                r.length.samples,
                *(r.accuracy or (None, None)),
            )
            for r in results
        ),
    )
    measured = [
        (n, r.length.ratio, r.length.interval) for n, r in enumerate(results, 1) if r.length.ratio is not None
    ]
    if measured:
        series = Series("length, with its interval", [m[:2] for m in measured], [m[2] for m in measured])
        levels = (("clean", 1.0), ("drift", 1 - limits.drift), ("handoff", 1 - limits.handoff))
        yield Plot("Probe length against the clean baseline", "dots", "probe run", [series], levels)


def instrumentation(facts: Facts) -> Iterator[Block]:
    session = facts.session
    signals = _signals(session)
    yield as_background(
        table("Signals", ("Signal", "Field", "Rule", "Stored as", "In this session"), signals)
    )
    yield Items("What could be read of its calls", [f"{row[0]}: {row[-1]}" for row in signals])
    counted = [
        (n, c.kind, c.reasoning_tokens) for n, c in _numbered(session) if c.reasoning_tokens is not None
    ]
    series = [
        Series(name, points)
        for kind, name in (("reply", "reply to a prompt"), ("step", "step after a tool"))
        if (points := [(n, tokens) for n, own, tokens in counted if own == kind])
    ]
    if series:
        title = "Reasoning tokens" + (
            "" if session.reasoning_basis == "reported" else ", some estimated or unknown"
        )
        yield Plot(title, "dots", "call", series, marks=_compactions(session))
    else:
        yield Missing(
            "Reasoning tokens of the session's own calls: none has a count",
            "driftscope doctor",
            runs_here=False,
        )
    dashboard = table("Dashboard", ("Metric", "Value"), _dashboard(facts))
    yield dashboard if facts.probe else as_background(dashboard)
    limits = facts.settings.thresholds
    yield Items(
        "Alert thresholds",
        [
            "suspect: a passive signal, which only probes can confirm.",
            f"warning: probes confirm a drop of {limits.drift:.0%}, or a fall in accuracy or self-checks.",
            f"critical: an incident, when a drop of {limits.handoff:.0%} goes untreated; or a rollback.",
        ],
        background=True,
    )
    if facts.harness.alert_routes:
        yield table(
            "On-call routes", ("Route", "Channel", "From severity", "Projects"), facts.harness.alert_routes
        )
    else:
        yield Missing(
            "On-call routes: none is configured, so nobody is told", "driftscope alerts", background=True
        )


def _signals(session: Session) -> list[tuple[str, ...]]:
    info, calls = session.info, session.calls
    from_file = _REASONING_FIELDS.get(info.agent or "", "none; estimated from reasoning text")
    field = from_file if info.origin in ("transcript", None) else _TELEMETRY_FIELD

    def tally(words: Iterator[str]) -> str:
        return ", ".join(f"{count:,} {word}" for word, count in Counter(words).most_common()) or "no calls"

    return [
        (
            *("Reasoning tokens", field, "Part of the output. A missing count is unknown, never zero."),
            *("Call.reasoning_tokens", tally(call.basis for call in calls)),
        ),
        (
            *("Context size", "usage: input tokens", "Includes cache reads and writes.", "Call.input_tokens"),
            tally("unknown" if call.input_tokens is None else "known" for call in calls),
        ),
        (
            *("Depth", "reasoning text", "Phrases counted for four proxies. A summary is not the reasoning."),
            *("Call.depth", tally(call.visibility for call in calls)),
        ),
        (
            *("Context by source", "messages", "Sized from text, then fitted to the input.", "Call.sources"),
            tally("attributed" if call.sources else "unattributed" for call in calls),
        ),
        (
            *("Compactions", "the agent's own marker", "Never inferred from a dip in size.", "Compaction"),
            f"{len(session.compactions):,}",
        ),
    ]


def _dashboard(facts: Facts) -> list[tuple[str, str | None]]:
    session, probe = facts.session, facts.probe
    heavy = [m for m in session.mitigations if m.tier in (2, 3)]
    since = session.updated - session.compactions[-1].time if session.compactions else None

    def pair(name: str, form: str) -> str | None:
        values = getattr(probe, name, None)
        return f"{values[1]:{form}}, against {values[0]:{form}} clean" if values else None

    return [
        ("Probe length", describe(probe.length) if probe else None),
        (
            "Median probe length",
            f"{probe.median_tokens:,.0f} tokens" if probe and probe.median_tokens else None,
        ),
        ("Probe accuracy", pair("accuracy", ".0%")),
        ("Depth proxies a probe", pair("depth", ".1f")),
        ("Self-checks a probe", pair("self_checks", ".1f")),
        ("Context size", f"{short_count(session.context_tokens)} tokens" if session.context_tokens else None),
        ("Active since compaction", "never compacted" if since is None else short_duration(since)),
        ("Compactions", f"{len(session.compactions):,}"),
        ("Handoffs", f"{sum(m.tier == 3 and m.outcome == 'applied' for m in heavy):,}"),
        (
            "Turns that triggered tier 2 or 3",
            f"{len({session.turn_at(m.time) for m in heavy})} of {session.turns:,}",
        ),
    ]


def _numbered(session: Session) -> list[tuple[int, Call]]:
    return list(enumerate(session.main_calls, 1))


def _compactions(session: Session) -> list[tuple[str, float]]:
    times = [call.time for call in session.main_calls]
    return [("compaction", sum(time < c.time for time in times) + 0.5) for c in session.compactions]
