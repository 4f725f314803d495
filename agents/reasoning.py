"""Filling in a call's reasoning: its count where none is reported, and what its text shows."""

from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

from ..core.depth import measure, repetition
from ..core.records import Call, Depth, Visibility
from ..core.text import estimate_tokens

# Anthropic's signature is the encrypted thinking, so it grows with it. The rate is ccdrift's fit.
TOKENS_PER_SIGNATURE_CHARACTER = 0.30
_SHORTEST_SIGNATURE = 100
_measuring = ContextVar("measuring", default=True)


@contextmanager
def unmeasured() -> Generator[None]:
    """Reads without the depth proxies, whose phrase lists take longer to load than a hook has."""
    token = _measuring.set(False)
    try:
        yield
    finally:
        _measuring.reset(token)


def estimate(text: str, signature_length: int = 0) -> int:
    """Tokens in one block of thinking; 0 if there is nothing to go by."""
    if signature_length >= _SHORTEST_SIGNATURE:
        return round(signature_length * TOKENS_PER_SIGNATURE_CHARACTER)
    return estimate_tokens(text)


def set_count(call: Call, reported: int | None, thought: bool, estimated: int = 0) -> None:
    """A zero beside visible thinking is what the CLIs write when the API gave no count."""
    if reported or (reported == 0 and not thought):
        call.reasoning_tokens, call.basis = reported, "reported"
    elif estimated:
        call.reasoning_tokens, call.basis = min(estimated, call.output_tokens or estimated), "estimated"
    else:
        call.reasoning_tokens, call.basis = None, "unknown"


def add_text(call: Call, text: str, visibility: Visibility) -> None:
    if not text or not _measuring.get():
        return
    depth, loop = measure(text), repetition(text)
    if earlier := call.depth:
        depth = Depth(
            earlier.hypotheses + depth.hypotheses,
            earlier.self_checks + depth.self_checks,
            earlier.abandoned + depth.abandoned,
            earlier.references + depth.references,
        )
    call.depth, call.visibility = depth, visibility
    if loop is not None:
        call.repetition = max(loop, call.repetition or 0.0)


@lru_cache(maxsize=64)
def visibility_of(model: str | None) -> Visibility:
    """These makers return a summary of the reasoning. Open models return the reasoning itself."""
    name = (model or "claude").lower().rpartition("/")[2]
    if "gpt-oss" in name or "claude-3" in name:
        return "full"
    hidden = any(maker in name for maker in ("claude", "gpt", "gemini", "codex", "grok"))
    return "summary" if hidden or name.startswith(("o1", "o3", "o4")) else "full"
