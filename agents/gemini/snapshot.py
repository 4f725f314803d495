"""The messages of a Gemini CLI chat that make up its context, and edited copies of them."""

import re
import uuid
from collections.abc import Iterator
from pathlib import Path

from ...conversation.data import Json, as_object, count, obj, objs, string
from ...conversation.forms.base import Part
from ...conversation.forms.catalog import GEMINI
from ...core.sources import Source
from ..authorship import Author
from ..forking.snapshot import Edit, Snapshot, time_of
from .authorship import of_texts, typed_to_tool
from .history import AFTER_SUMMARY, History, items_of, texts_of

_NONZERO_EXIT = re.compile(r"\nExit Code: (?!0\b)")


class GeminiSnapshot(Snapshot):
    def __init__(self, path: Path, session: str, longest_line: int) -> None:
        super().__init__(provider="google")
        history = History(path, longest_line)
        self.header = history.header
        self.messages = history.messages
        said = history.said.values()
        self.typed = [text for one in said for text in one.typed][:1]
        self._take_replies(history.replies)
        self.typed = [text for one in said for text in one.typed]
        self.turns = sum(one.starts_turn for one in said)
        self._contents = list(_contents(list(self.messages.values())))
        self._add_blocks(history.authors)

    def _take_replies(self, replies: list[Json]) -> None:
        """`typed` holds the first prompt alone here, as the fixed prompt is the rest of the first input."""
        for reply in replies:
            tokens = obj(reply.get("tokens"))
            self.model = string(reply.get("model")) or self.model
            self.saw_call(count(tokens.get("input")), count(tokens.get("output")))
            for call in objs(reply.get("toolCalls")):
                self.todo.take(string(call.get("name")), obj(call.get("args")))
            if not reply:
                self.saw_compaction()

    def _add_blocks(self, known: dict[str, Author]) -> None:
        turn = 0
        calls: dict[str | None, Part] = {}
        for at, (time, content) in enumerate(self._contents):
            parts = GEMINI.parts(content)
            following = self._contents[at + 1 : at + 2]
            if any(AFTER_SUMMARY in texts_of(later["parts"]) for _, later in following):
                known = known | {part.text: Author(Source.NOTES) for part in parts}
            turn += _attribute(parts, known)
            for number, part in enumerate(parts):
                if part.kind == "tool_call":
                    calls[part.call_id] = part
                elif part.kind == "tool_result":
                    _mark_result(part, calls.get(part.call_id))
                self.add((at, number), at, part, time, turn=turn)

    def edited(self, edit: Edit) -> list[Json]:
        contents: list[Json] = []
        for at, (_, content) in enumerate(self._contents):
            parts = enumerate(GEMINI.parts(content))
            edits = [(part, edit.changes[at, n]) for n, part in parts if (at, n) in edit.changes]
            if kept := GEMINI.edit(content, edits, (at, 0) in edit.voided):
                contents.append(kept)
        for prompt, reply in edit.append:
            contents += GEMINI.build([Part("user", "text", prompt), Part("assistant", "text", reply)])
        common = {"timestamp": self.header.get("startTime")}
        return [
            common
            | {
                "id": str(uuid.uuid4()),
                "type": "user" if c["role"] == "user" else "gemini",
                "content": c["parts"],
            }
            for c in contents
        ]


def _contents(messages: list[Json]) -> Iterator[tuple[float | None, Json]]:
    """As the API gets them. Older versions keep a tool's result only beside its call."""
    results = {obj(i.get("functionResponse")).get("id") for m in messages for i in items_of(m.get("content"))}
    for message in messages:
        time, items = time_of(message.get("timestamp")), items_of(message.get("content"))
        calls = [] if any("functionCall" in item for item in items) else objs(message.get("toolCalls"))
        items += [
            {"functionCall": {name: call.get(name) for name in ("id", "name", "args")}} for call in calls
        ]
        if items and message.get("type") in ("user", "gemini"):
            yield time, {"role": "user" if message["type"] == "user" else "model", "parts": items}
        if beside := [
            i for call in calls if call.get("id") not in results for i in items_of(call.get("result"))
        ]:
            yield time, {"role": "user", "parts": beside}


def _attribute(parts: list[Part], known: dict[str, Author]) -> bool:
    """Gives the texts in the user's role their sources, and says whether they are a prompt."""
    texts = [part for part in parts if part.role == "user" and part.kind == "text"]
    by_wording = of_texts([part.text for part in texts])
    authors = [known.get(part.text, author) for part, author in zip(texts, by_wording, strict=True)]
    for part, author in zip(texts, authors, strict=True):
        part.source = author.block_source
    is_prompt = any(author.starts_turn for author in authors)
    for part in parts:
        if part.role == "user" and part.kind == "media" and not is_prompt:
            part.source = Source.DOCUMENT
    return is_prompt


def _mark_result(part: Part, call: Part | None) -> None:
    part.failed |= bool(_NONZERO_EXIT.search(part.text))
    if call and typed_to_tool(call.tool_name or "", as_object(call.text), part.text):
        part.source = Source.USER
