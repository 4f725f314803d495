"""Changes to a copy of a transcript, so that the question is the last thing that the model reads.

The newest models take the CLI's notices as a system message, which it puts after the next prompt. Right after
a question, such a message can make the model skip its thinking.
"""

from pathlib import Path

from ...conversation.data import Json, array, obj, objs, to_json
from ..forking.snapshot import json_object

_INTERACTIVE_AGENT = "claude-code-guide"


def copy_transcript(source: Path, target: Path, longest_line: int) -> Path:
    with source.open("rb") as old, target.open("wb") as new:
        for line in iter(lambda: old.readline(longest_line), b""):
            new.write(_without_interactive_agent(line))
    return target


def _without_interactive_agent(line: bytes) -> bytes:
    """A headless run would announce that this sub-agent has gone. The text that listed it is unchanged."""
    row = json_object(line) if b'"agent_listing_delta"' in line else {}
    listing = obj(row.get("attachment"))
    names = array(listing.get("addedTypes"))
    if _INTERACTIVE_AGENT not in names or "rendered" not in row:
        return line
    others = [name for name in names if name != _INTERACTIVE_AGENT]
    return f"{to_json(row | {'attachment': listing | {'addedTypes': others}})}\n".encode()


def with_notices_first(rows: list[Json]) -> list[Json]:
    """Gives the user's role to the notices that no reply has followed, which puts them before the prompt."""
    replies = [at for at, row in enumerate(rows) if row.get("type") == "assistant"]
    start = replies[-1] + 1 if replies else 0
    tail = rows[start:]
    if any(map(_is_tool_result, tail)):
        return rows  # In the middle of a turn they have been sent, and are in the cache as they are.
    moved = [row | {"renderedRole": "user"} if row.get("renderedRole") == "system" else row for row in tail]
    return rows[:start] + moved


def is_opening_only(rows: list[Json]) -> bool:
    """Whether nobody has said anything in these rows."""
    return not any(row.get("type") in ("user", "assistant") for row in rows)


def _is_tool_result(row: Json) -> bool:
    return any(block.get("type") == "tool_result" for block in objs(obj(row.get("message")).get("content")))
