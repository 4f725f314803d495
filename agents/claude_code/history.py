"""What happened in a Claude Code session, also before its compactions: its turns and the user's words."""

from collections.abc import Iterable, Iterator

from ...conversation.data import Json, as_object, obj, objs, string
from ...conversation.forms.base import Part, joined
from ...conversation.forms.catalog import ANTHROPIC
from ...conversation.plans import TodoList, is_plan_tool
from ..authorship import Author
from . import authorship
from .authorship import Marks, marks_of
from .lineage import Kind, Lineage
from .typed import Typed

_PLAN_TOOL = "ExitPlanMode"


class History:
    def __init__(self, session: str) -> None:
        self.lineage = Lineage()
        self.turns = _Turns(session)
        self.todo = TodoList()
        self._typed = Typed()
        self._questions: set[str | None] = set()  # the tool calls that ask the user
        self._proposals: dict[str | None, str] = {}  # the plans that wait for approval, by tool call
        self._plans: list[tuple[str | None, str]] = []  # each approved plan, after its row

    def add(self, row: Json) -> None:
        if is_linked(row):
            name = row["uuid"]
            if name in self.lineage:
                return  # A compaction writes some rows again.
            parent = string(row["parentUuid"] or row.get("logicalParentUuid")) or None
            self.lineage.add(name, parent, _kind(row), string(row.get("sessionId")))
            self.turns.add(name, row)
        self._collect(row)

    def typed(self) -> list[str]:
        return self._typed.standing(self.lineage.abandoned())

    def plan(self) -> str:
        """The last plan that the user approved."""
        abandoned = self.lineage.abandoned()
        return next((plan for row, plan in reversed(self._plans) if row not in abandoned), "")

    def typed_in(self, part: Part) -> list[str]:
        """The user's words inside a tool's result."""
        tool = authorship.QUESTION_TOOL if part.call_id in self._questions else ""
        if part.kind == "tool_result" and authorship.may_hold_typing(tool, part.failed):
            return authorship.typed_in_result(part.text)
        return []

    def _collect(self, row: Json) -> None:
        kind, place = row.get("type"), self.lineage.tip
        if kind == "queue-operation":
            operation, text = string(row.get("operation")), joined(row.get("content"))
            self._typed.queue(operation, row.get("reason"), text, place)
        elif queued := queued_message(row):
            self._typed.delivered(queued[0])
            self._typed.add(authorship.of_queued(*queued).typed, place)
        elif kind in ("user", "assistant"):
            for part in parts_of(row):
                self._collect_part(row, part)

    def _collect_part(self, row: Json, part: Part) -> None:
        place = self.lineage.tip
        if part.tool_name == authorship.QUESTION_TOOL:
            self._questions.add(part.call_id)
        elif part.tool_name == _PLAN_TOOL:
            self._proposals[part.call_id] = string(as_object(part.text).get("plan"))
        elif part.kind == "tool_call" and is_plan_tool(part.tool_name or ""):
            self.todo.take(part.tool_name or "", as_object(part.text), part.call_id)
        elif part.kind == "tool_result":
            self.todo.take_answer(part.call_id, part.text)
            for words in self.typed_in(part):
                self._typed.add(words, place)
            if (plan := self._proposals.pop(part.call_id, "")) and not part.failed:
                self._plans.append((place, plan))
        elif part.role == "user" and part.kind == "text":
            self._typed.delivered(part.text)
            self._typed.add(author_of(row, part).typed, place)
            if plan := authorship.approved_plan(part.text):
                self._plans.append((place, plan))


class _Turns:
    """Numbers the turns as the monitor does."""

    def __init__(self, session: str) -> None:
        self._session = session
        self.count = 0
        self.of_row: dict[str, int] = {}
        self._command: list[str] = []  # the rows from a slash command on, while it has had no answer

    def add(self, name: str, row: Json) -> None:
        kind = _kind(row)
        own = row.get("sessionId", self._session) == self._session
        parts = parts_of(row) if own and kind == "prompt" else []
        if any(author_of(row, part).starts_turn for part in parts):
            self.count += 1
            self._command = []
        elif any(authorship.is_command(part.text, marks_of(row)) for part in parts):
            self._command = [name]
        elif any(part.text.startswith(authorship.COMMAND_OUTPUT) for part in parts):
            self._command = []
        elif self._command and kind == "reply":
            self.count += 1
            self.of_row |= dict.fromkeys(self._command, self.count)
            self._command = []
        elif self._command:
            self._command.append(name)
        self.of_row[name] = self.count


def main_rows(rows: Iterable[tuple[int, Json]], session: str) -> Iterator[tuple[int, Json]]:
    """A file may begin with the rows of a session that this one resumed, and go on with a later session's."""
    begun = False
    for position, row in rows:
        own = row.get("sessionId", session) == session
        if not row.get("isSidechain") and (own or not begun):
            begun = begun or ("uuid" in row and row.get("sessionId") == session)
            yield position, row


def parts_of(row: Json) -> list[Part]:
    return ANTHROPIC.parts(obj(row.get("message")) | {"role": row.get("type")})


def is_linked(row: Json) -> bool:
    return bool(string(row.get("uuid"))) and "parentUuid" in row


def author_of(row: Json, part: Part) -> Author:
    if part.kind == "text":
        return authorship.of_text(part.text, marks_of(row))
    return authorship.of_media(marks_of(row))


def queued_message(row: Json) -> tuple[str, Marks] | None:
    """The message that this row gave to the agent in mid-turn, if it is such a row."""
    attachment = obj(row.get("attachment"))
    if attachment.get("type") != "queued_command" or not (text := joined(attachment.get("prompt"))):
        return None
    return text, authorship.queued_marks(marks_of(attachment).origin, string(attachment.get("commandMode")))


def _kind(row: Json) -> Kind:
    if row.get("type") == "assistant":
        return "reply"
    if row.get("type") != "user":
        return "other"
    blocks = objs(obj(row.get("message")).get("content"))
    return "result" if any(block.get("type") == "tool_result" for block in blocks) else "prompt"
