"""Words that the screen and the command line share, so that both mark estimates and unknowns alike."""

from ..core.records import Call
from ..core.text import plural, short_count
from ..core.trend import FEWEST_CALLS
from .rows import Row, State

STATE_MEANING: dict[State, str] = {
    "drift": "Probes have shown that reasoning has fallen.",
    "suspect": "A passive signal fired. Only probes can confirm it.",
    "steady": "Probes have ruled out a drop that matters.",
    "quiet": "No passive signal. That is no proof of health; probes give one.",
    "too_few": f"Too little data: a trend needs {FEWEST_CALLS} calls with a reasoning count.",
    "unreported": "This model or source does not report its reasoning, so it is unknown.",
}


def reasoning_count(tokens: int | None, basis: str) -> str:
    """A tilde marks an estimate, or a sum in which some calls are estimated or unknown."""
    return "?" if tokens is None else f"{'' if basis == 'reported' else '~'}{tokens:,}"


def call_kind(call: Call) -> str:
    if call.stop in ("error", "abandoned"):
        return call.stop
    return "sub-agent" if call.thread else call.kind


def call_depth(call: Call) -> str:
    """Hypotheses, self-checks, abandoned branches and references; `s` where read from a summary."""
    if (depth := call.depth) is None:
        return "?"
    counts = f"{depth.hypotheses}/{depth.self_checks}/{depth.abandoned}/{depth.references}"
    return counts + ("s" if call.visibility == "summary" else "")


def totals(row: Row) -> str:
    context = f"context {short_count(row.context_tokens)}"
    if row.context_window:
        context += f" of {short_count(row.context_window)}"
    reasoning = f"reasoning {reasoning_count(row.reasoning_tokens, row.reasoning_basis)}"
    counts = (plural(row.turns, "turn"), plural(row.calls, "call"), context, reasoning)
    return " · ".join((*counts, plural(row.compactions, "compaction")) if row.compactions else counts)


def identity(row: Row) -> str:
    model = " ".join(filter(None, (row.model, row.effort)))
    parts = (
        "SIMULATED" if row.simulated else None,
        row.agent,
        model,
        row.build and f"build {row.build}",
        row.continues and f"continues {row.continues[:8]}",
        row.successor and f"handed off to {row.successor[:8]}",
        row.cwd,
    )
    return " · ".join(filter(None, parts))


def summary_lines(row: Row) -> list[str]:
    """A session and its findings, as text to paste into a ticket."""
    lines = [f"Session {row.id}: {row.state.replace('_', ' ')}", identity(row), totals(row)]
    if row.trace_id:
        lines.append(f"Last trace {row.trace_id}")
    for finding in row.findings:
        lines += ["", f"[{finding.severity}] {finding.statement} (n={finding.samples})"]
        lines += [f"  {line}" for line in finding.evidence]
        lines += [f"  Next: {finding.next_step}"] if finding.next_step else []
    return lines if row.findings else [*lines, STATE_MEANING[row.state]]
