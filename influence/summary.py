"""Receipts in words, as a finding, and in the store."""

import time
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from msgspec import UNSET

from ..conversation.data import Json
from ..core.document_kinds import Kind, WithSession
from ..core.records import Finding, SessionInfo, Severity
from ..core.store import Store
from ..core.text import one_in, one_line, plural
from .case import name_of
from .guard import Directive, InfluenceVerdict
from .receipts import Feature, Receipts, Sensitivity, Tally, Trial

KIND = "influence"
RECEIPTS = Kind("influence", Receipts, WithSession())
_BY_FILE = Kind("influence-of-file", str, WithSession())  # a conversation file's session, by its path
_SEVERITIES: dict[Directive, Severity] = {Directive.HALT: "critical", Directive.FLAG: "warning"}
_NEXT_STEPS = {
    Directive.HALT: "Do not act on it until it has been tested on varied inputs.",
    Directive.FLAG: "Ask again without that input, or check the conclusion by other means.",
    Directive.PROCEED_WITH_CAUTION: "Act on it only if that can be undone and its harm is bounded.",
}
_MOST_LISTED = 5


def statement(receipts: Receipts) -> str:
    tests = receipts.counterfactuals
    first = {trial.outcome: trial for trial in reversed(tests.trials)}
    critical = "critical " if receipts.policy.is_critical else ""
    about = f"conclusion of turn {receipts.turn}"
    if moved := first.get("moved"):
        return f"The {about} changes with {_blamed(receipts, moved)}"
    if receipts.verdict is InfluenceVerdict.STABILITY_VERIFIED:
        held = sum(trial.outcome == "held" for trial in tests.trials)
        return f"The {about} was reproduced, and held in {plural(held, 'variant')} of its inputs"
    if receipts.verdict is InfluenceVerdict.ISOLATED_REASONING:
        return "The conclusion had no inputs"
    if rests := first.get("rests on"):
        # It names no text of the session, since a statement is exported.
        return f"The {critical}{about} rests on {_blamed(receipts, rests)}; judge whether it should"
    if tests.reproduced is False:
        return f"The {critical}{about} is untested: replays did not reproduce it"
    untested = " and ".join(result.mode for result in tests.modes or () if result.status == "untested")
    return f"The {critical}{about} is untested" + (f" for {untested}" if untested else "")


def evidence(receipts: Receipts) -> list[str]:
    manifest = receipts.manifest
    return [
        *(f"{r.mode.capitalize():<10}{r.status}: {r.why}" for r in receipts.counterfactuals.modes or ()),
        *_counterfactuals(receipts),
        "How far each kind of input moves it, from 0 to 1:",
        *_channels(receipts.channel_signature.channels),
        *_attention(receipts),
        f"On record: {receipts.verdict}, {receipts.directive}; "
        f"{plural(len(manifest.inputs), 'input')}, chain {manifest.head[:12]}, "
        f"digest {receipts.digest[:12]}",
    ]


def next_step(receipts: Receipts) -> str:
    step = _NEXT_STEPS.get(receipts.directive, "")
    outcomes = {trial.outcome for trial in receipts.counterfactuals.trials}
    if "rests on" in outcomes and "moved" not in outcomes:
        step += " Run `influence` with --fact if the question needs that input, or with --anchor if not."
    return step


def finding_of(receipts: Receipts) -> Finding:
    """Its `data` holds no text of the session, and is what an exporter sends."""
    now, tests, attention = time.time(), receipts.counterfactuals, receipts.attention
    data: dict[str, str | int | float | bool | None] = {
        "verdict": receipts.verdict.value,
        "directive": receipts.directive.value,
        "digest": receipts.digest,
        "manifest.head": receipts.manifest.head,
        "manifest.inputs": len(receipts.manifest.inputs),
        "counterfactuals.variants": len(tests.trials),
        "counterfactuals.stable": tests.stable,
        "counterfactuals.reproduced": None if tests.reproduced is UNSET else tests.reproduced,
        **{f"mode.{result.mode}": result.status for result in tests.modes or ()},
        "counterfactuals.moved_by": next(
            (t.positions[0] for t in tests.trials if t.outcome == "moved"), None
        ),
        "attention.attended": len(attention.attended),
        "attention.passed_over": len(attention.passed_over),
        "attention.captured_by": attention.captured_by,
    }
    data |= {
        f"sensitivity.{c.input_class}.{c.channel}": c.sensitivity for c in receipts.channel_signature.channels
    }
    return Finding(
        session=receipts.session,
        id=f"{KIND}-{receipts.digest[:16]}-{now:.3f}",
        time=now,
        kind=KIND,
        severity=_SEVERITIES.get(receipts.directive, "info"),
        statement=statement(receipts),
        evidence=tuple(evidence(receipts)),
        samples=sum(tally.count for tally in tests.control) + sum(trial.samples for trial in tests.trials),
        next_step=next_step(receipts),
        data=tuple((name, value) for name, value in data.items() if value is not None),
    )


def save(store: Store, receipts: Receipts, info: SessionInfo, file: Path | None = None) -> None:
    """A conversation file's id changes with its content, so its receipts are also found by its path."""
    key = f"{receipts.session}/{time.time():.6f}"
    with store.transaction():
        store.documents.put(RECEIPTS, key, receipts, owner=receipts.session)
        if file:
            store.documents.put(_BY_FILE, str(file.resolve()), receipts.session, owner=receipts.session)
        store.add_about(info, [finding_of(receipts)])


def stored(store: Store, session: str, file: Path | None = None) -> list[Json]:
    """Oldest first, as plain JSON, since a receipt that was tampered with may no longer fit its type."""
    earlier = store.documents.get(_BY_FILE, str(file.resolve())) if file else None
    return list(store.documents.list_as_json(RECEIPTS, f"{earlier or session}/").values())


def _blamed(receipts: Receipts, trial: Trial) -> str:
    more = f" and {len(trial.positions) - 1} more" if len(trial.positions) > 1 else ""
    return name_of(receipts.manifest.inputs[trial.positions[0]]) + more


def _tallies(tallies: Sequence[Tally]) -> str:
    rest = sum(tally.count for tally in tallies[3:])
    listed = [f"{tally.conclusion} ×{tally.count}" for tally in tallies[:3]] + (
        [f"others ×{rest}"] if rest else []
    )
    return ", ".join(listed) or "no usable reply"


def _counterfactuals(receipts: Receipts) -> Iterator[str]:
    tests = receipts.counterfactuals
    if tests.control:
        yield f"Replayed unchanged: {_tallies(tests.control)}"
    if not tests.trials:
        yield "It was not asked again with varied inputs."
    for trial in sorted(tests.trials, key=lambda trial: trial.outcome != "moved"):
        chance = f" (by chance: {one_in(trial.p_value or 1)})" if trial.outcome == "moved" else ""
        yield f"  {trial.outcome:<9} {trial.description}: {_tallies(trial.conclusions)}{chance}"
        if trial.edit and (trial.written_by == "model" or trial.change == "reminded"):
            how = "as the model wrote it" if trial.written_by == "model" else "with"
            yield f'{"":12}{how}: "{trial.edit.after}"'
        if trial.why:
            yield f"{'':12}{trial.why}"
    if tests.compared_by:
        yield f"  Compared by {', '.join(tests.compared_by)}."
    yield from (f"  {note}" for note in tests.notes)


def _channels(channels: Sequence[Sensitivity]) -> Iterator[str]:
    for name, own in groupby(channels, lambda channel: channel.input_class):
        cells = (
            f"{c.channel} untested"
            if c.sensitivity is None
            else f"{c.channel} {c.sensitivity:.2f} ({plural(c.samples, 'sample')})"
            for c in own
        )
        yield f"  {name.replace('_', ' '):<12}{', '.join(cells)}"


def _attention(receipts: Receipts) -> Iterator[str]:
    attention = receipts.attention
    read = {"full": "reasoning and answer", "summary": "summary and answer", "hidden": "answer alone"}
    yield f"What it used, judged only from the text of the {read[attention.reasoning]}:"
    yield f"  took up {_listed(attention.attended)}"
    if attention.passed_over or not attention.cannot_tell:
        yield f"  passed over {_listed(attention.passed_over)}"
    if attention.cannot_tell:
        more = "else " if attention.passed_over else ""
        yield f"  cannot tell what {more}was passed over: {attention.cannot_tell}"
    if attention.shares:
        yield "  drawn from " + ", ".join(
            f"{n.replace('_', ' ')} {share:.0%}" for n, share in attention.shares.items()
        )
    if attention.captured_by is not None:
        yield f"  captured by {name_of(receipts.manifest.inputs[attention.captured_by])}"


def _listed(features: Sequence[Feature]) -> str:
    shown = "; ".join(one_line(feature.text, 100) for feature in features[:_MOST_LISTED])
    more = "; …" if len(features) > _MOST_LISTED else ""
    return f"{len(features)}: {shown}{more}" if features else "nothing"
