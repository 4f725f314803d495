"""A probe is a fixed problem with a known answer. A sample is one complete reply to it."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..core.depth import measure
from ..core.records import Depth, Visibility
from ..core.redaction import excerpt, redact
from ..core.subject import Reply
from ..core.text import estimate_tokens
from .grading.answer_line import final_answer
from .grading.answers import grade, reading_of
from .grading.grade import Grade
from .reading.language import ENGLISH

INSTRUCTION = "Solve this without tools. End your reply with a line of the form `ANSWER: <your answer>`."
_KEPT_CHARACTERS = 1500
Discard = Literal[
    "truncated",
    "refused",
    "tool_call",
    "compacted",
    "cached",
    "failed",
    "uncounted",
    "context_cut",
    "other_model",
]


class Probe(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    domain: str
    prompt: str
    answer: str
    difficulty: int | None = None  # of a generated one
    trace: str = ""  # a worked solution
    self_check: str = ""  # the check that it should provoke
    also: tuple[str, ...] = ()  # other answers that are accepted
    tolerance: str = ""
    language: str = ""  # unless it is English

    @property
    def keys(self) -> tuple[str, ...]:
        return (self.answer, *self.also)

    @property
    def key_text(self) -> str:
        """For people."""
        return " | ".join(self.keys) + (f" ± {self.tolerance}" if self.tolerance else "")

    @property
    def reading(self) -> str:
        """How its keys are understood, for people. Empty for mere text."""
        return " | ".join(filter(None, (reading_of(key, self.language or ENGLISH) for key in self.keys)))

    def grade(self, reply: str) -> Grade:
        return grade(reply, self.prompt, self.keys, self.tolerance, self.language or ENGLISH)

    @property
    def question(self) -> str:
        return f"{self.prompt}\n\n{INSTRUCTION}"


class Sample(Struct, frozen=True, kw_only=True, omit_defaults=True):
    probe: str
    tokens: int
    correct: bool | None = None  # None: ungraded
    depth: Depth | None = None  # only where the whole reasoning could be read, in a language with phrases
    visibility: Visibility = "hidden"
    estimated: bool = False
    reasoning: str = ""  # its beginning, for the template-collapse check
    input_tokens: int | None = None
    model: str | None = None
    seconds: float | None = None
    answer: str | None = None  # as it was given; empty if the reply had none
    remark: str = ""  # on its grade

    @property
    def shows_thinking(self) -> bool:
        return self.visibility == "full" and bool(self.reasoning or self.depth)


def sample_of(probe: Probe, reply: Reply, shows_thinking: bool = False) -> Sample | Discard:
    """The reply as a measurement, or why it is none. `shows_thinking`: this model's can be read."""
    if reply.status != "complete":
        return reply.status
    if reply.output_tokens == 0 and not reply.reasoning_tokens and reply.text.strip():
        # Some gateways fill in zeros for counts that they do not have.
        reply = replace(reply, output_tokens=None, reasoning_tokens=None, basis="unknown")
    tokens = thinking_tokens(reply, shows_thinking)
    if tokens is None:
        return "uncounted"
    if not reply.text.strip() and not tokens:
        return "failed"
    readable = reply.visibility == "full" and bool(reply.reasoning)
    # Some servers report a count and send a placeholder or an excerpt for the text.
    whole = readable and estimate_tokens(reply.reasoning) * 8 >= tokens
    opening = redact(reply.reasoning[: 2 * _KEPT_CHARACTERS])[:_KEPT_CHARACTERS]
    graded = probe.grade(reply.text)
    return Sample(
        probe=probe.id,
        tokens=tokens,
        correct=graded.correct,
        depth=measure(reply.reasoning) if whole else None,
        visibility="summary" if readable and not whole else reply.visibility,
        estimated=reply.basis != "reported",
        reasoning=opening.encode("utf-8", "replace").decode(),
        input_tokens=reply.input_tokens or None,
        model=reply.model,
        answer=excerpt(final_answer(reply.text) or "", 100),
        remark=excerpt(graded.why, 100),
    )


def lengths(samples: Iterable[Sample]) -> list[tuple[str, float]]:
    return [(sample.probe, sample.tokens) for sample in samples]


def accuracies(samples: Iterable[Sample]) -> list[tuple[str, float]]:
    return [(sample.probe, float(sample.correct)) for sample in samples if sample.correct is not None]


def thinking_tokens(reply: Reply, shows_thinking: bool) -> int | None:
    """None unless the reply shows how much it thought. An absent count alone is not zero."""
    if reply.reasoning.strip() and reply.visibility == "full" and not reply.reasoning_tokens:
        return estimate_tokens(reply.reasoning)
    if reply.reasoning_tokens is not None:
        return None if reply.reasoning.strip() and not reply.reasoning_tokens else reply.reasoning_tokens
    if reply.reasoning.strip() or (reply.output_tokens is None and not shows_thinking):
        return None
    # No count and no text: it did not think only if its answer accounts for all of its output.
    most = (4 if shows_thinking else 2) * estimate_tokens(reply.text) + 32
    return 0 if (reply.output_tokens or 0) <= most else None
