"""Findings, probe results and mitigations as span attributes, in both directions.

Each value has an attribute of its own, to query in a backend. `driftscope.data` holds the record whole,
for another driftscope to read.
"""

from collections.abc import Mapping
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from ..conversation.data import MOST_TOKENS
from ..core.findings import describe
from ..core.fixes import LAPSED
from ..core.records import Finding, Measurement, Mitigation, ProbeResult
from ..core.redaction import without_secrets
from . import attributes as names
from .attributes import CONVERSATION, ID, RECORD, Attributes, Shape

Verdict = Finding | ProbeResult | Mitigation
DATA = "driftscope.data"
STORE_ID = "driftscope.store.id"  # on the resource, so that a store knows its own output
RECORDS = ("finding", "proberesult", "mitigation")
# A finding that follows from calls and probe results. A receiver works it out again for itself.
DERIVED = "signal"
# An exporter that is told not to add to a backend's token totals writes the counts under names of our own.
_USAGE = (
    names.INPUT_TOKENS,
    names.OUTPUT_TOKENS,
    names.REASONING_TOKENS,
    names.CACHE_READ_TOKENS,
    names.CACHE_WRITE_TOKENS,
)
OWN_USAGE_NAMES = {name: name.replace("gen_ai.usage.", "driftscope.usage.") for name in _USAGE}
# The kinds of finding whose wording quotes nothing of a session.
_WITHOUT_PATHS = (
    "accuracy",
    "compaction_due",
    "model_change",
    "rollback",
    "self_checks",
    "template_collapse",
    LAPSED,
)
_LARGEST_DATA = 2**18
_decode = msgspec.json.Decoder(Verdict).decode


def verdict_shape(event: Verdict, private: bool = False, derived: bool = False) -> Shape:
    """Without `private`, wording that may quote a path or a command is left out."""
    event = without_secrets(event)
    if isinstance(event, ProbeResult):
        name, values = "probe", _probe(event)
    elif isinstance(event, Mitigation):
        event = event if private else replace(event, detail="")
        name, values = f"mitigation {event.action}", _mitigation(event)
    else:
        if event.kind == "influence":
            event = replace(event, evidence=())  # It quotes the session; the statement and data do not.
        elif not (private or derived or event.kind in _WITHOUT_PATHS):
            event = _without_wording(event)
        name, values = f"finding {event.kind}", _finding(event)
    common: Attributes = {
        RECORD: DERIVED if derived else type(event).__name__.lower(),
        CONVERSATION: event.session,
        ID: event.id,
    }
    if not derived:
        common[DATA] = msgspec.json.encode(event).decode()
    return Shape(
        f"driftscope.{name}", False, common | {k: v for k, v in values.items() if v not in (None, "")}
    )


def _without_wording(finding: Finding) -> Finding:
    return replace(
        finding,
        statement=f"A finding of the kind {finding.kind!r}, whose wording stays on its host",
        evidence=(),
        next_step="Read it there with `driftscope show`.",
        actions=(),
        data=(),
    )


def verdict_of(attributes: Mapping[str, Any]) -> Verdict:
    """Raises ValueError on absurd values."""
    data = attributes.get(DATA)
    if not isinstance(data, str) or len(data) > _LARGEST_DATA:
        raise ValueError(f"{DATA} is missing or longer than {_LARGEST_DATA:,} characters")
    try:
        event = _decode(data)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"{DATA}: {error}") from error
    if (
        not event.session
        or not event.id
        or not _sensible(msgspec.to_builtins(replace(event, time=0, claim=0)))
    ):
        raise ValueError(f"{DATA} has an empty id, or a number that is negative or too large")
    return replace(event, origin="otlp") if isinstance(event, ProbeResult) else event


def _sensible(value: Any) -> bool:
    if isinstance(value, dict):
        return all(_sensible(item) for name, item in cast(dict[str, Any], value).items() if name != "data")
    if isinstance(value, list | tuple):
        return all(map(_sensible, cast(list[Any], value)))
    return not isinstance(value, int | float) or 0 <= value <= MOST_TOKENS


def _measurement(prefix: str, measured: Measurement | None) -> dict[str, Any]:
    if measured is None:
        return {}
    low, high = measured.interval or (None, None)
    values = {"verdict": measured.verdict, "ratio": measured.ratio, "samples": measured.samples}
    return {f"{prefix}.{name}": v for name, v in (values | {"ratio_low": low, "ratio_high": high}).items()}


def _probe(result: ProbeResult) -> dict[str, Any]:
    values: dict[str, Any] = {
        "gen_ai.evaluation.name": "reasoning_length",
        "gen_ai.evaluation.score.value": result.length.ratio,
        "gen_ai.evaluation.score.label": result.length.verdict,
        "gen_ai.evaluation.explanation": describe(result.length),
        "driftscope.probe.model": result.model,
        "driftscope.probe.domain": result.domain,
        "driftscope.probe.context_tokens": result.context_tokens,
        "driftscope.probe.median_tokens": result.median_tokens,
        "driftscope.probe.effective_context": result.effective_context,
        "driftscope.probe.margin": result.margin,
        "driftscope.probe.calls": result.calls,
        "driftscope.probe.dollars": result.dollars,
        "driftscope.simulated": result.simulated or None,
        **_measurement("driftscope.probe", result.length),
        **_measurement("driftscope.probe.floor", result.floor),
        **_measurement("driftscope.probe.growth", result.growth),
    }
    for name in ("depth", "self_checks", "accuracy", "thinking_share"):
        if pair := getattr(result, name):
            values[f"driftscope.probe.{name}.clean"], values[f"driftscope.probe.{name}.context"] = pair
    return values


def _mitigation(mitigation: Mitigation) -> dict[str, Any]:
    plain = ("tier", "action", "outcome", "tokens_before", "tokens_after", "successor", "automatic", "detail")
    return {
        **{f"driftscope.mitigation.{name}": getattr(mitigation, name) for name in plain},
        **_measurement("driftscope.mitigation.before", mitigation.before),
        **_measurement("driftscope.mitigation.after", mitigation.after),
    }


def _finding(finding: Finding) -> dict[str, Any]:
    plain = ("kind", "severity", "statement", "samples", "next_step")
    values = {f"driftscope.finding.{name}": getattr(finding, name) for name in plain}
    if finding.kind == "influence":
        values |= {f"driftscope.influence.{name}": value for name, value in finding.data}
    elif finding.kind == "falling":
        values |= {f"driftscope.finding.{name}": value for name, value in finding.data}
    return values | {"driftscope.finding.evidence": finding.evidence or None}
