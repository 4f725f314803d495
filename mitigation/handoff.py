"""Saves a brief, starts a fresh session from it, and links the two sessions."""

import time
from pathlib import Path

from ..core.errors import InputError, Unavailable
from ..core.fixes import shrinks
from ..core.records import Mitigation, SessionInfo
from ..core.redaction import redact
from ..core.session import Session
from ..core.store import Store
from ..core.subject import Subject, View
from ..core.text import estimate_tokens, short_count
from ..core.userfiles import read_text, write_atomic
from ..probes.diagnosis.stored import culprits
from . import brief, brief_files
from .log import MitigationLog


def brief_for(subject: Subject, session: Session, store: Store | None) -> str:
    subject.require("blocks")
    found = culprits(store, session.id, subject.blocks()) if store else frozenset[int]()
    if subject.profile().doubtful:
        # The brief is then made from the context alone, lest it name a stranger's files.
        session = Session(session.id, [session.info])
    return brief.write(subject, session, found)


def view_of(text: str) -> View:
    """The context that a fresh session would have."""
    return View(until=0, append=((text, "I have read the brief and will continue from it."),))


def tokens_after(subject: Subject, text: str) -> int:
    return (subject.profile().fixed_tokens or 0) + estimate_tokens(text)


def preview(subject: Subject, text: str, path: Path) -> tuple[str, ...]:
    """What to say before the user agrees to a handoff with this brief."""
    profile = subject.profile()
    after = tokens_after(subject, text)
    sizes = f"~{short_count(after)} tokens in place of ~{short_count(profile.context_tokens)}"
    lines = [f"A fresh session would read {sizes}. The draft is in {path}"]
    if not shrinks(profile.context_tokens, after):
        lines.append("That is no less, so this would be no fix.")
    if reason := subject.why_not("fresh"):
        lines.append(f"None can be started now: {reason}.")
    else:
        lines.append(f"It starts {profile.fresh_start}, and goes on with the work.")
    return tuple(lines)


def start(subject: Subject, path: Path, log: MitigationLog) -> tuple[Mitigation, str]:
    """The event, and what to tell the user. The file is read now, as the user may have edited it."""
    brief_files.keep(path)
    text, before = read_text(path), subject.profile().context_tokens
    if not text.strip():
        raise InputError("the brief is empty, so no session was started", path)
    if reason := subject.why_not("fresh"):
        event = log.add(3, "proposed", tokens_before=before, detail=reason)
        return event, f"No session was started: {reason}. The brief is in {path}.{_by_hand(subject, path)}"
    try:
        successor = subject.start_fresh(path)
    except Unavailable as error:
        log.add(3, "failed", tokens_before=before, detail=str(error))
        raise
    if successor is None:
        reason = subject.shortfall() or "a window was opened, and may be asking you something"
        event = log.add(3, "tried", tokens_before=before, detail=reason)
        return event, f"No session has begun yet: {reason}. It will be linked when it does. Brief: {path}"
    after = tokens_after(subject, text)
    if reason := subject.shortfall():
        event = log.add(3, "tried", tokens_before=before, tokens_after=after, detail=reason)
        return event, f"The session is not handed off: {reason}. Brief: {path}"
    log.store.add([SessionInfo(session=successor, id=successor, time=time.time(), continues=log.session)])
    message = f"Handed off to session {successor[:12]}. The old one is untouched. Brief: {path}"
    if log.after or shrinks(before, after):
        return log.add(3, "applied", tokens_before=before, tokens_after=after, successor=successor), message
    detail = "the brief is no smaller than the history"
    event = log.add(
        3, "no_gain", tokens_before=before, tokens_after=after, successor=successor, detail=detail
    )
    return event, f"No fix: {detail}. {message}"


def _by_hand(subject: Subject, path: Path) -> str:
    command = subject.fresh_by_hand(path)
    if command is None:
        return ""
    # The user may have edited it, and the command puts it where others can read it.
    write_atomic(path, redact(read_text(path)).encode(), 0o600)
    return f"\nTo start one, run this in a new terminal:\n{command}"
