"""What Claude Code adds to a context by itself: the fixed prompt, instruction files, hooks' output, lists."""

from collections import Counter
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from ...conversation.data import array, objs, string, to_json
from ...conversation.pieces import definitions
from ...conversation.tool_names import mcp_server
from ...core.contents import SKILL_LIST, SYSTEM_PROMPT
from ...core.records import Name, Piece
from ...core.text import CHARS_PER_TOKEN
from ..context import FIXED, NOTES, REMINDER, Context, sources_wanted
from ..decoding import NOTHING, decode_or_none
from .log_format import ARGUMENTS, Attachment

_FILES = ("file", "edited_text_file", "directory", "pdf_reference", "compact_file_reference")
_LISTS: dict[str, Name] = {
    "skill_listing": ("fixed", SKILL_LIST),
    "agent_listing_delta": ("fixed", "list of sub-agents"),
    "environment": ("fixed", "environment"),
}
_DEFERRED: Name = ("fixed", "list of deferred tools")


class _Shape(Struct):
    system: Raw = NOTHING
    tools: Raw = NOTHING


def add_shape(context: Context, raw: Raw) -> None:
    """The system prompt and the tools, as they were sent."""
    if not sources_wanted():
        return
    shape = _Shape()
    with suppress(msgspec.DecodeError, UnicodeError):
        shape = msgspec.json.decode(raw, type=_Shape)
    _set_prompt(context, len(raw) // CHARS_PER_TOKEN, shape.system, shape.tools)


def add(context: Context, attachment: Attachment, rendered: Raw) -> None:
    if not sources_wanted():
        return
    if attachment.type == "prompt_snapshot":
        # The request's shape is the better measure, where it is logged. A snapshot may lack the tools.
        size = (len(attachment.system_prompt) + len(attachment.tools)) // CHARS_PER_TOKEN
        if size > 2 * context.sizes[FIXED]:
            _set_prompt(context, size, attachment.system_prompt, attachment.tools)
        return
    # Older versions log only what the text is made from.
    text = rendered or attachment.content or attachment.snippet or attachment.skills
    text = text or attachment.added_blocks or attachment.added_lines
    slot = NOTES if attachment.type.startswith(("todo", "plan_file")) else REMINDER
    tokens = len(text) // CHARS_PER_TOKEN
    context.sizes[slot] += tokens
    weights = _weights(attachment) if tokens else Counter[Name]()
    for name, weight in weights.items():
        share = tokens * weight // max(weights.total(), 1)
        context.note_name(slot, share, *name, text if len(weights) == 1 else "")


def hook_words(attachment: Attachment, rendered: Raw) -> str:
    """What a hook told the agent, if this is such an attachment."""
    if not attachment.type.startswith("hook_"):
        return ""
    return "\n".join(string(part.get("content")) for part in objs(_value(rendered)))


def _set_prompt(context: Context, tokens: int, system: Raw, tools: Raw) -> None:
    prompt = Piece(FIXED, len(system) // CHARS_PER_TOKEN, kind="fixed", name=SYSTEM_PROMPT)
    context.set_prompt(tokens, [prompt, *definitions(tools)])


def _weights(attachment: Attachment) -> Counter[Name]:
    """The named things in an attachment, each with its size relative to the others."""
    kind = attachment.type
    weights = Counter[Name]()
    if kind in _LISTS:
        weights[_LISTS[kind]] = 1
    elif kind.startswith("hook_"):
        weights["hook", string(_value(attachment.hook_name)) or "hook"] = 1
    elif kind in _FILES:
        weights["file", string(_value(attachment.filename or attachment.path))] = 1
    elif kind == "nested_memory":
        weights["instructions", string(_value(attachment.path))] = 1
    elif kind == "instructions":
        for file in objs(_value(attachment.files)):
            weights["instructions", string(file.get("path"))] += len(to_json(file))
    elif kind == "invoked_skills":
        for skill in objs(_value(attachment.skills)):
            weights["skill", string(skill.get("name"))] += len(to_json(skill))
    elif kind == "deferred_tools_delta":
        for tool in map(string, array(_value(attachment.added_names))):
            weights[mcp_server(tool) or _DEFERRED] += len(tool)
    elif kind == "mcp_instructions_delta":
        blocks = array(_value(attachment.added_blocks))
        for server, block in zip(array(_value(attachment.added_names)), blocks, strict=False):
            weights["mcp", _as_in_tool_names(string(server))] += len(string(block))
    return weights


def _as_in_tool_names(server: str) -> str:
    return "".join(letter if letter.isalnum() or letter == "-" else "_" for letter in server)


def _value(raw: Raw) -> object:
    return decode_or_none(ARGUMENTS, raw)
