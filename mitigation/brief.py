"""Tier 3: the brief that a fresh session continues from. It is extracted; no model writes it."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import PurePath

from ..conversation.data import as_object, objs, string
from ..conversation.tools import source_of
from ..core.records import Call
from ..core.session import Session
from ..core.sources import Source
from ..core.subject import Block, Subject
from ..core.text import one_line, plural, printable
from . import verbatim
from .extraction import sentences
from .redaction import redact

SECTIONS = (
    "Goal",
    verbatim.CONSTRAINTS,
    "Current state",
    "Open questions",
    "Decisions and their reasons",
    "Files changed",
    "Running sub-agents",
    "Outstanding duties",
)
_OPENING = (
    "You are taking over from a session that grew too long. The constraints below bind you. The rest was "
    "extracted by a program: check it against the files before relying on it, and do not redo finished work."
)
_DECIDES = re.compile(
    r"\b(?:decid(?:ed|e to)|decision|chose|opted|settled on|(?:going|went|go) with|switch(?:ed|ing) to|"
    r"(?:I|we)(?:'ll| will) (?:use|keep)|let's use|instead of|rather than|ruled out)\b",
    re.IGNORECASE,
)
_REASON = re.compile(r"\b(?:because|since|so that|due to|to avoid|in order to|reason|as it)\b", re.IGNORECASE)
_DOUBT = re.compile(
    r"\b(?:open question|unclear|not sure|unsure|unresolved|undecided|TBD|"
    r"still need to (?:check|decide|find))\b",
    re.IGNORECASE,
)
_LONG_PASTE = re.compile(r"^```[^\n]*\n((?:(?!```)[^\n]*\n){60,})```$", re.MULTILINE)
_MOST_ITEMS, _MOST_FILES = 15, 60
_LONGEST_SYSTEM_PROMPT = 2000


def write(
    subject: Subject, session: Session, duties: Sequence[str] = (), culprits: Collection[int] = ()
) -> str:
    blocks = [block for block in subject.blocks() if block.index not in culprits]
    typed, profile = verbatim.typed(subject), subject.profile()
    said = [block for block in blocks if block.kind == "text" and block.source is Source.AGENT]
    notes = [block for block in blocks if block.kind == "text" and block.source is Source.NOTES]
    bodies = (
        _bullets(_goal(typed)),
        _constraints(typed, blocks if profile.kind == "conversation" else []),
        _bullets(_state(blocks, said, notes, session)),
        _bullets(_questions(blocks, said)),
        _bullets(_decisions([*typed, *(block.text for block in (*notes, *said))])),
        _bullets(_files(session)),
        _bullets(_subagents(blocks, session)),
        _bullets(duties),
    )
    parts = [verbatim.BRIEF_TITLE, f"From {profile.label}. {_OPENING}"]
    parts += [
        f"## {title}\n\n{body or verbatim.NOTHING}" for title, body in zip(SECTIONS, bodies, strict=True)
    ]
    return redact(printable("\n\n".join(parts))) + "\n"


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in dict.fromkeys(items))


def _excerpt(text: str, limit: int) -> str:
    """Redacted before it is cut, since half a secret would not be recognised."""
    return one_line(redact(text[: limit * 8]), limit)


def _goal(typed: Sequence[str]) -> Iterator[str]:
    if typed:
        yield f"The first request: {_excerpt(typed[0], 400)}"
    if typed[1:]:
        yield f"The latest request: {_excerpt(typed[-1], 400)}"


def _constraints(typed: Sequence[str], blocks: Sequence[Block]) -> str:
    """A saved conversation's system prompt is included, as nothing else would pass it on."""
    system = [
        b.text.strip() for b in blocks if b.source is Source.FIXED and len(b.text) < _LONGEST_SYSTEM_PROMPT
    ]

    def left_out(paste: re.Match[str]) -> str:
        return f"[a pasted block of {len(paste[1].splitlines())} lines is left out]"

    texts = [_LONG_PASTE.sub(left_out, text) for text in (*system, *typed)]
    return f"{verbatim.CONSTRAINTS_NOTE}\n\n{verbatim.listed(texts)}" if texts else ""


def _state(
    blocks: Sequence[Block], said: Sequence[Block], notes: Sequence[Block], session: Session
) -> Iterator[str]:
    if notes:
        yield f"From its notes or an earlier summary: {_excerpt(notes[-1].text, 2500)}"
    if said:
        yield f"The agent last said (turn {said[-1].turn}): {_excerpt(said[-1].text, 1200)}"
    for block in reversed(blocks):
        arguments = as_object(block.text) if block.kind == "tool_call" else {}
        if steps := objs(arguments.get("todos") or arguments.get("plan")):
            for step in steps[: 2 * _MOST_ITEMS]:
                text = string(step.get("content") or step.get("step") or step.get("description"))
                yield f"Plan, {_excerpt(string(step.get('status')), 20)}: {_excerpt(text, 200)}"
            break
    ran = [
        (use.time, command) for use in session.tool_uses if use.status != "denied" for command in use.commands
    ]
    edited = max((use.time for use in session.tool_uses if use.edited), default=0)
    for time, command in ran[-3:]:
        result = {True: "succeeded", False: "failed", None: "result unknown"}[command.ok]
        stale = "; files were edited after it" if edited > time else ""
        yield f"Ran `{_excerpt(' '.join((command.program, *command.words)), 80)}`: {result}{stale}"


def _questions(blocks: Sequence[Block], said: Sequence[Block]) -> list[str]:
    """What the agent asked and nobody answered, and the doubts that it or the user voiced."""
    asked = max((block.index for block in blocks if block.source is Source.USER), default=-1)
    found = [
        _excerpt(sentence, 300)
        for block in blocks
        if block.kind == "text" and block.source in (Source.AGENT, Source.USER)
        if not block.text.startswith(verbatim.BRIEF_TITLE)
        for sentence in sentences(block.text)
        if _DOUBT.search(sentence) or (block.index > asked and sentence.endswith(("?", "？")))
    ]
    unanswered = ["The latest request has had no answer."] if asked > (said[-1].index if said else -1) else []
    return [*list(dict.fromkeys(found))[-_MOST_ITEMS:], *unanswered]


def _decisions(texts: Iterable[str]) -> list[str]:
    found: list[str] = []
    for text in texts:
        said = sentences(text)
        for sentence, following in zip(said, [*said[1:], ""], strict=False):
            if _DECIDES.search(sentence) and not sentence.endswith("?"):
                reason = following if _REASON.search(following) else "(no reason recorded)"
                found.append(_excerpt(sentence if _REASON.search(sentence) else f"{sentence} {reason}", 400))
    return list(dict.fromkeys(found))[-2 * _MOST_ITEMS :]


def _files(session: Session) -> list[str]:
    uses = [use for use in session.tool_uses if use.status == "ok"]
    created, folder = {path for use in uses for path in use.created}, session.info.cwd
    names = [
        one_line(
            str(PurePath(path).relative_to(folder))
            if folder and PurePath(path).is_relative_to(folder)
            else path
        )
        + (" (new)" if path in created else "")
        for path in dict.fromkeys(path for use in uses for path in use.edited)
    ]
    more = [f"and {plural(len(names) - _MOST_FILES, 'earlier file')}"] if len(names) > _MOST_FILES else []
    return [*names[-_MOST_FILES:], *more]


def _subagents(blocks: Sequence[Block], session: Session) -> Iterator[str]:
    """Those whose call has no result, and those in the background whose last step asked for a tool."""
    answered = {block.tool_call_id for block in blocks if block.kind == "tool_result"}
    for call in (b for b in blocks if b.kind == "tool_call" and b.tool_call_id not in answered):
        if source_of(call.tool_name or "", as_object(call.text)) is Source.SUBAGENT:
            yield f"Started in turn {call.turn}, not yet reported: {_excerpt(call.text, 300)}"
    latest: dict[str, Call] = {
        call.thread: call for call in session.calls if call.thread and call.kind != "aux"
    }
    for thread, step in latest.items():
        if step.stop == "tool":
            yield f"Sub-agent {one_line(thread, 40)} was still at work in turn {session.turn_at(step.time)}."
