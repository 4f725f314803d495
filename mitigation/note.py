"""A handoff note that the agent writes itself, in one call on a fork, and what it leaves out."""

from collections.abc import Iterator
from pathlib import PurePath

from ..conversation import briefs
from ..conversation.claims import claims_tests_pass
from ..conversation.standing import Context
from ..core.control import Control
from ..core.errors import Unavailable
from ..core.redaction import redact
from ..core.session import Session
from ..core.settings import Settings
from ..core.subject import Question, Said, Subject
from ..core.text import one_line, plural, printable
from ..discipline.standing import standing
from ..discipline.state import discipline
from ..probes.cost import Caps, Meter
from ..probes.estimate import Estimate
from ..probes.runner import Runner
from ..probes.settings import ProbeSettings
from . import progress, verbatim
from .settings import MitigationSettings

TITLE = "The agent's own note"
_ASK = (
    "A fresh session will take over from you, and will see nothing of this one. Write it a note of at most "
    "600 words, in the language that the user writes in: the goal, the next step, what fails, the user's "
    "rules word for word, decisions with their reasons, what was tried and ruled out, and the files that you "
    "changed. Say what is not done or not checked. Use no tool, and reply with the note alone."
)
_LONGEST = 12_000  # characters
_FILES_NAMED = 10
_MOST_ATTEMPTS = 3


def estimate(subject: Subject, settings: Settings) -> tuple[str, ...]:
    subject.require("ask")
    cost = Estimate(
        profile=subject.profile(),
        settings=settings.table(ProbeSettings),
        caps=_caps(settings),
        in_context_calls=1,
        clean_calls=0,
    )
    return ("The agent will write a note for the brief, on a fork.", *cost.lines())


def _caps(settings: Settings) -> Caps:
    return Caps(_MOST_ATTEMPTS, settings.table(MitigationSettings).max_dollars)


def section(subject: Subject, session: Session, settings: Settings, control: Control) -> str:
    """Asks for the note. Raises Unavailable if none came."""
    runner = Runner(subject, Meter(_caps(settings)), settings.table(ProbeSettings), control)
    (reply,) = runner.ask_all([Question(text=_ASK)], "writing the note")
    if reply is None or reply.status != "complete" or not reply.text.strip():
        why = runner.stopped.reason if runner.stopped else reply and (reply.detail or reply.status)
        raise Unavailable(f"the agent wrote no note ({why}); hand off without one")
    note = reply.text.strip()[:_LONGEST]
    parts = [f"## {TITLE}", verbatim.listed([note])]
    if omitted := list(_omissions(note, subject, session)):
        parts += ["Checked against the record, the note leaves out:", verbatim.listed(omitted)]
    return redact(printable("\n\n".join(parts)))


def added_to(brief: str, note_section: str) -> str:
    """Before the history, which is the least needed."""
    before, heading, history = brief.partition(f"\n## {briefs.HISTORY}\n\n{briefs.HISTORY_NOTE}")
    return f"{before}\n{note_section}\n{heading}{history}"


def _omissions(note: str, subject: Subject, session: Session) -> Iterator[str]:
    told = Context((), [note])
    for kind, text in standing(session.id, Said(verbatim.typed(subject), subject.open_steps())):
        if kind not in ("unread", "unsure") and not told.holds(text):
            yield f"The {'rule' if kind == 'pinned' else kind}: {text}"
    for line, failed in progress.checks(session):
        command = line.split("`")[1]
        if failed and (command not in note or claims_tests_pass(note)):
            yield f"A failure: {line}"
    if claims_tests_pass(note):
        doubted = [claim for claim in discipline(session).claims[-1:] if not claim.corrected]
        yield from (f"That it says the tests pass, but {claim.reason}" for claim in doubted)
    edited = (path for use in session.tool_uses if use.status == "ok" for path in use.edited)
    if names := [name for name in dict.fromkeys(PurePath(path).name for path in edited) if name not in note]:
        latest = one_line(", ".join(names[-_FILES_NAMED:]), 400)
        yield f"{plural(len(names), 'changed file')}, such as {latest}"
