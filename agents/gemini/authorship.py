"""Who wrote each text of a Gemini CLI chat. The reader and the snapshot both ask here."""

import re
from collections.abc import Sequence

from msgspec import Struct

from ...conversation import tools
from ...conversation.data import as_object, obj, objs, string
from ...core.sources import Source
from ...core.text import digest
from ..authorship import NOTICE, Author, prompt
from ..transcript import HOOK_MARK, answered

QUESTION_TOOL = "ask_user"

_OPENINGS = {
    "<session_context>": Source.FIXED,
    "This is the Gemini CLI. We are setting up the context": Source.FIXED,
    "<loaded_context>": Source.REMINDER,
    "<hook_context>": Source.REMINDER,
    "System: ": Source.REMINDER,
    "[System: ": Source.REMINDER,
    "Here is the user's editor context": Source.REMINDER,
    "Here is a summary of changes in the user's editor context": Source.REMINDER,
    "Background execution update:": Source.TOOL,
    "I ran the following shell command": Source.TOOL,
    "<state_snapshot>": Source.NOTES,
    HOOK_MARK: Source.REMINDER,
}
_PREFIXES = tuple(_OPENINGS)
_NUDGE = "Please continue."
_INIT = "You are an AI agent that brings the power of Gemini directly into the terminal"
_COMMAND = re.compile(r"/[\w:.-]+(?:\s|$)")
_STEERING = re.compile(r"User (?:steering update|hints):\n<user_input>\n(.*)\n</user_input>", re.DOTALL)
# Older versions log a message as one text, with a stand-in for each tool's result.
_RESULT = re.compile(r"\[Function Response: ([^\]\n]{1,200})\]")
_ATTACHED = "--- Content from referenced "
_APPENDED = re.compile(rf"{_ATTACHED}|<hook_context>")
_PLAN_FEEDBACK = "Plan rejected. User feedback: "


class Authorship(Struct, array_like=True):
    """Is given each of the user's messages in order, as a hook's is known by what came before it."""

    last_shown: str = ""  # a digest
    blocked: bool = False

    def note_notice(self, text: str) -> None:
        self.blocked = self.blocked or text.startswith("Agent execution blocked")

    def of_message(self, texts: Sequence[str], displayed: str) -> list[Author]:
        """One author for each text. `displayed` is what the screen showed, if not what was sent.

        Versions that do not log it keep only a custom command's expansion, which is then taken as typed.
        """
        authors = of_texts(texts)
        first = next((number for number, author in enumerate(authors) if author.starts_turn), None)
        if first is None:
            self.blocked = self.blocked and not texts
            return authors
        shown = displayed.strip() or authors[first].typed
        is_command = bool(displayed) and bool(_COMMAND.match(shown))
        # A hook that sends the agent back is logged as the user, and shown as the prompt before it.
        repeated = digest(shown) == self.last_shown and not is_command and "@" not in shown
        from_hook = self.blocked or (repeated and not texts[first].strip().startswith(shown))
        self.blocked = False
        self.last_shown = digest(shown)
        if from_hook or is_command:
            authors = [NOTICE if author.starts_turn else author for author in authors]
        if is_command and not from_hook:
            authors[first] = prompt(shown)
        return authors


def of_texts(texts: Sequence[str]) -> list[Author]:
    """By their wording alone. A file named with @ is attached as further texts."""
    authors: list[Author] = []
    attached = False
    for text in texts:
        words = text.strip()
        attached = attached or words.startswith(_ATTACHED)
        is_file = attached and not words.startswith("<hook_context>")
        authors.append(Author(Source.DOCUMENT) if is_file else _of_text(words))
    return authors


def _of_text(words: str) -> Author:
    if words.startswith(_PREFIXES):
        return Author(next(source for start, source in _OPENINGS.items() if words.startswith(start)))
    if words.endswith("</state_snapshot>"):
        return Author(Source.NOTES)
    if result := _RESULT.match(words):
        return Author(tools.classify(result[1])[1])
    if steering := _STEERING.match(words):
        return Author(Source.REMINDER, steering[1])
    if not words or words == _NUDGE or _COMMAND.match(words):
        return NOTICE
    if words.startswith(_INIT):
        return prompt("")
    if appended := _APPENDED.search(words):
        return prompt(
            words[: appended.start()], Source.DOCUMENT if appended[0] == _ATTACHED else Source.REMINDER
        )
    return prompt(words)


def typed_to_tool(name: str, arguments: object, output: str) -> list[str]:
    """What the user said on rejecting a plan, or in answer to the agent's questions."""
    if name == "exit_plan_mode" and output.startswith(_PLAN_FEEDBACK):
        return [output.removeprefix(_PLAN_FEEDBACK).partition("\n\nThe plan is stored at: ")[0].strip()]
    if name != QUESTION_TOOL:
        return []
    answers = obj(as_object(output).get("answers"))
    typed: list[str] = []
    for number, question in enumerate(objs(obj(arguments).get("questions"))):
        if answer := string(answers.get(str(number))):
            typed.append(answered(string(question.get("question")), answer))
    return typed
