"""Puts OpenCode 2's messages in OpenCode 1's form, so that one reader and one snapshot serve both."""

import base64
from contextlib import suppress

from ...conversation.data import Json, obj, objs, string, to_json
from ..decoding import object_in
from .log_format import ABORTED, FEEDBACK, INTERRUPTED, TEXT_FILES
from .rows import MessageRow

_UNSEEN_BY_THE_MODEL = ("agent-switched", "model-switched", "location-switched", "idle")


def translate(id: str, created: int, kind: str, data: bytes) -> list[MessageRow]:
    """A message that is damaged or of an unknown kind is passed on for the reader to report."""

    def row(name: str, message: Json, parts: list[Json]) -> MessageRow:
        timed = {"time": {"created": created}} | message
        return MessageRow(name, created, to_json(timed).encode(), [to_json(part).encode() for part in parts])

    if kind in _UNSEEN_BY_THE_MODEL:
        return []
    body = object_in(data)
    if not body:
        return [MessageRow(id, created, data, [])]
    if kind == "user":
        attached = [_attachment(file) for file in objs(body.get("files"))]
        return [row(id, {"role": "user"}, [_text(string(body.get("text"))), *attached])]
    if kind in ("synthetic", "system", "skill"):
        notice = _text(string(body.get("text"))) | {"synthetic": True, "ended": obj(body.get("metadata"))}
        return [row(id, {"role": "user"}, [notice])]
    if kind == "assistant":
        return [row(id, _reply(body), [_content(item) for item in objs(body.get("content"))])]
    if kind == "shell":
        return [row(id, _reply(body), [_users_command(id, body)])]
    if kind == "compaction":
        request = {"type": "compaction", "auto": body.get("reason") == "auto"}
        summary = _reply(body) | {"summary": True, "parentID": id}
        if body.get("status", "completed") == "completed":
            summary |= {"finish": "stop", "time": {"created": created, "completed": created}}
        texts = [_text(string(body.get(name))) for name in ("summary", "recent")]
        return [row(id, {"role": "user"}, [request]), row(f"{id}/summary", summary, texts)]
    return [row(id, {"role": kind}, [])]


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _attachment(file: Json) -> Json:
    if file.get("mime") in TEXT_FILES:
        with suppress(ValueError):
            content = base64.b64decode(string(file.get("data"))).decode("utf-8", "replace")
            return _text(f"Attached file: {string(file.get('name'))}\n\n{content}") | {"synthetic": True}
    return {"type": "file", "mime": string(file.get("mime"))}


def _reply(body: Json) -> Json:
    model = obj(body.get("model"))
    reply = {name: body[name] for name in ("agent", "time", "tokens", "finish", "cost") if name in body}
    reply |= {"role": "assistant", "modelID": model.get("id"), "providerID": model.get("providerID")}
    if model.get("variant") != "default":
        reply["variant"] = model.get("variant")
    if error := obj(body.get("error")):
        kind = string(error.get("type"))
        reply["error"] = {"name": ABORTED if kind == "aborted" else kind}
    return reply


def _content(item: Json) -> Json:
    if item.get("type") != "tool":
        return {"type": string(item.get("type")), "text": string(item.get("text"))}
    state = obj(item.get("state"))
    content = objs(state.get("content"))
    translated: Json = {
        "status": "pending" if state.get("status") == "streaming" else string(state.get("status")),
        "input": state.get("input"),
        "output": "\n".join(string(piece.get("text")) for piece in content),
        "attachments": [{} for piece in content if piece.get("type") == "file"],
        "metadata": obj(state.get("metadata") or state.get("structured")),
        "error": _tool_error(obj(state.get("error"))),
    }
    return {"type": "tool", "tool": string(item.get("name")), "callID": item.get("id"), "state": translated}


def _tool_error(error: Json) -> str:
    kind = error.get("type")
    message = string(error.get("message"))
    if kind in ("aborted", "tool.interrupted"):
        return INTERRUPTED
    # A rule's refusal and the user's have one type. The user's holds nothing but their words.
    if kind == "permission.rejected" and message and not message.startswith("Permission "):
        return FEEDBACK + message
    return message


def _users_command(id: str, body: Json) -> Json:
    state = {
        "status": "running" if body.get("status") == "running" else "completed",
        "input": {"command": body.get("command")},
        "output": string(obj(body.get("output")).get("output")),
        "metadata": {"exit": body.get("exit")},
    }
    return {"type": "tool", "tool": "shell", "callID": id, "state": state}
