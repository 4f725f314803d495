"""Reading messages into blocks, one message at a time, so that a growing context is read only once."""

from typing import NamedTuple

from ..core.sources import Source
from ..core.subject import Block
from .attribution import Labels, Segment, segments, source_of_result, tokens_of
from .data import Json
from .forms.base import Form, Part

OUTSIDE = -1  # the message index of a system prompt that is not a message
_TOOL_KINDS = ("tool_call", "tool_result")


class LocatedBlock(NamedTuple):
    block: Block
    part: Part  # Several blocks share a part whose text has several sources.
    call: Block | None = None  # of a tool result


class BlockReader:
    def __init__(self, form: Form, labels: Labels | None = None) -> None:
        self._form, self._labels = form, labels
        self.blocks = self.messages = self.turn = 0
        self._opening = True
        # Calls without a result yet, under the id their message gave them or else their name.
        self._waiting: list[tuple[str | None, Block]] = []
        self._ids: set[str] = set()

    def copy(self) -> "BlockReader":
        twin = BlockReader(self._form, self._labels)
        twin.blocks, twin.messages, twin.turn, twin._opening = (
            self.blocks,
            self.messages,
            self.turn,
            self._opening,
        )
        twin._waiting, twin._ids = self._waiting.copy(), self._ids.copy()
        return twin

    def system(self, text: str) -> LocatedBlock:
        part = Part("system", "text", text)
        return LocatedBlock(self._block(part, text, Source.FIXED, OUTSIDE), part)

    def read(self, message: Json) -> list[LocatedBlock]:
        entries: list[LocatedBlock] = []
        pieces: list[tuple[Part, list[Segment]]] = []
        for part in self._form.parts(message):
            self._opening = self._opening and part.role == "system"
            default = Source.FIXED if self._opening else None
            pieces.append((part, [] if part.kind in _TOOL_KINDS else segments(part, default, self._labels)))
        prompts = any(source is Source.USER for _, cut in pieces for _, source in cut)
        for part, cut in pieces:
            if cut:
                self.turn, prompts = self.turn + prompts, False
                entries += [LocatedBlock(self._block(part, *segment, self.messages), part) for segment in cut]
            else:
                entries.append(self._call(part) if part.kind == "tool_call" else self._result(part))
        self.messages += 1
        return entries

    def _call(self, part: Part) -> LocatedBlock:
        # Gemini's calls may have no id, and some servers number theirs from 0 in every reply.
        id = part.call_id if part.call_id and part.call_id not in self._ids else f"call_at_{self.blocks}"
        self._ids.add(id)
        block = self._block(part, part.text, Source.AGENT, self.messages, part.tool_name, id)
        self._waiting.append((part.call_id, block))
        return LocatedBlock(block, part)

    def _result(self, part: Part) -> LocatedBlock:
        call = self._answered(part)
        name = call.tool_name if call else part.tool_name
        default = source_of_result(name, call.text if call else "", self._labels)
        [(text, source)] = segments(part, default, self._labels)
        id = call.tool_call_id if call else None
        return LocatedBlock(self._block(part, text, source, self.messages, name, id), part, call)

    def _answered(self, result: Part) -> Block | None:
        """The first waiting call that fits, of the latest message that has one."""
        if result.opaque and not result.call_id:
            return None
        fitting = [
            (-call.message_index, place)
            for place, (id, call) in enumerate(self._waiting)
            if (id == result.call_id if id and result.call_id else result.tool_name in (None, call.tool_name))
        ]
        return self._waiting.pop(min(fitting)[1])[1] if fitting else None

    def _block(
        self,
        part: Part,
        text: str,
        source: Source,
        message: int,
        tool: str | None = None,
        id: str | None = None,
    ) -> Block:
        self.blocks += 1
        return Block(
            index=self.blocks - 1,
            message_index=message,
            turn=self.turn,
            role=part.role,
            kind="thinking" if source is Source.THINKING else part.kind,
            source=source,
            text=text,
            tokens=tokens_of(part, text),
            tool_name=tool,
            tool_call_id=id,
            failed=part.failed,
            signed=part.signed,
        )
