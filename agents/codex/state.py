"""What the Codex reader remembers between lines, and how a message adds to its context."""

from msgspec import Struct, field

from ...core.records import Call, Compaction
from ...core.text import CHARS_PER_TOKEN, estimate_tokens
from ..context import AGENT, FIXED, IMAGE_TOKENS, NOTES, REMINDER, SUBAGENT, TOOL, USER, Context, Waiting
from ..fields import FieldWatch
from ..transcript import HOOK_MARK
from .family import Replay
from .log_format import Payload, Usage, parts

_INJECTED = ("<", "# AGENTS.md instructions", HOOK_MARK)


class Reply(Struct, array_like=True):
    """A call in the making. Its items and its usage are separate rows, in an order that varies by version."""

    call: Call
    sizes: list[int]  # the context when it began
    counted: bool = False
    counted_first: bool = False  # Its usage came before its items.
    followed: bool = False  # Something has since been added for the next call to read.
    thought: bool = False
    estimated: int = 0
    unsent: bool = False


class State(Struct, array_like=True):
    own: str = ""
    session: str = ""
    cwd: str | None = None
    version: str | None = None
    provider: str | None = None
    model: str | None = None
    effort: str | None = None
    window: int | None = None
    created: float = 0
    time: float = 0
    rows: int = 0
    replay: Replay | None = None
    replay_is_usage_only: bool = False
    total: Usage | None = None
    recorded: bool = False  # The next change in the running total is a call that already has its record.
    any_usage: bool = False
    reply: Reply | None = None
    compaction: Compaction | None = None
    prompt_forms: list[str] = field(default_factory=list[str])
    script_slot: int = TOOL  # the source of what the running `exec` script will return
    context: Context = field(default_factory=Context)
    waiting: dict[str, Waiting] = field(default_factory=dict[str, Waiting])
    polls: dict[str, str] = field(default_factory=dict[str, str])  # a write_stdin call -> its process
    fields: FieldWatch = field(default_factory=FieldWatch)

    @property
    def thread(self) -> str:
        return "" if self.own == self.session else self.own


def add_message(sizes: list[int], payload: Payload) -> bool:
    """Adds a message or a list of tools to the context, and says whether a person wrote any of it."""
    if payload.type == "additional_tools":
        sizes[FIXED] = len(payload.tools) // CHARS_PER_TOKEN  # The instructions follow, as a message.
    sizes[NOTES] += len(payload.encrypted_content) // CHARS_PER_TOKEN
    kinds = (payload.labels.content_item_kinds if payload.labels else None) or []
    typed = False
    for n, part in enumerate(parts(payload.content)):
        slot = _slot(payload, kinds[n] if n < len(kinds) else "", part.text or "")
        sizes[slot] += IMAGE_TOKENS if "image" in part.type else estimate_tokens(part.text or "")
        typed = typed or slot == USER
    return typed


def _slot(payload: Payload, kind: str, text: str) -> int:
    if payload.type == "agent_message" or text.startswith("<subagent_notification>"):
        return SUBAGENT
    if payload.role == "assistant":
        return AGENT
    if kind == "model.base_instructions":
        return FIXED
    if kind.startswith("compaction") or text.startswith("Another language model started to solve"):
        return NOTES
    if text.startswith("<user_shell_command>"):
        return TOOL
    typed = kind.startswith("user.") if kind else not text.startswith(_INJECTED)
    return USER if payload.role == "user" and typed else REMINDER
