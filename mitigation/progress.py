"""Where the work stands, for a brief: the last summary, the last words, the plan's steps and the checks."""

import re
from collections.abc import Iterator, Sequence

from ..conversation.data import as_object
from ..conversation.plans import TodoList, is_plan_tool
from ..conversation.runners import role_of
from ..core.records import Command, ToolUse
from ..core.redaction import excerpt, redact
from ..core.session import Session
from ..core.subject import Block, Subject

Check = tuple[str, bool]  # how a run went, in words, and whether that is a failure which stands
_MOST_STEPS = 30
_MOST_COMMANDS = 3
_LONGEST_REPLY = 2000
_SUMMARY_START = 1500
_SUMMARY_END = 2500
_LONGEST_PENDING = 6000
# Each CLI's summary tells the history first, and ends with headings like these.
_PENDING = re.compile(
    r"^[ \t#*<\d.]{0,12}(pending|remaining|outstanding|open tasks|to ?do|in progress|current[ _](?:work|plan)"
    r"|task_state|(?:optional )?next steps?|what remains)[\w /]{0,30}[ \t:*>]{0,6}$",
    re.IGNORECASE | re.MULTILINE,
)
# Claude Code's summary follows a note of its own and, in older versions, the model's draft.
_PREAMBLE = re.compile(r"^(?:Summary:|<summary>)[ \t]*$", re.MULTILINE)
# It is addressed to the session that was compacted.
_CLOSING = re.compile(
    r"^(?:If you need specific details from before|(?:Please c|C)ontinue the conversation from where)",
    re.MULTILINE,
)
_CHECKING = re.compile(r"build|check|lint|valid|verify|compile|clippy|vet")
_RESULTS = {True: "succeeded", False: "failed", None: "result unknown"}


def state(
    said: Sequence[Block],
    notes: Sequence[Block],
    steps: Sequence[str],
    checks: Sequence[Check],
    doubted: set[int],
) -> Iterator[tuple[str, str]]:
    """The latest first. Each is a line, and any text that it introduces.

    `doubted` are the turns whose claim of passing tests the record does not bear out.
    """
    if said:
        turn = said[-1].turn
        caveat = ", with a claim about the tests that is not borne out" if turn in doubted else ""
        yield f"The agent last said (turn {turn}{caveat}):", _cut(said[-1].text, _LONGEST_REPLY)
    yield from ((line, "") for line, failed in checks if not failed)
    yield from ((f"Not ticked off on its to-do list: {step}", "") for step in steps)
    if notes:
        yield from _summary(notes[-1])


def _summary(note: Block) -> Iterator[tuple[str, str]]:
    text = _CLOSING.split(note.text, maxsplit=1)[0]
    text = _PREAMBLE.split(text)[-1].strip()
    lead = f"Its notes or summary as of turn {note.turn}, which later work may have overtaken"
    if len(text) <= _SUMMARY_START + _SUMMARY_END:
        yield f"{lead}:", text
        return
    # A summary may list its headings once while it plans them, and again with their content.
    last_of_each = {heading[1].lower(): heading.start() for heading in _PENDING.finditer(text)}
    start = last_of_each.get("pending") or min(last_of_each.values(), default=None)
    if start is None:
        start = text.find("\n", len(text) - _SUMMARY_END) + 1 or text.find(" ", len(text) - _SUMMARY_END) + 1
    yield f"{lead}, begin:", _cut(text[:start], _SUMMARY_START)
    yield "They end:", _cut(text[start:], _LONGEST_PENDING)


def _cut(text: str, longest: int) -> str:
    """Redacted first, so that no secret is cut in two and missed."""
    whole = redact(text).strip()
    end = longest // 3
    return whole if len(whole) <= longest else f"{whole[: longest - end]}\n[...]\n{whole[-end:]}"


def open_steps(subject: Subject, blocks: Sequence[Block]) -> list[str]:
    """What is left on the agent's own to-do list."""
    in_context = TodoList()
    for block in blocks:
        if block.kind == "tool_call" and is_plan_tool(block.tool_name or ""):
            in_context.take(block.tool_name or "", as_object(block.text), block.tool_call_id)
        elif block.kind == "tool_result":
            in_context.take_answer(block.tool_call_id, block.text)
    return [excerpt(step, 200) for step in subject.open_steps() or in_context.open_steps()][:_MOST_STEPS]


def checks(session: Session) -> Iterator[Check]:
    """The last run of each of the latest commands that test or build, and whether it failed."""
    latest: dict[str, tuple[ToolUse, Command]] = {}
    for use in session.tool_uses:
        for command in use.commands if use.status in ("ok", "failed") else ():
            if _is_check(use, command):
                name = " ".join((command.program, *command.words))
                latest.pop(name, None)
                latest[name] = use, command
    edited = max((use.time for use in session.tool_uses if use.edited and use.status == "ok"), default=0)
    for name, (use, command) in list(latest.items())[-_MOST_COMMANDS:]:
        result = f"the output says that tests {use.report}" if use.report else _RESULTS[command.ok]
        stale = "; files were edited after it" if edited > use.time else ""
        failed = use.report == "failed" or (use.report is None and command.ok is False)
        is_current = session.turn_at(use.time) >= session.turn_at(edited)
        yield (
            f"Ran `{excerpt(name, 80)}` in turn {session.turn_at(use.time)}: {result}{stale}",
            failed and is_current,
        )


def _is_check(use: ToolUse, command: Command) -> bool:
    role = role_of(command)
    if role == "inert" or command.program == "git":
        return False
    is_named_so = any(_CHECKING.search(word) for word in command.words)
    return role == "tests" or use.report is not None or (is_named_so and command.ok is not None)
