"""Claude's `cache_control` marks, in its own API and through gateways. It caches only up to a mark."""

from collections.abc import Iterator

from ..data import Json, array, obj, objs, plain, string, without

_MARK = "cache_control"
_MOST_MARKS = 4
_UNMARKABLE = ("thinking", "redacted_thinking", "fallback", "mcp_tool_listing", "refusal")


def lasts_an_hour(body: Json) -> bool:
    """Whether the last of the request's own marks does. Ours follow it, and may not outlast it."""
    holders = [*_blocks(body, objs(body.get("messages"))), body]
    marks = [obj(holder[_MARK]) for holder in holders if holder.get(_MARK)]
    return bool(marks) and marks[-1].get("ttl") == "1h"


def marked(body: Json, shared: int, hour: bool) -> Json:
    """With a mark at the end of what all questions share: tools, system prompt and this many messages."""
    # A mark at the top level would land on the question, and write an entry that is never read.
    body = plain(without(body, _MARK))
    messages = objs(body["messages"])
    for block in _blocks({}, messages[shared:]):
        block.pop(_MARK, None)
    if end := _last_markable(body, messages[:shared]):
        end[_MARK] = end.get(_MARK) or {"type": "ephemeral"} | ({"ttl": "1h"} if hour else {})
    # The longest cached prefix is the one that is read, so the earliest marks matter least.
    holders = [block for block in _blocks(body, messages) if block.get(_MARK)]
    for block in holders[:-_MOST_MARKS]:
        del block[_MARK]
    return body


def _blocks(body: Json, messages: list[Json]) -> Iterator[Json]:
    """All that may carry a mark, in the order that the model reads it."""
    yield from objs(array(body.get("tools")))
    yield from objs(array(body.get("system")))
    for message in messages:
        for block in objs(array(message.get("content"))):
            yield from objs(array(block.get("content")))
            yield block
        yield message  # Some gateways take a mark on the message itself.


def _last_markable(body: Json, messages: list[Json]) -> Json | None:
    for message in reversed(messages):
        if message.get("clear_at") == "next_user_message":
            continue
        if message.get(_MARK):
            return message
        if block := _last_block(message, "content"):
            return block
    loaded = [tool for tool in objs(body.get("tools")) if not tool.get("defer_loading")]
    return _last_block(body, "system") or (loaded[-1] if loaded else None)


def _last_block(holder: Json, key: str) -> Json | None:
    """Plain text becomes a block, since only a block can carry a mark."""
    if string(holder.get(key)).strip():
        holder[key] = [{"type": "text", "text": holder[key]}]
    for block in reversed(objs(holder.get(key))):
        is_blank = "text" in block and not string(block["text"]).strip()
        if block.get("type") not in _UNMARKABLE and not is_blank:
            return block
    return None
