"""The `anthropic-beta` header of a saved request. A file holds no headers, so the fields have to tell."""

from collections.abc import Iterator

from ...data import Json, array, obj, objs, string

_OF_DISPLAY = {
    "updates": "thinking-display-updates-2026-08-18",
    "titles": "thinking-display-titles-2026-12-01",
}


def betas_of(body: Json, header: str) -> list[str]:
    """Those of the user's own header, those under the SDK's `betas` key, and those that the fields need."""
    saved = array(body.get("betas")) or [body.get("betas")]
    named = [name.strip() for entry in (header, *saved) for name in string(entry).split(",")]
    # A beta's name ends in its date, and a saved one may be another edition of the same.
    features = {_feature(name) for name in named}
    needed = [name for name in _needed(body) if _feature(name) not in features]
    return list(dict.fromkeys(filter(None, named + needed)))


def _feature(beta: str) -> str:
    return beta.rstrip("0123456789-")


def _needed(body: Json) -> Iterator[str]:
    for edit in objs(obj(body.get("context_management")).get("edits")):
        compacts = string(edit.get("type")).startswith("compact")
        yield "compact-2026-01-12" if compacts else "context-management-2025-06-27"
    if body.get("speed") == "fast":
        yield "fast-mode-2026-02-01"
    yield _OF_DISPLAY.get(string(obj(body.get("thinking")).get("display")), "")
    for message in objs(body.get("messages")):
        if "output_config" in message:
            yield "mid-conversation-output-config-2026-07-01"
        if "clear_at" in message:
            yield "mid-conversation-system-clear-at-2026-08-21"
        for block in objs(message.get("content")):
            if "definition" in obj(block.get("tool")):
                yield "inline-tools-2026-09-15"
            elif block.get("type") in ("tool_addition", "tool_removal"):
                yield "mid-conversation-tool-changes-2026-07-01"
