"""What the hooks do for an agent CLI, as middleware for `otel.instrument`.

The project is the one in the app's working folder.
"""

from collections.abc import Iterator
from pathlib import Path

from .. import otel
from ..conversation.history import events_of
from ..conversation.model import Conversation
from ..conversation.standing import reminder
from ..core.session import Session
from ..core.sources import Source
from ..otel.shim.forgetting import missing
from .actions import actions_of
from .corrections import corrections_for
from .preflight import CHECKLIST, duty_lines
from .project import Project, find_project

__all__ = ["checklist", "correction", "keep_rules"]

_BEFORE_REPLYING = "Before you reply:"


def keep_rules(request: otel.Request) -> None:
    """Gives back, word for word, what the user said should stand and the app's compaction left out."""
    lost = missing(request.compacted_away, request.conversation)
    # One reminder holds all that there is room for.
    if lost and not any(is_back for _, is_back in lost):
        request.remind(reminder([statement for statement, _ in lost]))


def checklist(request: otel.Request) -> None:
    """Adds the project's duties and the pre-flight checklist to the system prompt."""
    if duties := duty_lines(find_project(Path.cwd())):
        request.instruct("\n".join([*duties, CHECKLIST]))


def correction(request: otel.Request) -> None:
    """After a tool's result, tells the agent what it now owes. Each thing is said once in a turn."""
    blocks = request.conversation.blocks
    latest = next((block for block in reversed(blocks) if block.source is not Source.REMINDER), None)
    if latest is None or latest.kind != "tool_result":
        return
    told = [block.text for block in blocks if block.turn == latest.turn and block.source is Source.REMINDER]
    lines = _corrections(request.conversation, find_project(Path.cwd()))
    if new := [f"- {line}" for line in lines if not any(_subject_of(line) in text for text in told)]:
        request.remind("\n".join([_BEFORE_REPLYING, *new]))


def _corrections(conversation: Conversation, project: Project) -> Iterator[str]:
    session = Session(conversation.id, events_of(conversation, ended=0))
    found = corrections_for(session, project, actions_of(session, project))
    yield from (*found.warnings, *found.faults, *found.due)


def _subject_of(line: str) -> str:
    """Without the edit that made it due, which is another one at each step."""
    return line.partition(" (you ")[0]
