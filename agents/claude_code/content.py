"""Telling apart the things that Claude Code logs under the user's role."""

import re

import msgspec

from ...conversation.tools import Status
from ...core.text import CHARS_PER_TOKEN, estimate_tokens
from ..context import IMAGE_TOKENS, NOTES, REMINDER, SUBAGENT, TOOL, USER
from ..decoding import Damaged, decode
from .log_format import RESULT, Block, Row

# A slash command or a shell escape is logged as a user message, but is not a prompt.
_TAGS = {
    "<command-": REMINDER,
    "<local-command-": REMINDER,
    "<system-reminder>": REMINDER,
    "<user-prompt-submit-hook>": REMINDER,
    "<user-memory-input>": NOTES,
    "<ide_": REMINDER,
    "<bash-": TOOL,
    "<task-notification>": SUBAGENT,
    "<teammate-message": SUBAGENT,
    "[Request interrupted": REMINDER,
    "Stop hook feedback:": REMINDER,
    "Caveat: The messages below": REMINDER,
    "This session is being continued from a previous conversation": NOTES,
}
_PREFIXES = tuple(_TAGS)
_REFUSED = re.compile(
    r"doesn't want to|was rejected|[Pp]ermission (?:to|for) |requested permissions|haven't granted"
    r"|requires? approval|hook (?:error|blocked)|was blocked|<tool_use_error>|[Ii]nterrupted by user"
)


def slot_of(row: Row, text: str) -> int:
    """The source of one piece of text in a user row. USER means that a person typed it."""
    if row.is_compact_summary:
        return NOTES
    start = text[:80].lstrip()
    if start.startswith(_PREFIXES):
        return next(slot for prefix, slot in _TAGS.items() if start.startswith(prefix))
    if row.is_meta:
        return REMINDER
    return USER if row.origin is None or row.origin.kind == "human" else SUBAGENT


def result_tokens(block: Block) -> int:
    size = len(block.content)
    if size > IMAGE_TOKENS and memoryview(block.content)[0] == ord("["):
        parts = _parts(block)
        return sum(IMAGE_TOKENS if p.text is None else estimate_tokens(p.text) for p in parts)
    return size // CHARS_PER_TOKEN


def result_text(block: Block) -> str:
    return "\n".join(part.text for part in _parts(block) if part.text)


def failure(row: Row, text: str) -> Status:
    """Whether a tool that gave an error ran at all."""
    if text.startswith("Exit code"):
        return "failed"
    refused = row.permission_decision is not None and row.permission_decision.decision != "accept"
    return "denied" if refused or _REFUSED.search(text, 0, 400) else "failed"


def _parts(block: Block) -> list[Block]:
    try:
        content = decode(RESULT, block.content)
    except (Damaged, msgspec.ValidationError):
        return []
    return [Block(text=content)] if isinstance(content, str) else content or []
