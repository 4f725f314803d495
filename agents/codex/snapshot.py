"""The items of a Codex rollout that make up its context, and edited copies of them."""

import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...conversation.data import Json, array, count, obj, objs, string, to_json, without
from ...conversation.forms.base import Part, joined
from ...conversation.forms.catalog import RESPONSES
from ...core.errors import Unavailable
from ...core.sources import Source
from ..forking.snapshot import Edit, Snapshot, json_rows, seconds

# How versions without `content_item_kinds` begin what the user did not type.
_NOT_TYPED = ("<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<turn_aborted>")
_DEEPEST_FORK = 32


class _Item(NamedTuple):
    position: int
    time: float | None
    body: Json
    summary: bool = False


class CodexSnapshot(Snapshot):
    def __init__(self, path: Path, session: str) -> None:
        super().__init__(provider="openai")
        self.meta: Json = {}
        self.turn: Json = {}  # the latest turn's settings
        self._items: list[_Item] = []
        self._state: list[Json] = []
        for position, row in _with_ancestors(path):
            self._take(position, row)
        opening = True
        for at, item in enumerate(self._items):
            opening = opening and item.body.get("role") in ("developer", "system", "user")
            for number, part in enumerate(_parts(item, opening)):
                self.add((at, number), item.position, part, item.time, opens=number == 0)
        self.model, self.effort = (
            string(self.turn.get("model")) or None,
            string(self.turn.get("effort")) or None,
        )
        self.fixed_prompt = to_json([self.meta.get("base_instructions"), self.meta.get("model_provider")])

    def _take(self, position: int, row: Json) -> None:
        kind, payload, time = row.get("type"), obj(row.get("payload")), seconds(row.get("timestamp"))
        if kind == "session_meta":
            self.meta = self.meta or payload
        elif kind == "turn_context":
            self.turn = payload
        elif kind == "world_state":
            self._state = [row] if payload.get("full") else [*self._state, row]
        elif kind == "response_item":
            self._items.append(item := _Item(position, time, payload))
            self.typed += [p.text for p in _parts(item) if p.source is Source.USER and p.kind == "text"]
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
        if kind in ("task_started", "task_complete", "turn_aborted"):
            self.mid_turn = kind == "task_started"
        elif kind == "token_count":
            self._saw_usage(obj(obj(event.get("info")).get("last_token_usage")))
            self.subscription |= bool(obj(event.get("rate_limits")).get("primary"))
        elif kind == "thread_rolled_back" and (turns := count(event.get("num_turns"))):
            prompts = [
                n for n, i in enumerate(self._items) if any(p.source is Source.USER for p in _parts(i))
            ]
            del self._items[min(prompts[-turns:], default=len(self._items)) :], self.typed[-turns:]

    def _saw_usage(self, usage: Json) -> None:
        self.saw_call(count(usage.get("input_tokens")), count(usage.get("output_tokens")))

    def edited(self, edit: Edit) -> list[Json]:
        """A rollout of one finished turn. It keeps the session's id, which is the key to its prompt cache."""
        items = [kept for at, item in enumerate(self._items) if (kept := _edited(at, item, edit))]
        for prompt, reply in edit.append:
            items += [_message("user", prompt), _message("assistant", reply)]
        turn = {"turn_id": self.turn.get("turn_id") or str(uuid.uuid4())}
        rows = [
            ("session_meta", without(self.meta, "history_base") | {"history_mode": "legacy"}),
            ("event_msg", {"type": "task_started"} | turn),
            # Codex repeats its opening instructions unless it finds a user's turn that had them.
            ("event_msg", {"type": "user_message", "message": ""}),
            *(("response_item", item) for item in items),
            *(("world_state", row["payload"]) for row in self._state),
            ("turn_context", self.turn),
            ("event_msg", {"type": "task_complete"} | turn),
        ]
        return [
            {"timestamp": self.meta.get("timestamp"), "type": kind, "payload": body} for kind, body in rows
        ]


def _with_ancestors(path: Path, depth: int = 0) -> Iterator[tuple[int, Json]]:
    """A forked session's file holds none of the rows that it inherits."""
    for position, row in json_rows(path):
        yield position, row
        base = obj(obj(row.get("payload")).get("history_base")) if row.get("type") == "session_meta" else {}
        if base:
            home = next((p.parent for p in path.parents if p.name.endswith("sessions")), path.parent)
            ending = f"{base.get('thread_id')}.jsonl"
            parent = next((p for p in home.glob("*sessions/**/*.jsonl") if p.name.endswith(ending)), None)
            if parent is None or depth > _DEEPEST_FORK:
                raise Unavailable(f"{path} continues a session whose file is missing")
            end = count(base.get("end_ordinal_exclusive")) or 0
            yield from (
                r for r in _with_ancestors(parent, depth + 1) if (count(r[1].get("ordinal")) or 0) < end
            )


def _message(role: str, text: str) -> Json:
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}


def _parts(item: _Item, opening: bool = False) -> list[Part]:
    body = item.body
    if body.get("type") == "additional_tools":
        return []
    if body.get("type") == "agent_message":
        return [Part("user", "text", joined(body.get("content")), opaque=True, source=Source.SUBAGENT)]
    kinds = array(obj(body.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds"))
    parts = RESPONSES.parts(body)
    for at, part in enumerate(parts):
        kind = string(kinds[at]) if at < len(kinds) else "unknown"
        typed = kind.startswith("user.") or (kind == "unknown" and not part.text.startswith(_NOT_TYPED))
        if item.summary:
            part.source = Source.NOTES
        elif part.role == "user" and typed:
            part.source = Source.USER
        elif part.role in ("user", "system"):
            part.source = Source.FIXED if opening and not kind.startswith("hook") else Source.REMINDER
    return parts


def _edited(at: int, item: _Item, edit: Edit) -> Json | None:
    parts = _parts(item)
    edits = [(part, edit.changes[at, n]) for n, part in enumerate(parts) if (at, n) in edit.changes]
    voided = (at, 0) in edit.voided and parts[0].role == "assistant"
    if not edits:
        return RESPONSES.edit(item.body, edits, voided) if voided else item.body
    kept = RESPONSES.edit(without(item.body, "internal_chat_message_metadata_passthrough"), edits, voided)
    return _message(kept["role"], kept["content"]) if kept and "type" not in kept else kept
