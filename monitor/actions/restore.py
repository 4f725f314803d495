"""Restore: give a session back what its user said should stand, and a compaction lost."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...agents.transcript import HOOK_MARK
from ...conversation.standing import Statement, reminder
from ...core.control import Control
from ...core.errors import Unavailable
from ...core.redaction import redact
from ...core.subject import Block, Said, View
from ...core.text import plural
from ...discipline.losses import losses_in
from .plan import Message, Plan
from .targets import Target

_ENDING = "Reply only that you have noted them."


@dataclass(frozen=True)
class RestoreResult:
    rules: tuple[str, ...]
    message: str = ""  # for the session
    why_not_sent: str | None = None


def prepare(target: Target) -> Plan[RestoreResult]:
    subject = target.subject
    said = Said(subject.typed(), subject.open_steps())
    losses = losses_in(target.session, said, subject.blocks())
    missing = [Statement(loss.kind, loss.text) for loss in losses if not loss.given_back]
    words = reminder(missing)
    rules = tuple(redact(each.text) for each in missing if each.text in words)
    is_told = subject.supports("tell")
    text = f"{HOOK_MARK} {words}\n{_ENDING}" if is_told else words
    why_not = subject.why_not("tell" if is_told else "replace") if missing else None

    def run(_control: Control) -> RestoreResult:
        if not missing:
            return RestoreResult(())
        if why_not is None and is_told:
            subject.tell(text)
        elif why_not is None:
            subject.replace(_with_reminder(subject.blocks(), text))
        return RestoreResult(rules, redact(text), why_not or subject.shortfall())

    if why_not:
        cost = f"They cannot be sent, as {why_not}. You get the text to paste."
    elif is_told:
        cost = "They are sent as one prompt, so the model answers once. `driftscope standing` drops one."
    else:
        cost = "They are added to the app's later requests."
    return Plan(
        title="Give these back to the session",
        lines=(*(f"- {rule}" for rule in rules), cost),
        run=run,
        needs_consent=bool(missing) and why_not is None,
        pointless="" if missing else "its context lacks nothing that you said should stand",
    )


def _with_reminder(blocks: Sequence[Block], text: str) -> View:
    """After the last message of the user's, so that the prompt cache holds up to there."""
    last = next((b for b in reversed(blocks) if b.role == "user" and b.kind == "text"), None)
    if last is None:
        raise Unavailable("its context has no message of the user's to add them to")
    return View(rewrite={last.index: f"{last.text}\n\n{text}"})


def message(result: RestoreResult) -> Message:
    if not result.rules:
        return Message("Its context lacks nothing that you said should stand.")
    if result.why_not_sent:
        summary = f"Not sent: {result.why_not_sent}. Paste this into the session:"
        return Message(summary, tuple(result.message.splitlines()), to_paste=result.message)
    return Message(f"Gave back {plural(len(result.rules), 'sentence')}.")
