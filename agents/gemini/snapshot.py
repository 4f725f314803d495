"""The messages of a Gemini CLI chat that make up its context, and edited copies of them."""

import uuid
from collections.abc import Iterator
from pathlib import Path

from ...conversation.data import Json, array, count, obj, objs, string, without
from ...conversation.forms.base import Part
from ...conversation.forms.catalog import GEMINI
from ...core.sources import Source
from ..forking.snapshot import Edit, Snapshot, json_object, json_rows, seconds

_NOT_TYPED = {
    "<session_context>": Source.FIXED,
    "<hook_context>": Source.REMINDER,
    "<state_snapshot>": Source.NOTES,
}
_AFTER_SUMMARY = "Got it. Thanks for the additional context!"


class GeminiSnapshot(Snapshot):
    def __init__(self, path: Path, session: str) -> None:
        super().__init__(provider="google")
        self.header: Json = {}
        self.messages: dict[str, Json] = {}
        self._prompts: dict[str, None] = {}
        whole = path.suffix == ".json"
        for _, row in [(0, json_object(path.read_bytes()))] if whole else json_rows(path):
            self._take(row)
        self._contents = list(_contents(list(self.messages.values())))
        for at, (time, content) in enumerate(self._contents):
            following = [
                part for _, later in self._contents[at + 1 : at + 2] for part in objs(later["parts"])
            ]
            summary = any(part.get("text") == _AFTER_SUMMARY for part in following)
            for number, part in enumerate(_parts(content)):
                part.source = Source.NOTES if summary and not part.source else part.source
                self.add((at, number), at, part, time)

    def _take(self, row: Json) -> None:
        patch, settings = obj(row.get("$patch")), obj(row.get("$set")) or row
        if not self.header and "sessionId" in row:
            self.header = without(row, "messages")
        if "messages" in settings:
            self.messages = {}
            for message in objs(settings["messages"]):
                self._take(message)
        elif string(row.get("id")) and "type" in row:
            self._take_message(row)
        elif (target := string(row.get("$rewindTo"))) in self.messages:
            self.messages = dict(list(self.messages.items())[: list(self.messages).index(target)])
        for update in objs(patch.get("updates")):
            self.messages.get(string(update.get("id")), {}).update(without(update, "toolCalls"))
        for name in array(patch.get("removeIds")):
            self.messages.pop(string(name), None)
        if order := [name for name in map(string, array(patch.get("orderIds"))) if name in self.messages]:
            self.messages = {name: self.messages[name] for name in order} | self.messages

    def _take_message(self, message: Json) -> None:
        self.messages[message["id"]] = message
        content = {"role": "user", "parts": _items(message.get("content"))}
        if any(item.get("text") == _AFTER_SUMMARY for item in _items(message.get("content"))):
            self.saw_compaction()
        elif message["type"] == "user":
            self._prompts = dict.fromkeys(
                p.text for p in _parts(content) if p.kind == "text" and not p.source
            )
        elif tokens := obj(message.get("tokens")):
            # Only a prompt that a real reply follows was typed; a compression writes others.
            self.typed += self._prompts
            self._prompts, self.model = {}, string(message.get("model")) or self.model
            self.saw_call(count(tokens.get("input")), count(tokens.get("output")))

    def edited(self, edit: Edit) -> list[Json]:
        contents: list[Json] = []
        for at, (_, content) in enumerate(self._contents):
            parts = enumerate(_parts(content))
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


def _items(content: object) -> list[Json]:
    items = [{"text": item} if isinstance(item, str) else obj(item) for item in array(content) or [content]]
    return [item for item in items if item and item.get("text") != "" and not item.get("thought")]


def _contents(messages: list[Json]) -> Iterator[tuple[float | None, Json]]:
    """As the API gets them. Older versions keep a tool's result only beside its call."""
    results = {obj(i.get("functionResponse")).get("id") for m in messages for i in _items(m.get("content"))}
    for message in messages:
        time, items = seconds(message.get("timestamp")), _items(message.get("content"))
        calls = [] if any("functionCall" in item for item in items) else objs(message.get("toolCalls"))
        items += [
            {"functionCall": {name: call.get(name) for name in ("id", "name", "args")}} for call in calls
        ]
        if items and message.get("type") in ("user", "gemini"):
            yield time, {"role": "user" if message["type"] == "user" else "model", "parts": items}
        if beside := [
            i for call in calls if call.get("id") not in results for i in _items(call.get("result"))
        ]:
            yield time, {"role": "user", "parts": beside}


def _parts(content: Json) -> list[Part]:
    parts, attached = GEMINI.parts(content), False
    for part in parts:
        if part.role == "user":
            attached |= part.text.lstrip().startswith("--- Content from referenced files ---")
            tagged = (source for tag, source in _NOT_TYPED.items() if part.text.lstrip().startswith(tag))
            part.source = next(tagged, Source.DOCUMENT if attached else None)
        part.failed |= part.kind == "tool_result" and "\nExit Code: " in part.text
    return parts
