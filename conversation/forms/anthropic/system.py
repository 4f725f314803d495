"""Anthropic's system messages inside a history, which hold text, an effort or changes to the tools.

One that has content must follow a user's message, and be last or come before a reply.
"""

from collections.abc import Sequence
from itertools import groupby

from ....core.text import as_reminder
from ...data import Json, obj, objs, string, without
from ..base import joined

TOOL_CHANGES = ("tool_addition", "tool_removal")


def tool_changes(message: Json) -> list[Json]:
    blocks = objs(message.get("content")) if message.get("role") == "system" else []
    return [without(block, "cache_control") for block in blocks if block.get("type") in TOOL_CHANGES]


def settings_in(message: Json) -> Json | None:
    if message.get("role") != "system":
        return None
    config = {"output_config": message["output_config"]} if message.get("output_config") else {}
    changes = tool_changes(message)
    return {"role": "system", "content": changes} | config if changes or config else None


def changed_tools(tools: list[Json], changes: Sequence[Json]) -> list[Json]:
    """The tools after these changes. A withdrawn one stays, hidden, since it may be offered again."""
    for change in changes:
        target = obj(change.get("tool"))
        if definition := obj(target.get("definition")):
            tools = [tool for tool in tools if tool.get("name") != definition.get("name")] + [definition]
        elif target.get("type") == "tool_reference":
            hidden = {"defer_loading": True} if change.get("type") == "tool_removal" else {}
            tools = [
                without(tool, "defer_loading") | hidden if tool.get("name") == target.get("name") else tool
                for tool in tools
            ]
    return tools


def without_tool_changes(params: Json, messages: list[Json]) -> tuple[Json, list[Json]]:
    """The same tools, offered from the start. Changes to an MCP server's tools have no such form."""
    changes = [change for message in messages for change in tool_changes(message)]
    if not changes or any(string(obj(c.get("tool")).get("type")).startswith("mcp") for c in changes):
        return params, messages
    tools = changed_tools(objs(params.get("tools")), changes)
    if all(tool.get("defer_loading") for tool in tools):
        tools = []  # The API refuses a list in which every tool is hidden.
    rest = [kept for one in messages for kept in (_effort_of(one) if tool_changes(one) else [one])]
    return without(params, "tools") | ({"tools": tools} if tools else {}), rest


def well_placed(messages: list[Json]) -> list[Json]:
    """Misplaced text becomes a reminder from the user. Misplaced tool changes wait for the next reply."""
    runs = [list(run) for _, run in groupby(messages, lambda message: message.get("role") == "system")]
    placed: list[Json] = []
    waiting: list[Json] = []
    for number, run in enumerate(runs):
        is_last = number == len(runs) - 1
        before_reply = is_last or runs[number + 1][0].get("role") == "assistant"
        if run[0].get("role") != "system":
            for message in run:
                if waiting and message.get("role") == "assistant" and _may_precede(placed):
                    placed.append({"role": "system", "content": waiting})
                    waiting = []
                placed.append(message)
        elif before_reply and _may_precede(placed) and not waiting:
            placed += run
        else:
            waiting += [change for message in run for change in tool_changes(message)]
            placed += [kept for message in run for kept in _effort_of(message) + _reminder_of(message)]
    return placed + ([{"role": "system", "content": waiting}] if waiting else [])


def _may_precede(placed: list[Json]) -> bool:
    """Whether a system message with content may come next."""
    last = next((message for message in reversed(placed) if message.get("role") != "system"), Json())
    ending = [string(block.get("type")) for block in objs(last.get("content"))[-1:]]
    ran_server_tool = any(kind.endswith(("_tool_use", "_tool_result")) for kind in ending)
    return last.get("role") == "user" or ran_server_tool


def _effort_of(message: Json) -> list[Json]:
    """A message that holds only an effort may stand anywhere."""
    config = message.get("output_config")
    return [{"role": "system", "content": [], "output_config": config}] if config else []


def _reminder_of(message: Json) -> list[Json]:
    text = joined(message.get("content"))
    if not text.strip() or message.get("clear_at") == "next_user_message":
        return []
    return [{"role": "user", "content": as_reminder(text)}]
