"""Conversation files: a JSON array of messages, a request body, or one message a line."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.encodings import wide_encoding
from ..core.errors import InputError
from ..core.records import Event
from ..core.settings import DEFAULT_LIMITS, Limits
from ..core.userfiles import read_text, write_atomic
from .data import Json, array, obj, string
from .forms.catalog import is_responses_item
from .history import events_of
from .model import Conversation
from .saved_json import json_values, line_at

MAX_BYTES = 256 * 2**20
_HEAD_BYTES = 2**20
_LISTS = ("messages", "input", "contents")
_HINT = re.compile(r"""["'](?:role|messages|contents)["']\s*:|"input"\s*:\s*["\[]""", re.IGNORECASE)
_KEYS = (*_LISTS, "model", "system", "tools", "role", "content", "parts", "tool_calls", "tool_call_id")
_ROLES = ("system", "developer", "user", "assistant", "tool", "function", "model")
_ROLE_ALIASES = {"human": "user", "ai": "assistant"}


def recognise(path: Path) -> bool:
    """Whether the file is meant as a conversation. `load` says what is wrong with a broken one."""
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return False
    return _HINT.search(head.decode(wide_encoding(head) or "utf-8", "replace")) is not None


def load(path: Path, limits: Limits = DEFAULT_LIMITS) -> Conversation:
    text = read_text(path, MAX_BYTES)
    values = json_values(text, path, limits)
    if not values:
        raise InputError("the file is empty", path)
    body, listed = obj(_lower_keys(values[0][1])), isinstance(values[0][1], list)
    key = next((key for key in _LISTS if key in body and "role" not in body), None)
    whole = listed or key is not None
    if whole and len(values) > 1:
        raise InputError(
            "a second conversation starts here; a file holds one", path, line_at(text, values[1][0])
        )
    if key == "input" and string(body[key]):
        return Conversation.of(body)
    given = body[key] if key else values[0][1] if listed else [value for _, value in values]
    if not array(given):
        raise InputError("holds no list of messages", path, line_at(text, values[0][0]))
    messages = [_tidy(message) for message in array(given)]
    for index, message in enumerate(messages):
        if fault := _fault(message):
            start = _start_of_message(text, key, index) if whole else values[index][0]
            raise InputError(f"message {index}: {fault}", path, line_at(text, start))
    conversation = Conversation.of(body | {key: messages} if key else messages)
    return conversation if whole else replace(conversation, layout="lines")


def dumps(conversation: Conversation) -> bytes:
    """In the layout it was read from, unless that has no room for its system prompt."""
    layout = "body" if conversation.params else conversation.layout
    if layout == "lines":
        text = "\n".join(json.dumps(message, ensure_ascii=False) for message in conversation.messages)
    else:
        value = conversation.messages if layout == "array" else conversation.body()
        text = json.dumps(value, ensure_ascii=False, indent=2)
    return f"{text}\n".encode(errors="backslashreplace")


def save(conversation: Conversation, path: Path) -> None:
    try:
        write_atomic(path, dumps(conversation), 0o600)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}", path) from error


def events(path: Path, limits: Limits = DEFAULT_LIMITS) -> list[Event]:
    return events_of(load(path, limits), ended=path.stat().st_mtime, path=str(path.absolute()))


def _start_of_message(text: str, key: str | None, index: int) -> int:
    opening = re.search(rf'"{key}"\s*:\s*\[' if key else r"\[", text, re.IGNORECASE)
    decoder, separator = json.JSONDecoder(strict=False), re.compile(r"[\s,]*")
    start = position = opening.end() if opening else 0
    with suppress(ValueError):  # The key may also be somewhere else in the file.
        for _ in range(index + 1):
            start = match.end() if (match := separator.match(text, position)) else position
            position = decoder.raw_decode(text, start)[1]
    return start


def _lower_keys(value: Any) -> Any:
    return {k.strip().lower() if k.strip().lower() in _KEYS else k: v for k, v in obj(value).items()} or value


def _tidy(value: Any) -> Any:
    message = _lower_keys(value)
    if role := string(obj(message).get("role")).strip().lower():
        message["role"] = _ROLE_ALIASES.get(role, role)
    return message


def _fault(value: object) -> str | None:
    message: Json = obj(value)
    if not isinstance(value, dict):
        return 'not an object such as {"role": "user", "content": "…"}'
    if is_responses_item(message):
        return None
    role = message.get("role", "user" if "parts" in message else None)
    if role not in _ROLES:
        return (
            "has no role" if role is None else f"unknown role {str(role)[:40]!r}; use {', '.join(_ROLES[:5])}"
        )
    for key in ("content", "parts", "tool_calls"):
        content = message.get(key)
        blocks = isinstance(content, list) and all(isinstance(block, dict) for block in array(message[key]))
        if not (
            content is None or blocks or (key == "content" and (isinstance(content, str) or role == "tool"))
        ):
            return f"`{key}` is not {'text or ' if key == 'content' else ''}a list of objects"
    if not any(
        key in message for key in ("content", "parts", "tool_calls", "function_call", "output_config")
    ):
        return "has no content"
    return None
