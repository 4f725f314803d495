"""Compact: shrink this session's context, or work out what that would do."""

import shlex
from dataclasses import dataclass

from ...core.control import Control
from ...core.own_spending import booked
from ...mitigation import compactor, summaries
from ...mitigation.compaction_plan import CompactionPlan
from ...mitigation.compactor import CompactionDue, CompactionResult
from ...mitigation.log import MitigationLog
from ...mitigation.settings import MitigationSettings
from .plan import Message, Plan
from .targets import Target

_MOST_LEFT_UNASKED = 0.8  # Nobody asked for an automatic compaction, so it has to remove a fifth.


@dataclass(frozen=True, kw_only=True)
class CompactOptions:
    preview: bool = False  # Leave the session as it is.
    summarise: bool | None = None  # Have the model word the extracts. None leaves that to the settings.
    automatic: bool = False


@dataclass(frozen=True)
class CompactResult:
    compaction: CompactionPlan
    due: CompactionDue
    attempt: CompactionResult | None = None  # None if the session was left as it is
    cancelled: bool = False
    saved_at: str | None = None  # the file of a conversation that has no session to change


def prepare(target: Target, options: CompactOptions | None = None) -> Plan[CompactResult]:
    options = options or CompactOptions()
    subject = target.subject
    settings = target.settings.table(MitigationSettings)
    store = target.existing_store
    extracted = compactor.plan_for(subject, store, settings)
    due = compactor.due_for(target.session, store, target.settings.thresholds, subject.profile())
    applies = not options.preview and subject.has_session() and bool(extracted.changes)
    summarise = settings.summarise if options.summarise is None else options.summarise
    if not options.preview and subject.supports("compact"):
        summarise = False  # Its own compaction writes the summary.

    lines = [*extracted.lines(), due.statement]
    if applies:
        lines += compactor.caveats(subject)
    elif not options.preview and not subject.has_session():
        lines.append("This is a saved conversation, so its file stays as it is.")
    if summarise:
        lines += summaries.estimate(extracted, subject, target.settings)

    def run(control: Control) -> CompactResult:
        compaction = extracted
        if summarise:
            paying = booked(control, target.store, "compact", target.session.id)
            compaction = summaries.improved(extracted, subject, target.settings, paying)
        if control.cancel.is_set():
            return CompactResult(compaction, due, cancelled=True)
        if not applies:
            saved_at = None if subject.has_session() else target.session.info.path
            return CompactResult(compaction, due, saved_at=saved_at)
        control.progress("compacting")
        log = MitigationLog(target.store, target.session.id, automatic=options.automatic)
        return CompactResult(compaction, due, compactor.apply(subject, compaction, log))

    return Plan(
        title="Compact this session",
        lines=tuple(lines),
        run=run,
        needs_consent=applies or summarise,
        pointless=_why_pointless(extracted, options),
    )


def message(result: CompactResult) -> Message:
    attempt = result.attempt
    if result.saved_at:
        command = shlex.join(["driftscope", "compact", result.saved_at, "-o", "compacted.json"])
        return Message("A saved conversation is never changed. This writes a compacted copy:", (command,))
    if attempt is None:
        return Message("Cancelled; nothing was changed." if result.cancelled else "Nothing was changed.")
    if attempt.paste or attempt.event.outcome != "applied":
        return Message(attempt.summary, tuple(attempt.paste.splitlines()), to_paste=attempt.paste)
    return Message(attempt.summary, next_step="Probe again to measure the gain.", actions=("probe",))


def _why_pointless(compaction: CompactionPlan, options: CompactOptions) -> str:
    if not compaction.changes:
        return "there is nothing to compact"
    if options.automatic and compaction.after > _MOST_LEFT_UNASKED * compaction.before:
        return "it would remove too little"
    return ""
