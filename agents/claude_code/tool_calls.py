"""Claude Code's tool calls, from the block that asks for one to the result that settles it."""

import re

from msgspec.structs import replace

from ...conversation import tools
from ...conversation.shell import Effects
from ...conversation.texts import collector
from ...conversation.tools import Status
from ...core.records import Call, Event
from ..context import PendingToolCall
from ..decoding import decode
from .authorship import INTERRUPTED, REJECTED
from .log_format import ARGUMENTS, Block, Row, result_text
from .state import State

_MOST_WAITING = 256
_MOST_RUNNING = 32
_BY_USER = (*REJECTED, INTERRUPTED)
_INTERRUPTED = re.compile(r"^(?:\[Request i|<tool_use_error>I|I)nterrupted by user", re.MULTILINE)
_BY_RULE = re.compile(
    r"Permission (?:to|for) |requested permissions|haven't granted|requires? approval"
    r"|hook (?:error|blocked)|was blocked|denied by"
)
_CANCELLED = ("<tool_use_error>Sibling tool call", "<tool_use_error>Cancelled")
_BACKGROUND = re.compile(r"^Command [^\n]{0,80}background[^\n]{0,24}\bID: ([\w-]+)", re.MULTILINE)
_TASK = re.compile(r"<task-id>([\w-]+)</task-id>")
_EXIT_CODE = re.compile(r"exit code (\d+)\)?</summary>")


class ToolCalls:
    def __init__(self, state: State, events: list[Event]) -> None:
        self.state = state
        self.events = events
        self._collected = collector()

    def ask(self, row: Row, block: Block, call: Call) -> PendingToolCall:
        state = self.state
        telling = block.input and tools.needs_arguments(block.name)
        folder = row.cwd if row.cwd and (row.cwd != state.cwd or call.thread) else ""
        request = tools.request(block.name, decode(ARGUMENTS, block.input) if telling else None, folder)
        # Gateways to other models may number their tool calls from zero in each reply.
        id = block.id if block.id.startswith("toolu_") else f"{call.id}/{block.id}"
        time = state.now(row) + len(state.waiting) * 1e-6
        waiting = PendingToolCall(request, call.session, id, time, call.thread, call.claim)
        state.waiting[block.id] = waiting
        if self._collected and block.input:
            self._collected.arguments(waiting, decode(ARGUMENTS, block.input))
        if len(state.waiting) > _MOST_WAITING:
            self.events.append(state.waiting.pop(next(iter(state.waiting))).use("pending"))
        return waiting

    def settle(self, row: Row, block: Block) -> PendingToolCall | None:
        """Records a result, and returns the call that it answers, if that was seen."""
        waiting = self.state.waiting.pop(block.tool_use_id, None)
        if waiting is None:
            return None
        if self._collected:
            self._collected.result(waiting, result_text(block))
        request = waiting.request
        text = result_text(block) if block.is_error or request.needs_output else ""
        status: Status = "ok"
        if block.is_error:
            status = _failure(row, bool(request.effects.steps), text)
            if status == "denied" and text.startswith("<tool_use_error>") and not _BY_RULE.search(text[:400]):
                # The call was malformed or cancelled. Nobody forbade it, so it excuses nothing.
                waiting.request = replace(request, effects=Effects())
        elif "background" in (end := text[-600:]) and request.kind == "run":
            status = self._left_running(waiting, end)
        created = request.kind == "edit" and b"File created" in memoryview(block.content)[:48].tobytes()
        self.events.append(waiting.use(status, text, created))
        return waiting

    def _left_running(self, waiting: PendingToolCall, text: str) -> Status:
        """A command can also be sent to the background by the user, or by its timeout."""
        task = _BACKGROUND.search(text)
        if task is None:
            return "ok"
        running = self.state.running
        running[task[1]] = replace(waiting, request=replace(waiting.request, background=False))
        if len(running) > _MOST_RUNNING:
            del running[next(iter(running))]
        return "running"

    def notified(self, text: str) -> None:
        """Settles the background command whose end this message reports, if it is such a message."""
        task = _TASK.search(text, 0, 400)
        code = _EXIT_CODE.search(text, 0, 2000)
        if task and code and (waiting := self.state.running.pop(task[1], None)):
            if self._collected:
                self._collected.result(waiting, text, int(code[1][:9]))
            self.events.append(waiting.use("ok" if code[1] == "0" else "failed"))

    def flush(self) -> None:
        self.events += [waiting.use("pending") for waiting in self.state.waiting.values()]


def _failure(row: Row, is_run: bool, text: str) -> Status:
    """Whether a tool that gave an error was tried at all, and if not, who stopped it."""
    opening = text[:400]
    if opening.startswith(_BY_USER) or _INTERRUPTED.search(opening):
        return "refused"
    if opening.startswith("Exit code"):
        return "failed"
    if row.permission_decision and row.permission_decision.decision != "accept":
        return "denied"
    if opening.startswith(_CANCELLED) or _BY_RULE.search(opening.partition("\n")[0]):
        return "denied"
    return "denied" if is_run and opening.startswith("<tool_use_error>") else "failed"
