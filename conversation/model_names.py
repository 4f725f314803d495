"""What a model's name tells about it, with or without a gateway's prefix. Any other name tells nothing."""

import re
from functools import lru_cache

Version = tuple[int, int]
NO_VERSION: Version = (0, 0)
# A minor version has one or two digits, which tells it from a date.
_CLAUDE = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d{1,2})(?!\d))?")
_GPT = re.compile(r"gpt-(\d)(?!\d)(?:\.(\d+))?")
_O_SERIES = re.compile(r"o[134](?:-|$)")
_HIDES_THINKING = re.compile(r"claude(?!-3)|gpt(?!-oss)|gemini|grok|^o[134]")


def _own_name(model: str) -> str:
    """Empty for an open model that is only named after the one that it was distilled from."""
    name = model.lower().rpartition("/")[2]
    return "" if "distill" in name else name


def _version(pattern: re.Pattern[str], model: str) -> Version | None:
    match = pattern.search(_own_name(model))
    return (int(match[1]), int(match[2] or 0)) if match else None


def is_claude(model: str) -> bool:
    return "claude" in _own_name(model)


def is_gemini(model: str) -> bool:
    return "gemini" in _own_name(model)


def claude_version(model: str) -> Version | None:
    return _version(_CLAUDE, model)


def gpt_version(model: str) -> Version | None:
    return _version(_GPT, model)


def caches_at_breakpoints(model: str | None) -> bool:
    """From GPT-5.6 on, OpenAI writes to the prompt cache only at a breakpoint."""
    return (gpt_version(model or "") or NO_VERSION) >= (5, 6)


def is_openai_reasoner(model: str) -> bool:
    name = _own_name(model)
    if _O_SERIES.match(name):
        return True
    return (gpt_version(model) or NO_VERSION) >= (5, 0) and "chat" not in name


@lru_cache(maxsize=64)
def hides_thinking(model: str) -> bool:
    """These makers return at most a summary of the reasoning. Open models return the reasoning itself."""
    return _HIDES_THINKING.search(_own_name(model)) is not None
