"""Who wrote each text that Claude Code logs under the user's role. Reader and snapshot both ask here."""

import re
from typing import NamedTuple

from ...conversation.data import Json, obj, string
from ...core.sources import Source
from ..authorship import NOTICE, Author, prompt
from ..transcript import HOOK_MARK, answered


class Marks(NamedTuple):
    """What a row says of its own text."""

    meta: bool = False  # the CLI's own, such as a skill's instructions
    summary: bool = False
    origin: str | None = None  # "human" or another sender; older versions do not say


def marks_of(row: Json) -> Marks:
    origin = string(obj(row.get("origin")).get("kind")) or None
    return Marks(bool(row.get("isMeta")), bool(row.get("isCompactSummary")), origin)


def queued_marks(origin: str | None, mode: str | None) -> Marks:
    """Of a message that was read in mid-turn. Its mode may say that it is a task's notice."""
    return Marks(origin=origin or (mode if mode == "task-notification" else None))


INTERRUPTED = "[Request interrupted"
COMMAND_OUTPUT = "<local-command-std"  # The CLI has carried the command out itself.
QUESTION_TOOL = "AskUserQuestion"
_PLAN = "Implement the following plan:\n\n"
_PLAN_END = "If you need specific details from before exiting plan mode"
_PLAN_FEEDBACK = "\nUser feedback on this plan: "
_OPENINGS = {
    "<local-command-": Source.REMINDER,
    "<user-prompt-submit-hook>": Source.REMINDER,
    "<bash-": Source.TOOL,
    "<task-notification": Source.SUBAGENT,
    "<agent-notification": Source.SUBAGENT,
    "<agent-message": Source.SUBAGENT,
    "<teammate-message": Source.SUBAGENT,
    "<cross-session-message": Source.SUBAGENT,
    "<coordinator-task": Source.SUBAGENT,
    "<channel ": Source.SUBAGENT,
    '{"task_id":': Source.REMINDER,  # Some versions queue this when a task starts in the background.
    "<tick>": Source.REMINDER,
    "<ci-monitor-event>": Source.REMINDER,
    "Another Claude session sent a message": Source.SUBAGENT,
    "A peer session sent a message": Source.SUBAGENT,
    "The coordinator sent a message": Source.SUBAGENT,
    "Stop hook feedback:": Source.REMINDER,
    "Caveat: The messages below": Source.REMINDER,
    "Unknown slash command:": Source.REMINDER,
    "Unknown skill:": Source.REMINDER,
    "This session is being continued from a previous conversation": Source.NOTES,
    INTERRUPTED: Source.REMINDER,
    HOOK_MARK: Source.REMINDER,
}
_PREFIXES = tuple(_OPENINGS)
# The CLI and its editors put these around what the user typed, sometimes in the same text.
_NOTICE = re.compile(r"\s*<(system-reminder|ide_\w+|session-start-hook|browser_instruction)\b[^<>]*>")
# The CLI's tags have hyphens, as people's seldom do. This catches those that later versions add.
_WRAPPED = re.compile(r"<(?!system-instruction>)([a-z]+(?:-[a-z]+)+)\b[^<>]*>.*</\1>", re.DOTALL)
# Their arguments choose a setting of the CLI, and say nothing to the agent.
_SETTINGS = tuple(
    f"/{name} "
    for name in "model effort rename resume config theme color mcp plugin permissions fast export".split()  # noqa: SIM905
)
_NEAR_THE_START = 100
_PASTE_MARK = re.compile(r'<pasted_content id="\w+">\n?|\n?</pasted_content id="\w+">')
REJECTED = ("The user doesn't want to", "Permission for this tool use was denied")
_REASON = "the user said:\n"
_NOT_A_REASON = "The user wants to clarify these questions."
_ANSWERED = re.compile(r"(?:User has answered your questions?|Your questions have been answered): ")
_AFTER_ANSWERS = ". You can now continue with"
_ANSWER_BREAK = re.compile(r', (?="[^\n]{1,1000}?"=["(])')
_ANSWER = re.compile(r'"(.*?)"=(?:"(.*?)"(?= \w+ preview:|(?: user)? notes: |\Z)|\(no \w+ selected\))', re.S)
_NOTES = re.compile(r" notes: (.*)", re.DOTALL)


def of_text(text: str, marks: Marks) -> Author:
    if marks.summary:
        return Author(Source.NOTES)
    if marks.origin not in (None, "human"):
        return Author(Source.SUBAGENT)
    words = _without_notices(text)
    if words.startswith(_PREFIXES):
        return Author(next(source for start, source in _OPENINGS.items() if words.startswith(start)))
    if marks.meta or words in ("", "Tool loaded."):
        return NOTICE
    if words.startswith("<command-"):
        return _of_command(words)
    if words.startswith("<user-memory-input>"):
        return Author(Source.NOTES, _inside("user-memory-input", words))
    if approved_plan(words):
        # The agent wrote the plan, and the CLI sent it when the user approved it.
        return prompt(words.partition(_PLAN_FEEDBACK)[2], rest=Source.NOTES)
    if marks.origin is None and _WRAPPED.fullmatch(words):
        return NOTICE
    return prompt(_PASTE_MARK.sub("", words) if "<pasted_content" in words else words)


def approved_plan(text: str) -> str:
    """The plan in the prompt that the CLI writes when the user approves one and clears the context."""
    if not text.startswith(_PLAN) or _PLAN_END not in text:
        return ""
    return text[len(_PLAN) : text.rindex(_PLAN_END)].strip()


def of_media(marks: Marks) -> Author:
    """An image or a file, which has no words to tell by."""
    author = of_text("An image", marks)
    return Author(author.block_source, starts_turn=author.starts_turn)


def of_queued(text: str, marks: Marks) -> Author:
    """A message that arrived while the agent was working. A command is logged again when it is run."""
    if re.match(r"/[\w:-]+(?:\s|$)", text):
        return NOTICE
    return of_text(text, marks)._replace(starts_turn=False)


def is_command(text: str, marks: Marks) -> bool:
    """Whether this is a slash command, which starts a turn only if the model answers it."""
    return "<command-name>" in text and not marks.meta and _without_notices(text).startswith("<command-")


def command_name(text: str) -> str:
    return _inside("command-name", text).removeprefix("/")


def withdraws(operation: str, reason: object) -> bool:
    """Whether this takes a message out of the queue without giving it to the agent."""
    return operation.startswith("pop") or (
        operation == "remove" and reason not in (None, "absorbed_mid_turn")
    )


def may_hold_typing(tool: str, failed: bool) -> bool:
    """Whether this tool's result is worth giving to `typed_in_result`."""
    return failed or tool == QUESTION_TOOL


def typed_in_result(text: str) -> list[str]:
    """The user's reason for rejecting a tool call, or the answers to the agent's questions."""
    text = _without_notices(text)
    if text.startswith(REJECTED):
        reason = text.partition(_REASON)[2].partition("\n\nNote: The user's next message")[0].strip()
        return [reason] if reason and not reason.startswith(_NOT_A_REASON) else []
    if opening := _ANSWERED.match(text):
        answers = text[opening.end() :].partition(_AFTER_ANSWERS)[0]
        return [answer for pair in _ANSWER_BREAK.split(answers) if (answer := _answer(pair))]
    return []


def _answer(pair: str) -> str:
    found = _ANSWER.match(pair)
    if found is None:
        return ""
    notes = _NOTES.search(pair, found.end())
    said = " ".join(words for words in (found[2], notes and notes[1]) if words)
    return said and answered(found[1], said)


def _of_command(text: str) -> Author:
    arguments = _inside("command-args", text)
    typed = f"/{command_name(text)} {arguments}".strip()
    # A command that expands to a prompt is logged message first. The others only steer the CLI.
    if text.startswith("<command-message>"):
        return Author(Source.REMINDER, typed)
    if not arguments or HOOK_MARK in arguments[:_NEAR_THE_START] or typed.startswith(_SETTINGS):
        return NOTICE
    return Author(Source.REMINDER, typed)


def _inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def _without_notices(text: str) -> str:
    start = 0
    while notice := _NOTICE.match(text, start):
        end = text.find(f"</{notice[1]}>", notice.end())
        if end < 0:
            return ""
        start = end + len(f"</{notice[1]}>")
    words = text[start:].strip()
    if words.endswith("</system-reminder>"):
        return words.partition("<system-reminder>")[0].rstrip()
    return words
