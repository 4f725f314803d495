"""Hand off: write a brief of this session, and continue from it in a fresh one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...core.control import Control
from ...core.errors import Unavailable
from ...core.own_spending import booked
from ...core.records import Mitigation
from ...core.userfiles import read_text, write_atomic
from ...mitigation import brief_files, handoff, note
from ...mitigation.log import MitigationLog
from ...mitigation.settings import MitigationSettings
from .plan import Message, Plan
from .targets import Target

_TITLE = "Hand off to a fresh session"


@dataclass(frozen=True, kw_only=True)
class HandoffOptions:
    preview: bool = False  # Only write the brief: save nothing, and start nothing.
    note: bool | None = None  # Have the agent write a note for it. None leaves that to the settings.
    edit: Callable[[Path], None] | None = None  # Lets the user revise the draft before it is planned with.


@dataclass(frozen=True)
class HandoffResult:
    brief: str
    # The rest is empty for a preview.
    path: Path | None = None
    event: Mitigation | None = None
    summary: str = ""  # Lines after the first say how to start the session by hand.


def prepare(target: Target, options: HandoffOptions | None = None) -> Plan[HandoffResult]:
    options = options or HandoffOptions()
    subject = target.subject
    session = target.session
    settings = target.settings
    brief = handoff.brief_for(subject, session, target.existing_store)
    wants_note = settings.table(MitigationSettings).note if options.note is None else options.note
    cost = note.estimate(subject, settings) if wants_note else ()

    def ask_for_note(control: Control) -> str:
        return note.section(subject, session, settings, booked(control, target.store, "handoff", session.id))

    def write_only(control: Control) -> HandoffResult:
        if not wants_note:
            return HandoffResult(brief)
        return HandoffResult(note.added_to(brief, ask_for_note(control)))

    if options.preview or not subject.supports("fresh"):
        return Plan(title=_TITLE, lines=cost, run=write_only, needs_consent=wants_note)
    draft = brief_files.save(session.id, brief)
    if options.edit:
        options.edit(draft)

    def run(control: Control) -> HandoffResult:
        if wants_note:
            brief_files.keep(draft)
            written = ask_for_note(control)
            write_atomic(draft, note.added_to(read_text(draft), written).encode(), 0o600)
            if not control.ask(f"{written}\n\nStart the fresh session with this note in its brief?"):
                raise Unavailable(f"nothing was started; the brief is in {draft}")
        control.progress("starting a fresh session")
        final = read_text(draft)
        event, summary = handoff.start(subject, draft, MitigationLog(target.store, session.id))
        return HandoffResult(final, draft, event, summary)

    lines = (*handoff.preview(subject, read_text(draft), draft), *cost)
    return Plan(title=_TITLE, lines=lines, run=run, draft=draft)


def message(result: HandoffResult) -> Message:
    if result.event is None:
        return Message("No session can be started from here. The brief:", tuple(result.brief.splitlines()))
    summary, *by_hand = result.summary.splitlines()
    if result.event.successor:
        return Message(summary)
    return Message(summary, (str(result.path), *by_hand), to_paste=by_hand[-1] if by_hand else "")
