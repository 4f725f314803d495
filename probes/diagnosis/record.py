"""What a diagnosis says."""

from typing import Literal

from msgspec import Struct

from ...core.records import Interval
from ...core.subject import Block
from ...core.text import one_line, short_count
from ..collapse import Collapse

Kind = Literal[
    "skipped_thinking", "context_drift", "template_collapse", "model_change", "none", "inconclusive"
]
VARIED_PROMPTS = (
    "Before any plan, list the facts of this task that the last one did not have.",
    "Start from the result that is wanted, and work back to what is given.",
    "Try the smallest concrete case first, with its real names and numbers.",
    "Name the likeliest way that a routine answer would be wrong here, and test for it.",
    "Give two different approaches, and say which detail of this task decides between them.",
    "Restate the task in other words for someone who has not seen this conversation, then solve that.",
)


class Culprit(Struct, frozen=True, kw_only=True):
    message_index: int
    turn: int
    source: str
    tool: str | None
    tokens: int
    drop: float  # the share of reasoning length that it costs
    interval: Interval | None
    samples: int
    preview: str  # shown, and never stored
    time: float | None = None


class Diagnosis(Struct, kw_only=True):
    diagnosis: Kind
    statement: str
    remedy: str = ""
    actions: tuple[str, ...] = ()  # that carry out the remedy; see `Finding.actions`
    cause: Literal["block", "cumulative"] | None = None
    blocks: list[Culprit] = []
    evidence: list[str] = []
    prompts: tuple[str, ...] = ()  # for template collapse: openings to rotate
    collapse: Collapse | None = None

    def observations(self) -> list[str]:
        """The evidence, with the previews that the stored finding leaves out."""
        previews = (f"Message {block.message_index} begins: {block.preview}" for block in self.blocks)
        return [*self.evidence, *previews]

    def suggestions(self) -> list[str]:
        """The lines that go under the remedy."""
        return [f"- {prompt}" for prompt in self.prompts]


def name_of(block: Block) -> str:
    tool = f" ({one_line(block.tool_name, 40)})" if block.tool_name else ""
    source, size = block.source.replace("_", " "), short_count(block.tokens)
    return f"message {block.message_index}, turn {block.turn}, {source}{tool}, ~{size} tokens"
