"""What can be told of a session from the two ends of its transcript, and from its pane, at little cost."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ..conversation.data import obj, objs, string
from ..conversation.tool_names import classify
from ..core.records import Label, Presence, SessionInfo
from .tmux import ListedPane

# The arguments that say what a tool call is about, best first.
_TELLING_ARGUMENTS = (
    *("command", "cmd", "file_path", "filePath", "absolute_path", "pattern", "path"),
    *("url", "query", "description", "skill"),
)


class Step(NamedTuple):
    """The last thing that a transcript shows.

    thinking: the model has the word. tool, question: such a call has no result yet. reply: the turn is over.
    """

    kind: Literal["thinking", "tool", "question", "reply"]
    time: float
    text: str = ""  # the tool call, question or reply; while thinking, the tool call before that

    def after(self, tool: "Step") -> "Step":
        """For a reader that goes backwards, and so meets a tool call after its result."""
        return self._replace(text=self.text or tool.text)


class Birth(NamedTuple):
    time: float = 0
    headless: bool = False  # begun by a one-shot run, and not at a prompt


class Observer(ABC):
    """One for each CLI. Its methods may raise OSError or sqlite3.Error."""

    holds_transcript_open = False

    @abstractmethod
    def label(self, info: SessionInfo) -> Label:
        """The title that the CLI or its user gave it, and its branch."""

    @abstractmethod
    def first_prompt(self, info: SessionInfo) -> str:
        """What the user typed first, if that is near the start."""

    @abstractmethod
    def last_step(self, info: SessionInfo) -> Step | None: ...

    def registered(self, infos: Sequence[SessionInfo]) -> dict[str, Presence]:
        """The CLI's own record of which process has which session, in the homes of these sessions."""
        return {}

    def keeps_register(self, path_prefix: str) -> bool:
        """If so, a process that is missing from `registered` has no session."""
        return False

    def last_written(self, info: SessionInfo) -> float:
        return path_of(info).stat().st_mtime

    def birth(self, info: SessionInfo) -> Birth:
        return Birth()

    def is_in_title(self, info: SessionInfo, pane_title: str) -> bool | None:
        """Whether a pane with this title shows the session. None if the title does not tell."""
        return None

    def shown_status(self, info: SessionInfo, step: Step | None, pane: ListedPane | None) -> Presence | None:
        """What the CLI shows of itself outside the transcript, in which an approval prompt leaves no mark."""
        return None


def path_of(info: SessionInfo) -> Path:
    return Path(info.path or "")


def texts_in(content: object) -> list[str]:
    """Of a message's content, which is one text or a list of parts."""
    texts = [string(content), *(string(part.get("text")) for part in objs(content))]
    return [text for text in texts if text]


def tool_step(name: str, arguments: object, time: float, question_tool: str) -> Step:
    values = obj(arguments)
    if name == question_tool:
        questions = [string(item.get("question")) for item in objs(values.get("questions"))]
        return Step("question", time, " ".join(questions))
    subjects = (string(values.get(key)) for key in _TELLING_ARGUMENTS)
    subject = next(filter(None, subjects), "")
    name = "run" if classify(name)[0] == "run" else name.removeprefix("mcp__").replace("__", ":")
    return Step("tool", time, f"{name} {subject}".strip())
