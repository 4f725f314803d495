"""What a session's own calls show once its skipped thinking has been treated. It costs nothing."""

from statistics import median

from msgspec.structs import replace

from .records import Call, Finding
from .session import Session
from .text import plural

ON_OWN_WORK = ("on", "own work")  # in a finding's `data`
_FEWEST_CALLS = 4


def is_treated(skipped: Finding) -> bool:
    """Later probes can also clear a finding of this kind, with no remedy."""
    return skipped.severity == "info" and ON_OWN_WORK in skipped.data


def with_calls_since(treated: Finding, session: Session) -> Finding:
    """`treated` holds what the remedy did in its trial."""
    calls = [c for c in session.main_calls if c.time > treated.time and c.reasoning_tokens is not None]
    if len(calls) < _FEWEST_CALLS:
        return treated
    lengths = [call.reasoning_tokens for call in calls if call.reasoning_tokens]
    statement = f"Since the remedy, {len(lengths)} of {len(calls)} calls think"
    evidence = [f"In its trial: {treated.statement}."]
    next_step = ""
    if lengths:
        evidence.append(f"A thought takes ~{median(lengths):,.0f} tokens at the median.")
    if unanswered := sum(map(_ends_in_its_thought, calls)):
        statement += f", but {unanswered} gave no reply"
        evidence.append(f"{plural(unanswered, 'call')} ended inside the thought.")
        next_step = "Have the app ask again when a reply is empty."
    return replace(
        treated, statement=statement, evidence=tuple(evidence), samples=len(calls), next_step=next_step
    )


def _ends_in_its_thought(call: Call) -> bool:
    return call.stop != "tool" and 0 < (call.output_tokens or 0) <= (call.reasoning_tokens or 0)
