"""Which version of the transcript readers made an event, and what a newer one keeps of it."""

from typing import TypeVar, cast

from msgspec.structs import replace

from .merge import merge
from .records import Call, Compaction, Event, Finding, Prompt, SessionInfo, ToolUse

E = TypeVar("E", bound=Event)

# Raised in any release whose readers make other events of the same transcript. All are then read again.
READING = 3
# The claim of whatever arrived as telemetry. It is later than any time, so a transcript's claim wins.
RECEIVED = 1e12


def was_read(event: Event) -> bool:
    """Whether a transcript gave this event, so that reading it again gives it again."""
    if event.claim >= RECEIVED:
        return False
    if isinstance(event, Call):
        return event.origin == "transcript"
    if isinstance(event, SessionInfo):
        return event.origin == "transcript" or (event.origin is None and event.forked_from is not None)
    if isinstance(event, Finding):
        return event.kind == "format"
    return isinstance(event, Prompt | ToolUse | Compaction)


def telemetry_in(event: Event) -> Call | None:
    """What a span or log record added to a transcript's call, as a sighting of its own."""
    # No transcript gives a trace or a duration.
    if not isinstance(event, Call) or (event.trace_id is None and event.duration is None):
        return None
    sighting = replace(event, origin="otlp", claim=RECEIVED, claims_tests_pass=False, sources=None, pieces=())
    if event.basis == "reported":
        return sighting
    return replace(sighting, reasoning_tokens=None, basis="unknown")


def renewed(old: Event, new: E) -> E:
    """The new reading of an event, with only those parts of the old one that no transcript holds."""
    telemetry = telemetry_in(old)
    if telemetry is None or not isinstance(new, Call):
        return new
    return cast(E, merge(new, replace(telemetry, id=new.id, stop=new.stop or telemetry.stop)))
