"""Files that no reader knows but that look like sessions. They are reported, so that a gap is not silent."""

import re
from pathlib import Path

from ...agents.transcript import SQLITE_MARK

_HEAD_BYTES = 2**16
_JSON = (".jsonl", ".json", ".ndjson")
_PACKED = re.compile(r"\.(?:jsonl|ndjson)\.(?:gz|zst|bz2|xz|zip|br|lz4)$")
_REPLY = re.compile(rb'"(?:role|type)":\s*"(?:assistant|model)"')
_COUNT = re.compile(rb'"(?:output_?[tT]okens|completion_tokens|candidatesTokenCount)":\s*\d')
_MESSAGE_TABLE = re.compile(rb"CREATE TABLE (?:IF NOT EXISTS )?\W?(\w*message\w{0,40})", re.IGNORECASE)


def why_unread(path: Path) -> str | None:
    name = path.name.lower()
    if _PACKED.search(name):
        return "a packed log that is not understood; unpack it"
    if not name.endswith((*_JSON, ".db", ".sqlite")):
        return None
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError as error:
        return error.strerror or str(error)
    if head.startswith(SQLITE_MARK):
        table = _MESSAGE_TABLE.search(head)
        return table and f"a database with a table `{table[1].decode()}`, of no known agent"
    # One JSON document with counts and no reply is more likely a report of usage.
    if _REPLY.search(head) or (not name.endswith(".json") and _COUNT.search(head)):
        return "looks like a session, but of no known agent; a saved conversation is read if it is named"
    return None
