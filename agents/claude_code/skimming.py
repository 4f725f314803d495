"""What the user said in a Claude Code session, read quickly. Of most rows only their place is needed.

A quote inside a JSON string is escaped, so none of these marks can be part of anyone's text.
"""

import re
from pathlib import Path

import msgspec

from ...conversation.data import Json
from ...core.subject import Said
from ..forking.snapshot import json_object, json_rows
from .history import History, main_rows

_TELLING_CALL = re.compile(rb'"name": ?"(?:AskUserQuestion|TodoWrite|TaskCreate|TaskUpdate)"')
_TELLING_RESULT = re.compile(rb'"(?:is_error": ?true|User has answered|Your questions have been|Task #\d)')
_RESULT = {"content": [{"type": "tool_result"}]}


class _Place(msgspec.Struct, rename="camel", omit_defaults=True):
    type: str
    uuid: str
    parent_uuid: str | None
    session_id: str
    is_sidechain: bool = False


_PLACE = msgspec.json.Decoder(_Place)


def said_in(path: Path, session: str, longest_line: int) -> Said:
    history = History(session)
    for _, row in main_rows(json_rows(path, longest_line, _skimmed), session):
        history.add(row)
    return Said(history.typed(), history.todo.open_steps())


def _skimmed(line: bytes) -> Json:
    try:
        place = _PLACE.decode(line)
    except (ValueError, RecursionError):
        return json_object(line)
    if place.type == "progress" or (place.type == "assistant" and not _TELLING_CALL.search(line)):
        return msgspec.to_builtins(place)
    is_only_result = place.type == "user" and b'"tool_result"' in line and b'"text"' not in line
    if is_only_result and not _TELLING_RESULT.search(line):
        return msgspec.to_builtins(place) | {"message": _RESULT}
    return json_object(line)
