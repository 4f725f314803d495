"""Who wrote each text of an OpenCode session. The reader and the snapshot both ask here."""

import re
from collections.abc import Sequence
from functools import cached_property

from ...conversation.data import array, obj, objs, string
from ...core.sources import Source
from ..authorship import NOTICE, Author, prompt
from ..transcript import HOOK_MARK, answered
from . import commands
from .log_format import FEEDBACK, Part

QUESTION_TOOL = "question"

# Hooks and plug-ins can only speak by sending a prompt.
_FROM_PLUGIN = re.compile(
    rf"{re.escape(HOOK_MARK)}|\[SYSTEM (?:DIRECTIVE|REMINDER)\b|<system-reminder>.*</system-reminder>\Z",
    re.DOTALL,
)
_ATTACHED_FILE = ("Called the Read tool with", "<path>", "<file>", "Attached file:")


class Authorship:
    """`folder` is the session's, where the project keeps its slash commands."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder

    @cached_property
    def _templates(self) -> list[str]:
        return commands.templates(self._folder)

    def of_part(self, part: Part, repeated: bool) -> Author:
        """A part of a user's message. `repeated`: OpenCode sends a prompt again after it overflowed."""
        text = (part.prompt or part.text or "").strip()
        if part.ignored or not text or _FROM_PLUGIN.match(text):
            return NOTICE
        if part.synthetic:
            return Author(Source.DOCUMENT) if text.startswith(_ATTACHED_FILE) else NOTICE
        if repeated:
            return Author(Source.USER)
        arguments = commands.arguments_in(text, self._templates)
        if arguments is not None or part.type == "subtask":
            return prompt(arguments or "")
        return prompt(text)


def overflowed(parts: Sequence[Part]) -> bool:
    """Whether the user's message after this one is a repeat."""
    return any(part.type == "compaction" and part.overflow for part in parts)


def typed_to_tool(part: Part) -> list[str]:
    """What the user said on rejecting this tool call, or in answer to its questions."""
    state = part.state
    if state is None:
        return []
    if state.error and state.error.startswith(FEEDBACK):
        return [state.error.removeprefix(FEEDBACK).strip()]
    if part.tool == QUESTION_TOOL and state.metadata:
        questions = [string(asked.get("question")) for asked in objs(obj(state.input).get("questions"))]
        answers = [", ".join(map(string, array(chosen))) for chosen in array(state.metadata.answers)]
        pairs = zip(questions, answers, strict=False)
        return [answered(question, answer) for question, answer in pairs if answer]
    return []
