"""Words that the screen and the command line share, so that both mark estimates and unknowns alike."""

from ...core.findings import next_step_with_commands
from ...core.records import Call, Finding
from ...core.superseded import as_one_alert, is_set_aside
from ...core.text import plural, short_count
from ...core.thinking import percent
from ...core.trend import FEWEST_CALLS
from ..summaries.rows import Row

# What a session's state is called while nothing is found, and what that means.
CALM_STATES = {
    "steady": "Probes have ruled out a drop in thinking that matters.",
    "nothing found": "No fall in thinking showed, though a large one would have. Small ones need probes.",
    "rarely thinks": "It thinks too rarely for a fall to show. Raise its effort, or probe it.",
    "too early": f"Nothing found. A fall in thinking takes at least {FEWEST_CALLS} calls to show.",
    "can't tell": "Nothing found, but its calls vary too much for a fall to show. Probe it to know.",
    "not reported": "This model or source does not say how much it thinks.",
}
# Otherwise it is named for its top alert, by that finding's kind.
ALERT_STATES = {
    "drift": ("drift", "Probes have shown that the model thinks less than in a fresh session."),
    "falling": ("thinks less", "Its own calls think less than they did. Only probes can confirm it."),
    "pile_up": ("cut short", "Its thoughts keep stopping at one exact length."),
    "looping": ("looping", "Its thinking repeats itself."),
    "claim": ("check tests", "It said that the tests pass, and the record does not bear that out."),
    "discipline": ("duty missed", "It has stopped doing something that a rule asks for."),
    "missed_duties": ("duty missed", "It has stopped doing something that a rule asks for."),
    "lost_rules": ("rules lost", "A compaction has left out a rule that you typed."),
    "plan": ("check plan", "Its own plan would break a rule, or has a step that was only ticked off."),
    "breach": ("broke a rule", "It edited a file or ran a command that a rule forbids."),
    "skipped_thinking": ("no thinking", "It skips its thinking where a fresh session does not."),
    "stopped_thinking": ("no thinking", "Its own calls no longer think at all."),
    "compaction_due": ("compact now", "The context nears the size at which this model thinks less."),
}
OTHER_ALERT = ("alert", "Another finding needs you.")
_SAMPLE_NOUNS = {
    "falling": "call",
    "pile_up": "call",
    "looping": "call",
    "stopped_thinking": "call",
    "skipped_thinking": "call",
    "format": "call",
    "lapsed": "call",
    "reading_less": "edit",
    "claim": "claim",
    "discipline": "check",
    "missed_duties": "check",
    "plan": "check",
    "breach": "act",
    "lost_rules": "sentence",
    "influence": "answer",
    **dict.fromkeys(("drift", "diagnosis", "accuracy", "self_checks", "model_change"), "probe"),
    **dict.fromkeys(("template_collapse", "compaction_due", "rollback"), "probe"),
}

PARTIAL_OUTPUT = "Output marked > is too low: the agent logged a count that leaves part of the reply out."
COST_MEANING = "Cost is at list price. > is too low: some calls have no price or no whole count."
OLD_READING = "Old reading: an earlier release made these counts, from a transcript that is gone or unread."
_NOTABLE_SILENCE = 10


def thinks_seldom(row: Row) -> bool:
    """The one way to be quiet though no fall could have shown."""
    return row.state == "quiet" and row.thinking_share is not None and not row.can_show_a_fall


def top_alert(row: Row) -> Finding | None:
    """Snoozed or not: a snooze quiets a state, and does not change it."""
    return next((finding for finding in row.findings if finding.severity != "info"), None)


def state_label(row: Row) -> str:
    """The one name of its state, wherever that shows."""
    if alert := top_alert(row):
        return ALERT_STATES.get(alert.kind, OTHER_ALERT)[0]
    return _calm_label(row)


def _calm_label(row: Row) -> str:
    if row.state == "steady":
        return "steady"
    if row.state == "quiet":
        return "rarely thinks" if thinks_seldom(row) else "nothing found"
    if row.state == "unreported":
        return "not reported"
    return "can't tell" if row.thinking_samples >= FEWEST_CALLS else "too early"


def state_meaning(row: Row) -> str:
    """What its state says of this session."""
    if alert := top_alert(row):
        return ALERT_STATES.get(alert.kind, OTHER_ALERT)[1]
    if thinks_seldom(row) and not row.thinking_share:
        return "It has not thought at all. Turn thinking on or raise its effort, or probe it."
    if row.state != "quiet" or not row.can_show_a_fall:
        return CALM_STATES[_calm_label(row)]
    share = row.detectable_share_fall
    length = row.detectable_length_fall
    seen: list[str] = []
    if share is not None:
        seen.append("it had stopped thinking" if share == 1 else f"{share:.0%} fewer calls had thought")
    if length is not None:
        seen.append(f"its thoughts had become {length:.0%} shorter")
    return f"No fall in thinking was found. One would show if, from midway on, {' or '.join(seen)}."


def state_note(row: Row) -> str:
    """The state's meaning, unless a finding says it better."""
    return "" if top_alert(row) or row.state == "steady" else state_meaning(row)


def sample_size(finding: Finding) -> str:
    """For example "148 calls". Empty for a finding that rests on no sample."""
    return plural(finding.samples, _SAMPLE_NOUNS.get(finding.kind, "sample")) if finding.samples else ""


def sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."


def exact_count(count: int | None) -> str:
    return "?" if count is None else f"{count:,}"


def reasoning_count(tokens: int | None, basis: str) -> str:
    """A tilde marks an estimate, or a sum in which some calls are estimated or unknown."""
    if tokens is None:
        return "?"
    # A call that logged no thinking had none, which is no estimate.
    exact = basis == "reported" or (basis == "estimated" and not tokens)
    return f"{'' if exact else '~'}{tokens:,}"


def output_count(tokens: int | None, partial: bool) -> str:
    """A placeholder for the count is marked as a lower bound."""
    return f"{'>' if partial else ''}{exact_count(tokens)}"


def call_kind(call: Call) -> str:
    """What the call ended in."""
    if call.stop in ("error", "abandoned"):
        return call.stop
    if call.thread:
        return "sub-agent"
    if call.kind == "aux":
        return "side task"
    return {"tool": "tools", "end": "answer", "length": "cut off", None: "call"}[call.stop]


def call_depth(call: Call) -> str:
    """How often it checked itself. A provider's summary of the thinking gives only an estimate."""
    if (depth := call.depth) is None:
        return "-" if call.reasoning_tokens == 0 else "?"
    return f"{'~' if call.visibility == 'summary' else ''}{depth.self_checks}"


def context(row: Row) -> str:
    """The size of the context now."""
    mark = "~" if row.context_estimated and row.context_tokens else ""
    return f"{mark}{short_count(row.context_tokens)}"


def totals(row: Row) -> str:
    size = f"context {context(row)}"
    if row.context_window:
        size += f" of {short_count(row.context_window)}"
    parts = [plural(row.turns, "turn"), plural(row.calls, "call"), size]
    if row.compactions:
        parts.append(plural(row.compactions, "compaction"))
    if row.spend.priced:
        parts.append(str(row.spend))
    return " · ".join(parts)


def thinking(row: Row) -> str:
    """How often and how long are said apart: where most calls skip thinking, a median over all is zero."""
    if row.thinking_share is None:
        return "thinking unknown"
    parts = [f"thinks on {percent(row.thinking_share)} of {plural(row.thinking_samples, 'call')}"]
    if row.thought_tokens is not None:
        if row.calls_since_thought >= _NOTABLE_SILENCE:
            parts.append(f"none of the last {row.calls_since_thought:,}")
        else:
            typical = reasoning_count(round(row.thought_tokens), row.reasoning_basis)
            parts.append(f"typically {typical} tokens")
        parts.append(f"{reasoning_count(row.reasoning_tokens, row.reasoning_basis)} in all")
    return " · ".join(parts)


def identity(row: Row) -> str:
    model = " ".join(filter(None, (row.model, row.effort)))
    parts = (
        "SIMULATED" if row.simulated else None,
        "OLD READING" if row.old_reading else None,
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
    lines = [f"Session {row.id}: {state_label(row)}", identity(row), totals(row), thinking(row)]
    if note := state_note(row):
        lines.append(note)
    if row.old_reading:
        lines.append(OLD_READING)
    if row.trace_id:
        lines.append(f"Last trace {row.trace_id}")
    for finding in as_one_alert(row.findings):
        lines += ["", *finding_lines(finding)]
    return lines


def finding_lines(finding: Finding) -> list[str]:
    """One sentence, one action, and beneath them what it rests on."""
    if is_set_aside(finding):
        label = "Set aside"
    elif finding.severity == "info":
        label = "Note"
    else:
        label = "Alert"
    lines = [f"{label}: {sentence(finding.statement)}"]
    if finding.next_step:
        lines.append(f"  Next: {next_step_with_commands(finding)}")
    if size := sample_size(finding):
        lines.append(f"  Based on {size}{':' if finding.evidence else '.'}")
    return lines + [f"    {line}" for line in finding.evidence]
