"""The rows of a Claude Code transcript that make up its context, and edited copies of them."""

import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from ...conversation.data import Json, array, count, obj, objs, string, to_json, without
from ...conversation.forms.base import Part
from ...conversation.forms.catalog import ANTHROPIC
from ...core.sources import Source
from ..forking.snapshot import Edit, Snapshot, json_rows, time_of
from . import authorship
from .copies import is_opening_only, with_notices_first
from .history import History, author_of, is_linked, main_rows, parts_of, queued_message

# The first of each is sent to every new session too.
_OPENING = frozenset(
    (
        "environment",
        "model",
        "date",
        "instructions",
        "session_context",
        "remote_session_change",
        "skill_listing",
    )
)
# All of these together say which tools there are, so every view keeps them.
_TOOL_LISTS = ("deferred_tools_delta", "agent_listing_delta", "mcp_instructions_delta")
_DOCUMENTS = ("file", "directory", "pdf_reference", "mcp_resource")
_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_COMMON = ("isSidechain", "userType", "entrypoint", "cwd", "sessionId", "version", "gitBranch")


class ClaudeSnapshot(Snapshot):
    def __init__(self, path: Path, session: str, longest_line: int) -> None:
        super().__init__(provider="anthropic")
        self.permission_mode: str | None = None
        self._route: Json = {}
        self._prompt_row: Json = {}
        self._fast_requests: set[str] = set()
        self._rows: dict[str, tuple[int, Json]] = {}  # since the last compaction
        self._history = history = History(session)
        for position, row in main_rows(json_rows(path, longest_line), session):
            history.add(row)
            self._note(row)
            if is_linked(row):
                self._keep(position, without(row, "toolUseResult"))
        self.typed = history.typed()
        self.plan = history.plan()
        self.todo = history.todo
        self.turns = history.turns.count
        self._live = self._chain()
        opened: set[str] = set()
        for position, row in self._live:
            time, turn = time_of(row.get("timestamp")), history.turns.of_row[row["uuid"]]
            for number, part in enumerate(_parts(row, opened)):
                if history.typed_in(part):
                    part.source = Source.USER
                self.add((row["uuid"], number), position, part, time, turn=turn)
        # A compaction discards the recorded prompt, and `claude -p` would then write one of its own.
        rows = [row for _, row in self._live]
        self._lacks_prompt = bool(self._prompt_row) and not any(map(_records_prompt, rows))
        self.resumes_as_it_is = not self._lacks_prompt and with_notices_first(rows) == rows

    def _note(self, row: Json) -> None:
        kind, message = row.get("type"), obj(row.get("message"))
        self.permission_mode = string(row.get("permissionMode")) or self.permission_mode
        if kind == "api-request-route":
            self._route, self.subscription = row, row.get("credential") != "key"
        elif kind == "api-request" and obj(row.get("params")).get("speed") == "fast":
            self._fast_requests.add(string(row.get("id")))
        elif kind == "assistant" and message.get("model") not in (None, "<synthetic>"):
            self.model = string(row.get("requestedModel") or message["model"])
            self.effort = string(row.get("effort")) or None
            usage = obj(message.get("usage"))
            self.saw_call(
                sum(count(usage.get(name)) or 0 for name in _INPUT), count(usage.get("output_tokens"))
            )
            self.subscription |= not self._route
            self._note_prices(row, usage)
        elif _records_prompt(row):
            self._prompt_row, self.fixed_prompt = row, to_json(row["attachment"])

    def _note_prices(self, reply: Json, usage: Json) -> None:
        written = obj(usage.get("cache_creation"))
        if lifetime := reply.get("promptCacheRequested"):
            self.hour_cache = lifetime == "1h"
        elif any(map(count, written.values())):
            self.hour_cache = bool(count(written.get("ephemeral_1h_input_tokens")))
        if usage.get("speed") == "fast" or string(reply.get("requestRef")) in self._fast_requests:
            self.tier = "fast"
        else:
            self.tier = "priority" if usage.get("service_tier") == "priority" else None

    def _keep(self, position: int, row: Json) -> None:
        if row.get("subtype") == "compact_boundary":
            self.saw_compaction()
            kept = array(obj(obj(row.get("compactMetadata")).get("preservedMessages")).get("uuids"))
            self._rows = {name: found for name, found in self._rows.items() if name in kept}
        self._rows[row["uuid"]] = position, row

    def _chain(self) -> list[tuple[int, Json]]:
        """From the last row back. Parallel calls' results and rows kept by a compaction lie off that path."""
        on_path = {name: self._rows[name][1] for name in self._history.lineage.path() if name in self._rows}
        replies = {obj(row.get("message")).get("id") for row in on_path.values()} - {None}
        said = {name for name, (_, row) in self._rows.items() if obj(row.get("message")).get("id") in replies}
        live = [
            (position, row)
            for name, (position, row) in self._rows.items()
            if name in on_path or name in said or row.get("sourceToolAssistantUUID") in said
        ]
        boundary = next(
            (at for at, (_, row) in enumerate(live) if row.get("subtype") == "compact_boundary"), None
        )
        if boundary is None:
            return live
        preserved = [found for found in self._rows.values() if found[0] < live[boundary][0]]
        return [*live[boundary + 1 : boundary + 2], *preserved, *live[boundary + 2 :]]

    def edited(self, edit: Edit) -> list[Json]:
        """A transcript of the context alone, in one unbroken chain: all before a gap would be lost.

        It is empty where the view leaves nothing that a new session would not have.
        """
        rows = [kept for _, row in self._live if (kept := _edited(row, edit))]
        common = (
            {name: value for name, value in self._live[0][1].items() if name in _COMMON} if self._live else {}
        )
        spoken = next((row["type"] for row in rows if row["type"] in ("user", "assistant")), None)
        if spoken == "assistant":
            rows = [common | self._row("user", "Hello."), *rows]
        if self._lacks_prompt:
            rows.append(self._prompt_row)
        for prompt, reply in edit.append:
            rows += [common | self._row("user", prompt), common | self._row("assistant", reply)]
        if is_opening_only(rows):
            rows = [row for row in rows if row["type"] == "attachment"]
            if not any("rendered" in row or _records_prompt(row) for row in rows):
                return []
            # The CLI is told to stop at the last row, so it must load that one.
            rows.sort(key=_records_prompt)
        rows = with_notices_first(rows)
        parents = [None, *(row["uuid"] for row in rows)]
        linked = [row | {"parentUuid": parent} for row, parent in zip(rows, parents, strict=False)]
        return [self._route, *linked] if self._route else linked

    def _row(self, role: str, text: str) -> Json:
        name, message = str(uuid.uuid4()), Json(role=role, content=[{"type": "text", "text": text}])
        if role == "assistant":
            usage = {"input_tokens": 0, "output_tokens": 0}
            message |= {
                "id": name,
                "type": "message",
                "model": self.model,
                "stop_reason": "end_turn",
                "usage": usage,
            }
        return {"type": role, "uuid": name, "timestamp": datetime.now(UTC).isoformat(), "message": message}


def _records_prompt(row: Json) -> bool:
    attachment = obj(row.get("attachment"))
    return attachment.get("type") == "prompt_snapshot" and "tools" in attachment


def _parts(row: Json, opened: set[str]) -> Iterator[Part]:
    if row.get("type") == "attachment":
        yield from _attached(row, opened)
    elif row.get("type") in ("user", "assistant"):
        for part in parts_of(row):
            if part.role == "user" and not part.source:
                part.source = author_of(row, part).block_source
            yield part


def _attached(row: Json, opened: set[str]) -> Iterator[Part]:
    attachment = obj(row.get("attachment"))
    kind, text = (
        string(attachment.get("type")),
        "\n".join(string(r.get("content")) for r in objs(row.get("rendered"))),
    )
    if queued := queued_message(row):
        yield Part("user", "text", queued[0], source=authorship.of_queued(*queued).block_source)
    elif text and (kind in _TOOL_LISTS or kind in _OPENING - opened):
        opened.add(kind)
        yield Part("system", "text", text, source=Source.FIXED)
    elif text:
        yield Part("system", "text", text, source=Source.DOCUMENT if kind in _DOCUMENTS else Source.REMINDER)


def _edited(row: Json, edit: Edit) -> Json | None:
    parts = enumerate(_parts(row, set()))
    edits = [(part, edit.changes[place]) for n, part in parts if (place := (row["uuid"], n)) in edit.changes]
    if not edits:
        return row
    if row["type"] != "attachment":
        message = ANTHROPIC.edit(row["message"], edits, voided=False)
        return row | {"message": message} if message else None
    text = edits[0][1]
    plain = {"type": "user", "isMeta": True, "message": {"role": "user", "content": text}}
    return None if text is None else without(row, "attachment", "rendered") | plain
