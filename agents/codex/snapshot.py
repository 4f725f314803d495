"""The items of a Codex rollout that make up its context, and edited copies of them."""

import uuid
from pathlib import Path
from typing import NamedTuple

from ...conversation.data import Json, as_object, count, obj, objs, string, to_json, without
from ...conversation.forms.base import Part, joined
from ...conversation.forms.catalog import RESPONSES
from ...conversation.plans import is_plan_tool
from ...core.sources import Source
from ..forking.base import LEAD_IN
from ..forking.snapshot import Edit, Snapshot, time_of
from .history import LABELS, History, label_of

_INSTRUCTION_FILE = "# AGENTS.md instructions"


class _Item(NamedTuple):
    position: int
    time: float | None
    body: Json
    summary: bool = False


class CodexSnapshot(Snapshot):
    def __init__(self, path: Path, session: str, longest_line: int) -> None:
        super().__init__(provider="openai")
        self.meta: Json = {}
        self.turn: Json = {}  # the latest turn's settings
        self.service_tier: str | None = None
        self.wrote_cache = False
        self._items: list[_Item] = []
        self._state: list[Json] = []
        self._history = History(path, longest_line)
        # The fixed prompt is what the first call read beyond `typed`, so that is filled in afterwards.
        self.typed = self._history.typed[:1]
        for position, row in self._history.rows:
            self._take(position, row)
        self.typed = self._history.typed
        self.turns = self._history.turns
        self.plan = self._history.plan
        opening = True
        turn = 0
        for at, item in enumerate(self._items):
            opening = opening and item.body.get("role") in ("developer", "system", "user")
            turn += not item.summary and self._history.is_prompt(item.body)
            for number, part in enumerate(self._parts(item, opening)):
                self.add((at, number), item.position, part, item.time, turn=turn)
        self.model, self.effort = (
            string(self.turn.get("model")) or None,
            string(self.turn.get("effort")) or None,
        )
        self.fixed_prompt = to_json([self.meta.get("base_instructions"), self.meta.get("model_provider")])

    def _parts(self, item: _Item, opening: bool) -> list[Part]:
        parts = _plain_parts(item.body)
        if "output" in item.body and string(item.body.get("call_id")) in self._history.answers:
            parts[0].source = Source.USER
        for number, author in enumerate(self._history.authors(item.body)):
            part = parts[number]
            part.source = Source.NOTES if item.summary else author.block_source
            from_hook = label_of(item.body, number).startswith("hook")
            # A later reading of the file replaces the first, so every view keeps it too.
            standing = opening or part.text.startswith(_INSTRUCTION_FILE)
            if standing and part.source is Source.REMINDER and not (author.starts_turn or from_hook):
                part.source = Source.FIXED
        return parts

    def _take(self, position: int, row: Json) -> None:
        kind, payload, time = row.get("type"), obj(row.get("payload")), time_of(row.get("timestamp"))
        if kind == "session_meta":
            self.meta = self.meta or payload
        elif kind == "turn_context":
            self.turn = payload
        elif kind == "world_state":
            self._state = [row] if payload.get("full") else [*self._state, row]
        elif kind == "response_item":
            self._items.append(_Item(position, time, payload))
            if is_plan_tool(name := string(payload.get("name"))):
                self.todo.take(name, as_object(string(payload.get("arguments"))))
        elif kind == "compacted":
            self.saw_compaction()
            summary = string(payload.get("message"))
            kept = objs(payload.get("replacement_history")) or [_message("user", summary)]
            self._items = [
                _Item(position, time, i, bool(summary) and joined(i.get("content")) == summary) for i in kept
            ]
        elif kind == "token_usage_record":
            self._saw_usage(obj(payload.get("usage")))
        elif kind == "event_msg":
            self._take_event(payload)

    def _take_event(self, event: Json) -> None:
        kind = event.get("type")
        if kind in ("task_started", "task_complete", "turn_aborted", "thread_rolled_back"):
            self.mid_turn = kind == "task_started"
        elif kind == "thread_settings_applied":
            self._saw_tier(string(obj(event.get("thread_settings")).get("service_tier")))
        elif kind == "token_count":
            self._saw_usage(obj(obj(event.get("info")).get("last_token_usage")))
            self.subscription |= bool(obj(event.get("rate_limits")).get("primary"))

    def _saw_tier(self, name: str) -> None:
        self.service_tier = name or None
        if name == "priority":
            self.tier = "priority"
        else:
            self.tier = "fast" if name.endswith("fast") else None

    def _saw_usage(self, usage: Json) -> None:
        self.wrote_cache |= bool(count(usage.get("cache_write_input_tokens")))
        self.saw_call(count(usage.get("input_tokens")), count(usage.get("output_tokens")))

    def edited(self, edit: Edit, led_in: bool = False) -> list[Json]:
        """A rollout of one finished turn. It keeps the session's id, which is the key to its prompt cache."""
        items = [kept for at, item in enumerate(self._items) if (kept := _edited(at, item, edit))]
        for prompt, reply in edit.append:
            items += [_message("user", prompt), _message("assistant", reply)]
        if led_in:
            items.append(_message("user", LEAD_IN))
        turn = {"turn_id": self.turn.get("turn_id") or str(uuid.uuid4())}
        rows = [
            ("session_meta", without(self.meta, "history_base") | {"history_mode": "legacy"}),
            ("event_msg", {"type": "task_started"} | turn),
            # Codex repeats its opening instructions unless it finds a user's turn that had them.
            ("event_msg", {"type": "user_message", "message": ""}),
            *(("response_item", item) for item in items),
            *(("world_state", _without_instruction_file(row["payload"])) for row in self._state),
            ("turn_context", self.turn),
            ("event_msg", {"type": "task_complete"} | turn),
        ]
        return [
            {"timestamp": self.meta.get("timestamp"), "type": kind, "payload": body} for kind, body in rows
        ]


def _without_instruction_file(record: Json) -> Json:
    """A fork has no environment to read AGENTS.md in. If its record had one, Codex would revoke it."""
    state = obj(record.get("state"))
    if "agents_md" not in state:
        return record
    return record | {"state": state | {"agents_md": {}}}


def _message(role: str, text: str) -> Json:
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}


def _plain_parts(body: Json) -> list[Part]:
    if body.get("type") == "additional_tools":
        return []
    if body.get("type") == "agent_message":
        return [Part("user", "text", joined(body.get("content")), opaque=True, source=Source.SUBAGENT)]
    return RESPONSES.parts(body)


def _edited(at: int, item: _Item, edit: Edit) -> Json | None:
    parts = _plain_parts(item.body)
    edits = [(part, edit.changes[at, n]) for n, part in enumerate(parts) if (at, n) in edit.changes]
    voided = (at, 0) in edit.voided and parts[0].role == "assistant"
    if not edits:
        return RESPONSES.edit(item.body, edits, voided) if voided else item.body
    kept = RESPONSES.edit(without(item.body, LABELS), edits, voided)
    return _message(kept["role"], kept["content"]) if kept and "type" not in kept else kept
