"""Filling in a call's reasoning: its count where none is reported, and what its text shows."""

import re
from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import lru_cache

from ..conversation.model_names import hides_thinking
from ..core.depth import measure, repetition
from ..core.records import Call, Depth, Visibility
from ..core.text import estimate_tokens

_SHORTEST_SIGNATURE = 100
# Claude's models up to 4.6 share a tokenizer, which makes fewer tokens of a text than the later one.
_OLDER_TOKENIZER = re.compile(r"claude-3|-4(?:[-.][0-6])?(?:-\d{8}|-v\d|[^-.\d]|$)")
_measured_calls = ContextVar[int | None]("measured_calls", default=None)


@contextmanager
def measuring_last(calls: int) -> Generator[None]:
    """Reads for a caller that needs the depth proxies of only a session's last calls, or of none.

    They are a tenth of the cost of reading, and their phrase lists take longer to load than a hook has.
    """
    token = _measured_calls.set(calls)
    try:
        yield
    finally:
        _measured_calls.reset(token)


def unmeasured() -> AbstractContextManager[None]:
    return measuring_last(0)


def add_texts(texts: Sequence[tuple[Call, str]]) -> None:
    """Takes the calls of a stretch in order: each with no text, and again for each of its thoughts."""
    room = _measured_calls.get()
    seen: defaultdict[str, set[str]] = defaultdict(set)
    for call, text in reversed(texts):
        if room is not None:
            later = seen[call.session]
            if call.thread or (len(later) >= room and call.id not in later):
                continue
            later.add(call.id)
        add_text(call, text, visibility_of(call.model))


def estimate(text: str, signature_length: int = 0, model: str | None = None) -> int:
    """Tokens in one block of thinking; 0 if there is nothing to go by.

    Anthropic's signature is the whole thinking, encrypted, plus a header. The text may be only a summary.
    """
    from_text = estimate_tokens(text)
    if signature_length < _SHORTEST_SIGNATURE:
        return from_text
    per_character, header_tokens = _signature_rate(model)
    return max(round(signature_length * per_character - header_tokens), from_text, 1)


@lru_cache(maxsize=64)
def _signature_rate(model: str | None) -> tuple[float, int]:
    """Tokens a character, and the header's. Both are fitted to real calls whose thinking could be counted.

    Up to 4.6: 581 calls, with a rate of 0.182 for Opus 4.5 and 0.199 for Opus 4.6.
    Later: 197 calls of one session (r = 0.994); 25 calls of Opus 4.7 gave 0.268.
    """
    if _OLDER_TOKENIZER.search(model or ""):
        return 0.19, 44
    return 0.283, 106


def set_count(
    call: Call, reported: int | None, thought: bool, estimated: int = 0, would_be_logged: bool = False
) -> None:
    """`would_be_logged` says that this log shows all thinking, so that a call without any had none."""
    # A zero beside visible thinking is what the CLIs write when the API gave no count.
    if reported or (reported == 0 and not thought):
        call.reasoning_tokens = reported
        call.basis = "reported"
    elif estimated or (would_be_logged and not thought):
        if call.output_tokens and not call.output_partial:
            estimated = min(estimated, call.output_tokens)
        call.reasoning_tokens = estimated
        call.basis = "estimated"
    else:
        call.reasoning_tokens = None
        call.basis = "unknown"


def add_text(call: Call, text: str, visibility: Visibility) -> None:
    if not text or _measured_calls.get() == 0:
        return
    depth, loop = measure(text), repetition(text)
    earlier = call.depth
    if earlier and depth:
        depth = Depth(
            earlier.hypotheses + depth.hypotheses,
            earlier.self_checks + depth.self_checks,
            earlier.abandoned + depth.abandoned,
            earlier.references + depth.references,
        )
    call.depth = depth or earlier
    call.visibility = visibility
    if loop is not None:
        call.repetition = max(loop, call.repetition or 0.0)


@lru_cache(maxsize=64)
def visibility_of(model: str | None) -> Visibility:
    name = model or "claude"
    return "summary" if hides_thinking(name) or "codex" in name else "full"
