"""The items of a Responses history that change the effort or the tools from there on.

An update's `add` and `replace` list entries: a tool's `definition`, or a `reference` to an earlier one.
Its `remove` lists bare references.
"""

from collections.abc import Sequence

from ...data import Json, obj, objs, string, without

UPDATE = "configuration_update"
SETTING_ITEMS = (UPDATE, "additional_tools")


def changed_tools(tools: list[Json], items: Sequence[Json]) -> list[Json]:
    """The tools on offer after these items."""
    defined = {_name(tool): tool for tool in tools}
    for item in items:
        if not (change := _change_in(item)):
            continue
        entries = objs(change.get("replace") or change.get("add"))
        defined |= {_name(entry): obj(entry["definition"]) for entry in entries if "definition" in entry}
        kept = [] if "replace" in change else _apart_from(tools, objs(change.get("remove")) + entries)
        tools = kept + [defined.get(_name(entry), _tool_of(entry)) for entry in entries]
    return tools


def _change_in(item: Json) -> Json:
    if item.get("type") == "additional_tools":
        return {"add": [{"definition": tool} for tool in objs(item.get("tools"))]}
    return obj(item.get("tools")) if item.get("type") == UPDATE else {}


def merged(items: list[Json]) -> list[Json]:
    """The API refuses two updates in a row, as are left when what was between them is dropped."""
    kept: list[Json] = []
    for item in items:
        if kept and item.get("type") == kept[-1].get("type") == UPDATE:
            item = _both(kept.pop(), item)
        if item.get("type") != UPDATE or without(item, "type", "id"):
            kept.append(item)
    return kept


def _both(first: Json, second: Json) -> Json:
    reasoning = obj(first.get("reasoning")) | obj(second.get("reasoning"))
    tools = _both_changes(_change_in(first), _change_in(second))
    settings = {name: value for name, value in (("reasoning", reasoning), ("tools", tools)) if value}
    return without(first | second, "id", "reasoning", "tools") | settings


def _both_changes(earlier: Json, later: Json) -> Json:
    if "replace" in later:
        return later
    listed = objs(earlier.get("replace") or earlier.get("add"))
    added = objs(later.get("add"))
    removed = objs(later.get("remove"))
    entries = _apart_from(listed, added + removed) + added
    if "replace" in earlier:
        return {"replace": entries}
    # A tool that the first update defined and the second took away was never there.
    brought = [entry for entry in listed if "definition" in entry]
    gone = _apart_from(objs(earlier.get("remove")), added + removed) + _apart_from(removed, brought)
    return {name: tools for name, tools in (("add", entries), ("remove", gone)) if tools}


def _apart_from(tools: list[Json], others: list[Json]) -> list[Json]:
    names = set(map(_name, others))
    return [tool for tool in tools if _name(tool) not in names]


def _tool_of(entry: Json) -> Json:
    return obj(entry.get("definition") or entry.get("reference")) or entry


def _name(entry: Json) -> tuple[str, str]:
    """A hosted tool has only its type, and an MCP server its label."""
    tool = _tool_of(entry)
    group = string(tool.get("namespace") or tool.get("server_label"))
    return group, string(tool.get("name") or tool.get("type"))
