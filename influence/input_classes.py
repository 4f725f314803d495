"""The class of input that a block belongs to."""

from ..core.sources import Source
from ..core.subject import Block
from .receipts import InputClass

_CLASSES: dict[Source, InputClass] = {
    Source.DOCUMENT: "retrieval",
    Source.TOOL: "tool_output",
    Source.SUBAGENT: "peer",
    Source.AGENT: "history",
    Source.NOTES: "history",
    Source.THINKING: "history",
}


def class_of(block: Block) -> InputClass:
    return _CLASSES.get(block.source, "prompt")
