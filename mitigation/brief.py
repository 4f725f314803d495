"""Tier 3: the brief that a fresh session continues from. It is extracted; no model writes it."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import PurePath

from ..agents.glance import label_of
from ..conversation import briefs
from ..conversation.data import as_object
from ..conversation.forms.base import paragraphs
from ..conversation.language import is_foreign
from ..conversation.standing import Statement
from ..conversation.tools import source_of
from ..core.markdown import inert
from ..core.records import Call
from ..core.redaction import excerpt, redact
from ..core.session import Session
from ..core.sources import Source
from ..core.subject import Block, Said, Subject
from ..core.text import one_line, plural, printable, sentences
from ..discipline.standing import standing
from ..discipline.state import discipline
from . import next_step, progress, verbatim

SECTIONS = (
    "Goal",
    "Next step and failures",
    briefs.CONSTRAINTS,
    "Folder and branch",
    "Current state",
    "Open questions",
    "Decisions and their reasons",
    "Files changed",
    "Running sub-agents",
    "Outstanding duties",
    "The approved plan",
    briefs.HISTORY,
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
_MOST_ITEMS = 15
_RECENT_REQUESTS = 3
_MOST_UNREAD = 8
_MOST_FILES = 60
_SHORT_ANSWER = 40  # characters
_QUESTION = 300
_LONGEST_SYSTEM_PROMPT = 2000
_LONGEST_PLAN = 12_000


def write(subject: Subject, session: Session, culprits: Collection[int] = ()) -> str:
    blocks = [block for block in subject.blocks() if block.index not in culprits]
    typed = verbatim.typed(subject)
    said = [block for block in blocks if block.kind == "text" and block.source is Source.AGENT]
    plan = subject.approved_plan()
    notes = [block for block in blocks if block.kind == "text" and block.source is Source.NOTES]
    notes = [block for block in notes if not plan or plan not in block.text]
    ledger = discipline(session)
    stands = standing(session.id, Said([_LONG_PASTE.sub("", text) for text in typed], []))
    asked = _questions_answered(blocks)
    last_prompt = max((block.index for block in blocks if block.source is Source.USER), default=-1)
    is_answered = last_prompt <= (said[-1].index if said else -1)
    doubted = {claim.turn for claim in ledger.claims if not claim.corrected}
    decided = [each.text for each in stands if each.kind == "decision"]
    put_off = [f"The user put off: {each.text}" for each in stands if each.kind == "task"]
    steps = progress.open_steps(subject, blocks)
    checks = list(progress.checks(session))
    unread = _unread_replies(said)
    bodies = (
        _goal(typed, plan, asked, next_step.ends_in_refusal(session)),
        _bullets(next_step.lines(session, ledger, checks, steps, is_answered)),
        _constraints(stands, [] if subject.supports("fresh") else blocks),
        _bullets(next_step.place(session, label_of(session.info).branch)),
        _introduced(progress.state(said, notes, steps, checks, doubted)),
        _bullets(_questions(blocks, last_prompt)),
        _bullets([*decided, *_decisions([*typed, *(block.text for block in (*notes, *said))]), *unread]),
        _bullets(_files(session)),
        _bullets(_subagents(blocks, session)),
        _bullets([*ledger.outstanding, *ledger.in_doubt, *put_off]),
        _plan(plan),
        _history(typed, asked),
    )
    source = f"{briefs.CONTINUES} `{one_line(session.id, 200).replace('`', '')}`."
    parts = [briefs.BRIEF_TITLE, f"{source} {_OPENING}"]
    parts += [f"## {title}\n\n{body or briefs.NOTHING}" for title, body in zip(SECTIONS, bodies, strict=True)]
    return redact(printable("\n\n".join(parts))) + "\n"


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {inert(one_line(item, _LONGEST_PLAN))}" for item in dict.fromkeys(items))


def _questions_answered(blocks: Sequence[Block]) -> dict[str, str]:
    """For each short prompt, the end of the reply before it, without which it says nothing."""
    spoken = [b for b in blocks if b.kind == "text" and b.source in (Source.AGENT, Source.USER)]
    return {
        answer.text.strip(): " ".join(redact(reply.text).split())[-_QUESTION:]
        for reply, answer in pairwise(spoken)
        if (reply.source, answer.source) == (Source.AGENT, Source.USER)
        if len(answer.text) <= _SHORT_ANSWER and "?" in reply.text[-_QUESTION:]
    }


def _introduced(items: Iterable[tuple[str, str]]) -> str:
    """Bullets, each with any text that it introduces."""
    parts: list[str] = []
    for line, text in items:
        if "\n" in text:
            parts += [_bullets([line]), verbatim.listed([text])]
        else:
            parts.append(_bullets([f"{line} {text}".strip()]))
    return "\n".join(parts)


def _goal(typed: Sequence[str], plan: str, asked: dict[str, str], was_refused: bool) -> str:
    """The latest request is often a mere "commit it", so the ones before it are given too."""
    if plan:
        title = plan.strip().partition("\n")[0].lstrip("# ")
        lines = [f"The plan that the user approved, given in full below: {excerpt(title, 200)}"]
    else:
        lines = [f"The first request: {excerpt(text, 400)}" for text in typed[:1]]
    recent = typed[0 if plan else 1 :][-_RECENT_REQUESTS:]
    for place, text in enumerate(recent, 1):
        question = f" (after the agent asked: {asked[text]})" if text in asked else ""
        lead = "The latest request" if place == len(recent) else "A recent request"
        lines.append(f"{lead}: {excerpt(text, 400)}{question}")
    if lines and was_refused:
        lines[-1] += " (The user then refused the agent's step, so do not go on with it unasked.)"
    return _bullets(lines)


def _plan(plan: str) -> str:
    whole = redact(plan)
    shown = whole if len(whole) <= _LONGEST_PLAN else f"{whole[:_LONGEST_PLAN]}\n[the rest is left out]"
    return verbatim.listed([shown]) if plan else ""


def _constraints(stands: Sequence[Statement], blocks: Sequence[Block]) -> str:
    """The rules that stand, after any short system prompt in `blocks`, which no fresh start passes on."""
    system = [
        b.text.strip() for b in blocks if b.source is Source.FIXED and len(b.text) < _LONGEST_SYSTEM_PROMPT
    ]
    rules = verbatim.listed([*system, *(each.text for each in stands if each.kind in ("rule", "pinned"))])
    return paragraphs(rules, briefs.SEE_HISTORY if any(each.kind == "unread" for each in stands) else "")


def _history(typed: Sequence[str], asked: dict[str, str]) -> str:
    def left_out(paste: re.Match[str]) -> str:
        return f"[a pasted block of {len(paste[1].splitlines())} lines is left out]"

    items: list[str] = []
    for text in typed:
        if text in asked:
            items.append(_bullets([f"{briefs.IN_ANSWER} {asked[text]}"]))
        items.append(verbatim.listed([_LONG_PASTE.sub(left_out, text)]))
    return "\n".join([f"{briefs.HISTORY_NOTE}\n", *items]) if items else ""


def _questions(blocks: Sequence[Block], last_prompt: int) -> list[str]:
    """What the agent asked and nobody answered, and the doubts that it or the user voiced of late."""
    found = [
        excerpt(sentence, 300)
        for block in blocks
        if block.kind == "text" and block.source in (Source.AGENT, Source.USER)
        if not block.text.startswith(briefs.BRIEF_TITLE) and block.turn > blocks[-1].turn - _RECENT_REQUESTS
        for sentence in sentences(block.text)
        if _DOUBT.search(sentence) or (block.index > last_prompt and sentence.endswith(("?", "？")))
    ]
    return list(dict.fromkeys(found))[-_MOST_ITEMS:]


def _decisions(texts: Iterable[str]) -> list[str]:
    """Only those with a reason. In real sessions, most sentences that lack one are no decision at all."""
    found: list[str] = []
    for text in texts:
        said = sentences(text)
        for sentence, following in zip(said, [*said[1:], ""], strict=False):
            if not _DECIDES.search(sentence) or sentence.endswith("?"):
                continue
            if _REASON.search(sentence):
                found.append(excerpt(sentence, 400))
            elif _REASON.search(following):
                found.append(excerpt(f"{sentence} {following}", 400))
    return list(dict.fromkeys(found))[-_MOST_ITEMS:]


def _unread_replies(said: Sequence[Block]) -> list[str]:
    """No decision can be picked out of a language that we cannot read, so the last long replies are given."""
    long = [block for block in said[:-1] if len(block.text) > _SHORT_ANSWER and is_foreign(block.text)]
    ends_of_turns = {block.turn: block for block in long}
    return [
        f"Not in English, so not searched. In turn {turn} the agent said: {excerpt(block.text, 600)}"
        for turn, block in list(ends_of_turns.items())[-_MOST_UNREAD:]
    ]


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
            yield f"Started in turn {call.turn}, not yet reported: {excerpt(call.text, 300)}"
    latest: dict[str, Call] = {
        call.thread: call for call in session.calls if call.thread and call.kind != "aux"
    }
    for thread, step in latest.items():
        if step.stop == "tool":
            yield f"Sub-agent {one_line(thread, 40)} was still at work in turn {session.turn_at(step.time)}."
